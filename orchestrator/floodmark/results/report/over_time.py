"""A table's rows and numbers, added up by the step of time that suits their dates."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import compress
from typing import NamedTuple

from msgspec import Struct

from floodmark.jobs.tables import Row
from floodmark.jobs.text import visible

MOST_BARS = 750
LONGEST_GAP = 60
"""A longer stretch of steps with no row is drawn as one, so that a stray date does not squeeze the others."""


class _Step(NamedTuple):
    name: str
    width: int
    """How much of an ISO time names such a step."""
    after: Callable[[datetime], datetime]


_ORIGIN = "0001-01-01 00:00"
_STEPS = (
    _Step("minute", 16, lambda start: start + timedelta(minutes=1)),
    _Step("hour", 13, lambda start: start + timedelta(hours=1)),
    _Step("day", 10, lambda start: start + timedelta(days=1)),
    _Step("month", 7, lambda start: (start + timedelta(days=31)).replace(day=1)),
    _Step("year", 4, lambda start: start.replace(year=start.year + 1)),
)
_DAY = 2


class Figures(Struct):
    """Of one column's values in one step, leaving out NULL, NaN and infinity."""

    count: int = 0
    sum: float = 0
    least: float = math.inf
    greatest: float = -math.inf

    def add(self, other: "Figures") -> None:
        self.count += other.count
        self.sum += other.sum
        self.least, self.greatest = min(self.least, other.least), max(self.greatest, other.greatest)


class Bar(Struct):
    label: str
    rows: int = 0
    figures: list[Figures] = []
    """One for each of `Chart.measures`, or none if there are no rows."""


class Measure(Struct, frozen=True):
    name: str
    figures: list[str]
    """What a bar may show of it, the usual figure first."""


class Chart(Struct, frozen=True):
    column: str
    step: str
    measures: list[Measure]
    bars: list[Bar]
    undated: int
    has_gaps: bool


@dataclass
class OverTime:
    names: Sequence[str]
    time_at: int
    measures_at: Sequence[int]
    _level: int = 0
    _bars: dict[str, Bar] = field(default_factory=dict)
    """By their first minute."""
    _undated: int = 0

    def add(self, rows: Iterable[Row]) -> None:
        by_time = defaultdict(list)
        for row in rows:
            by_time[row[self.time_at]].append(row)
        self._undated += len(by_time.pop(None, ()))
        by_step: defaultdict[str, list[Row]] = defaultdict(list)
        for time, some in by_time.items():
            by_step[self._start(str(time))] += some
        for start, some in by_step.items():
            self._merge(start, len(some), [_figures(row[at] for row in some) for at in self.measures_at])
        while len(self._bars) > MOST_BARS and self._coarsen():
            pass

    def chart(self, offered: Mapping[int, list[str]]) -> Chart | None:
        """`offered` has the figures of each column to chart, by its place. None if no row has a date."""
        if not self._bars:
            return None
        while (self._too_fine() or self._needlessly_fine()) and self._coarsen():
            pass
        shown = [at in offered for at in self.measures_at]
        bars = [Bar(bar.label, bar.rows, list(compress(bar.figures, shown))) for bar in self._filled()]
        return Chart(
            visible(self.names[self.time_at]),
            _STEPS[self._level].name,
            [Measure(visible(self.names[at]), offered[at]) for at in compress(self.measures_at, shown)],
            bars,
            self._undated,
            any(bar.label == "…" for bar in bars),
        )

    def _start(self, time: str, level: int | None = None) -> str:
        kept = time[: _STEPS[self._level if level is None else level].width]
        return kept + _ORIGIN[len(kept) :]

    def _merge(self, start: str, rows: int, figures: list[Figures]) -> None:
        bar = self._bars.setdefault(start, Bar(start, 0, [Figures() for _ in figures]))
        bar.rows += rows
        for total, more in zip(bar.figures, figures, strict=True):
            total.add(more)

    def _coarsen(self) -> bool:
        if self._level == len(_STEPS) - 1:
            return False
        self._level += 1
        finer, self._bars = self._bars, {}
        for start, bar in finer.items():
            self._merge(self._start(start), bar.rows, bar.figures)
        return True

    def _too_fine(self) -> bool:
        bars = list(self._filled())
        return len(bars) > MOST_BARS or (self._level < _DAY and any(bar.label == "…" for bar in bars))

    def _needlessly_fine(self) -> bool:
        """Whether all times start a longer step, as the dates of a table by month do."""
        longer = min(self._level + 1, len(_STEPS) - 1)
        # One date alone may be the first of its month by chance.
        telling = len(self._bars) > 1 or self._level < _DAY
        return telling and all(self._start(start, longer) == start for start in self._bars)

    def _filled(self) -> Iterator[Bar]:
        """The bars in order, with empty ones between them."""
        step, before = _STEPS[self._level], None
        width = step.width if self._level >= _DAY else len(_ORIGIN)
        for start, bar in sorted(self._bars.items()):
            time, gap = datetime.fromisoformat(start), list[Bar]()
            while before and (before := step.after(before)) < time and len(gap) <= LONGEST_GAP:
                gap.append(Bar(str(before)[:width]))
            yield from gap if len(gap) <= LONGEST_GAP else [Bar("…")]
            yield Bar(start[:width], bar.rows, bar.figures)
            before = time


def _figures(values: Iterable[float | None]) -> Figures:
    numbers = list(filter(math.isfinite, (float(value) for value in values if value is not None)))
    return Figures(len(numbers), sum(numbers), min(numbers), max(numbers)) if numbers else Figures()
