"""Seeded queries of all three kinds over the columns t, k, z, n and x, and a lookup `names`."""

from dataclasses import dataclass

COLUMNS = [("t", "TIMESTAMP"), ("k", "VARCHAR"), ("z", "VARCHAR"), ("n", "BIGINT"), ("x", "DOUBLE")]
LOOKUP = [("k", "VARCHAR"), ("label", "VARCHAR"), ("weight", "BIGINT")]
LOOKUP_ROWS = [("a", "first", 2), ("b", "second", 3), ("b", "again", 5), ("unused", "none", 7)]

_KEYS = [
    "t::date",
    "k",
    "z",
    "n % 3",
    "upper(k)",
    "n > 2",
    "date_trunc('hour', t)",
    "coalesce(z, 'none')",
    "i.k",
]
_VALUES = ["n", "x", "n * 2", "x + n", "length(k)", "abs(x)", "i.n", "x + 1e9"]
_CONDITIONS = [
    "n > 1",
    "k <> 'b'",
    "x < 5 OR x IS NULL",
    "z IS NOT NULL",
    "k IN (SELECT k FROM names)",
    "n > 99",
]
_MERGEABLE = [
    *("count(*)", "count({})", "sum({})", "min({})", "max({})", "avg({})", "stddev({})", "var_pop({})"),
    *("count(DISTINCT {})", "sum(DISTINCT {})", "count(DISTINCT z)", "max(k)", "min(t)", "count_if({} > 2)"),
    # The first argument follows from the second, so a tie has one answer.
    *("arg_max(n * 3, n)", "arg_min(upper(k), k)", "max_by(t::date, t)", "bool_or({} > 3)"),
]
_OTHERS = ["median({})", "quantile_cont({}, 0.95)", "list_sort(list(k))", "geomean(abs(n) + 1)", "max(n, 2)"]


@dataclass
class Query:
    sql: str
    way: str
    partition_by: str = ""
    ordered: bool = False


def query(random, way):
    source = random.choice(
        ["input i", "input i", "input i LEFT JOIN names USING (k)", "input i JOIN names USING (k)"]
    )
    source += f" WHERE {random.choice(_CONDITIONS)}" * (random.random() < 0.4)
    if way == "rows":
        items = random.choice(
            ["*", "i.* EXCLUDE (z)", "t, z, n AS m, m + 1 AS next", "x", f"{random.choice(_VALUES)} AS v, k"]
        )
        return Query(f"SELECT {items}, t::date AS day FROM {source}", way, random.choice(["", "day"]))
    if way == "recompute" and random.random() < 0.5:
        return Query(random.choice(_whole_queries(source)), way, random.choice(["", "k"]))
    return _grouping(random, way, source)


def _whole_queries(source):
    return [
        f"SELECT k, n, sum(n) OVER (PARTITION BY k ORDER BY n) AS running FROM {source}",
        f"SELECT DISTINCT k, t FROM {source} QUALIFY rank() OVER (PARTITION BY k ORDER BY t DESC) = 1",
        "SELECT k, n FROM input WHERE n > (SELECT avg(n) FROM input)",
        f"WITH kept AS (SELECT DISTINCT * FROM {source}) SELECT k, sum(n) AS total FROM kept GROUP BY k",
        f"SELECT k, z, count(*) AS lines FROM {source} GROUP BY ROLLUP (k, z)",
        f"SELECT k, n FROM {source} ORDER BY ALL LIMIT 3",
        "SELECT k, count(n) AS found FROM names LEFT JOIN input USING (k) GROUP BY k",
        "SELECT k FROM input UNION SELECT z FROM input",
    ]


def _grouping(random, way, source):
    def aggregate(calls):
        call = random.choice(calls).format(random.choice(_VALUES))
        return call + f" FILTER (WHERE {random.choice(_CONDITIONS)})" * (
            random.random() < 0.25 and "list" not in call and "geo" not in call
        )

    keys = random.sample(_KEYS + ["label"] * ("JOIN" in source), random.choice([0, 1, 1, 2]))
    values = [aggregate(_MERGEABLE) for _ in range(random.randint(1, 4))]
    values += [aggregate(_OTHERS)] * (way == "recompute")
    values += ["sum(n) / count(*) + 1", "v0 IS NULL"][: random.choice([0, 0, 1, 2])]
    if "(SELECT" in values[0]:
        values = [each for each in values if "v0" not in each]  # DuckDB allows no alias of a subquery there.
    items = [
        *(f"{key} AS k{at}" for at, key in enumerate(keys)),
        *(f"{value} AS v{at}" for at, value in enumerate(values)),
    ]
    spellings = [
        keys,
        [f"k{at}" for at in range(len(keys))],
        [str(at + 1) for at in range(len(keys))],
        ["ALL"],
    ]
    by = random.choice(spellings[:3] if any("v0" in each for each in values) else spellings)
    sql = f"SELECT {', '.join(items)} FROM {source}" + f" GROUP BY {', '.join(by)}" * bool(keys)
    sql += random.choice(["", "", " HAVING count(*) > 1", " HAVING max(x) > 2", " HAVING count(*) = 0"])
    ordered = bool(keys) and random.random() < 0.4
    if ordered:
        sql += f" ORDER BY count(*) DESC, {', '.join(f'k{at}' for at in range(len(keys)))}" + random.choice(
            ["", " LIMIT 3"]
        )
    partition_by = "k0" if keys and random.random() < 0.5 else ""
    return Query(sql, way, partition_by, ordered and not partition_by)


def row(random, *, nulls=()):
    values = {
        "t": f"2014-01-{random.randint(15, 18)} {random.randint(9, 10):02d}:{random.randint(0, 59):02d}:00",
        "k": random.choice(["a", "b", "c", 'say "hi"', "two\nlines", "x,y;z", "ü/.."]),
        "z": random.choice(["01234", "00007", "0042"]),
        "n": random.randint(-2, 6),
        "x": random.randint(-40, 90) / 8 + 0.0625,
    }
    return tuple(None if key in nulls or random.random() < 0.15 else value for key, value in values.items())
