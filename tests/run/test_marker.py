"""With `marker`, a folder's files wait until that file is in it."""

import gzip
import zipfile

import pytest

from floodmark import Pipeline, SettingsError
from floodmark.plan.decisions import Action
from floodmark.storage.local import LocalStorage
from tests.support.landing import log, one_off

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.mark.parametrize("marker", ["_SUCCESS", "DONE"])
def test_each_folder_waits_for_its_own_marker_which_is_never_counted(landing, marker):
    landing.put("monday/part-0", log("a"))
    landing.put("tuesday/part-0", log("b"), age=3600)
    landing.put(f"monday/{marker}", log("marker"))
    result = landing.run(marker=marker)
    assert (result.processed, result.paths(Action.WAIT), result.exit_code) == (
        ["monday/part-0"],
        ["tuesday/part-0"],
        0,
    )
    assert landing.run(marker=marker).batches == []
    assert landing.pipeline(marker=marker).status().backlog_files == 1
    (found,) = landing.pipeline(marker=marker).why("tuesday/part-0")
    assert found.state == "waiting"
    assert marker in found.notes[0]
    landing.put(f"tuesday/{marker}", "")
    landing.run(marker=marker)
    assert landing.counts() == one_off(log("a", "b"))


def test_a_marker_releases_the_folders_and_archives_below_it_but_none_above(landing):
    landing.put("top", log("top"))
    landing.put("job/day=1/part-0", log("a"))
    with zipfile.ZipFile(landing.input / "job/more.zip", "w") as archive:
        archive.writestr("b", log("b"))
    assert landing.run(marker="_SUCCESS").processed == []
    landing.put("job/_SUCCESS", "")
    assert landing.run(marker="_SUCCESS").processed == ["job/day=1/part-0", "job/more.zip/b"]
    landing.put("_SUCCESS", "")
    assert landing.run(marker="_SUCCESS").processed == ["top"]


@pytest.mark.parametrize(
    "settings",
    [{"input": ["in/*/*.log"]}, {"input": "in/{year}/a"}, {"include": "*.log"}, {"exclude": "_*"}],
    ids=str,
)
def test_the_marker_need_not_match_the_patterns(landing, settings):
    pipeline = Pipeline(
        "interactions", output="out", base=landing.folder, marker="_SUCCESS", **{"input": "in"} | settings
    )
    landing.put("2014/a.log", log("a"))
    assert pipeline.run().processed == []
    landing.put("2014/_SUCCESS", "")
    assert pipeline.run().processed == ["2014/a.log"]


def test_a_folder_that_is_written_again_waits_again(landing):
    settings = {"marker": "_SUCCESS", "on_change": "replace"}
    landing.put("job/part-0", log("old"))
    landing.put("job/_SUCCESS", "")
    landing.run(**settings)
    landing.remove("job/_SUCCESS")
    assert landing.run(**settings).files == []
    landing.put("job/part-0", log("new"))
    landing.run(**settings)
    assert landing.counts() == one_off(log("old"))
    landing.put("job/part-0", log("new", "newer"))
    landing.put("job/_SUCCESS", "")
    landing.run(**settings)
    assert landing.counts() == one_off(log("new", "newer"))


def test_a_counted_file_that_moves_to_an_unmarked_folder_counts_once(landing):
    landing.put("job/part-0", log("a"))
    landing.put("job/_SUCCESS", "")
    landing.run(marker="_SUCCESS")
    landing.move("job/part-0", "archive/part-0")
    landing.run(marker="_SUCCESS")
    landing.put("archive/_SUCCESS", "")
    assert landing.run(marker="_SUCCESS").processed == []
    assert landing.counts() == one_off(log("a"))


def test_a_marker_that_comes_after_the_listing_does_not_vouch_for_it(landing, monkeypatch):
    landing.put("part-0", log("a")[:9])
    walk = LocalStorage.walk

    def finish_meanwhile(*arguments, **how):
        found = walk(*arguments, **how)
        landing.put("part-0", log("a"))
        landing.put("_SUCCESS", "")
        return found

    monkeypatch.setattr(LocalStorage, "walk", finish_meanwhile)
    assert landing.run(marker="_SUCCESS").paths(Action.WAIT) == ["part-0"]


def test_redo_takes_a_file_without_its_marker(landing):
    landing.put("a", log("a"))
    assert landing.pipeline(marker="_SUCCESS").redo("a").processed == ["a"]


@pytest.mark.parametrize("marker", ["job/_SUCCESS", "*.done", "..", True])
def test_a_marker_is_a_bare_name(landing, marker):
    with pytest.raises(SettingsError, match="`marker`: expected a file's bare name"):
        landing.pipeline(marker=marker)


def test_a_broken_archive_that_a_failed_job_left_holds_up_no_other_file(landing):
    landing.put("failed/part-0.gz", gzip.compress(log("never").encode())[:20])
    for name in ("old", "live", "_SUCCESS"):
        landing.put(f"job/{name}", log(name))
    landing.run(marker="_SUCCESS")
    landing.remove("job/old")
    landing.append("job/live", log("more"))
    landing.run(marker="_SUCCESS")
    assert landing.counts() == one_off(log("old", "live", "more"))
