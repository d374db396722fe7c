"""The tables that each job's totals make.

They are read from the mergeable totals. In `results/`, `product:price` does not say which colon ends the
product, and a reader can meet the files of two batches.
"""

import calendar
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby
from operator import itemgetter
from typing import Any

from floodmark.errors import SettingsError
from floodmark.settings.destinations import Destination
from floodmark.validation import unknown
from floodmark_streaming import fields
from floodmark_streaming.reviews import records
from floodmark_streaming.reviews.reducer import COMMENTS, score

Row = tuple[Any, ...]

ONLY_PARTITION = "reviews"
"""Of the tables that have no month."""
_CHUNK_ROWS = 20_000
_CHUNK_TEXT = 8 << 20
_DAYS = tuple(f"day_{day}" for day in range(1, 32))


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, type]
    read: Callable[[str, Iterable[bytes]], Iterator[Row]]
    """From a partition's name and the lines of its total."""
    key: tuple[str, ...]
    counts: tuple[str, ...] = ()
    month: str = ""
    """The column whose text starts with the partition's name, if there are several partitions."""
    repeats: bool = False
    """Neighbouring rows may have the same key."""

    @property
    def text_positions(self) -> list[int]:
        return [at for at, kind in enumerate(self.columns.values()) if kind is str]

    def chunks(self, rows: Iterable[Row]) -> Iterator[list[Row]]:
        """As many rows at a time as fit in memory, however long their texts are."""
        texts, size = itemgetter(*self.text_positions), 0
        chunk: list[Row] = []
        for row in rows:
            chunk.append(row)
            size += sum(map(len, texts(row)))
            if len(chunk) == _CHUNK_ROWS or size > _CHUNK_TEXT:
                yield chunk
                chunk, size = [], 0
        if chunk:
            yield chunk


def days_of(month: str) -> list[date]:
    year, number = map(int, month.split("-"))
    return [date(year, number, day + 1) for day in range(calendar.monthrange(year, number)[1])]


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


def _reviews(_: str, lines: Iterable[bytes]) -> Iterator[Row]:
    for line in lines:
        # The shuffle ends each record with a tab, and a comment holds none.
        product, price, sentiment, comment = records.read(line.rstrip(b"\t\n"))
        yield product.decode(), price.decode(), sentiment, comment.decode()


def _summary(partition: str, lines: Iterable[bytes]) -> Iterator[Row]:
    for (product, price), reviews in groupby(_reviews(partition, lines), itemgetter(0, 1)):
        counts = Counter(map(itemgetter(2), reviews))
        positive, negative, neutral = (counts[sentiment] for sentiment in COMMENTS)
        yield product, price, counts.total(), positive, negative, neutral, round(score(positive, negative), 4)


INTERACTIONS = Table(
    "interactions",
    {"source": str, "target": str, "day": date, "count": int},
    _long,
    key=("day", "source", "target"),
    counts=("count",),
    month="day",
)
WIDE = Table(
    "interactions_wide",
    {"source": str, "target": str, "month": str, **dict.fromkeys(_DAYS, int)},
    _wide,
    key=("month", "source", "target"),
    counts=_DAYS,
    month="month",
)
REVIEWS = Table(
    "reviews",
    {"product": str, "price": str, "sentiment": str, "comment": str},
    _reviews,
    key=("product", "price", "sentiment"),
    repeats=True,
)
SUMMARY = Table(
    "review_summary",
    {"product": str, "price": str, "total": int, **dict.fromkeys(COMMENTS, int), "score": float},
    _summary,
    key=("product", "price"),
    counts=("total",),
)
_OF_JOB = {"interactions": [INTERACTIONS], "reviews": [REVIEWS, SUMMARY]}
_MAX_PREFIX = 30


def tables_for(job: str, destination: Destination) -> list[Table]:
    if job not in _OF_JOB:
        raise SettingsError(
            f"Only the jobs {' and '.join(_OF_JOB)} can be exported, since floodmark does not know the "
            f"columns of this one ({job}). Its results are plain files in the output's results/."
        )
    tables, prefix = _OF_JOB[job], destination.prefix
    if destination.wide:
        if tables != [INTERACTIONS]:
            raise SettingsError(f"--wide is for the interactions job, and this pipeline's is {job}.")
        tables = [WIDE]
    if destination.table:
        names = [table.name for table in tables]
        if destination.table not in names:
            raise SettingsError(f"--table: {unknown('table', destination.table, names)}")
        tables = [tables[names.index(destination.table)]]
    # Some databases take Calls and calls for one name, and others for two.
    if prefix and not (prefix.isascii() and prefix.isidentifier() and prefix == prefix.lower()):
        raise SettingsError(f"--prefix takes a-z, 0-9 and _, such as calls_; found {prefix!r}.")
    if len(prefix) > _MAX_PREFIX:
        raise SettingsError(f"--prefix takes up to {_MAX_PREFIX} characters; found {len(prefix)}.")
    return [replace(table, name=prefix + table.name) for table in tables]


def excerpt(text: str) -> str:
    """Enough of a long text to search the input for."""
    return repr(text[:40] + "…" * (len(text) > 40))
