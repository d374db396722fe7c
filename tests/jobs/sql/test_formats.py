"""JSON lines, Parquet, access logs, and other logs by a pattern."""

import json
import math
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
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
    good, columns = lines({"n": 1, "at": {"x": [1]}}), {"n": "integer", "at": "struct(x integer[])"}
    sql_site.job('select sum(n), sum("at".x[1]) from input', columns=columns)
    deep = '{"n": 1, "deep": ' + "[" * 50_000 + "]" * 50_000 + "}"
    bad = ['{"n": 1', "[1]", '{"n": "a"}', '{"at": 5}', '{"at": {"x": ["a"]}}', '{"n": "\x01"}', deep]
    sql_site.put("b.jsonl", good + "\n\n".join(bad) + "\n" + good * 20)
    sql_site.run()

    assert sql_site.rows() == [(21, 21)]
    assert sorted(reason for _, reason, _ in sql_site.rejected()) == [
        *["at is not of type object"] * 2,
        "n is not of type integer",
        "nested too deeply",
        *["not a JSON object"] * 3,
    ]


@pytest.mark.parametrize("later", ['{"n": "1"}', '{"n": 1, "at": 5}', '{"n": 1, "at": {"x": ["a"]}}'])
def test_json_that_does_not_fit_a_type_that_was_found_is_held(sql_site, later):
    sql_site.job('select sum(n), sum("at".x[1]) from input').put("a.jsonl", lines({"n": 1, "at": {"x": [1]}}))
    sql_site.run()
    sql_site.put("b.jsonl", lines({"n": 2, "at": None}) * 50 + later)

    assert (sql_site.run().held, sql_site.rows(), sql_site.rejected()) == (1, [(1, 1)], [])


def test_a_json_document_is_read_or_quarantined_whole(sql_site):
    sql_site.job("select sum(n) from input").put("a.json", json.dumps([{"n": 1}, {"n": 2}], indent=1))
    sql_site.put("b.json", json.dumps([{"n": 4}, {"n": 8}]))
    sql_site.put("f.json", json.dumps([{"n": 0}, 7, {"n": 0}], indent=1))
    sql_site.put("c.json", json.dumps({"n": 16}, indent=2) + "\n" + json.dumps({"n": 32}, indent=2))
    sql_site.put("d.json", json.dumps([{"n": 64}, {"n": 128}], indent=2)[:-4])
    sql_site.put("e.json", "[]")

    assert (sql_site.run().exit_code, sql_site.rows()) == (3, [(63,)])
    [cut] = sql_site.pipeline().status().quarantined
    assert (cut.path, "not a whole JSON document" in cut.reason) == ("d.json", True)
    assert sql_site.rejected() == [("f.json", "not a JSON object", "7")]


@pytest.mark.parametrize(
    "source",
    [
        "input, unnest(Records) as t(r)",
        "(select unnest(Records) as r from input)",
        "(with records as (select unnest(Records) r from input) select r.eventName, r.who from records) r",
    ],
)
def test_only_the_paths_in_use_are_read_from_a_large_document(sql_site, source):
    def record(n):
        unused = {f"key{n % 150}": {f"inner{n % 7}": [n, "x"]}, "either": n if n % 2 else {"a": 1}}
        return {
            "eventName": "ab"[n % 2],
            "who": {"id": n, "more": unused},
            "parameters": unused,
            "pad": "x" * 200,
        }

    sql_site.job(f"select r.eventName, max(r.who.id) from {source} group by 1")
    sql_site.put("trail.json", json.dumps({"Records": list(map(record, range(4000)))}))
    sql_site.run()

    assert sql_site.rows() == [("a", 3998), ("b", 3999)]
    assert "parameters" not in (sql_site.output / "batches/000001/manifest.json").read_text()


def test_keys_that_differ_only_in_letter_case_are_both_read(sql_site):
    sql_site.job('select t, "T" as late, d.e, d."E" as big from input')
    for name, n in (("a", 0), ("b", 1)):
        sql_site.put(f"{name}.jsonl", lines({"T": 1705 + n, "t": 17 + n, "d": {"e": "trade", "E": n}}))
        sql_site.run()

    assert sql_site.rows() == [(17, 1705, "trade", 0), (18, 1706, "trade", 1)]


def test_a_key_that_first_comes_far_down_is_found(sql_site):
    sql_site.job("select sum(a), sum(b.c) from input")
    sql_site.put("a.jsonl", lines({"a": 1}) * 3000 + lines({"A": 2, "b": {"C": 5}}))
    sql_site.run()

    assert sql_site.rows() == [(3002, 5)]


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
    put("b.parquet", "select 2.5::double N")
    put("c.parquet", "select 'cheap' price")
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
            None,
        ),
        ("2.2.2.2", None, datetime(2014, 1, 17, 19), None, "\\x16\\x03", None, 400, None, None, None, None),
        ("3.3.3.3", None, datetime(2014, 1, 17, 19), None, None, None, 408, 0, None, None, None),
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
    assert not (sql_site.output / "batches/000001/manifest.json").exists()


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


def put_parquet(site, name, columns, **how):
    pq.write_table(pa.table(columns), site.input / name, **how)


def test_sparks_times_are_instants(sql_site):
    sql_site.job("select t::date, s.t::date from input", options={"timezone": "Asia/Tokyo"})
    late = datetime(2024, 1, 17, 20)
    put_parquet(
        sql_site, "a.parquet", {"t": [late], "s": [{"t": late}]}, use_deprecated_int96_timestamps=True
    )
    sql_site.run()

    assert sql_site.rows() == [(date(2024, 1, 18),) * 2]


def test_nan_does_not_pass_a_filter(sql_site):
    sql_site.job("select count(*) from input where f between 0 and 100")
    put_parquet(sql_site, "a.parquet", {"f": [1.0, math.nan, 2.0]})
    sql_site.run()

    assert sql_site.rows() == [(2,)]


@pytest.mark.parametrize("together", [False, True])
def test_parquet_files_may_differ_where_nothing_is_lost(sql_site, together):
    sql_site.job("select sum(price), max(t), sum(s.n) from input")
    for name, price, unit, more in (("a", "1.25", "ms", {"x": 1}), ("b", "1000.255", "ns", {"y": "z"})):
        moment = pa.array([datetime(2024, 1, 17, ord(name) % 24)], pa.timestamp(unit))
        put_parquet(
            sql_site, f"{name}.parquet", {"price": [Decimal(price)], "t": moment, "s": [{"n": 1} | more]}
        )
        together or sql_site.run()

    assert (sql_site.run().held, sql_site.rows()) == (0, [(Decimal("1001.505"), datetime(2024, 1, 17, 2), 2)])


@pytest.mark.parametrize("fault", ["not a whole Parquet file", "over 38 digits"])
def test_parquet_that_cannot_be_read_as_it_is_is_quarantined(sql_site, fault):
    sql_site.job("select count(*), max(v::text) from input")
    put_parquet(sql_site, "a.parquet", {"v": ["a"]})
    sql_site.run()
    if "digits" in fault:
        put_parquet(sql_site, "b.parquet", {"v": pa.array([Decimal("1" * 50)], pa.decimal256(50, 0))})
    else:
        put_parquet(sql_site, "b.parquet", {"v": [f"value {n}" for n in range(5000)]})
        whole = (sql_site.input / "b.parquet").read_bytes()
        sql_site.put("b.parquet", whole[:4] + b"\xff" * 500 + whole[504:])
    put_parquet(sql_site, "c.parquet", {"v": ["c"]})

    assert (sql_site.run().exit_code, sql_site.rows()) == (3, [(2, "c")])
    [trouble] = sql_site.pipeline().status().quarantined
    assert (trouble.path, fault in trouble.reason) == ("b.parquet", True)
