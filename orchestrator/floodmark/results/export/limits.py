"""The values that a database would round, make NULL, or refuse with no word of their row."""

import math
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from typing import Any

from floodmark.jobs.tables import Decimals, Kind, Row, Table, Unfit


def is_float(number: Decimal) -> bool:
    """Whether the nearest float is written as the same number."""
    return Decimal(repr(float(number))) == number


def checked(dialect: str, table: Table, partition: str, rows: Iterable[Row]) -> Iterator[Row]:
    limits = [
        (at, name, *limit)
        for at, (name, kind) in enumerate(table.columns.items())
        if (limit := _limit(dialect, kind))
    ]
    if not limits:
        yield from rows
        return
    for number, row in enumerate(rows, 1):
        for at, name, fits, fault in limits:
            if row[at] is not None and not fits(row[at]):
                remedy = "Export to a file, or have the job write that column in another form."
                raise Unfit(table, partition, number, row, f"Its {name} {fault}. {remedy}")
        yield row


def _limit(dialect: str, kind: Kind) -> tuple[Callable[[Any], bool], str] | None:
    if dialect == "postgresql" and kind is str:
        return lambda text: "\0" not in text, "holds a NUL character, which PostgreSQL's text cannot"
    if dialect == "sqlite" and kind is float:
        return lambda number: not math.isnan(number), "is NaN, which SQLite would store as NULL"
    if dialect == "sqlite" and isinstance(kind, Decimals):
        if kind.scale:
            return is_float, "has more digits than SQLite's floats"
        return lambda number: -(2**63) <= number < 2**63, "is beyond SQLite's integers of 64 bits"
    return None
