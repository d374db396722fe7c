"""The table and the chart of a job that has columns."""

import random
from collections import Counter
from datetime import date, datetime, timedelta

import pytest

from floodmark.results.report import over_time, table
from tests.support.browsing import bars, fits, rows, tab_to
from tests.support.pages import declared, report

pytestmark = pytest.mark.slow

SALES = "day,shop,amount\n2014-02-01,Oslo,5\n2014-02-01,Oslo,4\n2014-02-01,bergen,100\n2014-02-03,Åmot,20\n"


def queried(landing, sql, **more):
    landing.put("sales.csv", SALES)
    pipeline = landing.pipeline({"sql": sql, **more})
    assert pipeline.run().exit_code == 0
    return pipeline


def chart_of(times):
    adder = over_time.OverTime(["when"], 0, [])
    for time in times:
        adder.add([(time,)])
    return adder.chart({})


def test_a_sql_jobs_table_is_sorted_and_searched_with_the_keyboard(landing, visit):
    job = queried(landing, "select day, shop, sum(amount) total from input group by all", partition_by="day")
    page = visit(report(landing, job).file, width=390)
    tab_to(page, ".rows th:nth-child(2) button")
    page.keyboard.press("Enter")
    assert [row[1] for row in rows(page, ".rows")] == ["bergen", "Oslo", "Åmot"]
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert [row[2] for row in rows(page, ".rows")] == ["100", "20", "9"]
    page.keyboard.press("Enter")
    assert [row[2] for row in rows(page, ".rows")] == ["9", "20", "100"]
    assert page.locator("[aria-sort=ascending]").all_text_contents() == ["total"]
    tab_to(page, "[name=search]")
    page.keyboard.type("02-03 amot")
    assert rows(page, ".rows") == [["2014-02-03", "Åmot", "20"]]
    assert fits(page)

    assert page.text_content(".chart-title") == "The sum of total for each day"
    assert bars(page, ".results .chart") == {"2014-02-01": 109, "2014-02-02": None, "2014-02-03": 20}
    for figure, value in (("average", 54.5), ("least", 9), ("greatest", 100)):
        page.select_option("[name=figure]", figure)
        assert bars(page, ".results .chart")["2014-02-01"] == value


def test_rows_that_are_kept_as_they_came_are_counted_in_the_chart(landing, visit):
    page = visit(report(landing, queried(landing, "from input")).file)
    assert bars(page, ".results .chart") == {"2014-02-01": 3, "2014-02-02": 0, "2014-02-03": 1}


def test_long_numbers_keep_their_digits_and_their_order_and_null_is_last(landing, visit):
    big = 2**62
    lines = [(big + 1, "nan"), (r"\N", 0.1), (big, "inf"), (-3, r"\N"), (big + 2, -2.5)]
    page = visit(report(landing, declared(landing, lines, id="integer", x="float")).file)
    page.get_by_role("button", name="id").click()
    assert [row[0] for row in rows(page, ".rows")] == [*map(str, (big + 2, big + 1, big, -3)), ""]
    page.get_by_role("button", name="x", exact=True).click()
    assert [row[1] for row in rows(page, ".rows")][:3] == ["inf", "0.1", "-2.5"]
    assert page.locator(".results .chart").count() == 0


def test_every_type_of_a_query_is_shown(landing):
    values = "1.50::decimal(5,2), [1, 2], true, 'a'::blob, time '10:00', timestamptz '2014-02-01 10:00:00+02'"
    found = report(landing, queried(landing, f"select {values} from input where amount = 5")).data("table")
    assert found["rows"] == [["1.50", "[1,2]", "true", r"\x61", "10:00:00", "2014-02-01 08:00:00+00:00"]]
    assert [(bar["label"], bar["figures"][0]["sum"]) for bar in found["chart"]["bars"]] == [
        ("2014-02-01 08:00", 1.5)
    ]


def test_a_sum_of_floats_is_shown_without_its_rounding_error(landing):
    job = queried(landing, "select 0.1::double + 0.2::double, 1 / 3, 1e300, 215.0::double from input limit 1")
    assert report(landing, job).data("table")["rows"] == [["0.3", "0.333333333333333", "1e+300", "215.0"]]


def test_the_first_and_the_last_date_can_be_charted(landing):
    days = "unnest(['0001-01-01', '2014-02-01', '2014-02-02', '9999-12-30', '9999-12-31']::date[]) as day"
    job = queried(landing, f"select {days} from input where amount = 5")
    assert sum(bar["rows"] for bar in report(landing, job).data("table")["chart"]["bars"]) == 5


def test_a_table_that_is_cut_keeps_its_extremes_and_charts_every_row(landing, monkeypatch):
    monkeypatch.setattr(table, "MOST_ROWS", 150)
    chance = random.Random(4)
    lines = [
        (date(2014, 1, 1) + timedelta(chance.randrange(50)), n) for n in chance.sample(range(9999), 3000)
    ]
    found = report(landing, declared(landing, [*lines, (r"\N", 5000)], day="date", n="integer"))
    data, sums = found.data("table"), Counter()
    for day, n in lines:
        sums[str(day)] += n
    assert {bar["label"]: bar["figures"][0]["sum"] for bar in data["chart"]["bars"]} == sums
    kept, every = sorted(int(n) for _, n in data["rows"]), sorted(n for _, n in lines)
    assert (len(kept), kept[:25], kept[-25:]) == (150, every[:25], every[-25:])
    assert "3,001 rows Left out: all but 150 rows" in found.text
    assert "the first 25 are those of the whole table" in found.text
    assert "Left out: 1 row with no day" in found.text


def test_a_wide_table_of_long_texts_stays_small(landing):
    columns = {f"c{number}": "text" for number in range(45)}
    found = report(landing, declared(landing, [["é" * 250] * 45] * 700, **columns))
    assert found.file.stat().st_size < 2_000_000
    assert "700 rows Left out: all but" in found.text
    assert "Left out: the last 5 columns. Left out: the middle of long cells" in found.text


def test_a_table_too_long_to_read_has_its_newest_rows_and_no_chart(landing, monkeypatch):
    monkeypatch.setattr(table, "MOST_READ", 2)
    pipeline = declared(landing, [("2014-01-01",)], day="date")
    landing.put("later.tsv", "2014-01-02\n2014-01-03\n")
    pipeline.run()
    found = report(landing, pipeline)
    assert (found.data("table")["rows"], found.data("table")["chart"]) == (
        [["2014-01-02"], ["2014-01-03"]],
        None,
    )
    assert "More than 2 rows" in found.text


def test_a_row_that_does_not_fit_its_columns_needs_attention(landing):
    found = report(landing, declared(landing, [("many",)], n="integer"))
    assert "! The results cannot be shown as a table" in found.verdict
    assert "Its n, 'many', is not an integer" in found.verdict
    assert "The results are empty" not in found.text


def test_an_empty_result_says_so(landing):
    assert "The results are empty" in report(landing, queried(landing, "from input where amount < 0")).text


@pytest.mark.parametrize(
    ("times", "step", "labels"),
    [
        ([date(2014, 2, 1)], "day", ["2014-02-01"]),
        ([date(2013, 12, 1), date(2014, 2, 1)], "month", ["2013-12", "2014-01", "2014-02"]),
        ([date(1970, 1, 1), date(2014, 2, 2), date(9999, 12, 31)], "day", None),
        ([datetime(2014, 2, 1, 9, 1, 30), datetime(2014, 2, 1, 9, 2)], "minute", None),
        ([datetime(2014, 2, 1, 9, 1), datetime(2014, 2, 1, 11, 5)], "hour", None),
        ([datetime(2014, 2, 1, 9), datetime(2014, 2, 9, 9)], "day", None),
        ([date(2000, 1, 1) + timedelta(days) for days in range(3000)], "month", None),
        ([date(year, 6, 1) for year in range(1000, 3000)], "year", None),
    ],
)
def test_the_step_suits_the_dates_and_no_row_is_lost(times, step, labels):
    chart = chart_of(times)
    assert (chart.step, sum(bar.rows for bar in chart.bars)) == (step, len(times))
    assert labels in (None, [bar.label for bar in chart.bars])
    assert len(chart.bars) <= over_time.MOST_BARS or step == "year"
