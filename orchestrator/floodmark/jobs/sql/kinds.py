"""DuckDB's types as the kinds of a table's columns, and how a value of each is fetched."""

from collections.abc import Callable
from datetime import date, datetime, time
from typing import Any

from floodmark.jobs.tables import Decimals, Instant, Kind, Nested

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


def nested_kind(found: Any) -> Nested | None:
    """None unless this is a list, struct or map that other programs can hold with all that is in it."""
    if found.id not in ("list", "struct", "map"):
        return None
    members = []
    for name, child in found.children:
        if not (kind := nested_kind(child) or _unchanged_kind(child)):
            return None
        members.append((name, kind))
    # Spark takes names that differ only in case for one, and cannot compare every nested key.
    if len({name.lower() for name, _ in members if name}) < len(members):
        return None
    if found.id == "map" and isinstance(members[0][1], Nested):
        return None
    return Nested(found.id, tuple(members))


def _unchanged_kind(found: Any) -> Kind | None:
    """None for a type that has to be turned into text."""
    kind = kind_of(found)
    return None if kind in (str, time) and found.id != "varchar" else kind


def value(place: int, found: Any) -> str:
    """The column goes by its place, so that no name is ever part of a query."""
    if is_nested(found):
        return f"to_json(#{place})::VARCHAR"
    kind = kind_of(found)
    return f"#{place}::VARCHAR" if kind is str or kind in PARSERS else f"#{place}"


def arrow_value(place: int, found: Any) -> str:
    """The same for Arrow, which takes dates, timestamps and most nested values as they are."""
    return f"#{place}" if kind_of(found) in _DATED or nested_kind(found) else value(place, found)


def beyond_years(held: str, kind: Kind | Nested) -> str:
    """The condition that an expression holds a year that is not from 1 to 9999. Empty if it can hold none."""
    if not isinstance(kind, Nested):
        return f"({held} < '0001-01-01' OR {held} >= '10000-01-01')" if kind in _DATED else ""
    if kind.form == "list":
        inside = beyond_years("item", kind.members[0][1])
        return inside and f"list_bool_or(list_transform({held}, lambda item: {inside}))"
    if kind.form == "map":
        return beyond_years(f"map_entries({held})", Nested("list", (("", Nested("struct", kind.members)),)))
    fields = enumerate((each for _, each in kind.members), 1)
    found = (beyond_years(f"struct_extract_at({held}, {at})", each) for at, each in fields)
    return " OR ".join(filter(None, found))


def is_nested(found: Any) -> bool:
    return found.id in _NESTED
