import os
from datetime import UTC, date, datetime, timedelta

import pytest

from floodmark import Pipeline, SettingsError
from floodmark.storage.dated import DatedPaths, days_of
from tests.support.landing import log, one_off

JANUARY = [date(2014, 1, day) for day in (1, 2)]


@pytest.mark.parametrize(
    ("template", "inside", "outside", "undated"),
    [
        ("{year}/{month}/{day}", "2014/1/1/a", "2014/1/10/a", "2014/1/100/a"),
        ("{year}/{month:02d}/", "2014/01/a", "2014/02/a", "2014/01.txt"),
        ("calls-{year}{month:02d}{day:02d}", "calls-20140102.gz", "calls-20140103.gz", "texts-20140102.gz"),
        ("dt={year}-{month}-{day}/{a}.", "dt=2014-1-2/{a}.log", "dt=2014-1-20/{a}.log", "dt=2014-1-2/{a}x"),
    ],
)
def test_a_template_matches_its_days_or_else_any_day(template, inside, outside, undated):
    paths = [inside, outside, undated]
    assert list(map(DatedPaths(template, JANUARY).matches, paths)) == [True, False, False]
    assert list(map(DatedPaths(template, None).matches, paths)) == [True, True, False]


def test_a_range_beats_the_start_and_ends_today_by_default():
    assert days_of(date(2000, 1, 1), JANUARY[1], 2) == days_of(*JANUARY, None) == JANUARY
    assert datetime.now(UTC).date() - days_of(None, None, 3)[0] in (timedelta(2), timedelta(3))


def dated(site, **window):
    source = f"{site.input}/{{year}}/{{month}}/{{day}}"
    return Pipeline("interactions", source, site.output, **getattr(site, "servers", {}), **window)


@pytest.mark.slow
def test_a_window_that_moves_and_widens_counts_each_file_once(anywhere):
    for day in (1, 2, 3, 10):
        anywhere.put(f"2014/1/{day}/calls", log(f"day{day}"))
    assert dated(anywhere, end_date="2014-01-01", date_range=5).run().processed == ["2014/1/1/calls"]
    later = dated(anywhere, start_date="2014-01-03", end_date="2014-01-09")
    assert later.run().processed == ["2014/1/3/calls"]
    assert later.run().batches == []
    assert "from 2014-01-03 to 2014-01-09" in later.why("2014/1/2/calls")[0].reason
    assert dated(anywhere).run().processed == ["2014/1/10/calls", "2014/1/2/calls"]
    assert anywhere.counts() == one_off(log("day1", "day2", "day3", "day10"))


def test_a_run_lists_only_the_folders_of_its_window(landing, monkeypatch):
    for folder in ("2013/12/31", "2014/1/1", "2014/1/2/deeper", "2014/1/20", "2014/2/1"):
        landing.put(f"{folder}/calls", log("a"))
    pipeline = dated(landing, start_date=JANUARY[0], end_date=JANUARY[1])
    pipeline.run()
    listed, listdir = [], os.listdir

    def watched(folder):
        path = os.readlink(f"/proc/self/fd/{folder}") if isinstance(folder, int) else str(folder)
        if path.startswith(str(landing.input)):
            listed.append(path)
        return listdir(folder)

    monkeypatch.setattr(os, "listdir", watched)
    pipeline.run()
    expected = ["", "2014", "2014/1", "2014/1/1", "2014/1/2", "2014/1/2/deeper"]
    assert sorted(listed) == [str(landing.input / folder) for folder in expected]


@pytest.mark.parametrize(
    ("source", "window", "message"),
    [
        ("in", {"date_range": 7}, "needs {year}"),
        ("in/{day}", {"date_range": 10**9}, "1 to 36,600 days"),
        ("in/{day}", {"date_range": 0}, "1 to 36,600 days"),
        ("in/{day}", {"end_date": "2014-01-17"}, "needs a start date"),
        ("in/{day}", {"start_date": "17/01/2014"}, "such as 2014-01-17"),
        ("in/{day}", {"start_date": "2014-02-01", "end_date": "2014-01-17"}, "is after the end"),
        ("in/{day:%d}", {}, "wrong format"),
        ("s3://logs-{year}/in", {}, "only in the path"),
    ],
)
def test_a_wrong_window_or_macro_is_refused(tmp_path, source, window, message):
    with pytest.raises(SettingsError, match=message):
        Pipeline("interactions", source, "out", base=tmp_path, **window)


def test_the_window_is_also_flags(landing):
    landing.put("2014-01-17.log", log("a"))
    landing.put("2014-01-18.log", log("b"))
    window = ["--end-date", "2014-01-17", "--date-range", "3"]
    places = ["--input", "in/{year}-{month:02d}-{day:02d}", "--output", landing.output]
    landing.command("run", "--job", "interactions", *places, *window)
    assert landing.counts() == one_off(log("a"))
