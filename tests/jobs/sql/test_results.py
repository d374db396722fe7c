"""The result files: their partitions, what an empty one is, and how they follow a change of the job."""

import shutil
import sys
import time

import pytest

from floodmark import FloodmarkError, SettingsError
from floodmark.jobs.sql.input.values import Value
from tests.support import sql
from tests.support.command import Running, floodmark

pytestmark = pytest.mark.slow

BY_WAY = {
    "rows": "select day, n from input",
    "groups": "select day, max(n) as n from input group by day",
    "recompute": "select day, quantile_disc(n, 0.5) as n from input group by day",
}
WAYS = pytest.mark.parametrize("query", BY_WAY.values(), ids=BY_WAY)


def folders(site):
    return sorted({file.parent.name for file in sql.result_files(site.results())})


@WAYS
def test_a_batch_writes_only_the_partitions_that_it_touches(sql_site, query):
    sql_site.job(query, partition_by="DAY").put("a.csv", "day,n\n2014-01-17,1\n2014-01-18,2\n,3\n")
    sql_site.run()
    sql_site.put("b.csv", "day,n\n2014-01-18,2\n")

    assert [name.partition("/")[0] for name in sql_site.run().published] == ["by_day=2014-01-18"]
    assert folders(sql_site) == ["by_day=2014-01-17", "by_day=2014-01-18", "by_day=_null"]


def test_status_says_why_every_partition_is_rewritten(sql_site):
    sql_site.job(f"{BY_WAY['groups']} order by n desc limit 1", partition_by="day")
    for name, row in ("a", "2014-01-17,1"), ("b", "2014-01-18,2"):
        sql_site.put(f"{name}.csv", f"day,n\n{row}\n")
        sql_site.run()

    assert folders(sql_site) == ["by_day=2014-01-18"]
    assert "rewrites every partition of day, since its LIMIT spans the partitions" in sql_site.way()


def test_partition_values_stay_text(sql_site):
    values = ["..", "../../up", "a=b/c", "it's", "NULL", "__HIVE_DEFAULT_PARTITION__", "%2F", "ü:*", "A", "a"]
    sql_site.job("select k, count(*) as n from input group by k", partition_by="k")
    sql_site.put("a.csv", "k,other\n" + "".join(f"{value},1\n" for value in values))
    sql_site.run()

    with sql.connection() as connection:
        found = connection.execute(
            f"SELECT k FROM read_parquet('{sql_site.results()}/*/*', hive_partitioning = true)"
        )
        assert sorted(value for (value,) in found.fetchall()) == sorted(values)
    sql_site.put("b.csv", f"k,other\n{'x' * 500}1,1\n{'x' * 500}2,1\n")
    sql_site.run()
    assert len(folders(sql_site)) == len(sql_site.rows()) == len(values) + 2


def test_too_many_partitions_are_refused(sql_site):
    sql_site.job("select n from input", partition_by="n").put(
        "a.csv", "n\n" + "".join(f"{n}\n" for n in range(10_001))
    )

    with pytest.raises(SettingsError, match="over 10,000 values"):
        sql_site.run()


@WAYS
@pytest.mark.parametrize("partition_by", ["", "day"])
def test_an_empty_result_is_a_file_with_no_rows(sql_site, query, partition_by):
    sql_site.job(query, partition_by=partition_by)
    assert sql_site.run().exit_code == 0
    sql_site.put("empty.csv", "")
    sql_site.put("header.csv", "day,n\n")
    assert sql_site.run().exit_code == 0
    sql_site.put("a.csv", "day,n\n2014-01-17,1\n")
    sql_site.run()
    assert len(sql.result_files(sql_site.results())) == 1

    sql_site.pipeline().forget("a.csv")

    assert (sql_site.rows(), sql_site.types()) == ([], {"day": "DATE", "n": "BIGINT"})
    assert sql_site.pipeline().verify(deep=True).ok


def test_a_count_of_nothing_is_zero(sql_site):
    sql_site.job("select count(*) from input").put("empty.csv", "")
    sql_site.run()

    assert sql_site.rows() == [(0,)]


@WAYS
def test_one_file_is_withdrawn_after_all_inputs_are_gone(sql_site, query):
    sql_site.job(query, partition_by="day")
    sql_site.put("a.csv", "day,n\n2014-01-17,1\n")
    sql_site.put("b.csv", "day,n\n2014-01-17,5\n2014-01-18,6\n")
    sql_site.run()
    for name in ("a.csv", "b.csv"):
        sql_site.remove(name)
    sql_site.run()

    sql_site.pipeline().forget("b.csv")

    assert ([n for _, n in sql_site.rows()], folders(sql_site)) == ([1], ["by_day=2014-01-17"])


@WAYS
def test_lost_results_are_written_again_and_those_of_lost_batches_go(sql_site, query):
    sql_site.job(query, partition_by="day").put("a.csv", "day,n\n2014-01-17,1\n")
    sql_site.run()
    sql_site.put("b.csv", "day,n\n2014-01-17,9\n2014-01-18,2\n")
    sql_site.run()
    sql_site.remove("b.csv")
    sql_site.lose("batches/000002")
    sql_site.run()
    assert [n for _, n in sql_site.rows()] == [1]

    shutil.rmtree(sql_site.results())
    assert sql_site.pipeline().verify(repair=True).ok
    assert [n for _, n in sql_site.rows()] == [1]


@WAYS
def test_a_deep_check_finds_a_file_that_now_gives_other_rows(sql_site, query, monkeypatch):
    sql_site.job(query).put("a.csv", "day,n\n2014-01-17,1\n")
    sql_site.run()
    monkeypatch.setattr("floodmark.jobs.sql.input.values.Values.of", lambda *arguments: Value("NULL"))

    assert [each.subject for each in sql_site.pipeline().verify(deep=True).findings if not each.ok] == [
        "batch 1"
    ]


def test_a_lookup_with_a_bad_line_is_refused(sql_site):
    (sql_site.folder / "rates.csv").write_text("code,rate\n01,2\n02,1,5\n03,4\n")
    sql_site.job("from input join rates using (code)", lookups={"rates": "rates.csv"}).put(
        "a.csv", "code,n\n01,1\n"
    )

    with pytest.raises(SettingsError, match=r"has a bad line \(wrong number of fields\): '02,1,5'"):
        sql_site.run()


@pytest.mark.parametrize(
    ("after", "partition_by", "rows"),
    [
        ("select k, sum(n) as n from input group by k having sum(n) > 1", "", [("b", 2)]),
        ("select k, sum(n) as total from input group by k", "", [("a", 1), ("b", 2)]),
        ("select k, sum(n) filter (n > 1) as n from input group by k", "", None),
        ("select k, max(n) as n from input group by k", "", None),
        ("select k, sum(n) as n, count(*) from input group by k", "", None),
        ("select k, sum(n / 2) as n from input group by k", "", None),
        ("select k, n from input", "", None),
        ("select k, sum(n) as n from input group by k", "k", None),
    ],
)
def test_a_change_is_accepted_only_if_what_is_stored_keeps_its_shape(sql_site, after, partition_by, rows):
    sql_site.job("select k, sum(n) as n from input group by k").put("a.csv", "k,n\na,1\nb,2\n")
    sql_site.run()
    sql_site.job(after, partition_by=partition_by)

    if rows:
        sql_site.pipeline().run(accept_change=True)
        assert sql_site.rows() == rows
    else:
        with pytest.raises(SettingsError, match="cannot be accepted"):
            sql_site.pipeline().run(accept_change=True)
        sql_site.pipeline().redo(everything=True)
        assert [row[0] for row in sql_site.rows()] == ["a", "b"]
    assert sql_site.pipeline().verify().ok


def test_a_query_that_fails_on_a_value_commits_nothing_unless_the_file_is_isolated(sql_site):
    sql_site.job("select sum(code::int) from input").put("a.csv", "code,k\n01,a\n")
    sql_site.put("b.csv", "code,k\nx7,b\n")

    with pytest.raises(FloodmarkError, match="Could not convert string 'x7'"):
        sql_site.run()
    assert (sql_site.run(on_error="isolate").exit_code, sql_site.rows()) == (3, [(1,)])


def test_an_interval_that_parquet_would_round_is_refused(sql_site):
    sql_site.job("select to_microseconds(n) as took from input").put("a.csv", "n,k\n1500,a\n")

    with pytest.raises(FloodmarkError, match="epoch"):
        sql_site.run()


def test_a_long_query_is_stopped_at_the_timeout(sql_site):
    sql_site.job("select max(hash(n + x)) from input, range(1000000000000) r(x)").put("a.csv", "n,k\n1,a\n")

    with pytest.raises(FloodmarkError, match="timed out"):
        sql_site.run(timeout=2)


def test_a_run_says_its_way_and_an_idle_one_loads_no_duckdb(sql_site):
    (sql_site.folder / "q.sql").write_text("-- By day.\n" + BY_WAY["recompute"] + ";\n")
    sql_site.put("a.csv", "day,n\n2014-01-17,1\n")
    flags = ["--sql", "q.sql", "--input", "in", "--output", "out"]

    first = floodmark("run", *flags, cwd=sql_site.folder)
    idle = floodmark("run", *flags, cwd=sql_site.folder, through=["env", "PYTHONPROFILEIMPORTTIME=1"])

    assert "computes the result again" in first.stdout
    assert "quantile_disc() cannot be merged" in first.stdout
    assert ("floodmark.jobs.sql" in idle.stderr, "duckdb" in idle.stderr) == (True, False)


def test_a_missing_duckdb_names_the_extra(sql_site, monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    sql_site.job(BY_WAY["rows"]).put("a.csv", "day,n\n2014-01-17,1\n")

    with pytest.raises(SettingsError, match=r"\[duckdb\]"):
        sql_site.run()


def test_all_columns_keep_their_order_and_one_may_be_called_rowid(sql_site):
    sql_site.job("select * from input", partition_by="day", columns={"n": "float"})
    sql_site.put("a.csv", "rowid,day,n\n101,a,1\n102,b,2\n103,b,3\n")
    sql_site.run()

    assert sql_site.rows() == [(101, "a", 1.0), (102, "b", 2.0), (103, "b", 3.0)]


@WAYS
def test_files_without_rows_give_a_result_and_excuse_no_wrong_name(sql_site, query):
    sql_site.job(query).put("empty.csv", "")
    sql_site.run()
    assert (sql_site.rows(), list(sql_site.types())) == ([], ["day", "n"])

    sql_site.put("a.csv", "other,names\n1,2\n")
    with pytest.raises(SettingsError, match="The query is wrong"):
        sql_site.run()


@pytest.mark.parametrize("aggregate", ["max", "median"])
def test_a_signal_stops_a_query_while_it_reads_or_while_it_makes_the_result(sql_site, aggregate):
    query = f"select {aggregate}(1) from input, range(1000000000000) r(x) where hash(n + x) = 0"
    sql_site.put("a.csv", "n,k\n1,a\n")
    stage = "running the job: started" if aggregate == "max" else "merging the totals: started"

    with Running(
        "run", "-vv", "--sql", query, "--input", "in", "--output", "out", cwd=sql_site.folder
    ) as run:
        while stage not in run.stderr_text() and run.poll() is None:
            time.sleep(0.1)
        time.sleep(1)
        run.terminate()
        try:
            assert run.wait(120) == 1
        finally:
            run.kill()
        assert "Stopped" in run.stderr_text()
