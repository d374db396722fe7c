"""Which format a file has, and where the rows of a CSV file start. This needs no DuckDB."""

import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache, lru_cache
from itertools import takewhile
from typing import NamedTuple

from floodmark.jobs.sql.input.csv_records import needs_escapes
from floodmark.jobs.sql.input.decimals import Convention, of_top
from floodmark.jobs.sql.spec import SqlSpec
from floodmark.sources.names import unrotated
from floodmark.sources.verdict import Verdict, as_text
from floodmark_streaming.lines import MAX_LINE, decode, is_garbled
from floodmark_streaming.rejects import COLUMNS, NOT_UTF8, escape
from floodmark_streaming.table.fields import PADDING
from floodmark_streaming.table.layout import find_layout
from floodmark_streaming.table.options import delimiters
from floodmark_streaming.table.schema import HEADER, ROW, TITLE, BadRow, Head, Layout, Record, Schema

FIELDS = "wrong number of fields"
NO_HEADER = "no header"
NO_FIELDS_LINE = "no #Fields line above it"
_BY_ENDING = {
    "csv": "csv",
    "tsv": "csv",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "json": "jsonl",
    "parquet": "parquet",
}
_HEAD_LINES = 60
_ARRAY = re.compile(rb"\s*\[\s*(?:\{|\]\s*\Z)")
_OBJECT = re.compile(rb"\s*\{")
_WHOLE_OBJECT = re.compile(rb"(?m)^\{.*\}[ \t]*$")
_VALUE = re.compile(r"[-+]?\d[\d.,:/T -]*")

Fields = tuple[Sequence[str], list[str]]
"""The names of a row's fields, and the fields."""


def format_of(path: str, spec: SqlSpec) -> str:
    """Empty if it cannot be told."""
    return spec.format or _BY_ENDING.get(unrotated(path).rpartition(".")[2].lower(), "")


def examine(head: bytes, whole: bool, spec: SqlSpec) -> Verdict:
    if head.startswith(b"PAR1") and spec.format in ("", "parquet"):
        return Verdict(whole_only=True, splittable=False, takes_ranges=False)
    verdict = as_text(head, whole)
    if verdict.fault or (whole and not head.strip()):
        return Verdict(fault=verdict.fault, blank=not verdict.fault)
    if spec.format == "w3c":
        return _examine_w3c(head)
    if spec.format == "jsonl" or (not spec.format and head.lstrip().startswith((b"{", b"["))):
        is_document = is_json_document(head)
        return Verdict(
            takes_ranges=not is_document, whole_only=is_document, splittable=bool(head) and not is_document
        )
    if spec.format not in ("", "csv"):
        return Verdict(takes_ranges=spec.format != "parquet")
    top = decode(head)
    lines = top.split("\n", _HEAD_LINES)[:-1]
    layout = find_layout(lines, CsvRows(spec))
    if layout is None or layout.problem:
        return Verdict(splittable=False, takes_ranges=False)
    blank = whole and len(lines) < _HEAD_LINES and not "".join(lines[layout.skip :]).strip(PADDING)
    # With `format` unset, a lone line may be a log's, which must not pass for a header without rows.
    if blank and (spec.format or layout.width > 1):
        kinds = [*[TITLE] * (layout.skip - 1), HEADER]
        headings = (
            (kind, escape(line.encode(errors="replace")).decode())
            for kind, line in zip(kinds, lines, strict=False)
        )
        return Verdict(blank=True, passed_over=tuple(each for each in headings if each[1]))
    dialect = Dialect(
        of_top("\n".join(lines), layout.delimiter), '\\"' in top and needs_escapes(top, layout.delimiter)
    )
    layout = layout._replace(variant=dialect.dumps())
    return Verdict(layout=layout.dumps(), splittable=False, knows_headers=True, header_lines=layout.skip)


def _examine_w3c(head: bytes) -> Verdict:
    directives = list(takewhile(lambda line: line.startswith("#"), decode(head).split("\n", _HEAD_LINES)))
    keys = next(filter(None, map(w3c_keys, reversed(directives))), ())
    layout = Layout(" ", keys=keys).dumps() if keys else ""
    return Verdict(layout=layout, splittable=False, takes_ranges=bool(keys), header_lines=len(directives))


def w3c_keys(line: str) -> tuple[str, ...]:
    return _keys(line.split(":", 1)[1].split()) if line.lower().startswith("#fields:") else ()


def is_json_document(top: bytes) -> bool:
    """Whether the file is an array of objects, or has objects that span lines."""
    if not (found := _OBJECT.match(top)):
        return bool(_ARRAY.match(top))
    first_line = top[found.end() : top.find(b"\n", found.end())].rstrip()
    return not (first_line.endswith(b"}") or _WHOLE_OBJECT.search(top))


class Dialect(NamedTuple):
    """What the top of a CSV file shows beside its layout."""

    convention: Convention | None = None
    escaped: bool = False
    """A backslash escapes a quote."""

    def dumps(self) -> str:
        return json.dumps(self)

    @staticmethod
    @cache
    def loads(variant: str) -> "Dialect":
        convention, escaped = json.loads(variant or "[null, false]")
        return Dialect(convention and Convention(convention), escaped)


class CsvRows(Schema[Fields]):
    """Any columns at all. A layout has their names as its `keys`."""

    fewest_fields = 1
    multiline = True
    longest_header = MAX_LINE

    def __init__(self, spec: SqlSpec) -> None:
        self.delimiters = delimiters(spec.options.delimiter, ",;\t|")
        self._given = () if spec.options.header else tuple(spec.columns)
        self._words = _words(" ".join([spec.query, *spec.columns, *(f'"{old}"' for old in spec.rename)]))
        self.current: Collection[str] = ()
        """The names of the header in force, in lower case."""

    def row(self, line: str, fields: list[str], layout: Layout) -> Fields:
        if layout.problem:
            raise BadRow(layout.problem)
        self.current = _lowered(layout.keys)
        if fields[0].strip(PADDING).lower() in self.current and self.is_header(fields):
            raise BadRow(COLUMNS)
        if len(fields) < layout.width or "".join(fields[layout.width :]).strip(PADDING):
            raise BadRow(FIELDS)
        return layout.keys, fields

    def is_header(self, names: list[str]) -> bool:
        """Further down in a file: most of the names above, and no fewer than two if it has two."""
        found = {name.strip(PADDING).lower() for name in names}.intersection(self.current)
        return len(found) * 2 > len(self.current) > 0

    def repeats(self, names: list[str], layout: Layout) -> bool:
        return _lowered(_keys(names)) == _lowered(layout.keys)

    def rows_among(self, records: list[Record], delimiter: str) -> list[Record]:
        """Those with the usual number of fields."""
        widths = Counter(len(record.fields) for record in records if len(record.fields) > 1)
        width = len(self._given) or max(widths, key=lambda each: (widths[each], each), default=0)
        return [record for record in records if len(record.fields) == width]

    def kind_at_top(self, record: Record, head: Head) -> str:
        """A title has fewer cells than the rows. A name from the query in it makes it the header instead."""
        if head.header or self._given:
            return ROW
        cells = [field.lower() for field in record.fields if field]
        below = [row for row in head.rows if row.number > record.number][:20]
        widest = max((sum(map(bool, row.fields)) for row in below), default=0)
        named_below = bool(below) and not self._words.isdisjoint(map(str.lower, below[0].fields))
        named = not self._words.isdisjoint(cells)
        if len(record.fields) < widest and named_below:
            return TITLE
        is_narrow = (len(record.fields) < widest and len(cells) == 1) or (len(cells) < min(widest - 1, 3))
        return TITLE if is_narrow and not named and _is_a_table(record, below, head) else HEADER

    def layout(self, head: Head) -> Layout:
        keys = self._given or _keys(head.header.fields if head.header else [])
        if is_garbled("".join(keys)) or "\0" in "".join(keys):
            return Layout(head.delimiter, problem=NOT_UTF8)
        if not keys or (self._words.isdisjoint(_lowered(keys)) and any(map(_VALUE.fullmatch, keys))):
            return Layout(head.delimiter, problem=NO_HEADER)
        # A header with no delimiter in it gives no reason to cut the rows at any but the usual one.
        alone = head.header is not None and len(head.header.fields) == 1
        delimiter = self.delimiters[0] if alone else head.delimiter
        return head.layout(range(len(keys)), len(keys))._replace(keys=keys, delimiter=delimiter)


def _is_a_table(title: Record, below: list[Record], head: Head) -> bool:
    """Whether wider lines are a header and its rows, and not one column's values with a delimiter."""
    header, *rows = below
    if not rows or len(head.rows) * 2 < len(head.records):
        return False
    has_values = [any(_VALUE.fullmatch(field.strip()) for field in row.fields) for row in below]
    is_set_apart = len(title.fields) > 1 or " " in title.line.strip() or header.number > title.number + 1
    is_prose = header.line.count(f"{head.delimiter} ") == header.line.count(head.delimiter)
    return (any(has_values) and not has_values[0]) or (is_set_apart and not is_prose)


def _keys(names: Sequence[str]) -> tuple[str, ...]:
    """As in DuckDB, a column without a name gets its position, and a second one of a name gets a number."""
    names, keys = [name.strip(PADDING) for name in names], dict[str, str]()
    while names and not names[-1]:
        names.pop()
    for position, name in enumerate(names):
        key = name or f"column{position}"
        while key.lower() in keys:
            key += "_1"
        keys[key.lower()] = key
    return tuple(keys.values())


@lru_cache(maxsize=256)
def _lowered(keys: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(str.lower, keys))


@lru_cache(maxsize=8)
def _words(sql: str) -> frozenset[str]:
    """All that may be a column's name."""
    return frozenset(re.findall(r"[^\W\d]\w*", sql.lower()) + re.findall(r'"([^"]+)"', sql.lower()))
