"""Any query, after any history, must give DuckDB's one-off answer over the counted rows.

`FLOODMARK_TEST_QUERIES=1000:1300` tries those seeds.
"""

import csv
import gzip
import io
import json
import os
from random import Random

import pytest

from tests.support import sql, sql_lookups, sql_queries
from tests.support.sql_changes import ChangingHistory
from tests.support.sql_queries import COLUMNS

pytestmark = pytest.mark.slow

SEEDS = range(*map(int, os.environ.get("FLOODMARK_TEST_QUERIES", "0:30").split(":")))
NAMES = [column for column, _ in COLUMNS]
WAYS = {
    "rows": "adds the result rows",
    "groups": "merges the new data",
    "recompute": "computes the result again",
}


class File:
    """It has a format, and an order of columns that may lack one or have another."""

    def __init__(self, random, name, complete):
        self.ending = random.choice([".csv", ".csv", ".csv.gz", ".jsonl"])
        self.name = name + self.ending
        self.columns = random.sample(NAMES, len(NAMES) - (not complete and random.random() < 0.3))
        self.delimiter = random.choice(",;|")
        self.rows = []

    def add(self, random, count, nulls):
        nulls = {*nulls, *NAMES} - {*self.columns} | {*nulls}
        self.rows += [sql_queries.row(random, nulls=nulls) for _ in range(count)]

    def content(self):
        # The id keeps a row from being blank, and two files from looking like copies.
        records = [
            {column: row[NAMES.index(column)] for column in self.columns} | {"id": f"{self.name}-{at}"}
            for at, row in enumerate(self.rows)
        ]
        if self.ending == ".jsonl":
            return "".join(json.dumps(record) + "\n" for record in records).encode()
        text = io.StringIO()
        writer = csv.DictWriter(text, [*self.columns, "id"], delimiter=self.delimiter, lineterminator="\n")
        writer.writeheader()
        writer.writerows(records)
        return (
            gzip.compress(text.getvalue().encode()) if self.ending == ".csv.gz" else text.getvalue().encode()
        )


class History:
    def __init__(self, landing, seed):
        self.random, self.site = Random(seed), landing
        self.query = sql_queries.query(self.random, list(WAYS)[seed % 3])
        self.counted, self.present = {}, set()
        self.steps = []
        self.keep = "90d" if seed % 4 == 0 else ""
        self.nulls = self.random.choice([(), (), ("x",), ("z", "n"), ("t",)])
        self.names = sql_lookups.Names(landing.folder / "names.csv")

    def pipeline(self):
        job = {
            "sql": self.query.sql,
            "lookups": {"names": "names.csv"},
            "partition_by": self.query.partition_by,
        }
        return self.site.pipeline(job, max_files=self.random.choice([2, 100, 100]), keep=self.keep)

    def write(self, file, count, age=None):
        file.add(self.random, count, self.nulls)
        self.site.put(file.name, file.content(), age)
        self.counted[file.name] = file
        self.present.add(file.name)

    def arrive(self, complete=False):
        for _ in range(self.random.randint(1, 3)):
            file = File(self.random, f"f{len(self.steps)}x{len(self.present)}", complete)
            count = self.random.choice([1, 4, 12, 500] if complete else [0, 1, 4, 12, 500])
            self.write(file, count, self.random.choice([None, 86_400]))
        return self.pipeline().run()

    def grow(self, file):
        self.write(file, self.random.choice([1, 5, 500]))
        return self.pipeline().run()

    def correct(self, file):
        file.rows = []
        self.write(file, 3)
        return self.pipeline().redo(file.name)

    def forget(self, file):
        del self.counted[file.name]
        self.present.discard(file.name)
        return self.pipeline().forget(file.name)

    def expire(self, file):
        self.site.remove(file.name)
        self.present.remove(file.name)
        self.pipeline().prune(fold=True)
        return self.pipeline().run()

    def change_the_query_without_input(self):
        for name in self.present:
            self.site.remove(name)
        self.query = sql_queries.query(self.random, self.query.way)
        self.steps.append("change the query")
        return self.pipeline().redo(everything=True)

    def step(self):
        self.nulls = self.nulls if self.random.random() < 0.4 else ()
        action = self.random.choice(["arrive", "grow", "correct", "forget", "forget", "expire"])
        names = sorted(self.counted if action == "forget" else self.present)
        self.steps.append(action := action if names else "arrive")
        return (
            self.arrive()
            if action == "arrive"
            else getattr(self, action)(self.counted[self.random.choice(names)])
        )

    def check(self, result):
        note = f"{self.query} after {self.steps}"
        assert (result.exit_code, result.counters) == (0, {}), (note, result)
        newest = max(self.site.output.glob("batches/0*/manifest.json"))
        plan = json.loads(json.loads(newest.read_text())["summary"]["job_state"])["plan"]
        rows = [
            (*row, f"{file.name}-{at}") for file in self.counted.values() for at, row in enumerate(file.rows)
        ]
        true = dict([*COLUMNS, ("id", "VARCHAR")])
        for column, kind in plan["input"]:
            # Only a column that has no value yet may have another type than its own.
            assert kind == true.get(column, kind) or all(
                row[list(true).index(column)] is None for row in rows
            ), note
        with sql.connection() as oracle:
            sql.table_of(oracle, "names", self.names.columns, self.names.rows)
            sql.table_of(oracle, "counted", true.items(), rows)
            recorded = [
                f"{column}::{kind} AS {column}" if kind == true[column] else f"NULL::{kind} AS {column}"
                for column, kind in plan["input"]
                if column in true
            ]
            oracle.execute(f"CREATE VIEW input AS SELECT {', '.join(recorded) or 1} FROM counted")
            expected = sql.answer(oracle, self.query.sql)
        sql.assert_same(sql.stored(self.site.results()), expected, ordered=self.query.ordered, note=note)


@pytest.mark.parametrize("seed", SEEDS[: (len(SEEDS) + 3) // 4])
def test_columns_arrive_and_the_query_changes(landing, seed):
    history = ChangingHistory(landing, seed)
    history.check(history.deliver(0))
    for _ in range(6):
        history.check(history.step())

    verification = history.pipeline().verify(deep=True)
    assert verification.ok, (history.query, history.steps, verification.findings)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_result_is_the_one_off_answer(landing, seed):
    history = History(landing, seed)
    history.check(history.arrive(complete=True))
    for _ in range(5):
        history.check(history.step())
    if history.keep and any(
        file.rows and len(file.columns) == len(NAMES) for file in history.counted.values()
    ):
        history.check(history.change_the_query_without_input())

    verification = history.pipeline().verify(deep=True)
    assert verification.ok, (history.query, verification.findings)
    assert WAYS[history.query.way] in " ".join(history.pipeline().status().job_notes), history.query


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_so_it_is_with_subqueries_spans_of_days_and_a_lookup_that_changes(landing, seed):
    history = History(landing, seed)
    history.query = sql_lookups.query(history.random, list(WAYS)[seed % 3])
    history.check(history.arrive(complete=True))
    for _ in range(3):
        history.steps.append(history.names.change(history.random))
        history.check(history.step() if history.random.random() < 0.7 else history.pipeline().run())

    verification = history.pipeline().verify(deep=True)
    assert verification.ok, (history.query, verification.findings)
    assert WAYS[history.query.way] in " ".join(history.pipeline().status().job_notes), history.query
