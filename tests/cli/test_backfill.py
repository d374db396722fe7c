import json
from datetime import date

import pytest

from floodmark import Action, FloodmarkError, Pipeline, SettingsError
from tests.support.landing import log, one_off

pytestmark = pytest.mark.usefixtures("in_process")

TEMPLATE = "{year}/{month}/{day}"
DAYS = (1, 2, 3, 10, 20)


def dated(landing, template=TEMPLATE, **settings):
    return Pipeline("interactions", landing.input / template, landing.output, **settings)


def flags(landing):
    return ["--job", "interactions", "--input", landing.input / TEMPLATE, "--output", landing.output]


@pytest.fixture
def counted(landing, in_process):
    for day in DAYS:
        landing.put(f"2014/1/{day}/log", log(f"d{day}"))
    dated(landing).run()
    return landing


def test_redo_takes_the_corrected_and_the_new_files_of_its_days_and_no_others(counted):
    counted.put("2014/1/2/log", log("right"))
    counted.put("2014/1/1/late", log("late"))
    counted.put("2014/1/3/late", log("later"))
    done = counted.command("redo", "--from", "2014-01-01", "--to", "2014-01-02", "--json", *flags(counted))
    assert json.loads(done.stdout)["processed"] == ["2014/1/1/late", "2014/1/1/log", "2014/1/2/log"]
    assert counted.counts() == one_off(log("d1", "late", "right", "d3", "d10", "d20"))


def test_forget_takes_deleted_and_rotated_files_too_and_either_end_may_be_open(counted):
    calls = dated(counted)
    counted.move("2014/1/2/log", "2014/1/2/log.1")
    counted.put("2014/1/2/log", log("second"))
    counted.remove("2014/1/1/log")
    calls.run()
    counted.move("2014/1/2/log", "2014/1/2/log.1")
    calls.run()
    calls.forget(to_date=date(2014, 1, 2))
    assert counted.counts() == one_off(log("d3", "d10", "d20"))
    calls.forget(from_date="2014-01-11")
    calls.run()
    assert counted.counts() == one_off(log("d3", "d10"))


def test_days_outside_the_window_are_backfilled_and_stay_counted_once(counted):
    calls = dated(counted, start_date="2014-01-10", end_date="2014-01-20")
    calls.run()
    counted.put("2014/1/2/log", log("right"))
    counted.put("2014/1/4/log", log("d4"))
    result = calls.redo(from_date="2014-01-02", to_date="2014-01-04")
    assert result.processed == ["2014/1/2/log", "2014/1/3/log", "2014/1/4/log"]
    assert result.paths(Action.GONE) == []
    calls.run()
    dated(counted).run()
    assert counted.counts() == one_off(log("d1", "right", "d3", "d4", "d10", "d20"))


def test_a_day_whose_file_is_gone_is_not_redone_in_silence(counted):
    counted.remove("2014/1/2/log")
    with pytest.raises(FloodmarkError, match="--drop-missing"):
        dated(counted).redo(from_date="2014-01-01", to_date="2014-01-03")
    assert counted.counts().total() == len(DAYS)


def test_a_month_in_one_folder_is_taken_whole_or_not_at_all(counted):
    months = dated(counted, "{year}/{month}")
    with pytest.raises(SettingsError, match="whole months"):
        months.forget(from_date="2014-01-01", to_date="2014-01-30")
    assert len(months.forget(from_date="2014-01-01", to_date="2014-01-31").paths(Action.FORGET)) == len(DAYS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--from", "2014-01-03", "--to", "2014-01-02"], "is after the last"),
        (["--from", "yesterday"], "--from: expected a day"),
        (["--to", "9999-12-31"], "a hundred years"),
        (["--from", "2014-01-04", "--to", "2014-01-09"], "No file of the days"),
        (["--from", "2014-01-01", "--all"], "Give no path"),
    ],
)
def test_days_that_make_no_sense_are_refused(counted, arguments, message):
    assert message in counted.command("forget", *flags(counted), *arguments, status=2).stderr
    assert counted.counts().total() == len(DAYS)


def test_days_need_date_macros(counted):
    assert "need {year}" in counted.command("forget", *counted.flags, "--from", "2014-01-01", status=2).stderr
    assert counted.counts().total() == len(DAYS)


@pytest.mark.parametrize("command", ["redo", "forget"])
def test_all_says_that_it_takes_all_days(counted, command):
    window = ["--start-date", "2014-01-02", "--end-date", "2014-01-03"]
    done = counted.command(command, "--all", *window, *flags(counted), status=0)
    assert "--all takes the files of all days, in spite of --start-date and --end-date" in done.stderr
    assert "5 files" in done.stdout
    assert "--all" not in counted.command(command, "--all", *flags(counted), status=0).stderr


@pytest.mark.parametrize(
    ("template", "folder"),
    [
        ("{year}/{month}/{day}", "%Y/%m/%d"),
        ("{year}/{month:02d}/{day:02d}", "%Y/%-m/%-d"),
        ("{year}{month}{day}", "%Y%m%d"),
        ("{year}/dt={year}-{month}-{day}", "%Y/dt=%Y-%m-%d"),
    ],
)
def test_days_are_found_in_any_spelling_that_a_run_counts(landing, template, folder):
    for day in ("2014-01-11", "2014-09-30", "2014-10-01", "2014-10-10", "2014-11-01"):
        landing.put(f"{date.fromisoformat(day).strftime(folder)}/log", log(day))
    calls = dated(landing, template)
    assert len(calls.run().processed) == 5
    calls.forget(from_date="2014-09-30", to_date="2014-10-10")
    assert landing.counts() == one_off(log("2014-01-11", "2014-11-01"))


@pytest.mark.parametrize(("method", "second"), [("redo", ["d2"]), ("forget", [])])
def test_changes_on_other_days_wait_for_the_next_run(counted, method, second):
    calls = dated(counted, on_change="replace")
    counted.append("2014/1/1/log", log("grown"))
    counted.put("2014/1/3/log", log("right"))
    counted.append("2014/1/10/log", log("rotated"))
    counted.move("2014/1/10/log", "2014/1/10/log.1")
    result = getattr(calls, method)(from_date="2014-01-02", to_date="2014-01-02")
    assert sorted(result.paths(Action.WAIT)) == ["2014/1/1/log", "2014/1/10/log.1", "2014/1/3/log"]
    assert counted.counts() == one_off(log("d1", *second, "d3", "d10", "d20"))
    assert calls.run().exit_code == 0
    assert counted.counts() == one_off(log("d1", "grown", *second, "right", "d10", "rotated", "d20"))


def test_a_file_that_came_from_another_day_counts_once(counted):
    calls = dated(counted)
    counted.move("2014/1/1/log", "2014/1/2/moved")
    counted.put("2014/1/1/log", log("new"))
    calls.redo(from_date="2014-01-02", to_date="2014-01-02")
    assert counted.counts() == one_off(log("d1", "d2", "d3", "d10", "d20"))
    calls.run()
    assert counted.counts() == one_off(log("d1", "new", "d2", "d3", "d10", "d20"))


def test_a_new_on_change_is_not_lost_on_a_held_file_of_another_day(counted):
    counted.put("2014/1/3/log", log("right"))
    assert dated(counted).run().exit_code == 3
    calls = dated(counted, on_change="replace")
    calls.redo(from_date="2014-01-02", to_date="2014-01-02")
    calls.run()
    assert counted.counts() == one_off(log("d1", "d2", "right", "d10", "d20"))
