"""The table of the SQL job, whose columns and types are known only from its result files."""

import subprocess
import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal

import openpyxl
import pytest
from pyarrow import parquet

from floodmark import FloodmarkError, SettingsError
from tests.support.pages import report

pytestmark = pytest.mark.slow

ROWS = "select town, n from input"
SUMS = "select town, sum(n) total from input group by all"
TYPES = {
    "big": ("9007199254740993::decimal(38, 0)", Decimal(2**53 + 1)),
    "price": ("0.10::decimal(9, 2)", Decimal("0.10")),
    "ok": ("true", True),
    "day": ("date '2014-02-01'", date(2014, 2, 1)),
    "clock": ("time '10:00:00.5'", time(10, 0, 0, 500_000)),
    "moment": ("timestamptz '2014-02-01 12:00:00+02'", datetime(2014, 2, 1, 10, tzinfo=UTC)),
    "span": ("interval 14 month", "1 year 2 months"),
    "nested": ("{a: [1, null], b: 'x'}", '{"a":[1,null],"b":"x"}'),
    "raw": (r"'\x00\xff'::blob", b"\0\xff"),
}
TYPED = ", ".join(f"case when n = 1 then {value} end as {name}" for name, (value, _) in TYPES.items())


def deliver(landing, job, **files):
    for name, rows in files.items():
        landing.put(f"{name}.csv", f"town,n\n{rows}")
        job.run()
    return job


def query(landing, sql, **keys):
    return landing.pipeline({"sql": sql, **keys})


def exported(job, database, columns="*"):
    return job.export(database.url)[0].written, database.sql(f"SELECT {columns} FROM result ORDER BY 1, 2")


def test_a_query_that_adds_rows_exports_only_the_new_ones_until_a_type_widens(landing, database):
    job = deliver(landing, query(landing, ROWS), a="Oslo,1\nOslo,\n")
    assert exported(job, database)[0] == 2
    deliver(landing, job, b="Rome,2\n")
    assert exported(job, database)[0] == 1
    job.forget("a.csv")
    assert exported(job, database, "town, n") == (0, [("Rome", 2)])
    deliver(landing, job, c="Wien,1.5\n")
    written, rows = exported(job, database, "town, n")
    assert (written, repr(rows)) == (2, "[('Rome', 2.0), ('Wien', 1.5)]")
    job.forget(everything=True)
    assert exported(job, database) == (0, [])


def test_a_total_has_only_the_querys_columns_and_follows_a_new_query(landing, database):
    job = deliver(landing, query(landing, SUMS), a="Oslo,1\n")
    assert exported(job, database) == (1, [("Oslo", 1)])
    assert exported(deliver(landing, job, b="Oslo,2\n"), database) == (1, [("Oslo", 3)])
    other = query(landing, "select count(*), max(town) from input")
    other.redo(everything=True)
    assert exported(other, database) == (1, [(2, "Oslo")])
    other.forget(everything=True)
    assert exported(other, database) == (1, [(0, None)])


def test_only_the_partitions_that_changed_are_written(landing, sqlite):
    job = deliver(landing, query(landing, SUMS, partition_by="town"), a="007,1\nRome,1\n,5\n")
    assert exported(job, sqlite)[0] == 3
    deliver(landing, job, b="007,2\n")
    assert exported(job, sqlite, "total, town") == (1, [(1, "Rome"), (3, "007"), (5, None)])
    job.forget("a.csv")
    assert exported(job, sqlite, "total, town") == (1, [(2, "007")])
    job.export("r.parquet")
    assert parquet.read_table(landing.folder / "r.parquet").to_pylist() == [{"town": "007", "total": 2}]
    assert "Pipeline" in report(landing, job).text


def test_every_type_reaches_postgresql(landing, postgres):
    job = deliver(landing, query(landing, f"select {TYPED} from input"), a="Oslo,1\nRome,2\n")
    assert exported(job, postgres)[1] == [
        (*(value for _, value in TYPES.values()), "part-000001-00000.parquet"),
        (*[None] * len(TYPES), "part-000001-00000.parquet"),
    ]


def test_every_type_reaches_sqlite_and_each_kind_of_file(landing, sqlite):
    job = deliver(landing, query(landing, f"select {TYPED} from input"), a="Oslo,1\n")
    job.export(sqlite.url, "r.csv", "r.xlsx", "r.parquet")
    times = ("2014-02-01", "10:00:00.500000", "2014-02-01 10:00:00+00:00")
    texts = (TYPES["span"][1], TYPES["nested"][1])
    assert sqlite.sql("SELECT * FROM result")[0][:-1] == (2**53 + 1, 0.1, 1, *times, *texts, b"\0\xff")
    assert (landing.folder / "r.csv").read_text().splitlines()[1] == (
        f'9007199254740993,0.10,true,{",".join(times)},"1 year 2 months",'
        r'"{""a"":[1,null],""b"":""x""}",\x00ff'
    )
    assert list(openpyxl.load_workbook(landing.folder / "r.xlsx").active.values)[1] == (
        *("9007199254740993", 0.1, True, datetime(2014, 2, 1), TYPES["clock"][1], datetime(2014, 2, 1, 10)),
        *(*texts, r"\x00ff"),
    )
    deliver(landing, job, b="Rome,2\n").export("r.parquet")
    rows = [
        row for file in sorted(landing.results().iterdir()) for row in parquet.read_table(file).to_pylist()
    ]
    assert parquet.read_table(landing.folder / "r.parquet").to_pylist() == rows
    assert [row["nested"] for row in rows] == [{"a": [1, None], "b": "x"}, None]


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("1e19::decimal(38, 0)", "is beyond SQLite's integers"),
        ("0.12345678901234567891::decimal(38, 20)", "has more digits than SQLite's floats"),
        ("'infinity'::date", "is beyond the years 1 to 9999"),
    ],
)
def test_a_value_that_would_be_rounded_fails_the_export(landing, sqlite, value, reason):
    job = query(landing, f"select town, case when n = 2 then {value} end x from input")
    with pytest.raises(FloodmarkError, match=rf"Row 2 of results/part-.*'Rome'.* Its x.* {reason}"):
        deliver(landing, job, a="Oslo,1\nRome,2\n").export(sqlite.url)


def test_a_name_that_postgresql_would_cut_short_is_refused(landing, postgres):
    job = deliver(landing, query(landing, f'select n as "{"é" * 32}" from input'), a="Oslo,1\n")
    with pytest.raises(SettingsError, match="up to 63 bytes"):
        job.export(postgres.url)


def test_a_file_keeps_the_querys_order_and_an_edited_result_is_refused(landing):
    job = deliver(landing, query(landing, f"{SUMS} order by total desc"), a="Oslo,1\nRome,3\nWien,2\n")
    job.export("r.csv")
    assert (landing.folder / "r.csv").read_text() == 'town,total\n"Rome",3\n"Wien",2\n"Oslo",1\n'
    next(landing.results().glob("*.parquet")).write_text("edited")
    with pytest.raises(FloodmarkError, match="verify --repair"):
        job.export("r.csv")


def test_an_input_with_no_rows_yet_is_exported_with_no_error(landing, sqlite):
    landing.put("empty.csv", "")
    job = landing.pipeline({"sql": SUMS}, export=[sqlite.url, "r.csv", "r.xlsx", "r.parquet"])
    assert job.run().exit_code == 0
    deliver(landing, job, a="Oslo,1\n")
    assert sqlite.sql("SELECT town, total FROM result") == [("Oslo", 1)]


def test_duckdb_is_all_that_an_export_needs_and_an_idle_run_does_without_it(landing):
    landing.put("a.csv", "town,n\nOslo,1\n")
    for hidden in (["pyarrow", "pandas", "pytz", "numpy"], ["duckdb"]):
        program = (
            f"import sys, floodmark; sys.modules.update(dict.fromkeys({hidden}))\n"
            "floodmark.Pipeline({'sql': sys.argv[1]}, 'in', 'out', export=['r.csv', 'r.parquet']).run()"
        )
        subprocess.run(
            [sys.executable, "-c", program, f"select {TYPED} from input"], cwd=landing.folder, check=True
        )
    assert parquet.read_table(landing.folder / "r.parquet").num_rows == 1


def test_partitions_stay_apart_in_a_table_that_ignores_letter_case(landing, sqlite):
    sqlite.sql("CREATE TABLE result (town TEXT, total BIGINT, floodmark_file TEXT COLLATE NOCASE)")
    job = deliver(landing, query(landing, SUMS, partition_by="town"), a="Oslo,1\nOSLO,2\n")
    assert exported(job, sqlite, "town, total") == (2, [("OSLO", 2), ("Oslo", 1)])
    deliver(landing, job, b="Oslo,4\n")
    assert exported(job, sqlite, "town, total") == (1, [("OSLO", 2), ("Oslo", 5)])
