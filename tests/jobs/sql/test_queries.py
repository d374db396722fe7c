"""Which queries are refused, which way the others take, and that no rewrite changes what a name means."""

import pytest

from floodmark import SettingsError
from floodmark.jobs.sql.connection import connect
from floodmark.jobs.sql.plan.query import Query
from floodmark.jobs.sql.plan.ways import make_plan
from floodmark.jobs.sql.session import Session
from floodmark.jobs.sql.state import SLOT, STORED, Column, QueryWay
from tests.support import sql
from tests.support.command import floodmark

COLUMNS = (Column("k", "VARCHAR"), Column("n", "BIGINT"), Column("t", "TIMESTAMP"))
ROWS = (
    "SELECT ['a', 'A', 'b', NULL][i % 4 + 1] AS k, nullif(i * 7 % 11, 3) AS n, "
    "TIMESTAMP '2014-01-17' + to_hours(i * 5) AS t, (i % 3)::INTEGER AS slot FROM range(40) AS numbers(i)"
)
WAYS = {
    QueryWay.ROWS: [
        "from input",
        "select * replace (n + 1 as n), input.k.upper() from input;  -- the end",
        "select n * 2 as n, n as m, m + 1 from input where m > 2",
        "select k, unnest([n, n + 1]) from input",
        "select i.k, x from input i, unnest([1, 2]) u(x)",
        "select n, (select max(w) from l where l.k = input.k) from input",
        "select l.*, n from l join input using (k)",
        "select * from input natural left join l",
        "select n from input anti join l using (k)",
        "from (from input where n > 2)",
        "with input as (select k, n + 1 as n from input) select input.*, n * 2 from input",
        "with a(x) as (select n, k from input), b as (from a as c(y, z)) from b where y > 1",
        "with few as (from l where w < 4) select n, w from input join few using (k)",
    ],
    QueryWay.GROUPS: [
        "select distinct k, n % 2 from input",
        "select count(*) from input where false",
        "select 1, count(*) from input where false group by all",
        "select 'all' as k2, count(*) from input where false group by 1",
        "select k from input group by k order by sum(n) desc, k limit 2 offset 1",
        "select sum(n) as n from input group by k having n > 40 order by n",
        "select sum(n) as n from input group by k having sum(n) > 40 order by -sum(n)",
        "select upper(k) as k, count(*) from input group by k order by all",
        "select upper(k) as k, count(*) from input group by 1 order by k",
        "select n % 2 as odd, odd + count(*) as both_ from input where odd = 1 group by odd",
        "select (n % 2) + 1, input.k, count(k) from input group by n % 2, k",
        "select distinct count(*) from input group by k",
        (
            "select count(distinct k), count(distinct n) filter (k = 'a'), avg(distinct n), "
            "stddev_pop(n) from input"
        ),
        "select k, list_transform([min(n), max(n)], lambda x: x + count(*)) from input group by k",
        "select l.k, i.k as own, sum(n * w) from input i left join l using (k) group by all",
        "select max(t) - min(t) as span, sum(n / 3)::decimal(9, 2), avg(n::decimal(9, 2)) from input",
        "with s as (select k as n, n as k from input where n > 1) select n, sum(k) from s group by n",
        "select s.k, sum(w) from (select * exclude (t) from input) s left join l on s.k = l.k group by 1",
        "select count(*), count(distinct k), count(distinct n), sum(distinct n), stddev(n) from input",
        "select t::date, k, count(distinct k), count(distinct n), min(n) from input group by all",
    ],
    QueryWay.RECOMPUTE: [
        "select k, n from input order by n, k",
        "select count(distinct s) from (select k from input) s",
        "select count(*) from (select distinct k from input)",
        "select max(c) from (select k, count(*) as c from input group by k)",
        "select sum(n) from (from input order by n limit 3)",
        "select count(*) from (select columns(*) from input)",
        "with s as (from input) select count(*) from s a join s b using (n)",
        "with s as (from input) select count(*) from s where n > (select avg(n) from s)",
        "select l.k, count(n) from l left join (from input) using (k) group by 1",
        "with recursive r(n) as (select n from input union select n + 1 from r where n < 12) from r",
        "select columns('k|n') from input",
        "select #2 from input",
        "select i from input i",
        "select a from input i(a)",
        "select count(distinct input) from input",
        "select upper(k) as k, count(*) from input group by k having k = 'a'",
        "select count(*) from input group by k collate nocase",
        "select json_group_array(k) from input group by k",
        "select (select sum(i.n)) from input i",
        "select k, string_agg(n, ',' order by n) from input group by k",
        "select avg(t), avg(t - timestamp '2014-01-01')::text from input",
        "select distinct on (k) k, n from input order by k, n",
        "select *, count(*) from input group by all",
        "select l.k, n from input right join l using (k)",
        "select l.k, n from input full join l using (k)",
        "select a.k, count(*) from input a join input b using (n) group by 1",
        "select k from l where k in (select k from input)",
        "from (select k, n from input) pivot (sum(n) for k in ('a', 'b'))",
    ],
}


@pytest.fixture(scope="module")
def cursor(tmp_path_factory):
    session = Session(tmp_path_factory.mktemp("duckdb"), "UTC")
    with session.cursor() as found:
        found.rows("CREATE TABLE l AS FROM (VALUES ('a', 2), ('b', 3), ('z', 4)) AS given(k, w)")
        yield found
    session.close()


@pytest.mark.parametrize(("way", "text"), [(way, text) for way, texts in WAYS.items() for text in texts])
def test_a_plan_gives_the_querys_own_answer(cursor, way, text):
    plan = make_plan(cursor, Query(cursor, text, ["l"]), COLUMNS, "", None).steps
    used = ", ".join(
        column if column in ("k", "n", "t") else f'true AS "{column}"' for column, _ in plan.input
    )
    cursor.view("input", f"SELECT {used}, slot AS {SLOT} FROM ({ROWS})")
    cursor.rows(f"CREATE OR REPLACE TABLE partials AS SELECT * EXCLUDE ({SLOT}) FROM ({plan.partial})")
    cursor.view(STORED, "FROM partials")
    cursor.rows(f"CREATE OR REPLACE TABLE total AS {plan.merge}")
    cursor.view("input" if plan.way is QueryWay.RECOMPUTE else STORED, "FROM total")
    found = sql.answer(cursor.connection, plan.final)

    cursor.view("input", f"SELECT k, n, t FROM ({ROWS})")
    columns, rows = sql.answer(cursor.connection, text)
    assert (plan.way, found[0]) == (way, columns), plan.why
    sql.assert_same(([], found[1]), ([], rows), ordered=" order by " in text and "agg" not in text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("select now() from input", r"uses now\(\)"),
        ("select n from input where t > current_date - 7", "uses current_date"),
        ("select age(t) from input", r"uses age\(\)"),
        ("select n from input order by random()", r"uses random\(\)"),
        ("from input using sample 10", "a sample"),
        ("from input tablesample 10%", "a sample"),
        ("from input, read_csv('other.csv')", r"reads read_csv\(\) by itself"),
        ("from input, 'other.csv'", "unknown table 'other.csv'"),
        ("from input, query('select 1')", r"reads query\(\) by itself"),
        ("from inptu", "Did you mean 'input'"),
        ('with "x.csv" as (select 1) from input', "may not look like a file"),
        ("select 1", "does not read the input"),
        ("selec n from input", "syntax error"),
        ("install httpfs", "must be one SELECT"),
        ("from input; from input", "must be one SELECT"),
        ("with gone as (delete from input returning *) from gone", "changes no table"),
        ("select n, k as N from input", "two columns the name"),
    ],
)
def test_a_query_that_cannot_be_kept_up_to_date_is_refused(cursor, text, message):
    with pytest.raises(SettingsError, match=message):
        make_plan(cursor, Query(cursor, text, []), COLUMNS, "", None)


def test_every_function_that_duckdb_calls_volatile_is_refused(cursor):
    listed = cursor.rows("SELECT DISTINCT function_name FROM duckdb_functions() WHERE stability = 'VOLATILE'")
    names = {name for (name,) in listed} - {"error"}

    assert "random" in names
    for name in names:
        with pytest.raises(SettingsError, match="depend on when it runs"):
            Query(cursor, f"select {name}() from input", [])


def test_duckdb_installs_and_loads_no_extension(tmp_path):
    with connect(tmp_path, files=None) as connection:
        settings = (
            "SELECT current_setting('autoinstall_known_extensions'), "
            "current_setting('autoload_known_extensions')"
        )
        assert connection.execute(settings).fetchall() == [(False, False)]


def test_a_wrong_query_exits_2_with_duckdbs_message_and_the_columns(sql_site):
    sql_site.put("a.csv", "time,status\n2014-01-17,200\n")

    done = floodmark(
        "run",
        "--sql",
        "select time, staus from input",
        "--input",
        "in",
        "--output",
        "out",
        cwd=sql_site.folder,
        status=2,
    )

    assert 'Referenced column "staus" not found' in done.stderr
    assert "The columns of `input` are: time (date), status." in done.stderr
    assert not list(sql_site.output.glob("batches/*/manifest.json"))
