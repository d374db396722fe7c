"""As much of a job's table as fits in a page, for sorting and searching there."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime
from operator import itemgetter
from typing import Any

from msgspec import Struct

from floodmark.jobs.results import PageOptions
from floodmark.jobs.tables import Decimals, Instant, Kind, Row, Table
from floodmark.jobs.text import visible
from floodmark.results.export.base import as_text
from floodmark.results.report.over_time import Chart, OverTime
from floodmark.results.snapshot import Snapshot

MOST_READ = 2_000_000
MOST_ROWS = 5000
MOST_BYTES = 1_000_000
MOST_COLUMNS = 40
MOST_MEASURES = 12
ENDS = 25
"""This many of the least and of the greatest values of each number or date are kept, if there is room."""
_CELL_BYTES = 8
_TIMES = (date, datetime, Instant)

_Placed = tuple[tuple[int, int], Row]
"""A row with its place: the number of its file, and its own number there."""


class ShownColumn(Struct, frozen=True):
    name: str
    is_number: bool
    ranks: list[int | None]
    """Each row's place when sorted by this column, since JavaScript would round a long number."""


class Excerpt(Struct, frozen=True, kw_only=True):
    columns: list[ShownColumn]
    rows: list[list[str | None]]
    all_columns: int
    rows_read: int
    read_all: bool
    ends: int
    """How many rows at either end of a sorted number or date are certain to be here."""
    chart: Chart | None
    adds_rows: bool


def excerpt(snapshot: Snapshot, table: Table, options: PageOptions) -> Excerpt | None:
    """None if the table has no rows."""
    table = table.as_of(snapshot)
    names, kinds = list(table.columns)[:MOST_COLUMNS], list(table.columns.values())[:MOST_COLUMNS]
    numbers = [at for at, kind in enumerate(kinds) if _is_number(kind)]
    times = [at for at, kind in enumerate(kinds) if kind in _TIMES]
    over_time = OverTime(names, times[0], numbers[:MOST_MEASURES]) if times else None
    keeper = _Keeper(len(names), [*times, *numbers], options)
    read_all = True
    for chunk in _chunks(snapshot, table):
        if keeper.seen >= MOST_READ:
            read_all = False
            break
        keeper.add(chunk)
        if over_time:
            over_time.add([row for _, row in chunk])
    if not keeper.seen:
        return None
    rows, ends = keeper.kept()
    return Excerpt(
        columns=[
            ShownColumn(visible(name), at in numbers, _ranks([row[at] for row in rows]))
            for at, name in enumerate(names)
        ],
        rows=[_shown(row[: len(names)]) for row in rows],
        all_columns=len(table.columns),
        rows_read=keeper.seen,
        read_all=read_all,
        ends=ends,
        # A chart of only some rows would show wrong sums.
        chart=over_time.chart() if over_time and read_all else None,
        adds_rows=snapshot.adds_rows,
    )


def _chunks(snapshot: Snapshot, table: Table) -> Iterator[list[_Placed]]:
    """The last files come first, since they are the newest batches or partitions."""
    for file, name in reversed(list(enumerate(table.partitions(snapshot)))):
        done = 0
        for chunk in table.chunks(table.rows(snapshot, name)):
            yield [((file, number), row) for number, row in enumerate(chunk, done)]
            done += len(chunk)


class _Keeper:
    """Keeps the rows at both ends of each ordered column, so that sorting finds the true extremes."""

    def __init__(self, width: int, ordered: Sequence[int], options: PageOptions) -> None:
        self.seen = 0
        self._width, self._most, self._room = width, options.most(MOST_ROWS), options.most(MOST_BYTES)
        self._first: list[_Placed] = []
        self._first_bytes = 0
        self._ends: dict[tuple[int, Callable[..., Any]], list[_Placed]] = {
            (at, pick): [] for at in ordered for pick in (heapq.nlargest, heapq.nsmallest)
        }

    def add(self, chunk: list[_Placed]) -> None:
        self.seen += len(chunk)
        for placed in chunk:
            if len(self._first) == self._most or self._first_bytes > self._room:
                break
            self._first.append(placed)
            self._first_bytes += self._size(placed[1])
        for (at, pick), kept in self._ends.items():
            values = [(value, each) for each in kept + chunk if _is_ordered(value := each[1][at])]
            kept[:] = [each for _, each in pick(ENDS, values, key=itemgetter(0))]

    def kept(self) -> tuple[list[Row], int]:
        """The rows in the table's order, and how many at each end are among them."""
        rows: dict[tuple[int, int], Row] = {}
        room = self._room

        def fits(offered: list[_Placed]) -> bool:
            nonlocal room
            new = {place: row for place, row in offered if place not in rows}
            size = sum(map(self._size, new.values()))
            if rows and (size > room or len(rows) + len(new) > self._most):
                return False
            rows.update(new)
            room -= size
            return True

        ends = 0
        while ends < ENDS and fits([each for kept in self._ends.values() for each in kept[ends : ends + 1]]):
            ends += 1
        all(fits([each]) for each in self._first)
        return [rows[place] for place in sorted(rows)], ends if self._ends else 0

    def _size(self, row: Row) -> int:
        return sum(len((text or "").encode()) + _CELL_BYTES for text in _shown(row[: self._width]))


def _is_number(kind: Kind) -> bool:
    return kind in (int, float) or isinstance(kind, Decimals)


def _is_ordered(value: object) -> bool:
    """Neither NULL nor NaN is."""
    return value is not None and value == value


def _shown(row: Row) -> list[str | None]:
    return [None if value is None else visible(as_text(_rounded(value))) for value in row]


def _rounded(value: object) -> object:
    """The digits of a float after the 15th are noise, as in 0.1 + 0.2 = 0.30000000000000004."""
    return float(f"{value:.15g}") if isinstance(value, float) else value


def _ranks(values: list[Any]) -> list[int | None]:
    distinct = set(filter(_is_ordered, values))
    ordered = sorted(distinct, key=lambda value: (value.casefold(), value) if type(value) is str else value)
    ranks = {value: rank for rank, value in enumerate(ordered)}
    return [ranks.get(value) for value in values]
