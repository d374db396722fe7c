"""Seeded histories in which columns and keys arrive, and the query changes on the way."""

import json
from collections import Counter
from random import Random

from tests.support import sql

_LATER = {"w": ["x", "y", None], "m": [1, 2, 30], "p": [0.5, 2.25]}
"""In the order in which they arrive, each with its values."""
_KEYS = {"a": [1, 2], "b": ["u", "v"], "c": [True]}
_TYPES = {"id": "VARCHAR", "k": "VARCHAR", "n": "BIGINT", "w": "VARCHAR", "m": "BIGINT", "p": "DOUBLE"}
_TYPES["o"] = "STRUCT(a BIGINT, b VARCHAR, c BOOLEAN)"
_STARS = [
    "FROM input",
    "FROM input LEFT JOIN names USING (k)",
    "SELECT * EXCLUDE (n), n * 2 AS twice FROM input WHERE n > 1",
    "SELECT DISTINCT * EXCLUDE (id) FROM input",
    "FROM input QUALIFY rank() OVER (PARTITION BY k ORDER BY n) = 1",
]
_OF_OBJECTS = ["SELECT k, o, count(*) AS lines FROM input GROUP BY ALL", "SELECT k, o.* FROM input"]
_NAMING = [
    "SELECT k, n, {0} FROM input",
    "SELECT k, count({0}) AS found, sum(n) AS total FROM input GROUP BY k",
    "SELECT k, {0}, median(n) AS middle FROM input GROUP BY ALL",
]


class ChangingHistory:
    def __init__(self, landing, seed):
        self.random, self.site, self.is_json = Random(seed), landing, seed % 2
        self.query = self.random.choice(_STARS + _OF_OBJECTS * self.is_json)
        self.partition_by = self.random.choice(["", "k"])
        self.counted, self.present, self.steps = {}, set(), []
        self.width = 0
        (landing.folder / "names.csv").write_text("k,label\na,first\n")

    def pipeline(self):
        job = {"sql": self.query, "partition_by": self.partition_by, "lookups": {"names": "names.csv"}}
        return self.site.pipeline(job, keep="forever", max_files=self.random.choice([1, 100]))

    def deliver(self, width):
        """A file has the first `width` of the later columns and keys."""
        name, rows = f"f{len(self.steps)}.{'jsonl' if self.is_json else 'csv'}", []
        for at in range(self.random.choice([1, 6])):
            row = {"id": f"{name}-{at}", "k": self.random.choice("abc"), "n": self.random.randint(1, 4)}
            row |= self._some(_LATER, width)
            rows.append(row | ({"o": self._some(_KEYS, width + 1)} if self.is_json else {}))
        if self.is_json:
            lines = map(json.dumps, rows)
        else:
            lines = [",".join(rows[0]), *(",".join(str(each or "") for each in row.values()) for row in rows)]
        self.site.put(name, "".join(f"{line}\n" for line in lines))
        self.counted[name] = rows
        self.present.add(name)
        return self.pipeline().run()

    def _some(self, values, count):
        return {key: self.random.choice(each) for key, each in list(values.items())[:count]}

    def widen(self):
        self.width = min(self.width + 1, len(_LATER))
        return self.deliver(self.width)

    def straggle(self):
        return self.deliver(self.random.randint(0, self.width))

    def forget(self):
        if len(self.counted) < 2:
            return self.widen()
        del self.counted[name := self.random.choice(sorted(self.counted))]
        result = self.pipeline().forget(name)
        if name in self.present:
            self.site.remove(name)
            self.present.remove(name)
        return result

    def change(self):
        """The files go first, so the new query gets only what was kept."""
        while self.present:
            self.site.remove(self.present.pop())
        self.pipeline().run()
        had = sorted({key for rows in self.counted.values() for key in rows[0]} & _LATER.keys())
        naming = [each.format(self.random.choice(had)) for each in _NAMING] if had else []
        self.query = self.random.choice(_STARS + naming * 2)
        return self.pipeline().redo(everything=True)

    def step(self):
        self.steps.append(self.random.choice(["widen", "widen", "straggle", "forget", "change"]))
        return getattr(self, self.steps[-1])()

    def check(self, result):
        note = f"{self.query} by {self.partition_by!r} after {self.steps}"
        assert (result.exit_code, result.counters) == (0, {}), (note, result)
        rows = [json.dumps(row) for each in self.counted.values() for row in each]
        with sql.connection() as oracle:
            typed = f"unnest(from_json(line, '{json.dumps(_TYPES)}'))"
            oracle.execute(f"CREATE TABLE input AS SELECT {typed} FROM unnest(?) AS lines(line)", [rows])
            oracle.execute("CREATE TABLE names AS SELECT 'a' AS k, 'first' AS label")
            expected = sql.answer(oracle, self.query)
        assert _values(*sql.stored(self.site.results())) == _values(*expected), note


def _values(columns, rows):
    """Without the NULLs, since the result need not have a column that no file has brought."""
    names = [column for column, _ in columns]
    return Counter(_without_nulls(dict(zip(names, row, strict=True))) for row in rows)


def _without_nulls(value):
    if not isinstance(value, dict):
        return value
    return frozenset((key, _without_nulls(each)) for key, each in value.items() if each is not None)
