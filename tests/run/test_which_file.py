"""Files that only look like a counted one, and copies that do not look like one, under default settings."""

import gzip
import os
import shutil

import pytest

from floodmark import Action, FloodmarkError
from floodmark.operations.files import FileState
from floodmark.sources import reader

CAT = {"mapper": "cat"}
HEADER = "id,amount\n"


def rows(name, count):
    return "".join(f"{name}{number},{number}\n" for number in range(count))


class Folder:
    def __init__(self, site):
        self.site, self.input = site, site.input
        self.put, self.append, self.move, self.remove = site.put, site.append, site.move, site.remove

    def pipeline(self, **settings):
        return self.site.pipeline(CAT, **settings)

    def passes(self, **settings):
        pipeline = self.pipeline(**settings)
        assert (pipeline.run().exit_code, pipeline.status().held) == (0, [])

    def holds(self, *paths, **settings):
        """Returns the reason for the first."""
        result = self.pipeline(**settings).run()
        assert (result.exit_code, result.paths(Action.HOLD)) == (3, list(paths))
        return self.pipeline(**settings).status().held[0].reason

    def has(self, *texts):
        assert self.site.lines() == sorted("".join(texts).splitlines())

    def states(self):
        return {each.path: each.state for each in self.pipeline().files()}


@pytest.fixture
def folder(landing, in_process):
    return Folder(landing)


def test_a_file_that_shares_only_its_top_with_a_deleted_one_counts(folder):
    first, second = HEADER + rows("a", 300), HEADER + rows("a", 1) + rows("b", 5)
    folder.put("readings.csv", first)
    folder.passes()
    folder.remove("readings.csv")
    folder.put("readings-2.csv", second)
    folder.passes()
    folder.has(first, second)


@pytest.mark.parametrize("more", ["", rows("b", 5)], ids=["equal", "longer"])
@pytest.mark.parametrize("first", ["stays", "is deleted", "is deleted before a run"])
def test_a_delivery_that_repeats_the_last_is_held_or_counted_whatever_was_deleted(folder, first, more):
    fees = HEADER + rows("a", 200)
    folder.put("fees_2024-03-01.csv", fees, age=86_400)
    folder.passes()
    if first != "stays":
        folder.remove("fees_2024-03-01.csv")
    if first == "is deleted before a run":
        folder.passes()
    folder.put("fees_2024-03-02.csv", fees + more)
    dry = folder.pipeline(on_duplicate="count").run(dry_run=True)
    assert dry.paths(Action.COUNT) == ["fees_2024-03-02.csv"]
    assert '`on_duplicate` to "count"' in folder.holds("fees_2024-03-02.csv")
    folder.passes(on_duplicate="count")
    folder.has(fees, fees, more)


def test_a_copy_is_held_and_can_be_dismissed(folder):
    folder.put("sales.csv", sales := HEADER + rows("a", 5))
    folder.passes()
    shutil.copy(folder.input / "sales.csv", folder.input / "sales (1).csv")
    assert "floodmark dismiss 'sales (1).csv' --" in folder.holds("sales (1).csv")
    folder.pipeline().dismiss("sales (1).csv")
    folder.passes()
    folder.has(sales)


@pytest.mark.parametrize("on_duplicate", ["hold", "skip"])
def test_a_version_that_differs_in_one_late_row_is_held_and_redone_as_a_correction(folder, on_duplicate):
    folder.put("sales_0301.csv", sales := HEADER + rows("a", 300))
    folder.passes()
    folder.put("sales_0301_v2.csv", corrected := sales.replace("a250,250", "a250,999"))
    folder.holds("sales_0301_v2.csv", on_duplicate=on_duplicate)
    folder.pipeline().redo("sales_0301_v2.csv")
    folder.passes()
    folder.has(corrected)


def test_a_correction_gives_the_rows_of_cumulative_exports_once(folder):
    folder.put("mon.csv", rows("a", 10), age=300)
    folder.passes()
    folder.put("tue.csv", rows("a", 20), age=200)
    folder.put("wed.csv", rows("a", 30), age=100)
    assert '"skip" to count only what they add' in folder.holds("tue.csv", "wed.csv")
    folder.pipeline().redo("tue.csv", "wed.csv")
    folder.passes()
    folder.has(rows("a", 30))


@pytest.mark.parametrize(
    "archive",
    ["old/app.log.1.gz", "2024-01/app-01-17-2024-1.log.gz", "app-2024-01-17T10-00-00.123.log.gz"],
)
def test_a_short_log_is_followed_into_any_archive(folder, archive):
    folder.put("app.log", rows("a", 10), age=100)
    folder.passes()
    folder.put(archive, gzip.compress(rows("a", 12).encode()))
    folder.remove("app.log")
    folder.put("app.log", rows("b", 3))
    folder.passes()
    folder.has(rows("a", 12), rows("b", 3))


@pytest.mark.parametrize("age", [0, 3600], ids=["waiting", "held"])
def test_a_copy_in_another_folder_counts_once_when_its_log_is_truncated(folder, age):
    folder.put("app.log", text := rows("a", 300), age=7200)
    folder.passes()
    folder.put("old/app.log.1", text, age=age)
    assert folder.pipeline().run().paths(Action.HOLD if age else Action.WAIT) == ["old/app.log.1"]
    folder.site.truncate("app.log")
    folder.put("old/app.log.1.gz", gzip.compress(text.encode()))
    folder.remove("old/app.log.1")
    folder.passes()
    folder.has(text)


def test_the_hold_on_a_log_that_is_half_copied_over_itself_ends(folder):
    folder.put("app.log", rows("a", 300))
    folder.passes()
    folder.put("app.log", rows("a", 300)[:1500])
    folder.holds("app.log")
    folder.put("app.log", rows("a", 320))
    folder.passes()
    folder.has(rows("a", 320))


@pytest.fixture(params=["t/part-0000{n}-{job}.csv", "t/00000{n}_0"])
def write_parts(request, folder):
    def write(job, *texts):
        for number, text in enumerate(texts):
            folder.put(request.param.format(n=number, job=job), text)
        return [request.param.format(n=number, job=job) for number in range(len(texts))]

    return write


@pytest.mark.parametrize("run_between", [False, True])
@pytest.mark.parametrize("on_change", ["hold", "replace", "add"])
def test_on_change_decides_for_a_folder_of_parts(folder, write_parts, on_change, run_between):
    old, new = [rows("a", 3), rows("b", 3), rows("c", 3)], [rows("d", 4), rows("e", 4)]
    folder.put("other", "")
    write_parts("first", *old)
    folder.passes(on_change=on_change)
    shutil.rmtree(folder.input / "t")
    if run_between:
        folder.passes(on_change=on_change)
    paths = write_parts("second", *new)
    if on_change == "hold":
        folder.holds(*paths)
        folder.has(*old)
        folder.pipeline().redo("t")
    else:
        assert len(folder.pipeline(on_change=on_change).run().batches) == 1
    folder.passes(on_change=on_change)
    folder.has(*new, *old * (on_change == "add"))


def write_table(folder, job, days):
    """Two parts for each day, as Spark names them. Returns their texts by path."""
    parts = {
        f"t/day={day}/part-0000{n}-{job}.c000.csv": rows(f"{job}{day}-{n}-", 3)
        for day in days
        for n in (0, 1)
    }
    for path, text in parts.items():
        folder.put(path, text)
    return parts


@pytest.mark.parametrize("days", [(2, 3, 4), (4, 5)])
@pytest.mark.parametrize("answer", ["redo", "keep_old", "replace"])
def test_one_answer_settles_the_overwrite_of_a_partitioned_table(folder, days, answer):
    folder.put("u/day=1/part-00000", other := rows("u", 3))
    old = write_table(folder, "first", (1, 2, 3))
    folder.passes()
    shutil.rmtree(folder.input / "t")
    new = write_table(folder, "second", days)
    if answer == "replace":
        folder.passes(on_change="replace")
    else:
        folder.holds(*new)
        folder.pipeline().redo(min(new), keep_old=answer == "keep_old")
        folder.passes()
    folder.has(other, *new.values(), *(old.values() if answer == "keep_old" else ()))


def test_a_redo_also_ends_the_holds_of_parts_that_were_overwritten_while_they_were_held(folder):
    write_table(folder, "first", (1, 2))
    folder.passes()
    for job, days in (("second", (2, 3)), ("third", (3, 4))):
        shutil.rmtree(folder.input / "t")
        folder.holds(*(new := write_table(folder, job, days)))
    folder.pipeline().redo(min(new))
    folder.passes()
    folder.has(*new.values())


def test_a_redo_that_needs_the_overwrite_of_another_folder_names_both(folder):
    for name in "tu":
        folder.put(f"{name}/part-00000-first", rows(name, 3))
    folder.passes()
    for name in "tu":
        folder.remove(f"{name}/part-00000-first")
        folder.put(f"{name}/part-00000-second", rows(name * 2, 3))
    folder.holds(*(paths := ["t/part-00000-second", "u/part-00000-second"]))
    with pytest.raises(FloodmarkError, match=f"floodmark redo {' '.join(paths)} --"):
        folder.pipeline().redo(paths[0])
    folder.pipeline().redo(*paths)
    folder.has(rows("tt", 3), rows("uu", 3))


def test_one_redo_settles_the_overwrite_of_some_partitions(folder):
    old = write_table(folder, "first", (1, 2, 3))
    folder.passes()
    for day in (2, 3):
        shutil.rmtree(folder.input / f"t/day={day}")
    new, added = write_table(folder, "second", (2, 3)), write_table(folder, "second", (4,))
    folder.holds(*new)
    folder.pipeline().redo(max(new))
    folder.passes()
    folder.has(*new.values(), *added.values(), *(text for path, text in old.items() if "day=1" in path))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("s_01.csv", "s_01_corrected.csv"),
        ("s_01.csv", "s_01 (1).csv"),
        ("s_01-v1.csv", "s_01-V2_final.csv"),
    ],
)
@pytest.mark.parametrize("between", ["nothing", "run", "run and delete"])
def test_a_file_that_is_named_like_a_correction_is_held_however_it_begins(folder, first, second, between):
    folder.put(first, HEADER + "a,1\n" + rows("b", 9), age=100)
    if between != "nothing":
        folder.passes()
    if between == "run and delete":
        folder.remove(first)
    folder.put(second, corrected := HEADER + "a,2\n" + rows("b", 9))
    assert f"named like another version of {first}" in folder.holds(second)
    folder.pipeline().redo(second)
    folder.passes()
    folder.has(corrected)


def test_each_correction_takes_the_place_of_the_one_before(folder):
    folder.put("s.csv", rows("a", 3))
    folder.passes()
    for name in ("s_v2.csv", "s_v3.csv"):
        folder.put(name, rows(name, 3))
        folder.holds(name)
        folder.pipeline().redo(name)
        folder.has(rows(name, 3))


def test_an_original_that_comes_after_its_correction_is_held(folder):
    folder.put("s_v2.csv", corrected := rows("right", 3))
    folder.passes()
    folder.put("s.csv", rows("wrong", 3))
    assert "another version of s_v2.csv" in folder.holds("s.csv")
    folder.pipeline().dismiss("s.csv")
    folder.passes()
    folder.has(corrected)


def test_the_lock_of_a_file_that_is_open_in_excel_is_passed_over(folder):
    folder.put("day/s.csv", rows("a", 3))
    folder.put("day/~$s.csv", "\x03Ann" + "\0" * 160)
    folder.passes()
    folder.has(rows("a", 3))


def test_a_version_in_a_name_is_no_doubt_by_itself(folder):
    names = ["s_01_v2.csv", "s_02_v2.csv", "other/s_01.csv", "s_01_prefix.csv", "api.log", "api_v2.log"]
    for name in names:
        folder.put(name, rows(name, 3))
    folder.passes()
    folder.has(*(rows(name, 3) for name in names))


def test_a_compaction_that_a_run_met_half_way_names_forget(folder):
    for number, name in enumerate("ab"):
        folder.put(f"t/part-0000{number}-first.csv", rows(name, 3), age=100)
    folder.passes()
    folder.put(
        "t/part-00000-second.csv",
        compacted := "".join(sorted((rows("b", 3) + rows("a", 3)).splitlines(True))[::-1]),
    )
    folder.passes()
    for number in range(2):
        folder.remove(f"t/part-0000{number}-first.csv")
    assert folder.pipeline().run().exit_code == 3
    (held,) = folder.pipeline().status().held
    assert f"floodmark forget {held.path} --" in held.reason
    folder.pipeline().forget(held.path)
    folder.passes()
    folder.has(compacted)


def test_logs_that_expired_between_two_runs_are_reported(folder):
    for day, name in enumerate(["app.log.2", "app.log.1", "app.log"]):
        folder.put(name, rows(f"day{day}-", 200))
    folder.passes()
    for day, name in enumerate(["app.log.2", "app.log.1", "app.log"], 10):
        folder.remove(name)
        folder.put(name, rows(f"day{day}-", 200))
    assert "may have come and gone" in folder.holds("app.log")
    folder.pipeline().redo("app.log", keep_old=True)
    folder.passes()
    folder.has(*(rows(f"day{day}-", 200) for day in (0, 1, 2, 10, 11, 12)))


def rotate(folder, day, how="move"):
    """Keep two archives."""
    if (folder.input / "app.log.1").exists():
        os.replace(folder.input / "app.log.1", folder.input / "app.log.2")
    getattr(shutil, how)(folder.input / "app.log", folder.input / "app.log.1")
    (folder.input / "app.log").write_text(rows(f"day{day}-", 200))


def miss_day_two(folder, how="move"):
    folder.put("app.log", rows("day0-", 200))
    rotate(folder, 1, how)
    folder.passes()
    for day in range(2, 6):
        rotate(folder, day, how)
    assert "may have come and gone" in folder.holds("app.log")


@pytest.mark.parametrize("how", ["move", "copy"])
@pytest.mark.parametrize("dismissed", [False, True])
def test_the_days_after_a_gap_count_although_the_first_is_left_out(folder, how, dismissed):
    miss_day_two(folder, how)
    if dismissed:
        folder.pipeline().dismiss("app.log")
    for day in range(6, 11):
        rotate(folder, day, how)
        if day != 8:
            assert folder.pipeline().run().exit_code == 0

    assert len(folder.pipeline().status().held) == (0 if dismissed else 1)
    folder.has(*(rows(f"day{day}-", 200) for day in range(11) if day not in (2, 5)))


def test_a_held_archive_that_has_expired_is_not_to_be_put_back_over_another(folder):
    miss_day_two(folder)
    for day in range(6, 10):
        rotate(folder, day)
        folder.pipeline().run()

    assert "Put it back under a rotated name that is free" in folder.pipeline().status().held[0].reason
    (explained,) = folder.pipeline().why("app.log.2")
    assert [note for note in explained.notes if "still count" in note] == [
        "3 earlier files of this name still count, in batches 2 to 3."
    ]
    folder.put("app.log.3", rows("day5-", 200))
    folder.pipeline().redo("app.log.3", keep_old=True)
    folder.passes()
    folder.has(*(rows(f"day{day}-", 200) for day in range(10) if day != 2))


def test_files_keeps_back_what_later_runs_need(folder):
    folder.put("t/part-00000", rows("a", 3), age=100)
    folder.put("t/part-00001", rows("b", 3))
    folder.put("app.log.1", rows("c", 300))
    folder.put("app.log", "started\n")
    folder.passes()
    needed = [path for path, state in folder.states().items() if state is FileState.NEEDED]
    assert (needed, folder.states()["app.log.1"]) == (["app.log", "t/part-00001"], FileState.COUNTED)


@pytest.mark.parametrize("edited", [False, True])
def test_a_large_file_is_called_counted_only_if_all_its_bytes_are(folder, monkeypatch, edited):
    monkeypatch.setattr(reader, "SHORTCUT_BYTES", 1 << 19)
    file = folder.put("large", rows("a", 60_000))
    folder.passes()
    with file.open("r+b") as stream:
        stream.seek(400_000)
        stream.write(b"!" * edited)
        stream.seek(0, os.SEEK_END)
        stream.write(b"more\n")
    folder.passes()
    assert folder.states() == {"large": FileState.LEFT_OUT if edited else FileState.COUNTED}
