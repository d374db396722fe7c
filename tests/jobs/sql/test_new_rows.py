"""Common queries work on their new rows, and leave the rest of what is stored alone."""

import pytest

from floodmark import SettingsError
from floodmark.common import waiting
from floodmark.jobs.sql.connection import connect
from floodmark.jobs.sql.plan.groups import Groups
from floodmark.jobs.sql.plan.ways import _Planner
from tests.support import sql

MEDIAN = "select day, median(n) from input group by day"
DAYS = "day,n,m\n2014-01-17,1,1\n2014-01-19,2,1\n,9,1\n"


def in_order(site):
    return [(day and day.day, *rest) for day, *rest in sql.stored(site.results())[1]]


@pytest.mark.parametrize(
    "query",
    [
        f"{MEDIAN} order by day",
        "with s as (select day as d, n as day from input) select d, median(day) from s group by d order by 1",
        "select day, sum(distinct n) / count(distinct n) from input group by day order by all",
    ],
)
def test_a_query_by_day_rewrites_only_the_touched_days_and_keeps_its_order(sql_site, query):
    sql_site.job(query).put("a.csv", DAYS)
    sql_site.run()
    sql_site.put("b.csv", "day,n,m\n2014-01-18,5,1\n2014-01-19,4,1\n")

    assert len(sql_site.run().published) == 2
    assert in_order(sql_site) == [(17, 1), (18, 5), (19, 3), (None, 9)]


@pytest.mark.parametrize(
    ("after", "rows"),
    [
        (f"{MEDIAN} order by day desc", [(19, 2), (17, 1), (None, 9)]),
        (f"{MEDIAN} order by 2 desc limit 2", [(None, 9), (19, 2)]),
        ("select min(day), median(n) from input", [(17, 2)]),
    ],
)
def test_an_accepted_change_cuts_the_stored_days_anew(sql_site, after, rows):
    sql_site.job(MEDIAN).put("a.csv", DAYS)
    sql_site.run()
    sql_site.remove("a.csv")

    sql_site.job(after).pipeline().run(accept_change=True)

    assert in_order(sql_site) == rows
    assert sql_site.pipeline().verify(deep=True).ok


@pytest.mark.slow
def test_dates_of_many_years_share_their_files(sql_site, monkeypatch):
    monkeypatch.setattr("floodmark.jobs.sql.partitioning._SPANS", 4)
    dates = [f"{year}-01-17" for year in range(1950, 2000)]
    sql_site.job(f"{MEDIAN} order by day").put("a.csv", "day,n\n" + "".join(f"{each},1\n" for each in dates))

    assert len(sql_site.run().published) in (4, 5, 6)
    assert [str(day) for day, _ in sql.stored(sql_site.results())[1]] == dates


def test_two_distinct_counts_store_their_values_and_not_their_pairs(sql_site):
    sql_site.job("select count(distinct n), count(distinct m), count(*) from input")
    sql_site.put("a.csv", "n,m\n" + "".join(f"{n},{m}\n" for n in range(30) for m in range(20)))

    sql_site.run()

    [total] = sql_site.output.glob("batches/*/*/partials/*-total")
    assert sql.connection().execute(f"SELECT count(*) FROM read_parquet('{total}')").fetchall() == [(50,)]
    assert sql_site.rows() == [(30, 20, 600)]


@pytest.mark.parametrize(
    "query", [MEDIAN, "select day, sum(distinct n) / count(distinct m) from input group by day"]
)
def test_an_output_keeps_its_stored_plan_when_a_type_widens(sql_site, monkeypatch, query):
    sql_site.job(query).put("a.csv", DAYS)
    with monkeypatch.context() as as_before:
        as_before.setattr(_Planner, "_may_cut", False)
        as_before.setattr(Groups, "distinct", [])
        sql_site.run()
    sql_site.put("b.csv", "day,n,m\n2014-01-18,0.5,1\n")

    assert len(sql_site.run().published) == 1
    assert [value for _, value in sql_site.rows()] == [1, 0.5, 2, 9]
    assert sql_site.pipeline().verify(deep=True).ok


@pytest.mark.parametrize("source", ["(select n from input) s(m)", "(select * rename (n as m) from input)"])
def test_a_renamed_integer_that_is_computed_with_does_not_widen(sql_site, source):
    sql_site.job(f"select sum(m // 2) from {source}").put("a.csv", "n\n3\n")
    sql_site.run()
    sql_site.put("b.csv", "n\n0.5\n")

    assert sql_site.run().paths("hold") == ["b.csv"]


def test_memory_reaches_duckdb_and_is_no_change_of_the_job(sql_site, monkeypatch):
    limits = []

    def noting(*arguments):
        connection = connect(*arguments)
        limits.extend(connection.execute("SELECT current_setting('memory_limit')").fetchone())
        return connection

    sql_site.job(MEDIAN).put("a.csv", DAYS)
    sql_site.run()
    monkeypatch.setattr("floodmark.jobs.sql.session.connect", noting)
    sql_site.put("b.csv", "day,n\n2014-01-18,5\n")
    sql_site.run(memory="2GiB")

    assert set(limits) == {"2.0 GiB"}
    assert waiting.memory() == waiting.MEMORY
    with pytest.raises(SettingsError, match="`memory`: expected 64MB or more"):
        sql_site.run(memory=4)
