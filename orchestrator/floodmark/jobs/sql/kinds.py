"""DuckDB's types as the kinds of a table's columns, and how a value of each is fetched."""

from collections.abc import Callable
from datetime import date, datetime, time
from typing import Any

from floodmark.jobs.tables import Decimals, Instant, Kind

_INTEGERS = ("tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger")
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(_INTEGERS, int),
    "ubigint": Decimals(20, 0),
    "float": float,
    "double": float,
    "boolean": bool,
    "blob": bytes,
    "date": date,
    "time": time,
    "timestamp": datetime,
    "timestamp with time zone": Instant,
}
"""By DuckDB's id of the type. Any other but a decimal becomes text, which loses nothing."""
_NESTED = ("list", "array", "struct", "map", "union", "variant")
# These are read as text: DuckDB's client turns `infinity` into the year 9999, and needs pytz for a zone.
PARSERS: dict[Kind, Callable[[str], object]] = {
    date: date.fromisoformat,
    time: time.fromisoformat,
    datetime: datetime.fromisoformat,
    Instant: datetime.fromisoformat,
}


def kind_of(found: Any) -> Kind:
    return Decimals(**dict(found.children)) if found.id == "decimal" else _KINDS.get(found.id, str)


def value(place: int, found: Any) -> str:
    """The column goes by its place, so that no name is ever part of a query."""
    if is_nested(found):
        return f"to_json(#{place})::VARCHAR"
    kind = kind_of(found)
    return f"#{place}::VARCHAR" if kind is str or kind in PARSERS else f"#{place}"


def is_nested(found: Any) -> bool:
    return found.id in _NESTED
