"""A pipeline that reads another's results holds what that one has committed, no more and no less."""

import itertools
import json
import shutil
import tempfile
from functools import partial

import pytest

from floodmark import Pipeline
from floodmark.common.errors import FloodmarkError, StorageError
from floodmark.plan.decisions import Action, Request, Selection
from floodmark.run.loop import run
from floodmark.sources.upstream import Upstream
from tests.support.chain import CAT, Chain, lines_in, tripped
from tests.support.landing import counts_in, log, one_off
from tests.support.tripwire import Tripwire, crash

pytestmark = pytest.mark.usefixtures("in_process")

LONG = log(*(f"long{number}" for number in range(60)))
PART = "part-000001-00000"
FEBRUARY, MARCH = (log("ann", day=f"2014-0{month}-01") for month in (2, 3))


def lines(*texts):
    return sorted("".join(texts).splitlines())


def deliver(chain, **files):
    """One batch of the first pipeline for each file."""
    for name, text in files.items():
        chain.landing.put(f"{name}/log", text)
        chain[0].run()


@pytest.mark.parametrize(
    "given",
    [
        {"pipeline": "p0"},
        "p0/results",
        "p0",
        ["p0/results"],
        ["p0/results/part-*"],
        ["p[0]/results"],
        "links",
    ],
    ids=str,
)
def test_what_is_redone_or_forgotten_upstream_is_withdrawn(landing, given):
    (landing.folder / "links").mkdir()
    for name in ("one", "two"):
        (landing.folder / "links" / name).symlink_to(landing.folder / "p0/results")
    chain = Chain(landing, CAT, {"job": "interactions", "input": given})
    deliver(chain, a=log("a"), b=log("b"))
    chain.run()
    landing.put("a/log", log("corrected"))
    chain[0].redo("a")
    assert chain[1].run().tally == {Action.WITHDRAW: 1, Action.COUNT: 1}
    assert chain.follows(1, lines(log("corrected", "b")))
    chain[0].forget("b")
    assert chain[1].status().backlog_files == 1
    assert chain[1].run().exit_code == 0
    assert chain.follows(1, lines(log("corrected")))
    assert chain[1].run().batches == []
    assert chain[1].verify(deep=True).ok


def test_the_api_follows_a_plain_path_with_no_settings_file(landing):
    first = landing.pipeline(CAT)
    second = Pipeline(CAT, f"{first.output}/results", landing.folder / "next")
    for text in (log("a"), log("a", "b")):
        landing.put("a", text)
        first.run()
        second.run()
        assert lines_in(landing.folder / "next/results") == lines(text)


@pytest.mark.parametrize("on_duplicate", ["count", "skip", "hold"])
def test_equal_results_all_count_and_none_is_taken_for_one_that_moved(landing, on_duplicate):
    chain = Chain(landing, CAT, {"job": CAT, "on_duplicate": on_duplicate})
    deliver(chain, a=LONG, b=LONG, c=LONG + log("c"))
    assert chain[1].run().warnings == []
    chain[0].forget("a")
    deliver(chain, d=LONG)
    result = chain[1].run()
    assert (result.warnings, result.held, chain[1].status().duplicates) == ([], 0, [])
    assert chain.lines(1) == lines(LONG * 3, log("c"))


@pytest.mark.parametrize("on_change", ["hold", "add"])
def test_a_total_replaces_its_old_version_whether_it_grows_shrinks_or_empties(landing, on_change):
    chain = Chain(landing, "interactions", {"job": CAT | {"pack": True}, "on_change": on_change})
    steps = [partial(deliver, chain, **{name: log(name)}) for name in "ab"]
    for step in [*steps, *(partial(chain[0].forget, name) for name in "ba"), partial(chain[0].redo, "a")]:
        step()
        assert chain[1].run().exit_code == 0
        assert chain.lines(1) == chain.lines(0)
    assert len(chain.lines(1)) == 1
    chain[0].forget("a")
    assert chain[1].run().tally == {Action.WITHDRAW: 1}


def test_a_total_that_keeps_changing_stops_taking_the_others_along(landing):
    chain = Chain(landing, "interactions", CAT)
    deliver(chain, old=FEBRUARY + MARCH)
    chain[1].run()
    redone = []
    for name in "ab":
        deliver(chain, **{name: log(name, day="2014-03-02")})
        redone.append(len(chain[1].run().processed))
    assert redone == [2, 1]


@pytest.mark.slow
@pytest.mark.parametrize("job", [CAT, "interactions"], ids=["parts", "totals"])
def test_a_batch_is_seen_whole_or_not_at_all_wherever_its_pipeline_dies(landing, job):
    chain, seen = Chain(landing, job, CAT), set()
    deliver(chain, a=FEBRUARY + MARCH)
    chain[1].run()
    landing.put("a/log", (FEBRUARY + MARCH).replace("ann", "bob"))
    saved = [shutil.copytree(chain.output(number), landing.folder / f"saved{number}") for number in (0, 1)]
    for step in itertools.count():
        tripwire = Tripwire(step, crash)
        tripped(chain[0], tripwire, partial(run, request=Request(redo=Selection(frozenset(["a"])))))
        if tripwire.where is None:
            break
        chain[1].run()
        committed = chain.when_applied(0, lines_in)
        assert chain.lines(1) == committed, tripwire.where
        seen.add((committed[0][:3], chain.lines(0) == committed))
        for number, folder in enumerate(saved):
            shutil.rmtree(chain.output(number))
            shutil.copytree(folder, chain.output(number))
    assert seen == {("ann", True), ("bob", False), ("bob", True)}


def test_the_caps_cut_only_between_upstream_batches_and_never_through_a_replacement(landing):
    chain = Chain(landing, CAT | {"pack": True}, {"job": CAT, "max_files": 1})
    deliver(chain, a=log("a"), b=log("b"))
    assert chain[1].run().batches == [1, 2]
    chain.tables[0]["max_files"] = 1
    chain.save()
    chain[0].redo(everything=True)
    assert len(list((chain.output(0) / "results").iterdir())) == 2
    assert chain[1].run().batches == [3]
    fresh = Pipeline(CAT, chain.output(0) / "results", landing.folder / "fresh", max_files=1)
    assert fresh.run().batches == [1]


def test_all_new_totals_come_in_one_batch(landing):
    chain = Chain(landing, "interactions", {"job": CAT, "max_files": 1})
    deliver(chain, a=FEBRUARY + MARCH, b=MARCH)
    assert chain[1].run().batches == [1]


def test_a_redo_here_takes_the_whole_of_what_has_changed_there(landing):
    chain = Chain(landing, CAT, CAT)
    deliver(chain, a=log("a"), b=log("b"))
    chain[1].run()
    chain[0].redo("b")
    chain[1].redo(PART)
    assert chain.lines(1) == lines(log("a", "b"))


def test_a_redo_of_a_total_that_has_changed_takes_the_new_ones_of_its_batch_too(landing):
    chain = Chain(landing, "interactions", CAT)
    deliver(chain, a=FEBRUARY)
    chain[1].run()
    deliver(chain, b=FEBRUARY + MARCH)
    chain[1].redo("interactions-2014-02.csv")
    assert chain.lines(1) == chain.lines(0)


@pytest.mark.parametrize("given", [{"pipeline": "p0"}, "p0/results", ["p0/results/*"]], ids=str)
def test_results_that_are_a_link_to_another_folder_are_followed(landing, given):
    chain = Chain(landing, CAT, {"job": CAT, "input": given})
    for name in ("p0", "elsewhere"):
        (landing.folder / name).mkdir()
    (chain.output(0) / "results").symlink_to("../elsewhere")
    for text in (log("a"), log("a", "b")):
        landing.put("a", text)
        chain.run()
        assert chain.lines(1) == lines(text)


def test_a_result_that_is_forgotten_here_stays_out_until_it_changes(landing):
    chain = Chain(landing, "interactions", CAT)
    deliver(chain, a=FEBRUARY + MARCH)
    chain[1].run()
    chain[1].forget("interactions-2014-02.csv")
    chain[0].redo("a")
    chain[1].run()
    assert len(chain.lines(1)) == 1
    deliver(chain, b=FEBRUARY)
    chain[1].run()
    assert chain.lines(1) == chain.lines(0)
    deliver(chain, c=MARCH)
    chain[1].forget(everything=True)
    assert (chain[1].run().processed, chain.lines(1)) == ([], [])


def test_a_new_version_that_the_job_cannot_take_is_reported_and_the_old_one_goes(landing):
    chain = Chain(landing, {"job": CAT, "on_change": "replace"}, "interactions")
    deliver(chain, a=log("a"))
    chain[1].run()
    deliver(chain, a="no rows here\nat all\n")
    assert chain[1].run().exit_code == 3
    assert not counts_in(chain.output(1) / "results")
    deliver(chain, a=log("mended"))
    assert chain[1].run().exit_code == chain[1].status().exit_code() == 0
    assert chain.follows(1, lines(log("mended")))


def test_two_pipelines_and_a_plain_folder_can_be_one_input(landing):
    inputs = ["p0/results", "p1/results", "raw"]
    chain = Chain(landing, CAT, {"job": CAT, "input": "in"}, {"job": CAT, "input": inputs})
    (raw := landing.folder / "raw/file").parent.mkdir()
    raw.write_text(LONG)
    landing.put("a", LONG)
    assert chain.run()[2].warnings == []
    raw.unlink()
    chain[0].forget("a")
    chain.run()
    assert chain.lines(2) == lines(LONG * 2)


def test_a_total_is_still_followed_when_the_window_has_passed_it(landing):
    window = {"input": "p0/results/interactions-{year}-{month:02d}", "date_range": 1}
    chain = Chain(landing, "interactions", {"job": CAT, **window, "end_date": "2014-02-01"})
    deliver(chain, a=log("january") + FEBRUARY)
    chain[1].run()
    chain.tables[1]["end_date"] = "2014-03-01"
    chain.save()
    deliver(chain, late=FEBRUARY + MARCH)
    chain[1].run()
    assert chain.lines(1) == [line for line in chain.lines(0) if not line.startswith("january")]


@pytest.mark.parametrize("job", [CAT, "interactions"], ids=["parts", "totals"])
def test_a_run_plans_again_if_a_file_goes_before_it_is_read(landing, monkeypatch, job):
    chain, opened = Chain(landing, {"job": job, "on_change": "replace"}, CAT), Upstream.open
    deliver(chain, a=log("a"))

    def late(*arguments):
        monkeypatch.setattr(Upstream, "open", opened)
        deliver(chain, a=log("b"))
        chain[0].prune(fold=True)
        return opened(*arguments)

    monkeypatch.setattr(Upstream, "open", late)
    assert chain[1].run().batches == [1]
    assert chain.lines(1) == chain.lines(0)


def test_a_total_that_changes_all_the_time_does_not_starve_a_slow_job(landing, monkeypatch):
    chain, opened, names = Chain(landing, "interactions", CAT), Upstream.open, iter("bcdefgh")
    deliver(chain, a=log("a"))
    pinned = chain.lines(0)
    (scratch := landing.folder / "tmp").mkdir()

    def busy(upstream, *arguments):
        if upstream._copies:
            deliver(chain, **{(name := next(names)): log(name)})
        return opened(upstream, *arguments)

    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(Upstream, "open", busy)
    monkeypatch.setattr("floodmark.sources.reader._KEPT_BYTES", 0)
    (second := chain[1]).run()
    assert chain.lines(1) == pinned != chain.lines(0)
    assert list(scratch.iterdir()) == [], second


def test_folded_part_files_are_read_and_files_that_no_batch_wrote_are_not(landing):
    chain = Chain(landing, CAT, CAT)
    deliver(chain, a=log("a"), b=log("b"))
    chain[0].prune(fold=True)
    (chain.output(0) / "results" / PART).write_text(log("edited"))
    (chain.output(0) / "results/notes").write_text(log("stray"))
    chain[1].run()
    assert chain.lines(1) == lines(log("a", "b"))
    assert chain[1].why("notes")[0].reason == "it is none of the results that p0 has committed"


@pytest.mark.parametrize(
    ("job", "path"),
    [(CAT, f"batches/000001/*/partials/{PART}"), ("interactions", "results/interactions-2014-01.csv")],
)
@pytest.mark.parametrize("damage", [lambda text: text.replace("a", "x"), lambda text: text[:3], None])
def test_a_damaged_result_stops_the_run_until_it_is_repaired(landing, job, path, damage):
    chain = Chain(landing, job, CAT)
    deliver(chain, a=log("a"))
    (file,), sound = chain.output(0).glob(path), chain.lines(0)
    file.write_text(damage(file.read_text())) if damage else file.unlink()
    with pytest.raises(StorageError, match="`verify --repair` on p0"):
        chain[1].run()
    assert chain[0].verify(repair=True).ok
    chain[1].run()
    assert chain.lines(1) == sound


def test_an_upstream_output_that_is_missing_withdraws_nothing_and_one_made_afresh_is_followed(landing):
    chain = Chain(landing, CAT, CAT)
    assert [result.batches for result in chain.run()] == [[], []]
    deliver(chain, a=log("a"))
    chain[1].run()
    shutil.rmtree(chain.output(0))
    with pytest.raises(StorageError, match="has no batch, although this pipeline has counted"):
        chain[1].run()
    deliver(chain, a=log("b"))
    chain[1].run()
    assert chain.lines(1) == lines(log("b"))


def test_the_batches_that_a_restore_has_lost_are_withdrawn(landing):
    chain = Chain(landing, CAT, CAT)
    deliver(chain, a=log("a"), b=log("b"))
    chain[1].run()
    shutil.rmtree(chain.output(0) / "batches/000002")
    chain[1].run()
    assert chain.lines(1) == lines(log("a"))
    chain.run()
    assert chain.lines(1) == lines(log("a", "b"))


def test_the_rows_of_an_earlier_input_stay_when_a_pipeline_is_chained(landing):
    chain = Chain(landing, CAT, {"job": CAT, "input": "raw"})
    (landing.folder / "raw").mkdir()
    (landing.folder / "raw/part-00000").write_text(log("raw"))
    landing.put("a", log("a"))
    chain.run()
    chain.tables[1]["input"] = {"pipeline": "p0"}
    chain.save()
    chain.run()
    assert chain.lines(1) == lines(log("raw", "a"))


def test_folders_that_only_have_the_names_of_an_output_are_plain(landing):
    landing.put("results/a", log("a"))
    landing.put("batches/000001/b", log("b"))
    landing.put("more/results/c", log("c"))
    landing.put("more/batches", log("d"))
    landing.run()
    assert landing.counts() == one_off(log(*"abcd"))


def test_a_folder_called_results_beside_a_ledger_is_plain(landing):
    (results := landing.folder / "results").mkdir()
    pipeline = Pipeline(CAT, "results", "out", base=landing.folder, ledger="ledger.sqlite")
    pipeline.run()
    pipeline.run()
    (results / "a").write_text(log("a"))
    assert pipeline.run().processed == ["a"]


def test_an_adopted_result_that_is_withdrawn_is_reported(landing):
    chain = Chain(landing, CAT, CAT)
    deliver(chain, a=log("a"))
    chain[1].adopt("2100-01-01")
    assert chain[1].run().batches == []
    chain[0].redo("a")
    assert f"{PART} was adopted" in chain[1].run().warnings[0]


def test_why_traces_a_file_both_ways(landing):
    chain = Chain(landing, CAT, "interactions", CAT)
    deliver(chain, a=log("a"))
    chain.run()
    assert landing.command("why", "in/a/log").stdout.splitlines() == [
        "a/log: counted in batch 1",
        f"  into p1: {PART}: counted in batch 1",
        "    into p2: interactions-2014-01.csv: counted in batch 1",
    ]
    back = json.loads(landing.command("why", "p2", "interactions-2014-01.csv", "--json").stdout)
    assert back["origin"] == {"pipeline": "p1", "output": str(chain.output(1)), "sources": [PART]}
    assert back["upstream"][0]["upstream"][0]["path"] == "a/log"

    chain[0].redo("a")
    assert "`floodmark run -p p1` will count it" in landing.command("why", "in/a/log").stdout
    assert "will withdraw its rows" in landing.command("why", "p1", PART).stdout
    chain.run()
    assert chain[1].why(PART)[0].state == "withdrawn"
    flags = ["--job", "interactions", "--input", "p0/results", "--output", "p1"]
    alone = landing.command("why", *flags, "part-000002-00000").stdout
    assert f"  from {chain.output(0)}: a/log\n" in alone


@pytest.mark.slow
class TestAfterTheRelease:
    """An output of format 1 has an upstream's results on record as plain files, perhaps counted wrongly."""

    @pytest.fixture
    def old(self, landing, release_1):
        def old(*arguments):
            # That release did not have this setting.
            settings = landing.folder / "floodmark.toml"
            settings.write_text(settings.read_text().replace('on_duplicate = "count"\n', ""))
            done = release_1(*arguments, cwd=landing.folder, status=None)
            assert done.returncode in (0, 3), done.stderr
            return done

        return old

    def test_a_sound_output_carries_on_with_no_job_run_again(self, landing, old):
        chain = Chain(landing, CAT, {"job": CAT, "input": "p0/results"})
        landing.put("a", LONG * 60)
        old("run", "p0", "p1")
        assert chain[1].run().processed == []
        landing.append("a", log("b"))
        chain.run()
        assert chain.lines(1) == lines(LONG * 60, log("b"))
        assert chain[1].verify(deep=True).ok

    @pytest.mark.parametrize("job", [CAT, "interactions"], ids=["parts", "totals"])
    def test_what_it_counted_twice_is_withdrawn(self, landing, old, job):
        chain = Chain(landing, CAT, {"job": job, "input": "p0/results"})
        for name in "ab":
            landing.put(name, log(name))
            old("run", "p0")
        old("run", "p1")
        landing.put("a", log("corrected"))
        old("redo", "p0", "a")
        old("run", "p1")
        assert chain.follows(1, lines(log("a", "b", "corrected")))
        assert chain[1].run().paths(Action.WITHDRAW) == [PART]
        assert chain.follows(1, lines(log("b", "corrected")))
        assert chain[1].verify().ok

    def test_also_if_no_result_was_left_at_its_last_run(self, landing, old):
        chain = Chain(landing, CAT, {"job": CAT, "input": "p0/results"})
        landing.put("a", log("a"))
        old("run", "p0", "p1")
        old("forget", "p0", "a")
        old("run", "p1")
        landing.put("b", log("b"))
        chain.run()
        assert chain.lines(1) == lines(log("b"))

    @pytest.mark.parametrize("on_change", ["hold", "add", "replace"])
    def test_totals_that_it_held_or_added_up_are_put_right(self, landing, old, on_change):
        chain = Chain(landing, "interactions", {"job": CAT, "input": "p0/results", "on_change": on_change})
        for name in "cba":
            landing.put(name, log(name))
            old("run", "p0", "p1")
        assert (chain.lines(1) == chain.lines(0)) == (on_change == "replace")
        assert chain[1].run().held == 0
        assert chain.lines(1) == chain.lines(0)
        assert chain[1].verify().ok

    def test_a_group_with_a_deleted_plain_file_needs_a_decision(self, landing, old):
        chain = Chain(landing, CAT, {"job": CAT, "input": "p0/results"})
        landing.put("a", log("a"))
        old("run", "p0")
        (stray := chain.output(0) / "results/stray").write_text(log("stray"))
        old("run", "p1")
        stray.unlink()
        chain[0].redo("a")
        with pytest.raises(FloodmarkError, match="floodmark redo --batch 1 --drop-missing -"):
            chain[1].run()
        chain[1].redo(batches=[1], drop_missing=True)
        assert chain.lines(1) == lines(log("a"))
