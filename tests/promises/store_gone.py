"""Make a new format's sample of outputs whose input has gone: python -m tests.promises.store_gone

All that these pipelines know of their rows is what they stored: kept input, a mapper's lines, the columns for
a lookup, spans of days and a Delta table.
"""

import shutil

from floodmark import load
from tests.support.samples import store

SETTINGS = """
[pipelines.kept]
job = { sql = "select shop, sum(n) as n from input group by shop" }
input = "in"
output = "kept"
keep = "forever"
export = "delta:lake"

[pipelines.joined]
input = "in"
output = "joined"
job.sql = "select region, sum(n) as n from input join shops using (shop) group by region"
job.lookups = { shops = "shops.csv" }

[pipelines.days]
job = { sql = "select day, median(n) as n from input group by day" }
input = "in"
output = "days"

[pipelines.mean]
job = { mapper = "grep -o '[0-9]*$'", reducer = "awk '{ sum += $1 } END { print sum / NR }'" }
input = "in"
output = "mean"

[pipelines.smr]
job = { smr = "job.py" }
input = "in"
output = "smr"
"""
JOB = """
numbers = []
def MAP_FUNC(name): print(*(line.split(",")[2] for line in list(open(name))[1:]), sep="", end="")
def REDUCE_FUNC(line): numbers.append(int(line))
def OUTPUT_RESULTS_FUNC(): print(*numbers)
"""


def deliver(folder, name, *rows):
    (folder / "in" / name).write_text("\n".join(["day,shop,n", *rows, ""]))


def fill(folder):
    (folder / "floodmark.toml").write_text(SETTINGS)
    (folder / "job.py").write_text(JOB)
    (folder / "shops.csv").write_text("shop,region\na,north\nb,south\n")
    (folder / "in").mkdir()
    files = {"one.csv": ["2014-01-01,a,1", "2014-02-01,b,2"], "two.csv": ["2014-01-01,a,40"], "": []}
    for name, rows in files.items():
        for file in (folder / "in").iterdir():
            file.unlink()
        if name:
            deliver(folder, name, *rows)
        for pipeline in load(folder / "floodmark.toml").values():
            assert pipeline.run().exit_code == 0
    shutil.rmtree(folder / "__pycache__", ignore_errors=True)


if __name__ == "__main__":
    store("gone", fill)
