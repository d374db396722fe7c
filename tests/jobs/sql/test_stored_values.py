"""Values that Parquet makes hard to keep: integers of 128 bits, and NaN."""

import hashlib

import pyarrow.parquet
import pytest

from floodmark.jobs.sql import session
from tests.support import sql

pytestmark = pytest.mark.slow

LEAST, MOST = -(2**127), 2**127 - 1
HUGE = {"columns": {"h": "text"}}


def md5_number(text):
    return int.from_bytes(hashlib.md5(text.encode()).digest(), "little")


def deliver(site, **files):
    for name, rows in files.items():
        site.put(f"{name}.csv", "k,h\n" + "".join(f"{k},{h}\n" for k, h in rows))
        site.run()


@pytest.mark.parametrize(
    "query",
    [
        "select md5_number(k) as m from input",
        "select md5_number(k) as m from input group by m",
        "select max(md5_number(k)) as m from input group by k",
        "select arg_max(md5_number(k), h) as m from input group by k",
        "select md5_number(k) as m from input order by m",
    ],
)
@pytest.mark.parametrize("partition_by", ["", "m"])
def test_an_unsigned_integer_of_128_bits_is_given_as_text(sql_site, query, partition_by):
    deliver(sql_site.job(query, partition_by=partition_by), a=[("a", 1), ("b", 1)], b=[("c", 1), ("d", 1)])

    assert sql_site.rows() == sorted((str(md5_number(k)),) for k in "abcd")
    assert sql_site.pipeline().verify(deep=True).ok


def test_states_of_128_bits_are_merged_as_numbers(sql_site):
    query = "select count(distinct h::hugeint), max(h::hugeint) - min(h::hugeint) as span from input"
    deliver(sql_site.job(query, **HUGE), a=[("a", MOST), ("a", MOST - 5)], b=[("b", MOST)])

    assert (sql_site.rows(), sql_site.types()["span"]) == ([(2, 5)], "DECIMAL(38,0)")


@pytest.mark.parametrize(
    "query",
    [
        "select k, h::hugeint as h, 1::hugeint as small from input",
        "select k, sum(h::hugeint) as h, sum(1) as small from input group by k",
        "select k, quantile_disc(h::hugeint, 0.5) as h, sum(1) as small from input group by k",
    ],
)
def test_a_column_that_outgrows_38_digits_becomes_text_in_every_file(sql_site, query):
    deliver(sql_site.job(query, partition_by="k", **HUGE), a=[("a", 10**38 - 1)])
    assert sql_site.types()["h"] == "DECIMAL(38,0)"

    deliver(sql_site, b=[("b", 2), ("c", MOST), ("d", LEAST), ("e", 3)], c=[("f", 4)])

    assert [h for _, h, _ in sql_site.rows()] == list(map(str, [10**38 - 1, 2, MOST, LEAST, 3, 4]))
    assert sql_site.types() == {"k": "VARCHAR", "h": "VARCHAR", "small": "DECIMAL(38,0)"}
    assert sql_site.pipeline().verify(deep=True).ok


def test_nested_integers_of_128_bits_keep_their_digits_and_names(sql_site):
    query = """select {'a HUGEINT, b': [h::hugeint]} as s, map {md5_number(k): 1} as m from input"""
    deliver(sql_site.job(query, **HUGE), a=[("a", MOST)])

    assert sql_site.rows() == [({"a HUGEINT, b": [str(MOST)]}, {str(md5_number("a")): 1})]


def test_a_filter_on_stored_rows_keeps_nan_out(sql_site):
    query = "select count(*), median(h) from input where h between 0 and 100"
    deliver(sql_site.job(query, columns={"h": "float"}), a=[("a", 1), ("b", "NaN"), ("c", 3)])

    assert (sql_site.rejected(), sql_site.rows()) == ([], [(2, 2.0)])


def test_a_filter_does_not_trust_a_min_and_max_that_leave_nan_out(tmp_path):
    pyarrow.parquet.write_table(pyarrow.table({"f": [1, float("nan"), 3]}), file := tmp_path / "a.parquet")

    with sql.connection() as connection:
        found = connection.execute(f"FROM {session.parquet([file])} WHERE f BETWEEN 0 AND 100").fetchall()

    assert found == [(1,), (3,)]
