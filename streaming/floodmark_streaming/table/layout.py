"""Find a file's delimiter, quoting, titles and header from its first lines."""

from __future__ import annotations

import re
from typing import Any, Sequence

from floodmark_streaming.lines import Lines
from floodmark_streaming.rejects import JSON_DOCUMENT, NOT_UTF8
from floodmark_streaming.table import fields, objects
from floodmark_streaming.table.fields import PADDING, SPACES
from floodmark_streaming.table.schema import HEADER, ROW, BadRow, Head, Layout, Record, Schema

MOST_TITLES = 30
_SAMPLE = 20
_MOST_COLUMNS = 1000
_DECLARED = re.compile(r'\ufeff?"?sep=(.)(?:"|\1)*\Z', re.IGNORECASE)
_ROWS_OF_A_NEW_LAYOUT = 3


def find_layout(lines: list[str], schema: Schema[Any]) -> Layout | None:
    """Returns None if the lines are all blank."""
    if _is_utf16("".join(lines[:4])):
        return Layout(schema.delimiters[0], problem=NOT_UTF8)
    filled = [number for number, line in enumerate(lines) if not schema.is_blank(line)]
    if not filled:
        return None
    if schema.fewest_fields > 1:  # A single column may hold any text.
        sample = [lines[number] for number in filled[: 3 * _SAMPLE]]
        if layout := objects.layout_of(sample, schema):
            return layout
        if sum(fields.unwrapped(line) != line for line in sample) * 2 > len(sample):
            return _delimited(list(map(fields.unwrapped, lines)), filled, schema)._replace(wrapped=True)
    return _delimited(lines, filled, schema)


def _delimited(lines: list[str], filled: list[int], schema: Schema[Any]) -> Layout:
    """`filled` has the numbers of the lines that are not blank."""
    heads: list[Head] = []
    for delimiter in _candidates(lines, filled[0], schema):
        # Names and comments hold spaces, so spaces get their turn only if no other delimiter does well.
        if delimiter != SPACES or not any(len(head.rows) * 2 > len(head.records) for head in heads):
            records = _records(lines, filled, delimiter, schema)
            head = Head(delimiter, records, schema.rows_among(records, delimiter))
            heads.append(_with_top(head, lines, schema))
    return _with_quoting(schema.layout(_best(heads, lines[filled[-1]], schema)), lines, schema)


def next_layout(lines: list[str], old: Layout, schema: Schema[Any]) -> Layout | None:
    """Where `cat` has joined two files: the layout of the one that starts with `lines`, if one does."""
    # The short looks come first, because yet another file may follow.
    for size in (1, 2, 3, 5, 12):
        new = find_layout(lines[:size], schema)
        if new is None or new.quoting == fields.JSON_LINES or new.problem == JSON_DOCUMENT:
            continue
        bare = [fields.unwrapped(line) for line in lines] if new.wrapped else lines
        below = [Record(0, line, fields.split(line, new.delimiter)) for line in bare[new.skip : size]]
        if schema.columns_by_values and not schema.rows_among(below, new.delimiter):
            continue
        if new.skip and schema.is_header(fields.split(new.header.lstrip("#% "), new.delimiter)):
            return _with_quoting(new, bare, schema)
        # Any one bad line can look like a row in another order, or with spaces for its delimiter.
        needed = 1 if new.delimiter not in (old.delimiter, SPACES) else _ROWS_OF_A_NEW_LAYOUT
        run = lines[new.skip : new.skip + needed]
        fitting = [line for line in run if is_row(line, new, schema) and not is_row(line, old, schema)]
        if schema.columns_by_values and len(fitting) == needed:
            return new
    return None


def is_header(line: str, delimiter: str, schema: Schema[Any]) -> bool:
    return len(line) <= schema.longest_header and schema.is_header(fields.split(line, delimiter))


def moves_columns(line: str, layout: Layout) -> bool:
    """The line has the names of the layout's header, but others where the job's columns are."""
    if not layout.header or len(line) > 2 * len(layout.header):
        return False
    old, new = (fields.split(each.lstrip("#% ").lower(), layout.delimiter) for each in (layout.header, line))
    wanted = (at for at in layout.columns if 0 <= at < len(old))
    return sorted(old) == sorted(new) and any(old[at] != new[at] for at in wanted)


def _is_utf16(text: str) -> bool:
    marked = text.startswith(("\udcff\udcfe", "\udcfe\udcff"))
    return marked or ("\0" in text and len(re.findall("\0[^\0]", text)) * 4 > len(text))


def _candidates(lines: list[str], first: int, schema: Schema[Any]) -> Sequence[str]:
    if len(schema.delimiters) == 1:
        return schema.delimiters
    declared = [found[1] for found in map(_DECLARED.match, lines[: first + 1]) if found]
    text = "".join(lines)
    candidates = dict.fromkeys([*declared[:1], *schema.delimiters])
    present = [each for each in candidates if each in text or (each == SPACES and "\t" in text)]
    # One delimiter besides spaces is always tried, since prose is best explained as having none.
    return present if set(present) - {SPACES} else [schema.delimiters[0], *present]


def _records(lines: list[str], filled: list[int], delimiter: str, schema: Schema[Any]) -> list[Record]:
    """All records where they may span lines, and otherwise a sample: the first few, and a few more."""
    if schema.multiline:
        rest, records = Lines(lines), []
        for line in rest:
            number, tabs = rest.position - 1, delimiter == "\t"
            quoting, width = (
                (fields.ALWAYS, max(2, line.count("\t") + 1)) if tabs else (fields.CSV, _MOST_COLUMNS)
            )
            values = fields.read(line, rest, delimiter, quoting, width) or line.split(delimiter)
            records.append(Record(number, line, values))
    else:
        sample = filled[:_SAMPLE] + filled[_SAMPLE :: len(filled) // _SAMPLE + 1]
        records = [Record(number, lines[number], fields.split(lines[number], delimiter)) for number in sample]
    return [record for record in records if "".join(record.fields).strip(PADDING)]


def _with_top(head: Head, lines: list[str], schema: Schema[Any]) -> Head:
    """Add the header, and the number of lines above the rows."""
    titles = 0
    for number, line in enumerate(lines):
        if not titles and _DECLARED.match(line):
            head = head._replace(skip=number + 1)
            continue
        record = Record(number, line, fields.split(line, head.delimiter))
        blank, comment = schema.is_blank(line), line.startswith(schema.comments)
        if not any(record.fields) or (blank and not comment):
            continue
        kind = ROW if len(line) > schema.longest_header else schema.kind_at_top(record, head)
        if kind == ROW:
            return head._replace(skip=number) if head.rows and not schema.titles_need_a_header else head
        titles += not comment
        if titles > MOST_TITLES + 1:
            # So many lines are no title, so a line among them that only might be a header is none.
            return head if head.named or schema.titles_need_a_header else head._replace(header=None, skip=0)
        if kind == HEADER:
            head = head._replace(
                header=record, named=not blank and schema.is_header(record.fields), skip=number + 1
            )
    return head


def _best(heads: list[Head], last: str, schema: Schema[Any]) -> Head:
    has_rows = any(head.rows for head in heads)
    headed = [head for head in heads if head.named and head.delimiter != SPACES]
    # Where the values show the columns, rows are better evidence: a title can hold the usual names by chance.
    if headed and not (has_rows and schema.columns_by_values):
        return min(headed, key=lambda head: head.header.number if head.header else 0)
    if has_rows:
        return max(heads, key=lambda head: len(head.rows))
    # There are no rows, so choose the delimiter that gives the bad lines their most telling reason.
    for head in heads:
        width = len(fields.split(last, head.delimiter))
        if width >= schema.fewest_fields and (head.delimiter != SPACES or width <= 6):
            return head
    return heads[0]


def _with_quoting(layout: Layout, lines: list[str], schema: Schema[Any]) -> Layout:
    if not schema.multiline:
        return layout
    if layout.problem or layout.delimiter != "\t":
        return layout._replace(quoting=fields.NEVER if layout.problem else fields.CSV)
    header = layout.skip > 0
    return layout._replace(
        quoting=fields.quoting_of_tabs(lines[layout.skip - header :], layout.width, header)
    )


def is_row(line: str, layout: Layout, schema: Schema[Any]) -> bool:
    line = fields.unwrapped(line) if layout.wrapped else line
    try:
        schema.row(line, fields.split(line, layout.delimiter), layout)
    except BadRow:
        return False
    return not schema.is_blank(line)
