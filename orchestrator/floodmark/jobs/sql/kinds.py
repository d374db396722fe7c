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
_DATED = (date, datetime, Instant)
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


def arrow_value(place: int, found: Any) -> str:
    """The same for Arrow, which takes dates and timestamps as they are."""
    return f"#{place}" if kind_of(found) in _DATED else value(place, found)


def beyond_years(place: int, found: Any) -> str:
    """The condition that a value is not within the years 1 to 9999. Empty for a type that has no year."""
    if kind_of(found) not in _DATED:
        return ""
    return f"(#{place} < '0001-01-01' OR #{place} >= '10000-01-01')"


def is_nested(found: Any) -> bool:
    return found.id in _NESTED
