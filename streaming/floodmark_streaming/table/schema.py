"""What a job tells the table reader, and what the reader finds out about a file."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Generic, NamedTuple, Sequence, TypeVar

from floodmark_streaming import rejects
from floodmark_streaming.table.fields import JSON_LINES, NEVER, ONE_LINE, PADDING

Row = TypeVar("Row")

# The kinds of line.
ROW, BAD, BLANK, TITLE, HEADER = "row", "bad", "blank", rejects.TITLE, rejects.HEADER

ABSENT = -1
"""The position of a column that a file does not have."""

KEPT_OF_A_HEADER = 1000
"""In characters. A layout travels in every frame, so it has to stay small."""


class BadRow(Exception):
    def __init__(self, reason: str) -> None:
        self.reason = reason


class Layout(NamedTuple):
    """All that is needed to read any piece of a file."""

    delimiter: str = ";"
    columns: tuple[int, ...] = (0, 1, 2)
    """The position, from 0, of each column that the job wants."""
    width: int = 0
    """The number of fields in a row, or 0 for any number."""
    quoting: str = ONE_LINE
    skip: int = 0
    """The number of lines of title and header at the start of the file."""
    header: str = ""
    """The header line, by which it is known when it is repeated."""
    variant: str = ""
    """Which of its ways of reading a row the job has chosen, if it has several."""
    problem: str = ""
    """The reason why no row can be read."""
    wrapped: bool = False
    """Each line is quoted whole."""
    keys: tuple[str, ...] = ()
    """For JSON lines: the keys that the job wants, as the first objects have them."""

    @property
    def splittable(self) -> bool:
        """A task may start at any line."""
        return self.quoting in (ONE_LINE, JSON_LINES) or (self.quoting == NEVER and not self.skip)

    @lru_cache(maxsize=1024)  # noqa: B019 (the layouts that it keeps alive are small)
    def dumps(self) -> str:
        return json.dumps(self, separators=(",", ":"))

    @staticmethod
    @lru_cache(maxsize=1024)
    def loads(text: str) -> Layout:
        delimiter, columns, *others, keys = json.loads(text)
        return Layout(delimiter, tuple(columns), *others)._replace(keys=tuple(keys))


class Record(NamedTuple):
    number: int
    """The position, from 0, of its first line."""
    line: str
    fields: list[str]


class Head(NamedTuple):
    """The start of a file, as it reads with one delimiter."""

    delimiter: str
    records: list[Record]
    """Those that are not blank."""
    rows: list[Record]
    """Those of the records that look like rows by their values."""
    header: Record | None = None
    named: bool = False
    """The header has the job's usual names, and is no comment."""
    skip: int = 0

    def layout(self, columns: Sequence[int], width: int = 0, variant: str = "", problem: str = "") -> Layout:
        header = self.header.line.lstrip("\ufeff")[:KEPT_OF_A_HEADER] if self.header else ""
        return Layout(self.delimiter, tuple(columns), width, ONE_LINE, self.skip, header, variant, problem)


class Schema(ABC, Generic[Row]):
    """The columns that a job wants, and what a good row looks like."""

    delimiters: Sequence[str]
    """The candidates, of which the first wins a tie."""
    fewest_fields = 2
    longest_header = 20_000
    """In characters."""
    multiline = False
    """A quoted field may hold line breaks. Fields then keep their padding."""
    comments: tuple[str, ...] = ()
    """The marks that start a comment."""
    titles_need_a_header = False
    """Lines above the rows are bad lines, unless a header follows them."""
    columns_by_values = False
    """The values show which column is which, so another layout may begin without a header."""
    reads_json = False
    """The job has `keys_in` and `row_of_values`."""

    @abstractmethod
    def row(self, line: str, fields: list[str], layout: Layout) -> Row:
        """What the job wants of a record. Raises BadRow, also for a header."""

    @abstractmethod
    def is_header(self, names: list[str]) -> bool:
        """These are plainly the job's column names, wherever in a file they stand."""

    @abstractmethod
    def rows_among(self, records: list[Record], delimiter: str) -> list[Record]:
        """The records that look like rows before anything is known of a header."""

    @abstractmethod
    def kind_at_top(self, record: Record, head: Head) -> str:
        """TITLE, HEADER, or ROW for a row that is good or bad. `head` has the last header above it."""

    @abstractmethod
    def layout(self, head: Head) -> Layout:
        """Say where the job's columns are, with `head.layout`."""

    def keys_in(self, keys: Sequence[str]) -> Sequence[int] | None:
        """Where a JSON object has each value that the job wants, or ABSENT. None if that is not clear."""
        return None

    def row_of_values(self, values: list[object]) -> Row:
        """Like `row`, for the values at the positions that `keys_in` gave. An absent one is None."""
        raise BadRow(rejects.JSON_DOCUMENT)

    def repeats(self, names: list[str], layout: Layout) -> bool:
        """This header, further down in a file, has the columns where the layout has them."""
        other = self.layout(Head(layout.delimiter, [], [], Record(0, "", names)))
        return (other.columns, other.width) == (layout.columns, layout.width)

    def is_blank(self, line: str) -> bool:
        return not line.strip(PADDING)
