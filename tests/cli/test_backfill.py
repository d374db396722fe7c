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
        (["--from", "2014-01-01", "--input", "in"], "need {year}"),
    ],
)
def test_days_that_make_no_sense_are_refused(counted, arguments, message):
    assert message in counted.command("forget", *flags(counted), *arguments, status=2).stderr
    assert counted.counts().total() == len(DAYS)


@pytest.mark.parametrize("command", ["redo", "forget"])
def test_all_says_that_it_takes_all_days(counted, command):
    window = ["--start-date", "2014-01-02", "--end-date", "2014-01-03"]
    done = counted.command(command, "--all", *window, *flags(counted), status=0)
    assert "--all takes the files of all days, in spite of --start-date and --end-date" in done.stderr
    assert "5 files" in done.stdout
    assert "--all" not in counted.command(command, "--all", *flags(counted), status=0).stderr
