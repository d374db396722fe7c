"""Read labelled rows, as people save them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from floodmark.common.errors import FloodmarkError
from floodmark.jobs.reviews.training.labels import Label, label_in, sides
from floodmark_streaming.lines import MAX_LINE, Lines
from floodmark_streaming.rejects import COLUMNS, TOO_LONG, UNCLOSED_QUOTE
from floodmark_streaming.table.reader import HEAD, Omitted, Reader
from floodmark_streaming.table.schema import BAD, HEADER, ROW, TITLE, BadRow, Head, Layout, Record, Schema

# In order of preference, in lower case and without spaces or punctuation.
_STARS = ("stars", "rating", "starrating", "reviewrating", "ratings", "star", "rate", "overall")
_LABELS = ("label", "sentiment", "polarity", "class", *_STARS, "score")
_COMMENTS = ("comment", "reviewtext", "reviewbody", "review", "text", "comments", "reviews", "body")
_COMMENTS_TOO = ("content", "sentence", "title")
_MOST_ABOVE = 10
"""How many records may stand above a header."""
_FIRST, _LAST = 0, -1
_BY_PLACE = "by place"
"""The variant of a layout with no known header: the label is at one end, and the rest is the comment."""
_UNCLEAR = (
    "cannot tell which column is the label and which the comment. Give each row just those two, "
    "as in `pos,Works well`, or add a header that names them `label` and `comment`."
)


@dataclass(frozen=True)
class Row:
    positive: bool
    comment: str


@dataclass(frozen=True)
class Labelled:
    rows: list[Row]
    left_out: int
    """Neutral rows, and those with no label or no comment."""


def read_labelled(path: Path) -> Labelled:
    try:
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise FloodmarkError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise FloodmarkError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.") from None
    try:
        pairs = list(_pairs(text.split("\n")))
        if not pairs:
            raise ValueError(_UNCLEAR)
        decided = zip(sides([label for label, _ in pairs]), pairs, strict=True)
        rows = [Row(side, comment) for side, (_, comment) in decided if side is not None and comment]
    except ValueError as error:
        raise FloodmarkError(f"{path}: {error}") from None
    return Labelled(rows, len(pairs) - len(rows))


def _pairs(lines: list[str]) -> Iterator[tuple[Label, str]]:
    """One bad line refuses the whole file, since a model must not be trained on a misreading."""
    reader, rest = Reader(_LabelledComments()), Lines(lines)
    reader.find(rest.peek(16 * HEAD))
    for line in rest:
        number = rest.position
        pair = reader.read(line, rest)
        if not isinstance(pair, Omitted):
            yield pair
        elif pair.reason == UNCLOSED_QUOTE:
            raise ValueError(
                f"the row at line {number} is not CSV (a quote is not closed). "
                "Check its quotes, or save the file again as CSV."
            )
        elif pair.reason == TOO_LONG:
            raise ValueError(f"line {number} is longer than {MAX_LINE:,} bytes. Check the file's line ends.")
        elif pair.kind == BAD:
            raise ValueError(_UNCLEAR if pair.reason == COLUMNS else f"line {number} {pair.reason}")


class _LabelledComments(Schema[tuple[Label, str]]):
    delimiters = "\t,;|"
    multiline = True

    def row(self, line: str, fields: list[str], layout: Layout) -> tuple[Label, str]:
        if layout.problem:
            raise BadRow(COLUMNS)
        fields = [field.strip() for field in fields]
        at_label, at_comment = layout.columns
        if layout.variant == _BY_PLACE or len(fields) == 1:
            cell = fields.pop(at_label if len(fields) > 1 else 0)
            comment = layout.delimiter.join(filter(None, fields))
        else:
            # Fields past the header's are pieces of a comment that was typed without quotes.
            end = at_comment + 1 + max(0, len(fields) - layout.width)
            fields[at_comment:end] = [layout.delimiter.join(fields[at_comment:end])]
            fields += [""] * layout.width
            cell, comment = fields[at_label], fields[at_comment]
        label = label_in(cell) if cell else Label(None)
        if label is None:
            raise BadRow(f"has {cell[:40]!r} for a label. Use pos and neg, 1 and 0, or 1 to 5 stars.")
        return label, comment

    def is_header(self, names: list[str]) -> bool:
        return len(_named_columns(names)) == 2

    def rows_among(self, records: list[Record], delimiter: str) -> list[Record]:
        return max(_labelled_at(_FIRST, records), _labelled_at(_LAST, records), key=len)

    def kind_at_top(self, record: Record, head: Head) -> str:
        named = next((each for each in head.records[: _MOST_ABOVE + 1] if self.is_header(each.fields)), None)
        if named:
            return TITLE if record.number < named.number else ROW if head.header else HEADER
        if not head.rows or record.number >= head.rows[0].number:
            return ROW
        # Above the first labelled row, the first line with several fields is the header. A second one is
        # taken for a row, so that its label is reported as wrong.
        return TITLE if not any(record.fields[1:]) else ROW if head.header else HEADER

    def layout(self, head: Head) -> Layout:
        if head.header and self.is_header(head.header.fields):
            return head.layout(_named_columns(head.header.fields), len(head.header.fields))
        rows = [
            record.fields for record in head.records if head.rows and record.number >= head.rows[0].number
        ]
        more_columns = len(set(map(len, rows))) == 1 and any(_filled(fields) > 2 for fields in rows)
        if not rows or more_columns:
            return Layout(head.delimiter, problem=COLUMNS)
        first = len(_labelled_at(_FIRST, head.rows)) == len(head.rows)
        return head.layout((_FIRST, _LAST) if first else (_LAST, _FIRST), 2, _BY_PLACE)


def _named_columns(names: Sequence[str]) -> list[int]:
    """The positions of the label and of the comment, as far as the names give them."""
    keys = [re.sub("[^a-z]", "", name.lower()) for name in names]
    found = (
        next((name for name in usual if name in keys), "") for usual in (_LABELS, _COMMENTS + _COMMENTS_TOO)
    )
    return [keys.index(name) for name in found if name]


def _labelled_at(end: int, records: list[Record]) -> list[Record]:
    return [each for each in records if _filled(each.fields) > 1 and label_in(each.fields[end].strip())]


def _filled(fields: Sequence[str]) -> int:
    return sum(bool(field.strip()) for field in fields)
