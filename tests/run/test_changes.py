"""The table "What happens to a file" of docs/guarantee.md, for files that have been counted."""

import bz2
import gzip

import pytest

from floodmark import Action, JobFailed, SettingsError
from tests.support.landing import log, one_off

FUSSY = {"mapper": 'awk \'/poison/ { print "cannot digest" > "/dev/stderr"; exit 1 } { print }\''}
COPY = {"mapper": "cat"}
WHOLE = {"mapper": "cat", "split": False}


def settles_at(site, *texts, **settings):
    """The results are those of these logs, everything agrees, and a further run finds nothing to do."""
    assert site.counts() == one_off(*texts)
    assert site.run(**settings).batches == []
    assert site.pipeline(**settings).verify().ok


def test_a_job_that_takes_no_ranges_redoes_a_grown_file_and_then_keeps_it_apart(anywhere):
    anywhere.put("live.log", "a\n")
    anywhere.put("done.log", "z\n")
    anywhere.run(job=WHOLE)
    anywhere.append("live.log", "b\n")
    assert anywhere.run(job=WHOLE).processed == ["done.log", "live.log"]

    anywhere.remove("done.log")
    anywhere.append("live.log", "c\n")
    assert anywhere.run(job=WHOLE).processed == ["live.log"]
    assert anywhere.lines() == ["a", "b", "c", "z"]
    assert anywhere.run(job=WHOLE).batches == []
    assert anywhere.pipeline(job=WHOLE).verify().ok


def test_a_copy_that_was_cut_inside_a_line_is_put_right(anywhere):
    whole = log("a", "b", "c") + "d;hub;2014-01-25\n"
    anywhere.put("copy.log", whole[:-2])
    anywhere.run()
    anywhere.append("copy.log", whole[-2:])
    assert anywhere.run().exit_code == 0
    settles_at(anywhere, whole)


def test_renamed_and_swapped_files_are_followed_without_a_job(anywhere):
    for name in "abc":
        anywhere.put(name, log(name))
    anywhere.run()
    for name, to in [("a", "archive/2014/a"), ("b", "spare"), ("c", "b"), ("spare", "c")]:
        anywhere.move(name, to)
    result = anywhere.run()
    assert (result.paths(Action.FOLLOW), result.published) == (["archive/2014/a", "b", "c"], [])
    settles_at(anywhere, log(*"abc"))


@pytest.mark.parametrize("last_words", ["", log("late")], ids=["as counted", "having grown"])
@pytest.mark.parametrize("way", ["rename", "copy and truncate"])
def test_a_rotated_log_counts_once(anywhere, way, last_words):
    anywhere.put("app.log", log("a", "b"))
    anywhere.run()
    anywhere.append("app.log", last_words)
    if way == "rename":
        anywhere.move("app.log", "app.log.1")
        anywhere.put("app.log", log("c"))
    else:
        anywhere.put("app.log.1", log("a", "b") + last_words)
        anywhere.truncate("app.log")
        anywhere.append("app.log", log("c"))
    assert anywhere.run().exit_code == 0
    settles_at(anywhere, log("a", "b", "c"), last_words)


@pytest.mark.slow
def test_days_of_logrotate_with_compression_and_retention_lose_and_double_nothing(anywhere):
    days = [log(f"morning{day}", f"evening{day}") for day in range(5)]
    anywhere.put("app.log", "")
    for day in range(len(days)):
        anywhere.append("app.log", log(f"morning{day}"))
        assert anywhere.run().exit_code == 0
        anywhere.append("app.log", log(f"evening{day}"))
        if day >= 1:
            anywhere.put("app.log.2.gz", gzip.compress(days[day - 1].encode()))
        anywhere.move("app.log", "app.log.1")
        anywhere.put("app.log", "")
    assert anywhere.run().exit_code == 0
    settles_at(anywhere, *days)


@pytest.mark.parametrize(("ending", "codec"), [(".gz", gzip), (".bz2", bz2)])
def test_a_compressed_log_is_followed(anywhere, ending, codec):
    anywhere.put("app.log.1", log("a", "b"))
    anywhere.run()
    anywhere.put(f"app.log.1{ending}", codec.compress(log("a", "b").encode()))
    anywhere.remove("app.log.1")
    assert anywhere.run().paths(Action.FOLLOW) == [f"app.log.1{ending}"]
    settles_at(anywhere, log("a", "b"))


def test_a_run_in_the_middle_of_compression_counts_nothing_twice(anywhere):
    text = log(*map(str, range(500)))
    packed = gzip.compress(text.encode())
    anywhere.put("app.log.1", text)
    anywhere.run()
    anywhere.put("app.log.1.gz", packed[:200])
    assert anywhere.run().paths(Action.QUARANTINE) == ["app.log.1.gz"]
    anywhere.put("app.log.1.gz", packed)
    anywhere.remove("app.log.1")
    assert anywhere.run().exit_code == 0
    settles_at(anywhere, text)


@pytest.mark.slow
def test_a_cut_off_archive_counts_nothing_until_it_is_whole(anywhere):
    text = log(*map(str, range(5000)))
    packed = gzip.compress(text.encode())
    anywhere.put("cut.gz", packed[:-20])
    anywhere.put("sound.log", log("a"))
    assert anywhere.run().exit_code == 3
    settles_at(anywhere, log("a"))
    anywhere.put("cut.gz", packed)
    assert anywhere.run().processed == ["cut.gz"]
    settles_at(anywhere, log("a"), text)


@pytest.mark.parametrize("way", ["overwritten", "with the same size and mtime", "deleted and put again"])
@pytest.mark.parametrize(
    ("on_change", "counted", "exit_code"), [("hold", "az", 3), ("replace", "bz", 0), ("add", "abz", 0)]
)
def test_on_change_decides_about_an_overwrite(anywhere, way, on_change, counted, exit_code):
    anywhere.put("day.log", log("a"))
    anywhere.put("other.log", log("z"))
    anywhere.run(on_change=on_change)
    if way == "deleted and put again":
        anywhere.remove("day.log")
        anywhere.run(on_change=on_change)
    write = anywhere.overwrite_quietly if way == "with the same size and mtime" else anywhere.put
    write("day.log", log("b"))
    assert anywhere.run(on_change=on_change).exit_code == exit_code
    settles_at(anywhere, log(*counted), on_change=on_change)


@pytest.mark.parametrize(
    ("resolve", "counted"),
    [
        (lambda site: site.pipeline().redo("day.log"), "b"),
        (lambda site: site.pipeline().redo("day.log", keep_old=True), "ab"),
        (lambda site: site.pipeline().forget("day.log"), ""),
        (lambda site: site.run(on_change="replace"), "b"),
        (lambda site: (site.put("day.log", log("a")), site.run()), "a"),
        (lambda site: site.pipeline().dismiss("day.log"), "a"),
        (lambda site: (site.put("day.log.1", log("a")), site.run()), "ab"),
    ],
    ids=["redo", "keep old", "forget", "setting", "put back", "dismiss", "old version rotated"],
)
def test_each_choice_ends_a_hold(anywhere, resolve, counted):
    anywhere.put("day.log", log("a"))
    anywhere.run()
    anywhere.put("day.log", log("b"))
    anywhere.run()
    resolve(anywhere)
    assert anywhere.pipeline().status().held == []
    settles_at(anywhere, log(*counted))


def test_a_file_put_again_unchanged_stays_counted_once(anywhere):
    anywhere.put("day.log", log("a"))
    anywhere.run()
    anywhere.remove("day.log")
    anywhere.run()
    anywhere.put("day.log", log("a"))
    assert anywhere.run().processed == []
    settles_at(anywhere, log("a"))


@pytest.mark.slow
def test_deleted_files_stay_counted(anywhere):
    anywhere.put("old.log", log("a"))
    anywhere.run()
    anywhere.remove("old.log")
    anywhere.put("new.log", log("b"))
    assert anywhere.run().paths(Action.GONE) == ["old.log"]
    settles_at(anywhere, log("a", "b"))


@pytest.mark.slow
def test_a_reused_inode_does_not_make_two_files_one(anywhere):
    anywhere.put("old.log", log("a"))
    anywhere.run()
    anywhere.move("old.log", "new.log")
    anywhere.truncate("new.log")
    anywhere.append("new.log", log("b", "c"))
    assert anywhere.run().paths(Action.COUNT) == ["new.log"]
    settles_at(anywhere, log(*"abc"))


@pytest.mark.parametrize("start", ["", "from;to;time\n"], ids=["empty", "header"])
def test_a_shared_start_with_no_rows_does_not_make_two_files_one(anywhere, start):
    anywhere.put("monday.csv", start)
    anywhere.run(job=COPY)
    anywhere.remove("monday.csv")
    anywhere.put("tuesday.csv", start + "row\n")
    assert anywhere.run(job=COPY).paths(Action.COUNT) == ["tuesday.csv"]
    assert anywhere.lines() == sorted([*start.split() * 2, "row"])


def test_a_twin_is_counted_with_a_warning_that_names_the_other(anywhere):
    anywhere.put("first.log", log("a"))
    anywhere.run()
    anywhere.put("second.log", log("a"))
    result = anywhere.run()
    assert result.warnings == ["second.log has the same content as first.log; both count"]
    settles_at(anywhere, log("a", "a"))


@pytest.mark.slow
def test_short_content_that_is_delivered_again_later_under_another_name_is_a_twin(anywhere):
    anywhere.put("first.log", log("a"), age=60)
    anywhere.run()
    anywhere.remove("first.log")
    anywhere.run()
    anywhere.put("second.log", log("a"))
    assert anywhere.run().warnings == ["second.log has the same content as first.log; both count"]


def test_growth_that_must_be_redone_is_held_if_a_file_of_its_batch_is_gone(anywhere):
    anywhere.put("live.log", "a\n")
    anywhere.put("gone.log", "z\n")
    anywhere.run(job=WHOLE)
    anywhere.remove("gone.log")
    anywhere.append("live.log", "b\n")
    (held,) = [file for file in anywhere.run(job=WHOLE).files if file.action is Action.HOLD]
    assert "gone.log is gone" in held.reason
    assert "floodmark redo live.log --drop-missing" in held.reason
    assert (anywhere.lines(), anywhere.run(job=WHOLE).batches) == (["a", "z"], [])

    anywhere.put("gone.log", "z\n")
    anywhere.pipeline(job=WHOLE).redo("live.log")
    anywhere.run(job=WHOLE)
    assert (anywhere.lines(), anywhere.run(job=WHOLE).batches) == (["a", "b", "z"], [])
    assert anywhere.pipeline(job=WHOLE).verify().ok


def test_a_correction_that_would_be_quarantined_is_held(anywhere):
    anywhere.put("day.log", log("a"))
    anywhere.run(on_change="replace")
    anywhere.put("day.log", "<html>\n<body>502 Bad Gateway</body>\n</html>\n")
    assert anywhere.run(on_change="replace").paths(Action.HOLD) == ["day.log"]
    settles_at(anywhere, log("a"), on_change="replace")
    anywhere.put("day.log", log("b"))
    anywhere.run(on_change="replace")
    settles_at(anywhere, log("b"), on_change="replace")


@pytest.mark.slow
def test_a_file_that_turns_bad_past_its_start_is_quarantined(anywhere):
    anywhere.put("bad.log", log("x") * 3000 + "no row at all\n" * 4000)
    anywhere.put("good.log", log("a"))
    assert anywhere.run().paths(Action.QUARANTINE) == ["bad.log"]
    settles_at(anywhere, log("a"))


def test_isolate_quarantines_the_files_that_fail_a_script(anywhere):
    for number in range(6):
        anywhere.put(f"{number}.txt", "poison\n" if number in (1, 4) else f"{number}\n")
    with pytest.raises(JobFailed, match="cannot digest"):
        anywhere.run(job=FUSSY)
    assert anywhere.lines() == []

    result = anywhere.run(job=FUSSY, on_error="isolate")
    assert result.paths(Action.QUARANTINE) == ["1.txt", "4.txt"]
    assert anywhere.lines() == ["0", "2", "3", "5"]


def test_isolate_blames_the_script_if_no_file_succeeds(anywhere):
    for name in "abc":
        anywhere.put(name, f"poison {name}\n")
    with pytest.raises(JobFailed):
        anywhere.run(job=FUSSY, on_error="isolate")
    assert anywhere.pipeline(job=FUSSY).status().batches == 0


def test_changed_options_stop_runs_until_all_is_redone(anywhere):
    anywhere.put("day.log", log("z"))
    anywhere.run()
    changed = {"options": {"undirected": True}}
    with pytest.raises(SettingsError, match=r"redo --all.*--accept-change"):
        anywhere.run(**changed)
    anywhere.pipeline(**changed).redo(everything=True)
    settles_at(anywhere, "hub;z;2014-01-17\n", **changed)


def test_a_changed_script_stops_runs_until_the_change_is_accepted(anywhere):
    script, job = anywhere.folder / "label.sh", {"mapper": "label.sh"}
    script.write_text("sed s/^/old-/\n")
    anywhere.put("a", "a\n")
    anywhere.run(job=job)
    script.write_text("sed s/^/new-/\n")
    anywhere.put("b", "b\n")
    with pytest.raises(SettingsError, match=r"It differs in the file `label\.sh`"):
        anywhere.run(job=job)
    anywhere.pipeline(job=job).run(accept_change=True)
    assert anywhere.lines() == ["new-b", "old-a"]
    assert anywhere.run(job=job).batches == []


def test_a_file_swapped_under_the_job_is_planned_again(landing):
    file = landing.put("day.txt", "first\n")
    swap = f"grep -q first {file} && echo second > {file}.tmp && mv {file}.tmp {file}; cat"
    (landing.folder / "swap.sh").write_text(swap)
    assert landing.run(job={"mapper": "swap.sh"}).batches == [1]
    assert landing.lines() == ["second"]
