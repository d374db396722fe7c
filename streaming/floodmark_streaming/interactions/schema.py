"""What a row of a contact log looks like. This is the definition, with which the fast path has to agree."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Sequence, Tuple

from floodmark_streaming.interactions import columns, headers, reasons, times
from floodmark_streaming.interactions.columns import Dated
from floodmark_streaming.interactions.options import Options
from floodmark_streaming.lines import is_garbled
from floodmark_streaming.rejects import COLUMNS, NOT_A_ROW, NOT_UTF8
from floodmark_streaming.table import fields, objects
from floodmark_streaming.table.fields import PADDING, SPACES
from floodmark_streaming.table.options import delimiters
from floodmark_streaming.table.schema import ABSENT, HEADER, ROW, TITLE, BadRow, Head, Layout, Record, Schema

CONTROLS = r"\x00-\x1f\x7f-\x9f"
_CONTROL = re.compile(f"[{CONTROLS}]")
_JSON = ('{"', '["', "[{")
_BLANK = re.compile(rf"\ufeff?(?:[#%]+(?:\s.*)?|\"?sep=.\"?|[{PADDING};,|\"\x0c\x1a]*)", re.IGNORECASE)
_LIKE_A_TIME = re.compile(r"\d+[-/.:]\w+[-/.:]\d|\d{6}|\d\d? \w+ \d{4}")
_TITLE = re.compile(
    r'[\ufeff"]*(?:(?:export|report|creat|generat|print|updat)(?:e|ed)?\b|date\b|[\w ]+:\W)', re.I
)
_TITLE_BEFORE_A_DATE = re.compile(
    r"\S+ +(?:\S+:|on|of|for|at|from|since|until|exported|created|generated|export|report|log) ", re.I
)
_SUBJECT_OF_A_TITLE = re.compile(r"(?:call|contact|data|e?-?mail|interaction|log|message)s?", re.I)
_UNDERLINE = re.compile(r"[-=+\s;,|]+")
_ROW_OF_ANY_LAYOUT = re.compile(
    r'(?:(?:[^;,|\t]+[;,|\t]){2} *"?(?:\d{4}[-/]\d\d[-/]\d\d|\d{8})|(?:\d+ ){2}\d+[- ]?\d{2}).*'
)
_NO_TIME = re.compile(
    r"(?:no|not|bad|invalid|missing)\b|(?:[-?]|null|none|na[nt]?|#?n/a|\\n|unknown|)\Z", re.I
)
_AS_WRITTEN = "as written"
"""The variant of a layout in which a date and its clock are two columns. Otherwise they count as one."""


class Contacts(Schema[Tuple[str, str, str]]):
    """A row is the sender, the recipients with a line break between two, and the day as `YYYY-MM-DD`."""

    fewest_fields = 3
    comments = ("#", "%")
    columns_by_values = True
    reads_json = True

    def __init__(self, options: Options) -> None:
        # Names hold commas and spaces more often than tabs, so a tab wins a tie.
        self.delimiters = delimiters(options.delimiter, "\t;|, ")
        self.calendar = times.calendar(options.time_format, options.timezone)
        self._given = [column - 1 for column in options.columns or () if isinstance(column, int)]
        self._given_names = [column for column in options.columns or () if isinstance(column, str)]

    def row(self, line: str, fields: list[str], layout: Layout) -> tuple[str, str, str]:
        first, second, time = layout.columns
        if line.startswith(_JSON):
            raise BadRow(NOT_A_ROW)
        if is_garbled(line):
            raise BadRow(NOT_UTF8)
        if layout.problem or len(fields) <= max(layout.columns):
            raise BadRow(layout.problem or NOT_A_ROW)
        names_after = (first > time) + (second > time)
        day, span = columns.read_time(fields, time, layout.delimiter, self.calendar, names_after)
        if not day:
            raise BadRow(reasons.AMBIGUOUS_TIME)
        if span > 1 and layout.variant != _AS_WRITTEN:
            fields = fields[: time + 1] + fields[time + span :]
            if len(fields) <= max(first, second):
                raise BadRow(NOT_A_ROW)
        if layout.width and any(fields[layout.width :]):
            raise BadRow(COLUMNS)
        sender, recipient = fields[first], fields[second]
        if not sender or not recipient or _CONTROL.search(sender + recipient):
            raise BadRow(reasons.BAD_NAME)
        if layout.delimiter == SPACES and (sender[-1] in ",;" or recipient[-1] in ",;"):
            raise BadRow(NOT_A_ROW)
        return sender, _one_by_one(recipient) if "@" in recipient else recipient, day

    def keys_in(self, keys: Sequence[str]) -> Sequence[int] | None:
        if not self._given_names:
            return headers.keys_in(keys)
        named = self._named_columns(keys)
        return named and [*named, ABSENT]

    def row_of_values(self, values: list[object]) -> tuple[str, str, str]:
        sender, time = objects.text_of(values[0]), objects.text_of(values[2])
        recipients = list(map(objects.text_of, values[1] if isinstance(values[1], list) else values[1:2]))
        if isinstance(clock := values[3], str) and columns.CLOCK.match(clock) and ":" not in time:
            time += f" {clock}"
        day = self.calendar.day(time)
        if not (sender and recipients and all(recipients)) or _CONTROL.search(sender + "".join(recipients)):
            raise BadRow(reasons.BAD_NAME)
        return sender, "\n".join(dict.fromkeys(map(_one_by_one, recipients))), day

    def is_blank(self, line: str) -> bool:
        """An empty row, a comment, or Excel's `sep=;`."""
        # The first test settles nearly every line, far more quickly than the pattern.
        return not (line[:1].isalnum() and line[3:4] != "=") and _BLANK.fullmatch(line) is not None

    def is_header(self, names: list[str]) -> bool:
        return bool(headers.is_header(names) or self._named_columns(names)) and not names[0].startswith(_JSON)

    def repeats(self, names: list[str], layout: Layout) -> bool:
        if self._given_names:
            return self._named_columns(names) == list(layout.columns)
        senders, recipients, stamps = headers.positions(names)
        plain = any(headers.is_time(names[at]) for at in stamps)
        roles = (senders, recipients, stamps if plain else [])
        return all(not named or at in named for at, named in zip(layout.columns, roles))

    def rows_among(self, records: list[Record], delimiter: str) -> list[Record]:
        """The records that have a time in the column where most of them have one."""
        by_column: dict[int, list[Record]] = {2: []}
        for record in records:
            if dated := self._dated(record, delimiter):
                by_column.setdefault(dated.time, []).append(record)
        tables = [rows for rows in by_column.values() if rows and not _is_prose(records, rows, delimiter)]
        rows = max(tables, key=len, default=[])
        return rows[1:] if self._starts_with_a_dated_title(records, rows, delimiter) else rows

    def kind_at_top(self, record: Record, head: Head) -> str:
        blank = self.is_blank(record.line)
        named = not blank and self.is_header(record.fields)
        if not head.rows:
            time = self._given[2] if self._given else 2
            dated = not blank and any(map(_LIKE_A_TIME.match, record.fields[time : time + 1]))
            # With no row below it, `sent from ann to bob` is more likely a sentence.
            named = named and (head.delimiter != SPACES or bool(headers.positions(record.fields)[2]))
            return ROW if head.named or dated else HEADER if named else TITLE
        if record.number >= head.rows[0].number:
            return ROW
        if not (blank or named) and self._is_a_bad_row(record, head):
            return ROW
        return HEADER if self._names(record, head) else TITLE

    def layout(self, head: Head) -> Layout:
        if not head.rows:
            return self._layout_without_times(head)
        rows = self._all_dated(head.rows, head.delimiter)
        # A bad row ends the titles, but a header between it and the first good row still names the columns.
        for record in head.records:
            late = head.skip <= record.number < head.rows[0].number
            if late and self.is_header(record.fields) and self._names(record, head):
                head = head._replace(header=record)
        if self._given:
            # People count `2014-01-17 10:00:00` between spaces as one column or as two.
            joined = any(rows[0].time < column < rows[0].time + rows[0].span for column in self._given[:2])
            return head.layout(self._given, variant="" if joined else _AS_WRITTEN)
        names = self._names(head.header, head) if head.header else []
        if self._given_names:
            return self._layout_by_given_names(head, names)
        found = columns.choose(names, rows)
        return head.layout(*found) if found else head.layout((0, 1, 2), problem=COLUMNS)

    def _layout_without_times(self, head: Head) -> Layout:
        """Without a row to go by, only the option or a header says which names belong to a later time."""
        if self._given_names:
            return self._layout_by_given_names(head, head.header.fields if head.header else [])
        if self._given or not head.header:
            return head.layout(self._given or (0, 1, 2))
        senders, recipients, _ = headers.positions(head.header.fields)
        if len(senders) == len(recipients) == 1:
            return head.layout((*senders, *recipients, 2))
        return head.layout((0, 1, 2), problem=COLUMNS * (len(head.records[-1].fields) > 3))

    def _layout_by_given_names(self, head: Head, names: list[str]) -> Layout:
        if found := self._named_columns(names):
            return head.layout(found, len(names) if max(found) > found[2] else 0)
        return head.layout((0, 1, 2), problem=COLUMNS)

    def _named_columns(self, names: Sequence[str]) -> list[int] | None:
        """Where the names that the option gives are, if all of them are there."""
        found = [at for name in self._given_names if (at := objects.position_of(name, names)) is not None]
        return found if len(set(found)) == 3 else None

    def _dated(self, record: Record, delimiter: str) -> Dated | None:
        time = self._given[2] if self._given else None
        return _find_time(tuple(record.fields[:200]), delimiter, self.calendar, time)

    def _all_dated(self, rows: list[Record], delimiter: str) -> list[Dated]:
        return [dated for row in rows if (dated := self._dated(row, delimiter))]

    def _starts_with_a_dated_title(self, records: list[Record], rows: list[Record], delimiter: str) -> bool:
        """`Exported on 2014-01-17` has the shape of a row, between spaces at least."""
        if len(rows) < 2 or rows[0].number > 3:
            return False
        line = rows[0].line
        header = next((r for r in records if r.number < rows[1].number and self.is_header(r.fields)), None)
        if header and header.number > rows[0].number:
            worded = delimiter == SPACES and line[0].isupper() and _stands_out(rows)
            return bool(_TITLE.match(line) or worded)
        if delimiter != SPACES or not _TITLE_BEFORE_A_DATE.match(line) or not _stands_out(rows):
            return False
        return not any(rows[0].fields[1] in row.fields for row in rows[1:])

    def _is_a_bad_row(self, record: Record, head: Head) -> bool:
        """Tell a row from a title, in a line that stands above the first good row."""
        rows = self._all_dated(head.rows, head.delimiter)
        known = {cell for row in rows for cell in row.cells if cell}
        if not head.named and _TITLE.match(record.line) and record.fields[0] not in known:
            return False
        if head.named and head.delimiter != SPACES and not _UNDERLINE.fullmatch(record.line):
            return True
        like_a_row = _looks_like_a_row(record.fields, known, head.delimiter, rows[0].time)
        return like_a_row or _ROW_OF_ANY_LAYOUT.fullmatch(record.line) is not None

    def _names(self, record: Record, head: Head) -> list[str]:
        """If the line can be the header: its names, one for each cell of the first row."""
        line, delimiter = record.line, head.delimiter
        comment = line.startswith(self.comments) and not line[1:].startswith(delimiter.strip() or "\n")
        names = fields.split(line.lstrip("#% ") if comment else line, delimiter)
        if sum(map(bool, names)) < 3 or _UNDERLINE.fullmatch(line) or (comment and not self.is_header(names)):
            return []
        (row,) = self._all_dated(head.rows[:1], delimiter)
        if row.span > 1 and len(names) == len(row.cells) + row.span - 1:
            del names[row.time + 1 : row.time + row.span]
        if len(names) == len(row.cells) - 1 and headers.positions(names)[headers.TIME] == [row.time - 1]:
            names.insert(0, "")  # R gives its row numbers no column name.
        return (
            names if delimiter != SPACES or (len(names) == len(row.cells) and self.is_header(names)) else []
        )


# Finding a layout asks several times about each row of the sample.
_find_time = lru_cache(maxsize=64)(columns.find_time)


def _one_by_one(recipient: str) -> str:
    """`bob@x.org, eve@x.org` is two recipients, but `Smith, John` is one."""
    first, *others = (piece.strip(PADDING) for piece in recipient.replace(";", ",").split(","))
    pieces = dict.fromkeys([first, *filter(None, others)])
    return "\n".join(pieces) if all("@" in piece for piece in pieces) else recipient


def _stands_out(rows: list[Record]) -> bool:
    """The first row's two words are unlike the names below, as in `Call log` but not in `ann log`."""
    first, second = rows[0].fields[:2]
    below = {name for row in rows[1:] for name in row.fields[:2]}
    if first in below:
        return False
    if _TITLE.match(rows[0].line) or _SUBJECT_OF_A_TITLE.fullmatch(first):
        return True
    return not {_shape(first), _shape(second)} <= set(map(_shape, below))


def _shape(name: str) -> tuple[bool, ...]:
    return name[:1].isupper(), name[:1].isdigit(), "@" in name


def _is_prose(records: list[Record], rows: list[Record], delimiter: str) -> bool:
    """Prose, too, has spaces and the odd date, but not in the same place on most lines."""
    if delimiter != SPACES:
        return False
    widest, numbers = max(len(row.fields) for row in rows), {row.number for row in rows}
    others = [record for record in records if record.number not in numbers]
    longer = [other for other in others if other.number > rows[0].number and len(other.fields) > widest + 2]
    sentences = all(len(row.fields) > 4 and row.fields[-1][-1:] in ".!?" for row in rows)
    return sentences or len(longer) > len(rows) or len(others) > 4 * len(rows)


def _looks_like_a_row(cells: list[str], known: set[str], delimiter: str, time: int) -> bool:
    """`known` holds the values of the good rows."""
    if cells in (["0", "1", "2"], ["", "0", "1", "2"]):  # pandas makes up this header.
        return False
    if len(cells) >= 2 and (set(cells[:2]) <= known or all(map(times.is_number, cells[:2]))):
        return True
    if delimiter != SPACES and len(cells) > 1 and fields.UNCLOSED in "".join(cells):
        return True
    if len(cells) < 3 or len(cells) <= time:
        return delimiter != SPACES and len(cells) > 1 and bool(_LIKE_A_TIME.match(cells[-1]))
    if delimiter == SPACES:
        dated = _LIKE_A_TIME.match(cells[time]) and not _TITLE_BEFORE_A_DATE.match(" ".join(cells))
        return bool(dated) or (len(cells) <= 4 and cells[0] in known)
    if _NO_TIME.match(cells[time]):
        parties = [cell for cell in cells if cell and not _LIKE_A_TIME.search(cell)]
        return len(parties) >= 2 and not parties[0].endswith(":")
    return cells[time][0].isdigit() or not known.isdisjoint(cells[:2])
