"""A chart shows a measure, never a key, and adds up only what can be added up."""

import duckdb
import pytest

from floodmark.jobs.sql.plan.roles import meaning
from floodmark.jobs.tables import Role
from floodmark.results.report.roles import by_name, by_values
from tests.support.browsing import bars, rows
from tests.support.pages import report

REQUESTS = """time,shop,ms
2014-02-02 10:00:00,10,5
2014-02-01 10:00:00,10,100
2014-02-01 11:00:00,9,30
2014-02-01 12:00:00,9,50
"""


@pytest.fixture(scope="module")
def database():
    with duckdb.connect() as connection:
        yield connection.execute("CREATE TABLE input (a INT, b INT)")


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select a, a // 100 c, count(*), sum(b) from input group by all", "KEY KEY AMOUNT AMOUNT"),
        ("select min(b), max(b), avg(b), a from input group by 4", "LEAST GREATEST LEVEL KEY"),
        ("select quantile_cont(b, 0.95), count(distinct b), sum(b) / count(*) from input", "LEVEL " * 3),
        (
            "select round(sum(b) / 1e6, 1), coalesce(sum(b), 0)::int, sum(a) - sum(b) from input",
            "AMOUNT " * 3,
        ),
        ("select count(*) n, 100 * n / sum(n) over (), 1 / n from input group by a", "AMOUNT LEVEL LEVEL"),
        ("with t as (select a, count(*), avg(b) c from input group by a) from t", "KEY AMOUNT LEVEL"),
        ("select n, count(*) from (select count(*) n from input group by a) group by n", "KEY AMOUNT"),
        ("select a, sum(b) from input group by rollup (a) union all select 1, 2", "KEY AMOUNT"),
        ("select distinct a, b from input", "KEY KEY"),
        ("select *, a / b, a * b from input", "- - LEVEL -"),
    ],
)
def test_a_query_says_what_its_columns_are(database, sql, expected):
    columns = database.sql(sql).columns
    roles = meaning(lambda each: database.execute(each).fetchall(), sql, columns).roles
    assert [roles[name].name if name in roles else "-" for name in columns] == expected.split()


@pytest.mark.parametrize("edited", ["select a, sum(b) other from input group by a", "select a sum(b"])
def test_a_query_that_was_edited_after_the_run_says_nothing_of_the_old_columns(database, edited):
    assert meaning(lambda each: database.execute(each).fetchall(), edited, ["hits", "status"]).roles == {}


@pytest.mark.parametrize(
    ("role", "names"),
    [
        (Role.KEY, "status user_id orderID HTTPStatus year"),
        (Role.LEVEL, "error_rate p95 latencyP99 avg_ms hits_per_day unit_price"),
        (Role.AMOUNT, "hits paid status_count generated total_price"),
        (Role.GREATEST, "max_latency"),
    ],
)
def test_any_other_column_is_known_by_its_name(role, names):
    assert [name for name in names.split() if by_name(name) is not role] == []


@pytest.mark.parametrize(
    ("values", "role"),
    [
        ([0.25, None, 1.0, 0], Role.LEVEL),
        ([0, 1, 1], Role.AMOUNT),
        ([0.25, 1.5], Role.AMOUNT),
        ([], Role.AMOUNT),
    ],
)
def test_fractions_up_to_one_are_a_rate_whatever_their_name(values, role):
    assert by_values(Role.AMOUNT, values) is role


def page_of(landing, visit, job, text=REQUESTS):
    landing.put("1.csv", text)
    pipeline = landing.pipeline(job)
    assert pipeline.run().exit_code == 0
    return visit(report(landing, pipeline).file)


def options(page, name):
    return page.locator(f"[name={name}] option").all_text_contents()


@pytest.mark.slow
def test_a_grouped_table_opens_in_the_order_of_its_keys_and_charts_what_adds_up(landing, visit):
    sql = "select time::date as day, shop, median(ms) typical, count(*) hits from input group by all"
    page = page_of(landing, visit, {"sql": sql})
    keys = [["2014-02-01", "9"], ["2014-02-01", "10"], ["2014-02-02", "10"]]
    assert [row[:2] for row in rows(page, ".rows")] == keys
    assert page.text_content(".chart-title") == "The sum of hits for each day"
    assert bars(page, ".results .chart") == {"2014-02-01": 3, "2014-02-02": 1}
    assert options(page, "measure") == ["typical", "hits", "(number of rows)"]
    page.select_option("[name=measure]", "typical")
    assert options(page, "figure") == ["greatest", "least"]
    assert bars(page, ".results .chart") == {"2014-02-01": 100, "2014-02-02": 5}


@pytest.mark.slow
def test_a_querys_own_order_stays(landing, visit):
    sql = "select shop, sum(ms) total from input group by all order by total desc"
    assert rows(page_of(landing, visit, {"sql": sql}), ".rows") == [["10", "105"], ["9", "80"]]


@pytest.mark.slow
def test_the_fields_that_tell_a_reducers_rows_apart_are_its_keys(landing, visit):
    columns = {"day": "date", "shop": "integer", "error_rate": "float", "hits": "integer"}
    text = "2014-02-01\t10\t0.5\t7\n2014-02-01\t9\t0.25\t4\n"
    page = page_of(landing, visit, {"mapper": "cat", "reducer": "uniq", "columns": columns}, text)
    assert [row[1] for row in rows(page, ".rows")] == ["9", "10"]
    assert options(page, "measure") == ["error_rate", "hits", "(number of rows)"]
    assert bars(page, ".results .chart") == {"2014-02-01": 11}


@pytest.mark.slow
def test_an_oddly_named_rate_is_not_added_up(landing, visit):
    columns = {"day": "date", "bounce": "float"}
    page = page_of(
        landing, visit, {"mapper": "cat", "columns": columns}, "2014-02-01\t0.75\n2014-02-01\t0.25\n"
    )
    page.select_option("[name=measure]", "bounce")
    assert options(page, "figure") == ["average", "greatest", "least"]
