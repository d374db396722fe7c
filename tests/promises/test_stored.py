"""What a release stored opens whole in every later one. store.py shows how each sample came about."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from floodmark import Pipeline, load
from floodmark.ledger import history
from floodmark.log.records import FORMAT
from tests.support.cluster import THRIFT
from tests.support.landing import counts_in, log, one_off
from tests.support.samples import unpack

NAMES = ["calls", "phones", "words", "lines"]
COUNTED = ["deleted", "grown", "held", "kept", "more", "moved"]


@pytest.fixture(params=range(1, FORMAT + 1))
def sample(request, tmp_path):
    return unpack("format", request.param, tmp_path)


@pytest.fixture
def no_rebuilding(request, monkeypatch):
    """A ledger that could not be read would be made afresh, and hide that. Only an upgrade does so, once."""
    rebuild, rebuilt = history.History.rebuild, []

    def counted_rebuild(self):
        rebuilt.append(self.batch - (self.summary.origin.batch if self.summary.origin else 0))
        rebuild(self)

    monkeypatch.setattr(history.History, "rebuild", counted_rebuild)
    yield
    assert rebuilt == ([] if request.node.callspec.params["sample"] == FORMAT else [1])


def counted(sample, name):
    """Each input line is named for the file that it came in, and those names are in every job's results."""
    results = sample / name / "out/results"
    if name == "calls":
        pairs = [pair for pair in counts_in(results).elements() if pair[2] == "2014-01-17"]
        return sorted(a if b == "hub" else b for a, b, _ in pairs)
    if name == "phones":
        comments = (results / "positiveReview.tsv").read_text().split("\t")[2].split(" || ")
        return sorted(comment.split()[0] for comment in comments)
    lines = [line for file in results.glob("part-*") for line in file.read_text().splitlines()]
    assert name == "lines" or [line for line in lines if not line.endswith("\t1")] == [
        f"came\t{len(lines) - 1}"
    ]
    return sorted(line.split()[0] for line in lines if not line.startswith("came"))


def carry_on(sample, name, pipeline):
    folder = sample / name / "in"
    (folder / "new").write_text((folder / "kept").read_text().replace("kept", "new"))
    result = pipeline.run()
    assert result.processed == ["new"]
    assert counted(sample, name) == sorted([*COUNTED, "new"])

    pipeline.forget("kept")
    pipeline.redo("held")
    assert counted(sample, name) == ["deleted", "grown", "more", "moved", "new", "other"]
    assert pipeline.verify().ok


@pytest.mark.parametrize("name", NAMES)
def test_an_output_and_its_ledger_open_and_carry_on(sample, name, no_rebuilding):
    pipeline = load(sample / "floodmark.toml")[name]

    status = pipeline.status()
    assert (status.batches, status.last_run.exit_code) == (8, 3)
    assert [each.path for each in status.held + status.quarantined] == ["held", "cut.gz"]
    assert pipeline.verify().ok
    assert counted(sample, name) == COUNTED
    carry_on(sample, name, pipeline)


@pytest.mark.parametrize("name", NAMES)
def test_the_batches_alone_give_the_same_results_again(sample, name):
    output = sample / name / "out"
    before = {file.name: file.read_bytes() for file in (output / "results").iterdir()}
    for lost in ("results", "totals"):
        shutil.rmtree(output / lost, ignore_errors=True)
    (output / "ledger.sqlite").unlink()

    assert load(sample / "floodmark.toml")[name].verify(repair=True).ok

    assert {file.name: file.read_bytes() for file in (output / "results").iterdir()} == before


@pytest.mark.slow
@pytest.mark.parametrize("sample", range(2, FORMAT + 1), indirect=True)
def test_a_long_folded_history_opens_and_carries_on(sample, no_rebuilding):
    pipeline, folder = load(sample / "floodmark.toml")["logs"], sample / "logs"
    assert list(folder.glob("out/checkpoints/*"))
    assert list(folder.glob("out/**/*.zip"))

    status = pipeline.status()
    assert [each.path for each in status.held + status.duplicates] == ["small", "resent"]
    assert "it is lost" in status.held[0].reason
    assert pipeline.verify().ok

    (folder / "in/app.log.1.gz").rename(folder / "in/app.log.2.gz")
    (folder / "in/app.log").write_text(log("rotated", "new"))
    assert pipeline.run().processed == ["app.log"]
    (folder / "in/export").unlink()
    pipeline.forget("resent")
    rest = log("small", "rotated", "new", *["twice"] * 100)
    assert counts_in(folder / "out/results") == one_off(rest, log(*["top"] * 6000, *["grown"] * 110))
    pipeline.forget("app.log.2.gz")
    assert counts_in(folder / "out/results") == one_off(rest)


def test_an_exported_database_is_recognised_and_only_its_changed_month_written(sample):
    calls = load(sample / "floodmark.toml")["calls"]
    calls.forget("kept")

    (exported,) = calls.export(f"sqlite:///{sample}/exported.db")

    assert (exported.rows, exported.written) == (7, 5)
    with closing(sqlite3.connect(sample / "exported.db")) as db:
        assert db.execute("SELECT sum(count) FROM interactions").fetchone() == (7,)


@pytest.mark.cluster
def test_an_hbase_ledger_opens_and_carries_on(sample, hbase, hbase_table, no_rebuilding):
    hbase.create_table(hbase_table, {"cf": {}})
    for key, cells in json.loads((sample / "hbase.json").read_text()).items():
        hbase.table(hbase_table).put(key, {name: text.encode("latin-1") for name, text in cells.items()})
    settings = {"ledger": f"hbase://{THRIFT}/{hbase_table}", "options": {"undirected": True}}

    carry_on(
        sample,
        "calls",
        Pipeline("interactions", "calls/in", "calls/out", name="calls", base=sample, **settings),
    )
