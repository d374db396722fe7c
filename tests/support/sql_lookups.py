"""A lookup `names` that changes, and seeded queries that join it, have subqueries, or group by a time."""

import csv

from tests.support.sql_queries import LOOKUP, LOOKUP_ROWS, Query

_SOURCES = [
    ("", "input"),
    ("", "(FROM input WHERE n > 0)"),
    ("", "(SELECT t + INTERVAL 13 HOUR AS t, z AS k, k AS z, x, n FROM input)"),
    ("WITH kept AS (SELECT * EXCLUDE (id) FROM input WHERE k IN (SELECT k FROM names))", "kept"),
    ("WITH a(u, k, z, n, x) AS (SELECT t, k, z, n, x FROM input), b AS (SELECT *, u AS t FROM a)", "b"),
]
_JOINS = ["", "JOIN names USING (k)", "LEFT JOIN names USING (k)", "LEFT JOIN names USING (k)"]
_TIMES = ["t::date", "date_trunc('hour', i.t)"]
_ORDERS = ["", "ORDER BY ALL", "ORDER BY day DESC, 2", "ORDER BY 2, 1"]


class Names:
    def __init__(self, file):
        self._file, self.columns, self.rows = file, LOOKUP, LOOKUP_ROWS
        self._write()

    def change(self, random):
        """Returns what it did. It never takes half of the rows away."""
        rows, kind = list(self.rows), random.choice(["add", "add", "drop", "edit", "shuffle", "widen"])
        random.shuffle(rows)
        if kind == "add":
            rows.append((random.choice(["a", "c", "x,y;z"]), random.choice(["first", "new"]), 11))
        elif kind == "drop" and len(rows) > 2:
            rows.pop()
        elif kind == "edit":
            rows = [(k, label.upper(), weight * 3) for k, label, weight in rows]
        elif kind == "widen":
            rows = [(k, label, weight + 0.25) for k, label, weight in rows]
            self.columns = [*LOOKUP[:2], ("weight", "DOUBLE")]
        self.rows = rows
        self._write()
        return f"{kind} in the lookup"

    def _write(self):
        with self._file.open("w") as lookup:
            csv.writer(lookup).writerows([[column for column, _ in self.columns], *self.rows])


def query(random, way):
    (start, table), join = random.choice(_SOURCES), random.choice(_JOINS)
    source, day = f"FROM {table} i {join}", f"{random.choice(_TIMES)} AS day"
    key, value = ("label", "n * weight") if join else ("k", "n")
    if way == "rows":
        items = random.choice(["*", f"{key}, {value} AS v"])
        return Query(f"{start} SELECT {items}, t::date AS day {source}", way, random.choice(["", "day"]))
    values = [
        f"sum({value})",
        "count(DISTINCT z)",
        f"count(DISTINCT {value})",
        "avg(DISTINCT n)",
        "stddev(x)",
    ]
    values = random.sample(values, 3) + [f"quantile_cont({value}, 0.9)"] * (way == "recompute")
    items = ", ".join(f"{each} AS v{at}" for at, each in enumerate(values))
    order, partition_by = random.choice(_ORDERS), random.choice(["", "", "", "day", key])
    sql = f"{start} SELECT {day}, {key}, {items} {source} GROUP BY ALL {order}"
    return Query(sql, way, partition_by, bool(order) and not partition_by)
