"""Make the sample of SQL jobs in a new stored format: python -m tests.promises.store_sql"""

from floodmark import load
from tests.support.samples import store

SETTINGS = """
[pipelines.rows]
job = { sql = "select k, n from input", partition_by = "k" }
input = "in"
output = "rows"
after_commit = "cat >> heard"

[pipelines.groups]
job = { sql = '''
    select k, sum(n) as n, avg(n), stddev_pop(n), count(distinct n), arg_max(k, n) from input group by k
''', partition_by = "k" }
input = "in"
output = "groups"

[pipelines.recompute]
job = { sql = "select k, median(n) as n from input group by k" }
input = "in"
output = "recompute"

[pipelines.chained]
job = { sql = "select sum(n) from input" }
input = { pipeline = "rows" }
output = "chained"
"""


def fill(folder):
    (folder / "floodmark.toml").write_text(SETTINGS)
    (folder / "in").mkdir()
    for files in ({"one": "a,1", "two": "b,2"}, {"three": "a,3"}, {"held": "a,04"}):
        for name, row in files.items():
            (folder / f"in/{name}.csv").write_text(f"k,n\n{row}\n")
        for pipeline in load(folder / "floodmark.toml").values():
            pipeline.run()


if __name__ == "__main__":
    store("sql", fill)
