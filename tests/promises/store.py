"""Make the sample of a new stored format. It needs the local cluster: python -m tests.promises.store

A sample that exists is never made again: it stands for what users have on their disks.
"""

import gzip
import json
import shutil
from contextlib import closing

import happybase

from floodmark import Pipeline, load
from tests.support.cluster import THRIFT, THRIFT_PORT
from tests.support.landing import Landing, log
from tests.support.manual import ROOT
from tests.support.samples import store

SETTINGS = """
[pipelines.calls]
job = "interactions"
input = "calls/in"
output = "calls/out"
options = { timezone = "UTC", undirected = true }

[pipelines.phones]
job = "reviews"
input = "phones/in"
output = "phones/out"
options = { classifier = "words", positive_words = ["good"], negative_words = ["bad"] }

[pipelines.words]
job = { mapper = "mapper.py", reducer = "reducer.py", merge = "reducer.py" }
input = "words/in"
output = "words/out"

[pipelines.lines]
job = { mapper = "cat" }
input = "lines/in"
output = "lines/out"

[pipelines.logs]
job = "interactions"
input = "logs/in"
output = "logs/out"
on_duplicate = "count"
"""


def fill(folder):
    (folder / "floodmark.toml").write_text(SETTINGS)
    for script in ("mapper.py", "reducer.py"):
        shutil.copy(ROOT / "examples/word-count" / script, folder)
    pipelines = load(folder / "floodmark.toml")
    rows = {"calls": log, "phones": lambda name: f"Phone\t99\tShop\t{name} is good\n"}
    fill_logs(Landing(folder / "logs"), pipelines.pop("logs"))
    for name, pipeline in pipelines.items():
        row = rows.get(name, lambda name: f"{name} came\n")
        files = Landing(folder / name)
        for file in ("kept", "moved", "deleted", "grown", "held", "forgotten"):
            files.put(file, row(file))
            pipeline.run()
        files.move("moved", "moved.1")
        files.remove("deleted")
        files.append("grown", row("more"))
        files.put("held", row("other"))
        files.put("cut.gz", b"\x1f\x8b")
        if name == "calls":
            files.put("march", log("ann", "bob", day="2014-03-01") + "a;b;never\n")
        pipeline.run()
        if name in ("phones", "lines"):
            pipeline.prune(fold=True)
        pipeline.forget("forgotten")
    pipelines["calls"].export(f"sqlite:///{folder}/exported.db")
    (folder / "hbase.json").write_text(json.dumps(hbase_cells(folder), indent=1))


def fill_logs(files, pipeline):
    """Since format 2: a history long enough for a checkpoint and subtotals, most of it folded."""
    files.put("app.log", log(*["top"] * 6000))
    files.put("export", log(*["twice"] * 100))
    files.put("small", log("small"))
    pipeline.run()
    files.put("resent", log(*["twice"] * 100))
    for number in range(110):
        files.append("app.log", log("grown") + "a;b;never\n" * (number == 5))
        pipeline.run()
    files.put("app.log.1.gz", gzip.compress((files.input / "app.log").read_bytes()))
    files.put("app.log", log("rotated"))
    files.put("small", log("lost"))
    pipeline.run()
    pipeline.prune(fold=True)
    files.remove("small")
    pipeline.run()


def hbase_cells(folder):
    table, options = "floodmarkSample", {"undirected": True}
    ledger = f"hbase://{THRIFT}/{table}"
    Pipeline(
        "interactions", "calls/in", "calls/out", name="calls", base=folder, ledger=ledger, options=options
    ).run()
    with closing(happybase.Connection("localhost", THRIFT_PORT)) as hbase:
        rows = list(hbase.table(table).scan())
        hbase.delete_table(table, disable=True)
    return {key.decode(): {k.decode(): v.decode("latin-1") for k, v in cells.items()} for key, cells in rows}


if __name__ == "__main__":
    store("format", fill)
