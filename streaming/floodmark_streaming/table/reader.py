"""Read the rows of a file, or of a piece of one, and account for every other line."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, Callable, Generic, Iterable, Iterator, NamedTuple

from floodmark_streaming.counters import Counters
from floodmark_streaming.frames import UNFRAMED, Frame
from floodmark_streaming.lines import MAX_LINE, Lines, decode, encode, is_too_long
from floodmark_streaming.rejects import (
    CHANGED_HEADER,
    COLUMNS,
    JSON_DOCUMENT,
    NOT_A_ROW,
    TOO_LONG,
    UNCLOSED_QUOTE,
)
from floodmark_streaming.table import fields, objects
from floodmark_streaming.table.layout import find_layout, is_header, is_row, moves_columns, next_layout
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
_LINES_BELOW_A_HEADER = 11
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
        self.beyond: Callable[[], list[str]] = list
        """Gives the next lines after `rest`, for a caller whose `rest` ends with a block."""
        self.start(UNFRAMED)

    def rows(self, frame: Frame, blocks: Iterable[bytes], whole_file: bool = False) -> Iterator[Row]:
        """The good rows of one piece. The counters get the bad lines, the titles and the headers."""
        self.start(frame, whole_file)
        lines = Lines([], blocks)
        if self.layout is None:
            self.find(lines.peek(HEAD))
        if self.layout is None or (self.layout.problem and self.schema.multiline):
            self.find(lines.peek(2 * MAX_LINE))  # The first record may be a long one.
        for line in lines:
            if (row := self.take(line, lines)) is not None:
                yield row

    def start(self, frame: Frame, whole_file: bool = False) -> None:
        """A piece that comes with a layout is taken to be one of several, unless `whole_file` is set."""
        self.frame = frame
        self._whole_file = whole_file or not frame.layout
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
            self.counters.pass_over(self.frame.file, row.kind, encode(line))
        return None

    def read(self, line: str, rest: Lines) -> Row | Omitted:
        """Read the record that starts with `line`. Its further lines are taken from `rest`."""
        if self.layout is None and not self.schema.is_blank(line):
            self.find([line, *rest.peek(HEAD)])
        layout = self.layout
        if layout is None:
            return Omitted(BLANK)
        bare = fields.unwrapped(line) if layout.wrapped else line
        if self.to_skip:
            self.to_skip -= 1
            if self.schema.is_blank(bare) or not any(fields.split(bare, layout.delimiter)):
                return Omitted(BLANK)
            return Omitted(HEADER if bare.lstrip("\ufeff")[:KEPT_OF_A_HEADER] == layout.header else TITLE)
        if self.schema.is_blank(bare):
            return self._blank(line, rest, layout)
        if layout.header and bare.lstrip("\ufeff") == layout.header:
            return Omitted(HEADER)
        try:
            return self._row(bare, fields.Unwrapped(rest) if layout.wrapped else rest, layout)
        except BadRow as bad:
            reason = bad.reason
        if layout.quoting == fields.JSON_LINES or reason in (JSON_DOCUMENT, TOO_LONG):
            return Omitted(BAD, reason)
        if bare == line and self.schema.fewest_fields > 1 and (bare := fields.unwrapped(line)) != line:
            # A spreadsheet may have quoted only the lines that need it.
            with suppress(BadRow):
                return self._row(bare, Lines([]), layout)
        return self._header_or_bad(line, bare, rest, layout, reason)

    def _row(self, line: str, rest: Lines, layout: Layout) -> Row | Omitted:
        if layout.problem in (JSON_DOCUMENT, CHANGED_HEADER):
            raise BadRow(layout.problem)
        if is_too_long(line):
            raise BadRow(TOO_LONG)
        if layout.quoting == fields.JSON_LINES:
            return objects.row(line, layout, self.schema)
        if self.schema.reads_json and objects.is_json(line):
            raise BadRow(NOT_A_ROW)
        values = fields.read(line, rest, layout.delimiter, layout.quoting, layout.width)
        if values is None:
            raise BadRow(UNCLOSED_QUOTE)
        text = "".join(values)
        if len(text) > len(line) and is_too_long(text):
            raise BadRow(TOO_LONG)
        return self.schema.row(line, values, layout) if text.strip(fields.PADDING) else Omitted(BLANK)

    def _blank(self, line: str, rest: Lines, layout: Layout) -> Row | Omitted:
        """A comment such as `# to from time` can be a header."""
        names = line.lstrip("\ufeff#% ")
        if (
            layout.quoting != fields.JSON_LINES
            and line.lstrip("\ufeff") != layout.header
            and is_header(names, layout.delimiter, self.schema)
            and not self.schema.repeats(fields.split(names, layout.delimiter), layout)
            and (new := self._below_header(line, names, rest, layout))
            and not _reads_alike(new, layout)
        ):
            return self._follow(new, line, rest)
        return Omitted(BLANK)

    def _header_or_bad(self, line: str, bare: str, rest: Lines, layout: Layout, reason: str) -> Row | Omitted:
        """`bare` is the line without any quotes round the whole of it."""
        schema, moved = self.schema, moves_columns(bare, layout)
        header = is_header(bare, layout.delimiter, schema)
        lost = layout.problem == CHANGED_HEADER
        if header and not (moved or lost) and schema.repeats(fields.split(bare, layout.delimiter), layout):
            return Omitted(HEADER)
        others = (each for each in schema.delimiters if each not in (layout.delimiter, fields.SPACES))
        if moved or header or any(each in bare and is_header(bare, each, schema) for each in others):
            new = self._below_header(line, bare, rest, layout) if lost or self._may_look(layout) else None
            if new and _reads_alike(new, layout):
                return Omitted(HEADER)
            return self._follow(new, line, rest) if new else Omitted(BAD, COLUMNS)
        if self._whole_file and self._searches and not lost:
            new = next_layout([line, *rest.peek(_LOOK_AHEAD)], layout, schema)
            if new and (new.skip or new != layout):
                return self._follow(new, line, rest)
            self._searches -= 1
        return Omitted(BAD, reason)

    def _may_look(self, layout: Layout) -> bool:
        return not layout.problem or bool(self._searches)

    def _below_header(self, line: str, bare: str, rest: Lines, layout: Layout) -> Layout | None:
        """The layout of the lines below one that looks like a header, or None if it only looks so."""
        below = rest.peek(_LOOK_AHEAD) or rest.peek(MAX_LINE)[:1]
        if len(below) < _LINES_BELOW_A_HEADER:
            below += self.beyond()
        below = [each for each in below if not self.schema.is_blank(each)]
        new, moved = next_layout([line, *below], layout, self.schema), moves_columns(bare, layout)
        if new and new.skip and not (moved and _reads_alike(new, layout)):
            return new._replace(skip=1)
        if not moved and any(is_row(each, layout, self.schema) for each in below[:_LINES_BELOW_A_HEADER]):
            return None
        words = len(bare.split()) if layout.delimiter == fields.SPACES else 0
        if words > max(len(layout.header.split()), max(layout.columns) + 2):
            return None  # It is more likely a sentence.
        # Nothing shows where the columns now are, so no line is a row until the next header.
        return layout._replace(problem=CHANGED_HEADER, header=bare[:KEPT_OF_A_HEADER], skip=1)

    def _follow(self, new: Layout, line: str, rest: Lines) -> Row | Omitted:
        self.layout_changed = True
        if not self._whole_file:
            # The tasks that have the later pieces, now or when the file has grown, know nothing of this line.
            return Omitted(BAD, CHANGED_HEADER)
        self._use(new, True)
        return self.read(line, rest)

    def _use(self, layout: Layout | None, from_top: bool) -> None:
        self.layout = layout
        self.to_skip = layout.skip if layout and from_top else 0


def _reads_alike(one: Layout, other: Layout) -> bool:
    return one._replace(skip=0, header="") == other._replace(skip=0, header="")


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
    for _ in reader.rows(Frame(0, True, text), [head], whole_file=True):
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
