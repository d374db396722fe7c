"""Whether two sets of stored rows are the same, apart from their order and a float's last digits."""

from floodmark.jobs.sql.connection import name
from floodmark.jobs.sql.session import Cursor
from floodmark.jobs.sql.state import Columns

_TOLERANCE = 1e-9


def same_rows(cursor: Cursor, one: str, other: str, columns: Columns) -> bool:
    """Floats are added in another order each time, so only the states made of them may differ."""
    floats = [
        name(column) for column, kind in columns if kind == "DOUBLE" and column.startswith("floodmark_state")
    ]
    exact = [name(column) for column, _ in columns if name(column) not in floats]
    if not floats:
        return not cursor.rows(
            f"(({one}) EXCEPT ALL ({other})) UNION ALL (({other}) EXCEPT ALL ({one})) LIMIT 1"
        )
    equal = [f"one.{each} IS NOT DISTINCT FROM other.{each}" for each in exact] or ["true"]
    near = [
        f"(one.{each} IS NOT DISTINCT FROM other.{each} OR "
        f"abs(one.{each} - other.{each}) <= {_TOLERANCE} * greatest(1, abs(one.{each})))"
        for each in floats
    ]
    [(first, second, matched)] = cursor.rows(
        f"WITH one AS ({one}), other AS ({other}) SELECT (SELECT count(*) FROM one), "
        "(SELECT count(*) FROM other), "
        f"(SELECT count(*) FILTER (WHERE {' AND '.join(near)}) FROM one JOIN other ON {' AND '.join(equal)})"
    )
    return bool(first == second == matched)
