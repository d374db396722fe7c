from collections import Counter
from datetime import UTC, datetime

import pytest
from pyarrow import parquet

from floodmark import FloodmarkError, SettingsError
from floodmark.results.export import hbase as exporting
from tests.support.cluster import BIN, THRIFT
from tests.support.databases import NAMES, REVIEW_FILE, REVIEWS, quoted_log
from tests.support.landing import Landing, log, one_off

pytestmark = pytest.mark.cluster


class Table:
    def __init__(self, connection, name):
        self.raw, self.url = connection.table(name), f"hbase://{THRIFT}/{name}"

    def rows(self, name, *columns):
        found = self.raw.scan(row_prefix=f"{name}\t".encode())
        return [tuple(cells[f"d:{column}".encode()].decode() for column in columns) for _, cells in found]

    def counts(self, name="interactions"):
        return Counter({row[:3]: int(row[3]) for row in self.rows(name, "source", "target", "day", "count")})


@pytest.fixture
def table(hbase, hbase_table):
    return Table(hbase, hbase_table)


def test_hbase_follows_redo_and_forget_month_by_month(landing, table, monkeypatch):
    monkeypatch.setattr(exporting, "_PAGE", 3)
    calls = landing.pipeline(export=[table.url, {"to": table.url, "wide": True}])
    landing.put("january.log", log("ann") + quoted_log(NAMES))
    calls.run()
    landing.put("february.log", log(*"abcdefgh", day="2014-02-01"))
    calls.run()
    assert table.counts() == landing.counts()
    assert table.raw.row(b"interactions\t2014-01-17\tann\thub")[b"d:batch"] == b"1"
    assert [each.written for each in calls.export()] == [0, 0]

    landing.put("february.log", log("b", "b", "z", day="2014-02-01"))
    calls.redo("february.log")
    assert table.counts() == landing.counts()
    calls.forget("january.log")
    assert table.counts() == one_off(log("b", "b", "z", day="2014-02-01"))
    assert table.rows("interactions_wide", "source", "month", "day_1") == [
        ("b", "2014-02", "2"),
        ("z", "2014-02", "1"),
    ]


def test_hbase_finishes_an_export_that_was_cut_off_and_mends_a_dropped_table(landing, table, hbase):
    landing.put("a.log", log("ann"))
    calls = landing.pipeline()
    calls.run()
    calls.export(table.url)
    landing.put("b.log", log("bob") + log("x" * 40_000, day="2014-02-01"))
    calls.run()
    with pytest.raises(FloodmarkError, match=r"row key holds up to 32,766 bytes, and the one with 'x+…'"):
        calls.export(table.url)
    assert table.counts() == one_off(log("ann", "bob"))
    # January is again as the last whole export left it, but the table is not.
    calls.forget("b.log")
    calls.export(table.url)
    assert table.counts() == one_off(log("ann"))

    hbase.delete_table(table.raw.name, disable=True)
    assert calls.export(table.url)[0].written == 1
    assert table.counts() == one_off(log("ann"))


def test_hbase_keeps_pipelines_and_users_rows_apart(landing, table, tmp_path):
    landing.put("a.log", log("ann"))
    landing.run(export=table.url)
    table.raw.put(b"mine", {b"d:x": b"1"})
    other = Landing(tmp_path / "other")
    other.put("a.log", log("zed", day="2015-01-01"))
    other.run()
    with pytest.raises(SettingsError, match="another output"):
        other.pipeline().export(table.url)
    other.pipeline().export(table.url, prefix="other_")
    assert (table.counts(), table.counts("other_interactions")) == (landing.counts(), other.counts())
    other.pipeline().export(table.url, replace=True)
    assert table.counts() == other.counts()
    assert table.raw.row(b"mine") == {b"d:x": b"1"}

    phones = Landing(tmp_path / "phones")
    phones.put("a.tsv", REVIEW_FILE)
    phones.run(job="reviews", export=table.url)
    assert sorted(table.rows("reviews", "product", "price", "sentiment", "comment")) == sorted(REVIEWS)
    assert table.rows("review_summary", "product", "score") == [("Moto: G3", "0.3006"), ("Nokia", "0.0")]


def test_hbase_gets_the_new_rows_of_a_users_job_and_follows_its_columns(landing, table):
    def job(**columns):
        return landing.pipeline({"mapper": "cat", "columns": columns}, export=table.url)

    def cells():
        rows = (cells for _, cells in table.raw.scan(row_prefix=b"result\t"))
        return [{name[2:]: value for name, value in row.items() if b"floodmark" not in name} for row in rows]

    lines = job(batch="text", n="integer")
    landing.put("a", "ann\t1\nann\t\n")
    lines.run()
    landing.put("b", "bob\t2\n")
    lines.run()
    assert cells() == [{b"batch": b"ann", b"n": b"1"}, {b"batch": b"ann"}, {b"batch": b"bob", b"n": b"2"}]
    assert table.raw.row(b"result\tpart-000001-00000\t0000000002")[b"d:floodmark_batch"] == b"1"
    lines.forget("a")
    assert job(name="text", x="float").export()[0].written == 1
    assert cells() == [{b"name": b"bob", b"x": b"2.0"}]
    with pytest.raises(FloodmarkError, match="Row 1 of results/part-000002-00000"):
        job(name="date", x="float").export()
    assert cells() == [{b"name": b"bob", b"x": b"2.0"}]


def test_load_and_a_pig_script_have_a_table(landing):
    landing.put("a", "1;Ann;0.5;true;2014-02-01T12:00:00+02:00\n2;;;;\n3;\\N;1;false;\nbad\n")
    schema = "id:long, name:chararray, x:double, ok:boolean, at:datetime"
    landing.run(job="load", options={"schema": schema}, pig=str(BIN / "pig"), export="load.parquet")
    assert [
        tuple(row.values()) for row in parquet.read_table(landing.folder / "load.parquet").to_pylist()
    ] == [
        (1, "Ann", 0.5, True, datetime(2014, 2, 1, 10, tzinfo=UTC)),
        (2, None, None, None, None),
        (3, "\\N", 1.0, False, None),
    ]

    (landing.folder / "mine.pig").write_text(
        "rows = LOAD '$input' USING PigStorage(';') AS (id:int, name:chararray);\n"
        "few = FILTER rows BY id < 3;\nSTORE few INTO '$output/few.gz';\n"
    )
    landing.output = landing.folder / "mine"
    job = {"pig": "mine.pig", "columns": {"id": "integer", "name": "text"}}
    landing.run(job=job, pig=str(BIN / "pig"), export="mine.csv")
    assert (landing.folder / "mine.csv").read_text() == 'id,name\n1,"Ann"\n2,\n'


def test_an_output_in_hdfs_is_exported_to_a_database_and_to_a_file_in_hdfs(hdfs_landing, hdfs, sqlite):
    calls = hdfs_landing.pipeline(export=[sqlite.url, f"{hdfs.url}/shared/calls.csv"])
    for name in ("ann", "bob"):
        hdfs_landing.put(f"{name}.log", log(name))
        calls.run()
    assert sqlite.counts() == one_off(log("ann", "bob"))
    with hdfs.open("shared/calls.csv") as stream:
        assert stream.read(1000).endswith(b'\n"ann","hub",2014-01-17,1\n"bob","hub",2014-01-17,1\n')
    before = hdfs.stat("shared/calls.csv")
    calls.run()
    assert (hdfs.names("shared"), hdfs.stat("shared/calls.csv")) == (["calls.csv"], before)
    with pytest.raises(SettingsError, match="inside the input"):
        calls.export(f"{hdfs_landing.input}/calls.csv")
