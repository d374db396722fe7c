"""JSON lines, which are read by their keys, and JSON documents, which are not read at all."""

from __future__ import annotations

import json
import re
from functools import lru_cache
from typing import Any, NamedTuple, Sequence

from floodmark_streaming.lines import MAX_LINE, is_garbled
from floodmark_streaming.rejects import COLUMNS, JSON_DOCUMENT, NOT_A_ROW, NOT_UTF8
from floodmark_streaming.table.fields import JSON_LINES, PADDING
from floodmark_streaming.table.schema import ABSENT, BadRow, Layout, Row, Schema

_SAMPLE = 50
_MOST_KEYS = 1000
_LONGEST_KEY = 100
_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_SURELY_JSON = re.compile(
    rf'[\s\ufeff\[,]*(?:\{{\s*{_STRING}\s*:|{_STRING}\s*:\s*(?:["\d\[{{-]|true|false|null))'
    rf"|[\s\ufeff]*\[[\s\[]*(?:{_STRING}\s*,|\Z|(?:[-\d{{][-\d.,\s{{}}]*)?\][\],\s]*\Z)"
)
_MAYBE_JSON = re.compile(
    rf"[\s\ufeff]*(?:[\[\]{{}},]|{_STRING}\s*(?::|,?\Z)|(?:[-+\d.eE]+|true|false|null),?\Z)"
)
# Numbers stay as they were written, so that the price 1.50 and the name 7 are what a CSV file would give.
# An object becomes a tuple of pairs, which keeps a key that stands twice, and an array becomes a list.
_decode = json.JSONDecoder(
    object_pairs_hook=tuple, parse_float=str, parse_int=str, parse_constant=lambda _: None, strict=False
).decode


class Object(NamedTuple):
    keys: tuple[str, ...]
    values: tuple[Any, ...]


def layout_of(lines: Sequence[str], schema: Schema[Any]) -> Layout | None:
    """Takes the first lines that are not blank. Returns None unless they are mostly JSON."""
    sample = lines[:_SAMPLE]
    if not any(map(_SURELY_JSON.match, sample[:5])):
        return None
    found = [each for each in map(_parse, sample) if each]
    if schema.reads_json and len(found) * 2 >= len(sample) and not sample[0].lstrip(PADDING).startswith("["):
        return Layout("\t", quoting=JSON_LINES, keys=_usual_keys(found, schema))
    if sum(1 for line in sample if _MAYBE_JSON.match(line)) * 2 > len(sample):
        return Layout(schema.delimiters[0], problem=JSON_DOCUMENT)
    return None


def is_json(line: str) -> bool:
    """The line is JSON or a piece of it, and must not be cut at its commas."""
    return '"' in line and _SURELY_JSON.match(line) is not None and "\t" not in line.strip()


def row(line: str, layout: Layout, schema: Schema[Row]) -> Row:
    """What the job wants of a line that holds one object. Raises BadRow."""
    if is_garbled(line):
        raise BadRow(NOT_UTF8)
    found = _parse(line)
    if found is None:
        raise BadRow(NOT_A_ROW)
    positions = _positions(found.keys, layout.keys, schema)
    if positions is None or (not layout.keys and any(map(_is_table, found.values))):
        raise BadRow(JSON_DOCUMENT if any(map(_is_table, found.values)) else COLUMNS)
    return schema.row_of_values([None if at == ABSENT else found.values[at] for at in positions])


def text_of(value: object) -> str:
    """A string or a number as text, and null as none. Raises BadRow for any other value."""
    if value is None:
        return ""
    if not isinstance(value, str):
        raise BadRow(NOT_A_ROW)
    if is_garbled(value):  # An escape can stand for half a surrogate pair.
        raise BadRow(NOT_UTF8)
    return value.strip(PADDING)


def letters(name: str) -> str:
    """Read `Product Name`, `productName` and `product_name` alike."""
    return re.sub(r"[\W_]+", "", name[:_LONGEST_KEY].lower())


def position_of(wanted: str, names: Sequence[str]) -> int | None:
    """Where a header or an object has the name that an option gives, if it has it once."""
    for spelling in (str.strip, letters):
        found = [position for position, name in enumerate(names) if spelling(name) == spelling(wanted)]
        if len(found) == 1 and spelling(wanted):
            return found[0]
    return None


def _parse(line: str) -> Object | None:
    line = line.strip(PADDING)
    try:
        pairs = _decode(line) if line.startswith("{") and len(line) <= MAX_LINE else None
    except (ValueError, RecursionError):
        return None
    return Object(*zip(*pairs)) if pairs and len(pairs) <= _MOST_KEYS else None


def _is_table(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], tuple)


def _usual_keys(found: list[Object], schema: Schema[Any]) -> tuple[str, ...]:
    """The keys that the job wants: among those of all the objects, or else of the first that is clear."""
    together = tuple({letters(key): key for each in found for key in each.keys}.values())
    for keys in (together, *(each.keys for each in found)):
        if positions := schema.keys_in(keys):
            return tuple(keys[at][:_LONGEST_KEY] for at in positions if at != ABSENT)
    return ()


@lru_cache(maxsize=64)
def _positions(keys: tuple[str, ...], usual: tuple[str, ...], schema: Schema[Any]) -> Sequence[int] | None:
    """Where an object has the job's values. None if that is not clear.

    A key that the file's first objects have and this one lacks is absent, and no other takes its place:
    where `from` is missing, `source` may well be "web".
    """
    present = set(map(letters, keys))
    own = schema.keys_in(keys)
    as_usual = schema.keys_in([*keys, *(key for key in usual if letters(key) not in present)])
    if as_usual is None:
        return own
    if own and not {ABSENT, *as_usual}.issuperset(own):
        return None
    return [at if at < len(keys) else ABSENT for at in as_usual]
