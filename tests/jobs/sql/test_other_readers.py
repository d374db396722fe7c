"""Other programs read `results/` with their defaults, and get the query's own values and types."""

from datetime import date, datetime
from pathlib import Path

import pandas
import polars
import pyarrow
import pytest
from pyarrow import parquet

from floodmark import load
from tests.support import sql
from tests.support.samples import unpack

pytestmark = pytest.mark.slow

TEXTS = ["Zürich", "東京", "a b/c=d%2F+:*", "_x", "x", ".x", "NULL", "__HIVE_DEFAULT_PARTITION__", "ü" * 300]
CASES = {
    "dates": ("day", [date(2014, 1, 17), date(2014, 1, 18)]),
    "dates and NULL": ("day", [date(2014, 1, 17), None]),
    "times": ("at", [datetime(2014, 1, 17, 10), datetime(2014, 1, 17, 10, 0, 0, 500)]),
    "integers": ("k", [7, -1, 2**63 - 1]),
    "integers and NULL": ("k", [7, None]),
    "booleans": ("k", [True, False]),
    "text": ("k", [*TEXTS, "", None]),
    "only NULL": ("k", [None]),
    "only empty text": ("k", [""]),
    "codes": ("k", ["007", "7", "0x7", "-0", "0"]),
    "text like a number": ("k", ["9" * 50, "1"]),
    "text like a date": ("k", ["2014-13-45", "2014-01-17"]),
    "a name that starts with _": ("_k", ["a", "b"]),
    "an odd name": (".größe /=" + "ü" * 200, ["a", "b"]),
}
EVERY_CASE = pytest.mark.parametrize(("column", "values"), CASES.values(), ids=CASES)


def partitioned(site, column, values):
    """Returns the rows that a reader must find."""
    table = pyarrow.table({"v": pyarrow.array(values, None if any(values) else "string")})
    site.put("a.parquet", as_parquet(table.append_column("n", [list(range(len(values)))])))
    site.job(f'select v as "{column}", max(n) as n from input group by v', partition_by=column).run()
    return [{column: value, "n": n} for n, value in enumerate(values)]


def as_parquet(table):
    parquet.write_table(table, stream := pyarrow.BufferOutputStream())
    return stream.getvalue().to_pybytes()


def read_by_each(results, columns):
    with sql.connection() as connection:
        by_duckdb = connection.read_parquet(f"{results}/*/*.parquet").to_arrow_table()
    tables = {
        "pyarrow": parquet.read_table(results),
        "pandas": pyarrow.Table.from_pandas(pandas.read_parquet(results, dtype_backend="pyarrow")),
        "pandas with NumPy's types": pyarrow.Table.from_pandas(pandas.read_parquet(results)),
        "Polars": polars.read_parquet(results).to_arrow(),
        "DuckDB": by_duckdb,
    }
    return {name: table.select(columns).sort_by("n").to_pylist() for name, table in tables.items()}


@EVERY_CASE
def test_pyarrow_pandas_polars_and_duckdb_read_a_partitioned_result(sql_site, column, values):
    rows = partitioned(sql_site, column, values)

    assert all(file.parent.name.isascii() for file in sql.result_files(sql_site.results()))
    for reader, found in read_by_each(sql_site.results(), [column, "n"]).items():
        assert found == rows, reader


def test_they_read_the_readmes_result_and_can_choose_a_folder(sql_site):
    examples = Path(__file__).parents[3] / "examples/sql"
    for file in (examples / "logs").iterdir():
        sql_site.put(file.name, file.read_bytes())
    sql_site.job(str(examples / "hits.sql"), format="combined", partition_by="day").run()

    found = parquet.read_table(sql_site.results(), filters=[("by_day", "=", "2014-01-17")])

    assert [list(row.values()) for row in found.to_pylist()] == [
        [date(2014, 1, 17), 3, 1, 5120, "2014-01-17"]
    ]


def test_they_read_an_empty_result_and_one_that_has_the_name_of_the_folders(sql_site):
    sql_site.job("select k, n, n as by_k from input where n > 0", partition_by="k")
    for name, rows in ("a,0", []), ("b,1", [{"k": "b", "n": 1, "by_k": 1}]):
        sql_site.put(f"{name}.csv", f"k,n\n{name}\n")
        sql_site.run()

        for reader, found in read_by_each(sql_site.results(), ["k", "n", "by_k"]).items():
            assert found == rows, reader


@pytest.mark.parametrize("name", ["rows", "groups"])
def test_an_output_with_folders_named_after_the_column_keeps_them(tmp_path, name):
    unpack("sql", 2, tmp_path)
    (tmp_path / "in/held.csv").unlink()
    (tmp_path / "in/new.csv").write_text("k,n\nZürich,1\na,4\n")
    pipeline, results = load(tmp_path / "floodmark.toml")[name], tmp_path / name / "results"

    for step in pipeline.run, lambda: pipeline.redo(everything=True):
        step()

        assert {file.parent.name for file in sql.result_files(results)} == {"k=a", "k=b", "k=Z%C3%BCrich"}
        found = parquet.read_table(results, partitioning=None)
        assert (set(found["k"].to_pylist()), sum(found["n"].to_pylist())) == ({"a", "b", "Zürich"}, 11)


@pytest.fixture(scope="module")
def spark():
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    for key in "spark.driver.host", "spark.driver.bindAddress":
        builder = builder.config(key, "127.0.0.1")
    with builder.getOrCreate() as session:
        yield session


@pytest.mark.spark
@EVERY_CASE
def test_spark_reads_a_partitioned_result(sql_site, spark, column, values):
    rows = partitioned(sql_site, column, values)

    found = sorted(spark.read.parquet(str(sql_site.results())).collect(), key=lambda row: row.n)

    assert [{column: row[column], "n": row.n} for row in found] == rows
