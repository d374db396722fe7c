"""The table `result` of a job whose fields are named in `columns`."""

import gzip
import math
import re
from datetime import date, datetime

import openpyxl
import pytest
from pyarrow import parquet

from floodmark import FloodmarkError, SettingsError
from floodmark.jobs.delimited import _chunks
from tests.support.databases import NAMES

SUM = "awk -F'\\t' '{ n[$1] += $2 } END { for (key in n) print key \"\\t\" n[key] }'"
COUNTS = {"word": "text", "n": "integer"}
ALL_TYPES = {"t": "text", "i": "integer", "f": "float", "b": "boolean", "d": "date", "ts": "timestamp"}
ALL_LINES = (
    "007\t-9223372036854775808\t0.30000000000000004\tTRUE\t2014-02-01\t2014-02-01T12:00:00.250+02:00\n"
    "\\N\t\\N\t\t\t\t\\N\n"
    "\t5.0\t1e3\t0\t1800-01-01\t2014-02-01 10:00:00.000001\n"
)
ALL_ROWS = [
    ("007", -(2**63), 0.1 + 0.2, True, date(2014, 2, 1), datetime(2014, 2, 1, 10, 0, 0, 250_000)),
    (None,) * 6,
    ("", 5, 1000.0, False, date(1800, 1, 1), datetime(2014, 2, 1, 10, 0, 0, 1)),
]


def lines(landing, columns=COUNTS, **settings):
    """A job that only adds rows."""
    return landing.pipeline({"mapper": "cat", "columns": columns}, **settings)


def sums(landing, columns=COUNTS, **keys):
    return landing.pipeline({"mapper": "cat", "merge": SUM, "columns": columns, **keys})


def deliver(landing, pipeline, **files):
    """A batch for each file."""
    for name, text in files.items():
        landing.put(name, text)
        pipeline.run()
    return pipeline


def exported(pipeline, database, columns="word, n", **how):
    (done,) = pipeline.export(database.url, **how)
    rows = database.sql(f"SELECT {columns} FROM result ORDER BY 1")
    assert (done.table, done.rows) == ("result", len(rows))
    return done.written, rows


def test_each_type_and_null_reaches_each_kind_of_file(landing):
    deliver(landing, lines(landing, ALL_TYPES), a=ALL_LINES).export("r.csv", "r.parquet", "r.xlsx")
    assert (landing.folder / "r.csv").read_text() == (
        "t,i,f,b,d,ts\n"
        '"007",-9223372036854775808,0.30000000000000004,true,2014-02-01,2014-02-01 10:00:00.250000\n'
        ",,,,,\n"
        '"",5,1000.0,false,1800-01-01,2014-02-01 10:00:00.000001\n'
    )
    assert [tuple(row.values()) for row in parquet.read_table(landing.folder / "r.parquet").to_pylist()] == (
        ALL_ROWS
    )
    # What Excel would round is text.
    assert list(openpyxl.load_workbook(landing.folder / "r.xlsx")["result"].values) == [
        tuple(ALL_TYPES),
        ("007", str(-(2**63)), 0.1 + 0.2, True, datetime(2014, 2, 1), ALL_ROWS[0][5]),
        (None,) * 6,
        ("", 5, 1000, False, "1800-01-01", "2014-02-01 10:00:00.000001"),
    ]


def test_each_type_and_null_reaches_a_database(landing, database):
    deliver(landing, lines(landing, ALL_TYPES), a=ALL_LINES).export(database.url)
    rows = ALL_ROWS
    if database.url.startswith("sqlite"):
        rows = [tuple(str(each) if isinstance(each, date) else each for each in row) for row in rows]
    assert database.sql("SELECT t, i, f, b, d, ts FROM result") == rows


def test_any_name_of_a_column_and_any_text_stay_as_they_are(landing, database):
    names = ['a "b"; --', "100%", "%(x)s", ":y?", "Order", "=1+1", "<r>x</r>"]
    text = "".join("\t".join([name] * len(names)) + "\n" for name in NAMES)
    job = deliver(landing, lines(landing, dict.fromkeys(names, "text")), a=text)
    job.export(database.url, "r.csv", "r.xlsx")
    quoted = ", ".join('"{}"'.format(name.replace('"', '""')) for name in names)
    assert database.sql(f"SELECT {quoted} FROM result") == [(name,) * len(names) for name in NAMES]
    assert (
        (landing.folder / "r.csv").read_text().startswith('"a ""b""; --","100%","%(x)s",":y?",Order,"\'=1+1"')
    )
    assert [
        (cell.value, cell.data_type) for cell in openpyxl.load_workbook(landing.folder / "r.xlsx").active[1]
    ] == [(name, "s") for name in names]
    renamed = lines(landing, {f"{name}%": "text" for name in names})
    assert renamed.export(database.url)[0].written == len(NAMES)


@pytest.mark.slow
def test_a_job_that_adds_rows_exports_only_the_new_ones_and_follows_redo_and_forget(landing, database):
    job = deliver(landing, lines(landing), a="ann\t1\nann\t1\n")
    assert exported(job, database) == (2, [("ann", 1), ("ann", 1)])
    deliver(landing, job, b="bob\t2\n")
    assert exported(job, database) == (1, [("ann", 1), ("ann", 1), ("bob", 2)])
    assert exported(job, database)[0] == 0
    assert database.sql("SELECT floodmark_file FROM result WHERE n = 2") == [("part-000002-00000",)]

    landing.put("a", "cat\t3\n")
    job.redo("a")
    assert exported(job, database) == (1, [("bob", 2), ("cat", 3)])
    job.forget("b")
    assert exported(job, database) == (0, [("cat", 3)])
    database.sql("DELETE FROM result")
    assert exported(job, database) == (1, [("cat", 3)])
    database.sql("INSERT INTO result (word, n) VALUES ('mine', 0)")
    job.forget(everything=True)
    with pytest.raises(SettingsError, match="more rows than floodmark wrote, by 1"):
        job.export(database.url)
    assert exported(job, database, replace=True) == (0, [])


@pytest.mark.slow
def test_a_total_has_only_its_own_columns_and_follows_forget(landing, sqlite):
    job = deliver(landing, sums(landing), a="ann\t1\nbob\t1\n", b="ann\t2\n")
    assert exported(job, sqlite, "*") == (2, [("ann", 3), ("bob", 1)])
    assert exported(job, sqlite)[0] == 0
    job.forget("a")
    assert exported(job, sqlite) == (1, [("ann", 2)])
    job.forget("b")
    assert exported(job, sqlite, "*") == (0, [])


@pytest.mark.slow
def test_a_total_that_becomes_partitioned_exports_the_partitions_that_changed(landing, database):
    deliver(landing, sums(landing), a="ann\t1\nbob\t1\n").export(database.url)
    job = sums(landing, partition_by="word")
    job.redo(everything=True)
    assert exported(job, database) == (2, [("ann", 1), ("bob", 1)])
    assert exported(deliver(landing, job, b="bob\t2\n"), database) == (1, [("ann", 1), ("bob", 3)])
    sums(landing).redo(everything=True)
    assert exported(sums(landing), database) == (2, [("ann", 1), ("bob", 3)])


def test_declaring_columns_is_no_change_of_the_job_and_an_idle_run_exports_them(landing):
    deliver(landing, landing.pipeline({"mapper": "cat"}), a="007\t1\n")
    assert not lines(landing, export="r.csv").run().batches
    assert (landing.folder / "r.csv").read_text() == 'word,n\n"007",1\n'
    lines(landing, {"id": "integer", "n": "float"}, export="r.csv").run()
    assert (landing.folder / "r.csv").read_text() == "id,n\n7,1.0\n"


@pytest.mark.slow
def test_a_table_follows_new_columns_and_keeps_what_its_user_added(landing, database):
    deliver(landing, lines(landing), a="007\t1\n").export(database.url)
    database.sql("CREATE INDEX mine ON result (n)")
    database.sql("ALTER TABLE result ADD COLUMN mark TEXT DEFAULT 'new'")
    database.sql("CREATE VIEW marks AS SELECT mark FROM result")
    other = lines(landing, {"id": "integer", "n": "text"})
    assert exported(other, database, "id, n") == (1, [(7, "1")])
    assert database.sql("SELECT * FROM marks") == [("new",)]
    assert len(database.sql("SELECT * FROM result")[0]) == 4
    database.sql("DROP INDEX mine")
    assert exported(other, database, "id, n")[0] == 0

    database.sql("INSERT INTO result (id) VALUES (8)")
    with pytest.raises(SettingsError, match="more rows than floodmark wrote"):
        lines(landing).export(database.url)
    assert database.sql("SELECT id FROM result ORDER BY 1") == [(7,), (8,)]


def test_a_view_that_keeps_a_column_from_changing_is_left_alone(landing, postgres):
    deliver(landing, lines(landing), a="ann\t1\n").export(postgres.url)
    postgres.sql("CREATE VIEW mine AS SELECT n FROM result")
    with pytest.raises(FloodmarkError, match=r"cannot follow .*Drop any view"):
        lines(landing, {"word": "text", "n": "float"}).export(postgres.url)
    assert postgres.sql("SELECT * FROM mine") == [(1,)]


def test_another_pipelines_table_with_other_columns_is_left_alone(landing, sqlite):
    deliver(landing, lines(landing), a="ann\t1\n").export(sqlite.url)
    landing.output = landing.folder / "other"
    other = lines(landing, {"name": "text", "x": "float"})
    other.run()
    with pytest.raises(SettingsError, match=r"another output .*--prefix"):
        other.export(sqlite.url)
    assert sqlite.sql("SELECT word, n FROM result") == [("ann", 1)]
    assert exported(other, sqlite, "name, x", replace=True) == (1, [("ann", 1.0)])


@pytest.mark.parametrize(
    ("kind", "column"), [("float", "NUMERIC(9, 2)"), ("float", "REAL"), ("timestamp", "DATE")]
)
def test_a_users_column_that_would_round_is_refused(landing, postgres, kind, column):
    postgres.sql(f"CREATE TABLE result (x {column}, floodmark_file TEXT)")
    with pytest.raises(SettingsError, match=r"its column x is .* may round"):
        deliver(landing, lines(landing, {"x": kind}), a="\\N\n").export(postgres.url)


@pytest.mark.parametrize(
    ("kind", "field", "reason"),
    [
        ("integer", "1.5", "Its x, '1.5', is not an integer"),
        ("integer", "1_000", "is not an integer"),
        ("integer", str(2**63), "is not an integer of 64 bits"),
        ("float", "1e999", "is not a float"),
        ("float", "1e-999", "is not a float"),
        ("float", "nan", "Its x is NaN, which SQLite would store as NULL"),
        ("boolean", "maybe", "is not true, false, 1 or 0"),
        ("date", "2014-02-30", "is not a date"),
        ("date", "2014-02-01 10:00", "is not a date"),
        ("timestamp", "2014-02-01 10:00:00.1234567", "with up to six decimals"),
        ("text", "a\tb", "Split at tabs, it has 3 fields, not 2"),
    ],
)
def test_a_value_that_does_not_fit_fails_the_export_and_names_its_row(landing, sqlite, kind, field, reason):
    job = deliver(landing, lines(landing, {"word": "text", "x": kind}), a="ann\t\\N\n")
    job.export(sqlite.url)
    deliver(landing, job, b=f"bob\t\\N\ncat\t{field}\n")
    with pytest.raises(
        FloodmarkError, match=f"Row 2 of results/part-000002-00000 is .*cat.*{re.escape(reason)}"
    ):
        job.export(sqlite.url)
    assert sqlite.sql("SELECT word FROM result") == [("ann",)]


def test_a_row_is_named_by_its_number_in_the_whole_file(landing, monkeypatch):
    job = deliver(landing, lines(landing), a="ann\t1\n" * 20 + "ann 1\n")
    monkeypatch.setattr("floodmark.storage.blocks.BLOCK", 16)
    with pytest.raises(
        FloodmarkError, match=r"Row 21 of .* is 'ann 1'. Split at tabs, it has 1 field, not 2"
    ):
        job.export("r.csv")
    assert not (landing.folder / "r.csv").exists()


def test_postgresql_takes_nan_but_no_nul(landing, postgres):
    job = deliver(landing, lines(landing, {"word": "text", "x": "float"}), a="ann\tNaN\n")
    assert math.isnan(exported(job, postgres, "x")[1][0][0])
    job = landing.pipeline({"mapper": "tr b '\\000'", "columns": {"word": "text", "x": "float"}})
    landing.put("b", "bob\t1\n")
    job.run(accept_change=True)
    with pytest.raises(FloodmarkError, match=r"Row 1 of results/part-000002-00000 .* holds a NUL"):
        job.export(postgres.url)


def test_the_last_field_may_be_empty_and_a_total_may_be_only_keys(landing):
    deliver(landing, lines(landing), a="ann\t\n").export("r.csv")
    assert (landing.folder / "r.csv").read_text() == 'word,n\n"ann",\n'
    for keys in ({"reducer": "cat"}, {"reducer": "cat", "combiner": "cat"}, {"merge": "cat"}):
        job = landing.pipeline({"mapper": "cat", "columns": COUNTS, **keys})
        job.redo(everything=True)
        job.export("r.csv")
        assert (landing.folder / "r.csv").read_text() == 'word,n\n"ann",\n', keys
    job = landing.pipeline({"mapper": "cut -f1", "merge": "uniq", "columns": {"word": "text"}})
    job.redo(everything=True)
    job.export("r.csv")
    assert (landing.folder / "r.csv").read_text() == 'word\n"ann"\n'


@pytest.mark.parametrize("make", [lines, sums])
def test_edited_results_and_folded_batches_do_not_change_the_export(landing, make):
    job = deliver(landing, make(landing), a="ann\t1\n", b="bob\t2\n")
    job.prune(fold=True)
    for file in landing.results().iterdir():
        file.write_text("edited\t9\n")
    job.export("r.csv")
    assert (landing.folder / "r.csv").read_text() == 'word,n\n"ann",1\n"bob",2\n'


@pytest.mark.parametrize(
    ("text", "found"), [(b"", []), (b"a", [b"a"]), (b"a\n\n", [b"a", b""]), (b"\nb\n", [b"", b"b"])]
)
def test_a_part_may_be_compressed_or_lack_its_last_line_end(tmp_path, text, found):
    for name, content in (("part", text), ("part.gz", gzip.compress(text))):
        (tmp_path / name).write_bytes(content)
        assert [line for chunk in _chunks(name, tmp_path / name) for line in chunk] == found


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"n": "int"}, "n has the unknown type 'int'"),
        ({"n": "text", "N": "text"}, "twice"),
        ({"": "text"}, "cannot be the name"),
        (["word"], "Expected `object`"),
    ],
)
def test_wrong_columns_are_refused_at_once(landing, columns, message):
    with pytest.raises(SettingsError, match=message):
        lines(landing, columns)
