"""Read the rows of a file, or of a piece of one, and account for every other line."""

from __future__ import annotations

from typing import Any, Generic, Iterable, Iterator, NamedTuple

from floodmark_streaming.counters import Counters
from floodmark_streaming.frames import UNFRAMED, Frame
from floodmark_streaming.lines import MAX_LINE, Lines, decode, encode, is_too_long
from floodmark_streaming.rejects import COLUMNS, TOO_LONG, UNCLOSED_QUOTE
from floodmark_streaming.table import fields
from floodmark_streaming.table.layout import find_layout, is_header, next_layout
from floodmark_streaming.table.schema import (
    BAD,
    BLANK,
    HEADER,
    KEPT_OF_A_HEADER,
    TITLE,
    BadRow,
    Layout,
    Row,
    Schema,
)

HEAD = 64 * 1024
"""The layout is found from as many bytes as floodmark examines, so that a file reads the same by hand."""
_LOOK_AHEAD = 4096
_SEARCHES = 5


class Omitted(NamedTuple):
    """What the reader says of a record that is not a good row."""

    kind: str
    """BLANK, TITLE, HEADER or BAD."""
    reason: str = ""


class Reader(Generic[Row]):
    """Most callers need only `rows`. One with a fast path calls `start`, then `read` or `take` for a line."""

    def __init__(self, schema: Schema[Row], counters: Counters | None = None) -> None:
        self.schema = schema
        self.counters = counters or Counters()
        self.start(UNFRAMED)

    def rows(self, frame: Frame, blocks: Iterable[bytes]) -> Iterator[Row]:
        """The good rows of one piece. The counters get the bad lines, the titles and the headers."""
        self.start(frame)
        lines = Lines([], blocks)
        if self.layout is None:
            self.find(lines.peek(HEAD))
        if self.layout is None or (self.layout.problem and self.schema.multiline):
            self.find(lines.peek(2 * MAX_LINE))  # The first record may be a long one.
        for line in lines:
            if (row := self.take(line, lines)) is not None:
                yield row

    def start(self, frame: Frame) -> None:
        self.frame = frame
        self.layout_changed = False
        self._use(Layout.loads(frame.layout) if frame.layout else None, frame.first)
        self.allow_searches()

    def find(self, lines: list[str]) -> None:
        """Find the layout from the lines that come next."""
        self._use(find_layout(lines, self.schema), True)

    def allow_searches(self) -> None:
        """Looking for a new layout at a bad line costs as much as a hundred rows, so few looks may fail."""
        self._searches = _SEARCHES if self.schema.columns_by_values else 0

    def take(self, line: str, rest: Lines) -> Row | None:
        """Read a record, and count it as what it is."""
        row = self.read(line, rest)
        if not isinstance(row, Omitted):
            self.counters.counted += 1
            return row
        if row.kind == BAD:
            self.counters.reject(self.frame.file, row.reason, encode(line))
        elif row.kind != BLANK:
            self.counters.pass_over(row.kind, encode(line))
        return None

    def read(self, line: str, rest: Lines) -> Row | Omitted:
        """Read the record that starts with `line`. Its further lines are taken from `rest`."""
        if self.layout is None and not self.schema.is_blank(line):
            self.find([line, *rest.peek(HEAD)])
        layout = self.layout
        if layout is None:
            return Omitted(BLANK)
        if self.to_skip:
            self.to_skip -= 1
            if self.schema.is_blank(line) or not any(fields.split(line, layout.delimiter)):
                return Omitted(BLANK)
            return Omitted(HEADER if line.lstrip("\ufeff")[:KEPT_OF_A_HEADER] == layout.header else TITLE)
        if layout.header and line.lstrip("\ufeff") == layout.header:
            return Omitted(HEADER)
        try:
            return self._row(line, rest, layout)
        except BadRow as bad:
            return self._header_or_bad(line, rest, layout, bad.reason)

    def _row(self, line: str, rest: Lines, layout: Layout) -> Row | Omitted:
        if is_too_long(line):
            raise BadRow(TOO_LONG)
        if self.schema.is_blank(line):
            return Omitted(BLANK)
        values = fields.read(line, rest, layout.delimiter, layout.quoting, layout.width)
        if values is None:
            raise BadRow(UNCLOSED_QUOTE)
        text = "".join(values)
        if len(text) > len(line) and is_too_long(text):
            raise BadRow(TOO_LONG)
        return self.schema.row(line, values, layout) if text.strip(fields.PADDING) else Omitted(BLANK)

    def _header_or_bad(self, line: str, rest: Lines, layout: Layout, reason: str) -> Row | Omitted:
        schema = self.schema
        header = is_header(line, layout.delimiter, schema)
        if header and schema.repeats(fields.split(line, layout.delimiter), layout):
            return Omitted(HEADER)
        others = (each for each in schema.delimiters if each not in (layout.delimiter, fields.SPACES))
        header = header or any(each in line and is_header(line, each, schema) for each in others)
        # A task cannot know of a header in the piece before its own. A file that has a header and whose
        # records may span lines is never split, and neither is one whose layout the task had to find.
        whole_file = not self.frame.layout or (schema.multiline and Layout.loads(self.frame.layout).skip)
        if whole_file and (self._searches or (header and not layout.problem)):
            new = next_layout([line, *rest.peek(_LOOK_AHEAD)], layout, schema)
            if new and (new.skip or new != layout):
                self._use(new, True)
                self.layout_changed = True
                return self.read(line, rest)
            self._searches = max(0, self._searches - 1)
        return Omitted(BAD, COLUMNS if header else reason)

    def _use(self, layout: Layout | None, from_top: bool) -> None:
        self.layout = layout
        self.to_skip = layout.skip if layout and from_top else 0


class Sample(NamedTuple):
    """What the head of a file shows, before any mapper starts."""

    layout: str
    """The caller hands this to the mapper in the frame of each piece. If empty, the mapper has to find it."""
    good: int
    bad: dict[str, int]
    """Bad lines by reason."""
    example: str
    """The first line that is bad for the commonest reason, escaped."""
    splittable: bool
    """A task may start at any line of the file, and read on with `layout` alone."""
    passed_over: tuple[tuple[str, str], ...] = ()
    """The kind and the escaped text of the titles and headers."""
    layout_changed: bool = False
    """A later header has moved the columns, so `layout` does not hold at the end of the file."""


def examine(head: bytes, whole: bool, schema: Schema[Any]) -> Sample:
    """Find the layout of a file and try it on `head`, its first lines (`whole`: all of them)."""
    head = head if head.endswith(b"\n") else head + b"\n"
    layout = find_layout(decode(head).split("\n")[:-1], schema)
    text = layout.dumps() if layout and not layout.problem else ""
    reader = Reader(schema)
    for _ in reader.rows(Frame(0, True, text), [head]):
        pass
    return sample_of(reader, layout, whole)


def sample_of(reader: Reader[Any], layout: Layout | None, whole: bool) -> Sample:
    """What a reader has seen in the head of a file. `layout` is the one that holds for the whole file."""
    counters = reader.counters
    good, bad, passed_over = counters.counted, counters.bad, tuple(counters.headings)
    if not (whole or good) and UNCLOSED_QUOTE in bad:
        return Sample("", 0, {}, "", False, passed_over)  # The head may end inside the first record.
    example = counters.examples[max(bad, key=bad.__getitem__)] if bad else ""
    if layout is None or layout.problem:
        return Sample("", good, bad, example, False, passed_over)
    return Sample(layout.dumps(), good, bad, example, layout.splittable, passed_over, reader.layout_changed)
