"""A value is never rounded, and never turned into NULL, without a word."""

from datetime import date, datetime
from decimal import Decimal

import pytest

from floodmark import SettingsError
from tests.support.command import floodmark

pytestmark = pytest.mark.slow


def test_types_are_found_from_the_first_batch(sql_site, any_reader):
    values = {
        "whole": ("-12", "BIGINT"),
        "long": ("9007199254740993", "BIGINT"),
        "too_long": ("123456789012345678901", "VARCHAR"),
        "zip": ("01234", "VARCHAR"),
        "phone": ("+4912345", "VARCHAR"),
        "real": ("1.5e3", "DOUBLE"),
        "exact": ("0.123456789012345678901", "VARCHAR"),
        "flag": ("TRUE", "BOOLEAN"),
        "day": ("2014/1/17", "DATE"),
        "no_day": ("2014-02-30", "VARCHAR"),
        "moment": ("2014-01-17T10:00:00.5+01:00", "TIMESTAMP"),
        "nanos": ("2014-01-17 10:00:00.123456789", "TIMESTAMP"),
    }
    sql_site.job("from input").put(
        "a.csv", f"{','.join(values)}\n{','.join(text for text, _ in values.values())}\n"
    )
    sql_site.run()

    assert sql_site.types() == {column: kind for column, (_, kind) in values.items()}
    [row] = sql_site.rows()
    assert (row[1], row[8], row[10]) == (
        9007199254740993,
        date(2014, 1, 17),
        datetime(2014, 1, 17, 9, 0, 0, 500_000),
    )


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("select k, n from input", [("a", 1.0), ("b", 1.5)]),
        ("select k, sum(n) as n from input group by k having n > 0", [("a", 1.0), ("b", 1.5)]),
        ("select k, median(n) as n from input group by k", [("a", 1.0), ("b", 1.5)]),
    ],
)
def test_an_integer_widens_in_every_result_file(sql_site, any_reader, query, rows):
    sql_site.job(query, partition_by="k").put("a.csv", "k,n\na,1\n")
    sql_site.run()
    sql_site.remove("a.csv")
    sql_site.put("b.csv", "k,n\nb,1.5\n")

    assert sql_site.run().exit_code == 0
    assert (sql_site.rows(), sql_site.types()["n"]) == (rows, "DOUBLE")
    assert sql_site.pipeline().verify(deep=True).ok


@pytest.mark.parametrize(
    ("query", "first", "later"),
    [
        ("select n // 2 as half from input", "3", "1.5"),
        ("select n as m, m::text as shown from input", "3", "1.5"),
        ("select count(*) from input where n % 2 = 1", "3", "1.5"),
        ("select bit_or(n) from input", "3", "1.5"),
        ("select n from input", "9007199254740993", "1.5"),
        ("select n from input", "1.5", "9007199254740993"),
        ("select n from input", "3", "01234"),
        ("select n from input", "2014-01-17", "2014-01-17 10:00:00"),
        ("select sum(n) from input", "", "abc"),
    ],
)
def test_a_file_that_needs_another_type_is_held(sql_site, query, first, later):
    sql_site.job(query).put("a.csv", f"k,n\na,{first}\n")
    sql_site.run()
    before = sql_site.rows()
    sql_site.put("b.csv", f"k,n\nb,{later}\n" + f"b,{first}\n" * 5)

    assert [sql_site.run().exit_code, sql_site.run().batches] == [3, []]
    [held] = sql_site.pipeline().status().held
    assert (held.path, "`columns`" in held.reason, sql_site.rows()) == ("b.csv", True, before)


def test_a_hold_ends_with_a_declared_type_or_a_corrected_file(sql_site):
    sql_site.job("select n from input").put("a.csv", "k,n\na,3\n")
    sql_site.run()
    sql_site.append("a.csv", "a,007\n")
    sql_site.put("b.csv", "k,n\nb,01\n")
    sql_site.put("c.csv", "k,n\nc,5\n")
    assert (sql_site.run().held, sql_site.rows()) == (2, [(3,), (5,)])

    sql_site.put("b.csv", "k,n\nb,1\n")
    assert (sql_site.run().held, sql_site.rows()) == (1, [(1,), (3,), (5,)])

    sql_site.job("select n from input", columns={"n": "text"})
    with pytest.raises(SettingsError, match="n is stored as BIGINT, and would become VARCHAR"):
        sql_site.pipeline().run(accept_change=True)
    assert sql_site.pipeline().redo(everything=True).held == 0
    assert sql_site.rows() == [("007",), ("1",), ("3",), ("5",)]


def test_a_column_that_the_query_does_not_use_may_hold_anything(sql_site):
    sql_site.job("select count(*) from input").put("a.csv", "k,n\na,3\n")
    sql_site.run()
    sql_site.put("b.csv", "k,n\nb,0.5x\n")

    assert (sql_site.run().exit_code, sql_site.rows()) == (0, [(2,)])


def test_a_declared_type_rejects_what_it_would_change(sql_site, any_reader):
    columns = {"n": "Integer", "price": "decimal(5,2)", "day": "date", "ok": "boolean"}
    good = "007,1.50,2014-01-17 00:00:00,yes\n2.0,,,\n" * 3
    bad = "1.5,1,,\n1,1.505,,\n1,1,2014-01-17 10:00,\n1,1,,maybe\n"
    sql_site.job("select distinct n, price, day, ok from input", columns=columns).put(
        "a.csv", f"n,price,day,ok\n{good}{bad}"
    )
    sql_site.run()

    assert sql_site.rows() == [(2, None, None, None), (7, Decimal("1.50"), date(2014, 1, 17), True)]
    assert sorted(reason.split()[0] for _, reason, _ in sql_site.rejected()) == ["day", "n", "ok", "price"]


def test_sums_beyond_a_bigint_and_spreads_far_from_zero_are_exact(sql_site):
    sql_site.job("select sum(n), stddev(x), stddev(same) from input")
    for step in range(3):
        sql_site.put(f"{step}.csv", "n,x,same\n" + f"9223372036854775807,{10**12 + step}.5,0.1\n" * 3)
        sql_site.run()

    assert sql_site.rows() == [(9 * (2**63 - 1), pytest.approx(0.75**0.5, rel=1e-9), 0)]


def test_times_follow_the_option_and_not_the_machine(sql_site, monkeypatch):
    monkeypatch.setenv("TZ", "Pacific/Auckland")
    sql_site.put("a.csv", "time,n\n2014-01-17T23:30:00Z,1\n2014-01-17 23:30:00 -0100,2\n2014-01-17 23:30,3\n")
    found = []
    for options in ([], ["--option", "timezone=Europe/Berlin"]):
        sql_site.output = sql_site.folder / f"out{len(options)}"
        query = "select n, time::text, hour(to_timestamp(0)) from input"
        floodmark(
            "run",
            "--sql",
            query,
            *options,
            "--input",
            "in",
            "--output",
            sql_site.output,
            cwd=sql_site.folder,
            process=True,
        )
        found.append([(time[8:16], hour) for _, time, hour in sql_site.rows()])

    assert found == [
        [("17 23:30", 0), ("18 00:30", 0), ("17 23:30", 0)],
        [("18 00:30", 1), ("18 01:30", 1), ("17 23:30", 1)],
    ]


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        ("date", "2024/1/17", "17/01/24"),
        ("timestamp", "2024-01-01 10:00:00+02", "2024-01-01 10:00:00 EST"),
        ("timestamp", "2024-01-01", "01/02/03 10:00:00"),
        ("timestamptz", "2024-01-01T10:00:00Z", "01/02/03 10:00:00"),
        ("timestamp_s", "2024-01-01 10:00:00", "2024-01-01 10:00:00.7"),
        ("time", "10:00", "2024-01-01 10:00:00+02:00"),
        ("decimal(38,2)", "1234567890123456.780", "1234567890123456.789"),
        ("integer", "1e3", "0x10"),
    ],
)
def test_a_declared_type_rejects_what_duckdb_would_misread(sql_site, kind, good, bad):
    sql_site.job("select count(v) from input", columns={"v": kind}).put("a.csv", f"k,v\na,{good}\nb,{bad}\n")
    sql_site.run()

    assert (sql_site.rows(), [line for _, _, line in sql_site.rejected()]) == ([(1,)], [f"b,{bad}"])


def test_a_first_type_that_the_stored_rows_cannot_take_holds_the_file(sql_site):
    sql_site.job("select coalesce(x, 'unknown') from input").put("a.csv", "k,x\na,\n")
    sql_site.run()
    sql_site.put("b.csv", "k,x\nb,1\n")

    assert (sql_site.run().held, sql_site.rows()) == (1, [("unknown",)])


def test_a_float_can_be_accepted_after_the_earlier_files_are_gone(sql_site):
    query = "select sum(n * 2) from input"
    sql_site.job(query).put("a.csv", "k,n\na,1\n")
    sql_site.run()
    sql_site.remove("a.csv")
    sql_site.put("b.csv", "k,n\nb,1.25\n")
    sql_site.run()
    assert "--accept-change" in sql_site.pipeline().status().held[0].reason

    sql_site.job(query, columns={"n": "float"}).pipeline().run(accept_change=True)

    assert sql_site.rows() == [(4.5,)]
