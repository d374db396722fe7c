"""As much of a job's table as fits in a page, for sorting and searching there."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, date, datetime
from operator import itemgetter
from typing import Any

from msgspec import Struct

from floodmark.jobs.results import PageOptions
from floodmark.jobs.tables import Decimals, Instant, Kind, Meaning, Role, Row, Table
from floodmark.jobs.text import NAME, visible
from floodmark.results.export.base import as_text
from floodmark.results.report.over_time import Chart, OverTime
from floodmark.results.report.roles import by_name, by_values, figures_for, leading_keys
from floodmark.results.report.zones import in_zone, zone_named
from floodmark.results.snapshot import Snapshot

MOST_READ = 2_000_000
MOST_ROWS = 100_000
MOST_BYTES = 10_000_000
"""Of text, before it is compressed."""
MOST_COLUMNS = 40
MOST_MEASURES = 12
ENDS = 25
"""This many of the least and of the greatest values of each number or date are kept, if there is room."""
_CELL_BYTES = 3
_TIMES = (date, datetime, Instant)

_Placed = tuple[tuple[int, int], Row]
"""A row with its place: the number of its file, and its own number there."""
_Cells = list[str | None]
"""A row as the page shows it."""


class ShownColumn(Struct, frozen=True):
    name: str
    is_number: bool
    sql: str
    """How a query names it."""


class Excerpt(Struct, frozen=True, kw_only=True):
    columns: list[ShownColumn]
    rows: list[_Cells]
    all_columns: int
    rows_read: int
    read_all: bool
    has_cut_cells: bool
    ends: int
    """How many rows at either end of a sorted number or date are certain to be here."""
    chart: Chart | None
    adds_rows: bool
    query_flags: list[str]
    """With these, `floodmark query` writes the values as the page does."""
    zone: str
    """That of the times which have one, if there are any."""


def excerpt(snapshot: Snapshot, table: Table, options: PageOptions, timezone: str) -> Excerpt | None:
    """None if the table has no rows. `timezone` is the job's, or empty."""
    table = table.as_of(snapshot)
    names, kinds = list(table.columns)[:MOST_COLUMNS], list(table.columns.values())[:MOST_COLUMNS]
    numbers = [at for at, kind in enumerate(kinds) if _is_number(kind)]
    times = [at for at, kind in enumerate(kinds) if kind in _TIMES]
    meaning = table.meaning(snapshot) if names else Meaning()
    roles = [meaning.roles.get(name) or by_name(name) for name in names]
    keys = [at for at, name in enumerate(names) if meaning.roles.get(name) is Role.KEY]
    measures = [at for at in numbers if roles[at] is not Role.KEY][:MOST_MEASURES]
    time_at = min(times, key=lambda at: at not in keys, default=None)
    over_time = None if time_at is None else OverTime(names, time_at, measures)
    keeper = _Keeper(len(names), [*times, *numbers], options)
    zone, instants = zone_named(timezone), [at for at in times if kinds[at] is Instant]
    read_all = True
    for chunk in _chunks(snapshot, table):
        if keeper.seen >= MOST_READ:
            read_all = False
            break
        if instants and zone is not UTC:
            chunk = [(place, in_zone(row, instants, zone)) for place, row in chunk]
        keeper.add(chunk)
        if over_time:
            over_time.add([row for _, row in chunk])
    if not keeper.seen:
        return None
    rows, ends = keeper.kept()
    adds_rows = snapshot.adds_rows
    if not (meaning.roles or adds_rows):
        keys = list(leading_keys([row for row, _ in rows], max(measures, default=0)))
    if keys and not meaning.is_sorted:
        rows.sort(key=lambda each: [_order(each[0][at]) for at in keys])
    for at in measures:
        if names[at] not in meaning.roles:
            roles[at] = by_values(roles[at], [row[at] for row, _ in rows])
    offered = {at: figures_for(roles[at], adds_rows) for at in measures if at not in keys}
    return Excerpt(
        columns=[
            ShownColumn(visible(name), at in numbers, _in_sql(name, at)) for at, name in enumerate(names)
        ],
        rows=[cells for _, cells in rows],
        all_columns=len(table.columns),
        rows_read=keeper.seen,
        read_all=read_all,
        has_cut_cells=any(len(cell) >= NAME for _, cells in rows for cell in cells if cell),
        ends=ends,
        # A chart of only some rows would show wrong sums.
        chart=over_time.chart(offered) if over_time and read_all else None,
        adds_rows=adds_rows,
        query_flags=["--timezone", "UTC"] if instants and zone is UTC else [],
        zone=str(zone) if instants else "",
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
        self._cells: dict[tuple[int, int], _Cells] = {}
        self._ends: dict[tuple[int, Callable[..., Any]], list[_Placed]] = {
            (at, pick): [] for at in ordered for pick in (heapq.nlargest, heapq.nsmallest)
        }

    def add(self, chunk: list[_Placed]) -> None:
        self.seen += len(chunk)
        for placed in chunk:
            if len(self._first) == self._most or self._first_bytes > self._room:
                break
            self._first.append(placed)
            self._first_bytes += self._size(placed)
        for (at, pick), kept in self._ends.items():
            values = [(value, each) for each in kept + chunk if _is_ordered(value := each[1][at])]
            kept[:] = [each for _, each in pick(ENDS, values, key=itemgetter(0))]

    def kept(self) -> tuple[list[tuple[Row, _Cells]], int]:
        """The rows in the table's order, and how many at each end are among them."""
        rows: dict[tuple[int, int], Row] = {}
        room = self._room

        def fits(offered: list[_Placed]) -> bool:
            nonlocal room
            new = {place: row for place, row in offered if place not in rows}
            size = sum(map(self._size, new.items()))
            if rows and (size > room or len(rows) + len(new) > self._most):
                return False
            rows.update(new)
            room -= size
            return True

        ends = 0
        while ends < ENDS and fits([each for kept in self._ends.values() for each in kept[ends : ends + 1]]):
            ends += 1
        all(fits([each]) for each in self._first)
        return [(rows[place], self._cells[place]) for place in sorted(rows)], ends if self._ends else 0

    def _size(self, placed: _Placed) -> int:
        place, row = placed
        if place not in self._cells:
            self._cells[place] = _shown(row[: self._width])
        return len("".join(filter(None, self._cells[place])).encode()) + _CELL_BYTES * self._width


def _is_number(kind: Kind) -> bool:
    return kind in (int, float) or isinstance(kind, Decimals)


def _is_ordered(value: object) -> bool:
    """Neither NULL nor NaN is."""
    return value is not None and value == value


def _shown(row: Row) -> _Cells:
    return [None if value is None else visible(as_text(_rounded(value))) for value in row]


def _rounded(value: object) -> object:
    """The digits of a float after the 15th are noise, as in 0.1 + 0.2 = 0.30000000000000004."""
    return float(f"{value:.15g}") if isinstance(value, float) else value


def _order(value: Any) -> tuple[Any, ...]:
    """As the page sorts a column: text whatever its case, and NULL last."""
    if not _is_ordered(value):
        return (1,)
    return (0, value.lower(), value) if isinstance(value, str) else (0, value)


def _in_sql(name: str, at: int) -> str:
    """A name that cannot be shown as it is gives way to the column's number."""
    return '"{}"'.format(name.replace('"', '""')) if visible(name) == name else f"#{at + 1}"
