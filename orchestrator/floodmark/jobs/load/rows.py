"""Sort the lines of a file into rows that fit the schema, headings, and rejects."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from floodmark.jobs.load.schema import LoadColumn
from floodmark_streaming import lines, rejects
from floodmark_streaming.frames import Frame
from floodmark_streaming.table.fields import UNCLOSED
from floodmark_streaming.table.reader import Omitted, Reader
from floodmark_streaming.table.schema import HEADER, ROW, TITLE, BadRow, Head, Layout, Record, Schema

NOT_UTF8 = "it is not UTF-8"
JSON = "it is JSON"


@dataclass(frozen=True, slots=True)
class Stretch:
    """One line, or many rows. The text has its line ends."""

    kind: str
    """One of the table reader's kinds of line."""
    text: str
    reason: str = ""
    verbatim: bool = False
    """The rows stand so in the file."""
    moved: bool = False
    """From this line or an earlier one on, the columns are not where the file's top has them."""


class PigRows(Schema[str]):
    """A row is the schema's values, joined with `joiner`. With `keyed`, the first must not be empty."""

    def __init__(self, columns: Sequence[LoadColumn], delimiters: str, joiner: str, *, keyed: bool) -> None:
        self.delimiters = delimiters
        self.fewest_fields = len(columns)
        self._columns = columns
        self._joiner = joiner
        self._keyed = keyed
        self._names = [column.name.lower() for column in columns]
        self._in_order = Layout(joiner, tuple(range(len(columns))), len(columns))

    def read(self, blocks: Iterable[bytes], *, top: str = "", fast: bool = True) -> Iterator[Stretch]:
        """`blocks` are one file's lines, as UTF-8 with "\\n" line ends.

        If they are its growth, `top` is the layout of the file's start.
        """
        reader, usual_rows = Reader(self), self._usual_rows()
        reader.start(Frame(0, not top, top))
        for block in lines.whole_lines(blocks):
            text, position = lines.decode(block), 0
            if reader.layout is None:
                reader.find(text[: text.find("\n", lines.BLOCK) + 1 or None].split("\n")[:-1])
            while position < len(text):
                layout = reader.layout if fast and not reader.to_skip else None
                plain = layout and layout[:3] == self._in_order[:3] and not layout.problem
                if plain and (usual := usual_rows.match(text, position, position + lines.BLOCK)):
                    yield Stretch(ROW, usual[0], verbatim=True)
                    position = usual.end()
                else:
                    line = text[position : text.index("\n", position)]
                    stretch = _stretch(line, reader.read(line, lines.Lines([])))
                    yield replace(stretch, moved=True) if reader.layout_changed else stretch
                    position += len(line) + 1

    def row(self, line: str, fields: list[str], layout: Layout) -> str:
        # A zero byte is how UTF-16 shows.
        if layout.problem or "\0" in line or lines.is_garbled(line):
            raise BadRow(NOT_UTF8)
        if self.is_header(fields):
            raise BadRow(rejects.COLUMNS)
        if UNCLOSED in "".join(fields):
            raise BadRow("a quote is not closed")
        width = _width(fields, layout.width)
        if width != layout.width:
            raise BadRow(f"it has {width} field{'s' * (width > 1)}, not {layout.width}")
        values = []
        for column, position in zip(self._columns, layout.columns, strict=True):
            values.append(value := column.cleaned(fields[position]))
            if not column.holds(value):
                raise BadRow(f"{column.name} is not of type {column.type}")
            if self._joiner in value:
                raise BadRow(f"{column.name} holds {self._joiner!r}, which PigStorage cannot quote")
        if self._keyed and not values[0]:
            raise BadRow(f"{self._columns[0].name}, the row key, is empty")
        return self._joiner.join(values)

    def is_header(self, names: list[str]) -> bool:
        lowered = [name.lower() for name in names]
        return all(lowered.count(name) == self._names.count(name) for name in self._names)

    def rows_among(self, records: list[Record], delimiter: str) -> list[Record]:
        return [record for record in records if self._fits(record)]

    def kind_at_top(self, record: Record, head: Head) -> str:
        """A title is one field of words. A header has words wherever the schema wants something else.

        So has a row such as `n/a;Ann`, so a header must also use one of the schema's names.
        """
        values = record.fields
        if self.is_header(values):
            return HEADER
        if head.header or self._fits(record) or "\0" in record.line or lines.is_garbled(record.line):
            return ROW
        if not any(values[1:]):
            return TITLE if re.search(r"[^\W\d]{2}", values[0]) else ROW
        typed = [value for column, value in zip(self._columns, values, strict=False) if not column.is_text]
        worded = typed and all(re.fullmatch(r"\D+|[^\W\d]+ .*", value) for value in typed)
        words = {word for value in values for word in (value.lower(), *re.split(r"[\W_]+", value.lower()))}
        return HEADER if head.rows and worded and not words.isdisjoint(self._names) else ROW

    def layout(self, head: Head) -> Layout:
        names = [name.lower() for name in head.header.fields] if head.header else []
        width = _width(names, len(self._names))
        if not self.is_header(names) or names[:width] == self._names:
            return head.layout(self._in_order.columns, self._in_order.width)
        return head.layout([names.index(name) for name in self._names], width)

    def _fits(self, record: Record) -> bool:
        try:
            self.row(record.line, record.fields, self._in_order)
        except BadRow:
            return False
        return True

    def _usual_rows(self) -> re.Pattern[str]:
        """The fast path: a run of lines that need neither checking nor cleaning, and are no header."""
        joiner = re.escape(self._joiner)
        row = joiner.join(column.usual(self._joiner) for column in self._columns)
        header = joiner.join([f"(?:{'|'.join(self._names)})"] * len(self._names))
        # Before Python 3.11.5, a possessive `++` here would end the match in the middle of a row.
        return re.compile(rf"(?:(?!(?i:{header})\n){row}\n)+")


def _width(fields: Sequence[str], least: int) -> int:
    """Spreadsheets pad every row to the width of the widest, so empty fields at the end do not count."""
    width = len(fields)
    while width > least and not fields[width - 1]:
        width -= 1
    return width


def _stretch(line: str, outcome: str | Omitted) -> Stretch:
    if isinstance(outcome, str):
        return Stretch(ROW, f"{outcome}\n", verbatim=outcome == line)
    if outcome.reason == rejects.TOO_LONG:
        return Stretch(outcome.kind, f"{line[:1000]}\n", f"it is longer than {lines.MAX_LINE:,} bytes")
    reason = JSON if outcome.reason == rejects.JSON_DOCUMENT else outcome.reason
    return Stretch(outcome.kind, f"{line}\n", reason)
