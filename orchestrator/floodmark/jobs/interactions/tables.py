"""The `interactions` job's tables: a row for each pair and day, or a column for each day of the month."""

import calendar
from collections.abc import Iterable, Iterator
from datetime import date

from floodmark.jobs.interactions.steps import MONTH
from floodmark.jobs.tables import PartitionColumn, Row, TotalsTable
from floodmark_streaming.table import fields

_DAYS = tuple(f"day_{day}" for day in range(1, 32))


def days_of(month: str) -> list[date]:
    year, number = map(int, month.split("-"))
    return [date(year, number, day + 1) for day in range(calendar.monthrange(year, number)[1])]


def _first_and_last(month: str) -> tuple[date, date]:
    first, *_, last = days_of(month)
    return first, last


def _pairs(month: str, lines: Iterable[bytes]) -> Iterator[tuple[str, str, list[bytes]]]:
    for line in lines:
        pair, _, counts = line[len(month) + 1 : -1].partition(b"\t")
        source, target = fields.split(pair.decode(), ";")
        yield source, target, counts.split(b";")


def _long(month: str, lines: Iterable[bytes]) -> Iterator[Row]:
    days = days_of(month)
    for source, target, counts in _pairs(month, lines):
        for day, count in zip(days, counts, strict=True):
            if count != b"0":
                yield source, target, day, int(count)


def _wide(month: str, lines: Iterable[bytes]) -> Iterator[Row]:
    beyond = [None] * (len(_DAYS) - len(days_of(month)))
    for source, target, counts in _pairs(month, lines):
        yield source, target, month, *map(int, counts), *beyond


INTERACTIONS = TotalsTable(
    "interactions",
    {"source": str, "target": str, "day": date, "count": int},
    _long,
    key=("day", "source", "target"),
    counts=("count",),
    partition_column=PartitionColumn("day", lambda day: str(day)[:MONTH], _first_and_last),
    fewer_rows="--wide",
)
WIDE = TotalsTable(
    "interactions_wide",
    {"source": str, "target": str, "month": str, **dict.fromkeys(_DAYS, int)},
    _wide,
    key=("month", "source", "target"),
    counts=_DAYS,
    partition_column=PartitionColumn("month", lambda month: str(month)[:MONTH], width=MONTH),
    wide=True,
)
