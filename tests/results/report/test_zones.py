"""The page names the job's time zone, and shows the results in it."""

from datetime import UTC, datetime

import pytest

from floodmark.results.report.zones import in_zone, zone_named
from tests.support.browsing import bars, rows
from tests.support.landing import log
from tests.support.pages import report


def test_a_row_falls_on_the_day_of_the_jobs_zone(landing, visit):
    landing.put("a.csv", "time,n\n2024-01-01T23:30:00Z,1\n2024-01-04T12:00:00Z,2\n")
    job = {"sql": "select date_trunc('day', time) as day, sum(n)::int as n from input group by 1"}
    pipeline = landing.pipeline(job, options={"timezone": "Europe/Berlin"})
    pipeline.run()
    page = visit(report(landing, pipeline).file)
    assert "in the results are those of Europe/Berlin" in page.inner_text("main")
    assert "UTC" not in page.inner_text(".results")
    assert rows(page, ".rows")[0] == ["2024-01-02 00:00:00+01:00", "1"]
    assert [day for day, n in bars(page, ".results .chart").items() if n] == ["2024-01-02", "2024-01-04"]


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "+05:30", "UTC"])
def test_the_zone_of_a_built_in_job_is_named_if_it_is_set(landing, zone):
    landing.put("a.log", log("a"))
    pipeline = landing.pipeline(options={"timezone": zone})
    pipeline.run()
    assert (f"are those of {zone}" in report(landing, pipeline).text) == (zone != "UTC")


def test_the_hour_that_comes_twice_keeps_its_order_and_the_calendars_end_its_value():
    first, second = (datetime(2024, 10, 27, *time, tzinfo=UTC) for time in ((0, 45), (1, 15)))
    row = (first, second, datetime.max.replace(tzinfo=UTC), None)
    shown = in_zone(row, range(4), zone_named("europe/berlin"))
    assert (shown == row, shown[0] < shown[1], shown[0].hour, shown[1].hour) == (True, True, 2, 2)
