"""Read a SQL job's result, and hold it against DuckDB's one-off answer."""

import math

import duckdb

from floodmark.jobs.sql.connection import name, paths


def connection():
    found = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    found.execute("SET TimeZone = 'UTC'")
    return found


def result_files(results):
    return sorted(results.rglob("*.parquet"))


def answer(found, sql):
    """The names and types, and the rows."""
    columns = [(column, kind) for column, kind, *_ in found.execute(f"DESCRIBE {sql}").fetchall()]
    return columns, found.execute(sql).fetchall()


def stored(results):
    """What the files in `results/` hold. All of them must have the same columns."""
    with connection() as found:
        each = [
            answer(found, f"FROM read_parquet({paths([file])}, hive_partitioning = false)")
            for file in result_files(results)
        ]
    assert each, "the result has no file"
    assert all(columns == each[0][0] for columns, _ in each), each
    return each[0][0], [row for _, rows in each for row in rows]


def rows_in(results):
    return sorted(stored(results)[1], key=_order)


def types_in(results):
    return dict(stored(results)[0])


def assert_same(found, expected, *, ordered=False, note=""):
    assert found[0] == [(column, kind.replace("HUGEINT", "DECIMAL(38,0)")) for column, kind in expected[0]], (
        note
    )
    ours, theirs = (rows if ordered else sorted(rows, key=_order) for _, rows in (found, expected))
    assert len(ours) == len(theirs), (note, ours, theirs)
    for one, other in zip(ours, theirs, strict=True):
        assert all(map(_near, one, other)), (note, one, other)


def table_of(found, called, columns, rows):
    types = ", ".join(f"{name(column)} {kind}" for column, kind in columns)
    found.execute(f"CREATE OR REPLACE TABLE {called} ({types})")
    if rows:
        values = ", ".join(f"({', '.join(map(_literal, row))})" for row in rows)
        found.execute(f"INSERT INTO {called} VALUES {values}")


def _literal(value):
    return "NULL" if value is None else "'{}'".format(str(value).replace("'", "''"))


def _near(one, other):
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-9) or (math.isnan(one) and math.isnan(other))
    return one == other


def _order(row):
    return [
        (value is None, f"{value + 0.0:.6f}" if isinstance(value, float) else str(value)) for value in row
    ]
