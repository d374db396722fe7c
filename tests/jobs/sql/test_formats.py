"""JSON lines, Parquet, access logs, and other logs by a pattern."""

import json
from datetime import datetime
from decimal import Decimal

import pytest

from floodmark import SettingsError
from tests.support import sql


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_json_may_be_nested(sql_site):
    sql_site.job("select id, customer.address.zip, unnest(items, recursive := true), tags from input")
    order = {
        "id": 1,
        "customer": {"address": {"zip": "01234"}, "age": 3},
        "items": [{"sku": "a", "n": 2}],
        "tags": [],
    }
    sql_site.put("a.jsonl", lines(order))
    sql_site.run()
    sql_site.put(
        "b.jsonl", lines({"ID": 2, "customer": {"age": "old"}, "items": [{"SKU": "b"}], "tags": ["new"]})
    )

    assert sql_site.run().exit_code == 0
    assert sql_site.rows() == [(1, "01234", "a", 2, []), (2, None, "b", None, ["new"])]


def test_a_nested_integer_widens_or_holds_its_file(sql_site):
    sql_site.job("select sum(pay.total), sum(pay.n * 2) from input").put(
        "a.json", lines({"pay": {"total": 1, "n": 1}})
    )
    sql_site.run()
    sql_site.put("b.json", lines({"pay": {"total": 0.5, "n": 1}}))
    sql_site.put("c.json", lines({"pay": {"total": 7, "n": 0.5}}))

    assert (sql_site.run().held, sql_site.rows()) == (1, [(1.5, 4)])


def test_json_lines_that_do_not_fit_are_rejected(sql_site):
    good = lines({"n": 1, "at": {"x": [1]}})
    sql_site.job('select sum(n), sum(at_.x[1]) from (select n, "at" as at_ from input)').put("a.jsonl", good)
    sql_site.run()
    bad = ['{"n": 1', "[1]", '{"n": "1"}', '{"at": 5}', '{"at": {"x": ["a"]}}', '{"n": "\x01"}']
    sql_site.put("b.jsonl", "\n\n".join(bad) + "\n" + good * 20)
    sql_site.run()

    assert sql_site.rows() == [(21, 21)]
    assert sorted(reason for _, reason, _ in sql_site.rejected()) == [
        *["at is not of type object"] * 2,
        "n is not of type integer",
        *["not a JSON object"] * 3,
    ]


def test_a_json_document_is_quarantined_with_the_remedy(sql_site):
    sql_site.job("select n from input").put("a.json", json.dumps([{"n": 1}, {"n": 2}], indent=1))

    assert sql_site.run().exit_code == 3
    assert "jq -c" in sql_site.pipeline().status().quarantined[0].reason


def test_json_that_is_a_map_or_is_declared_stays_reachable(sql_site):
    columns = {"extra": "json", "point": "struct(x integer, y integer)"}
    sql_site.job("select seen ->> 'k7', extra ->> 'a', point.x, point.y from input", columns=columns)
    sql_site.put(
        "a.jsonl", lines({"seen": {f"k{n}": n for n in range(300)}, "extra": {"a": 1}, "point": {"X": "4"}})
    )
    sql_site.run()

    assert sql_site.rows() == [("7", "1", 4, None)]


def test_parquet_files_go_by_name_and_hold_where_a_type_differs(sql_site):
    def put(name, query):
        with sql.connection() as connection:
            connection.execute(f"COPY ({query}) TO '{sql_site.input / name}' (FORMAT parquet)")

    sql_site.job("select n, price, tags from input")
    put("a.parquet", "select 1::int n, 1.25::decimal(5,2) price, ['x'] tags")
    sql_site.run()
    put("b.parquet", "select 2.5::double N, 0 other")
    put("c.parquet", "select 1.255::decimal(6,3) price")
    put("d.parquet", "select 7 n")
    sql_site.put("d.parquet", (sql_site.input / "d.parquet").read_bytes()[:-20])
    sql_site.run()

    status = sql_site.pipeline().status()
    assert sql_site.rows() == [(1.0, Decimal("1.25"), ["x"]), (2.5, None, None)]
    assert ([each.path for each in status.held], [each.path for each in status.quarantined]) == (
        ["c.parquet"],
        ["d.parquet"],
    )


def test_an_access_log_has_fixed_columns(sql_site):
    sql_site.job("from input", format="combined", options={"timezone": "Asia/Tokyo"})
    sql_site.put(
        "access.log.1",
        '1.1.1.1 - ann [17/Jan/2014:10:00:00 -0500] "GET /a b?c HTTP/1.1" 200 12 "http://r/" '
        '"say \\"hi\\"" 0.003\n'
        '2.2.2.2 - - [17/Jan/2014:10:00:00 +0000] "\\x16\\x03" 400 - "-" "-"\n'
        '3.3.3.3 - - [17/Jan/2014:10:00:00 +0000] "-" 408 0\n'
        '4.4.4.4 - - [31/Feb/2014:10:00:00 +0000] "GET / HTTP/1.1" 200 0\n'
        "2014/01/17 10:00:00 [error] 7#7: open() failed\n",
    )
    sql_site.run()

    assert sql_site.rows() == [
        (
            "1.1.1.1",
            "ann",
            datetime(2014, 1, 18),
            "GET",
            "/a b?c",
            "HTTP/1.1",
            200,
            12,
            "http://r/",
            'say \\"hi\\"',
        ),
        ("2.2.2.2", None, datetime(2014, 1, 17, 19), None, "\\x16\\x03", None, 400, None, None, None),
        ("3.3.3.3", None, datetime(2014, 1, 17, 19), None, None, None, 408, 0, None, None),
    ]
    assert [reason for _, reason, _ in sql_site.rejected()] == [
        "not an access log line",
        "time is not of type timestamp",
    ]


def test_the_user_of_an_access_log_is_not_the_databases(sql_site):
    sql_site.job("select user, count(*) from input group by user", format="combined")
    sql_site.put("access.log", '1.1.1.1 - ann [17/Jan/2014:10:00:00 -0500] "GET / HTTP/1.1" 200 12\n')
    sql_site.run()

    assert sql_site.rows() == [("ann", 1)]


def test_a_pattern_names_the_columns_of_any_log(sql_site):
    sql_site.job(
        "select level, max(ms) from input group by 1", pattern=r"\[(?<level>\w+)\](?: took (?P<ms>\d+))?"
    )
    sql_site.put("app.log", "10:00 [INFO] took 12\n10:01 [INFO] took 7\n\n  at Main.java\n10:02 [WARN]\n")
    sql_site.run()

    assert sql_site.rows() == [("INFO", 12), ("WARN", None)]
    assert sql_site.rejected() == [("app.log", "no match for the pattern", "  at Main.java")]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"format": "cvs"}, "unknown format 'cvs'"),
        ({"pattern": "(a"}, "no regular expression"),
        ({"pattern": "(a)"}, "names no column"),
        ({"pattern": "(?P<a>.)", "format": "csv"}, "either"),
        ({"columns": {"n": "numbr"}}, "unknown type 'numbr'"),
        ({"columns": {"n": "int); drop table x; --"}}, "unknown type"),
        ({"lookups": {"names": "none.csv"}}, "cannot read"),
        ({"options": {"timezone": "Mars/Base"}}, "unknown `timezone`"),
        ({"options": {"header": False}}, "name each field"),
        ({"partition_by": "m"}, "must be in the query's result"),
    ],
)
def test_wrong_keys_are_refused(sql_site, keys, message):
    sql_site.job("select n from input", **keys).put("a.csv", "n,k\n1,a\n")

    with pytest.raises(SettingsError, match=message):
        sql_site.run()
    assert not (sql_site.output / "batches/000001").exists()


def test_a_json_array_on_one_line_is_no_header_without_rows(sql_site):
    sql_site.job("select n from input").put("a.json", json.dumps([{"n": 1}, {"n": 2}]))

    assert sql_site.run().exit_code == 3


def test_an_empty_object_is_not_null_and_a_null_key_hides_no_other_spelling(sql_site):
    sql_site.job("select id, o is null from input").put("a.jsonl", lines({"id": None, "ID": 5, "o": {}}))
    sql_site.run()

    assert sql_site.rows() == [(5, False)]


def test_a_field_that_no_object_has_is_a_wrong_query(sql_site):
    sql_site.job("select sum(pay.totl) from input").put("a.jsonl", lines({"pay": {"total": 1}}))

    with pytest.raises(SettingsError, match=r"pay\.total"):
        sql_site.run()


def test_parquet_may_use_duckdbs_own_column_names_and_be_followed_by_csv(sql_site):
    sql_site.job("select price from input")
    with sql.connection() as connection:
        for number in (7, 9):
            query = f"select {number}::decimal(5,2) price, {number} file_index, 'x' filename"
            connection.execute(f"COPY ({query}) TO '{sql_site.input}/{number}.parquet'")
    sql_site.run()
    sql_site.put("later.csv", "price,k\n1.25,a\n")
    sql_site.run()
    sql_site.pipeline().forget("7.parquet")

    assert sql_site.rows() == [(Decimal("1.25"),), (Decimal(9),)]
