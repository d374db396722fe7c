"""Read result files of delimited text as typed rows. No value is rounded, or made NULL, to fit."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from itertools import chain
from operator import call
from pathlib import Path
from typing import Any

from floodmark.errors import FloodmarkError, Unreadable
from floodmark.input.compression import content_blocks, is_compressed
from floodmark.jobs.tables import FileReader, Instant, Kind, Row, Snapshot, Unfit
from floodmark.records import Checksum
from floodmark.storage.blocks import file_blocks, in_whole_lines
from floodmark.storage.local import LocalStorage

KINDS: dict[str, Kind] = {
    "text": str,
    "integer": int,
    "float": float,
    "boolean": bool,
    "date": date,
    "timestamp": datetime,
}

_INTEGER = re.compile(rb"\s*([+-]?\d+)(?:\.0+)?\s*")
_FLOAT = re.compile(rb"\s*[+-]?(?:(\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|nan|inf|infinity)\s*", re.IGNORECASE)
_DATE = re.compile(rb"\d{4}-\d\d-\d\d")
_TIMESTAMP = re.compile(
    rb"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:[.,]\d{1,6}0*)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?"
)
_BOOLEANS = {b"true": True, b"1": True, b"false": False, b"0": False}


def _matching(pattern: re.Pattern[bytes], field: bytes) -> re.Match[bytes]:
    if found := pattern.fullmatch(field):
        return found
    raise ValueError


def _integer(field: bytes) -> int:
    number = int(field if field.isdigit() else _matching(_INTEGER, field)[1])
    if not -(2**63) <= number < 2**63:
        raise ValueError
    return number


def _float(field: bytes) -> float:
    digits, number = _matching(_FLOAT, field)[1], float(field)
    # float() gives infinity or zero for a number beyond its range.
    if digits and (math.isinf(number) or (not number and digits.strip(b"0."))):
        raise ValueError
    return number


def _date(field: bytes) -> date:
    return date.fromisoformat(_matching(_DATE, field.strip())[0].decode())


def _timestamp(field: bytes) -> datetime:
    moment = datetime.fromisoformat(_matching(_TIMESTAMP, field.strip())[0].decode())
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


_A_TIMESTAMP = "a timestamp such as 2014-02-01 10:00:00, with up to six decimals"
_PARSERS: dict[Kind, tuple[Callable[[bytes], Any], str]] = {
    str: (bytes.decode, "UTF-8 text"),
    int: (_integer, "an integer of 64 bits"),
    float: (_float, "a float"),
    bool: (lambda field: _BOOLEANS[field.strip().lower()], "true, false, 1 or 0"),
    date: (_date, "a date such as 2014-02-01"),
    datetime: (_timestamp, _A_TIMESTAMP),
    Instant: (lambda field: _timestamp(field).replace(tzinfo=UTC), _A_TIMESTAMP),
}
_NO_FIT = (ValueError, KeyError, OverflowError)


@dataclass(frozen=True)
class DelimitedReader(FileReader):
    delimiter: bytes
    null: bytes
    """NULL in any column. An empty field is also NULL, in all but text."""
    remedy: str
    """What to do about a line that does not fit."""
    skipped: str = ""
    """A subfolder of `results/` that holds no rows."""
    bare_key: int = 0
    """The number of fields in a key, for a job whose lines lose their last tab if the value is empty."""

    def files(self, snapshot: Snapshot) -> Mapping[str, Checksum]:
        others = f"{self.skipped}/"
        return {name: found for name, found in super().files(snapshot).items() if not name.startswith(others)}

    def rows(self, snapshot: Snapshot, name: str, columns: Mapping[str, Kind]) -> Iterator[Row]:
        parsers = [self._parser(kind) for kind in columns.values()]
        with snapshot.fetched([name]) as (file,):
            for number, line in enumerate(_lines(name, file), 1):
                fields = line.split(self.delimiter)
                # The shuffle ends a line that is only a key with a tab.
                if len(fields) == len(parsers) + 1 and not fields[-1]:
                    fields.pop()
                elif len(fields) == self.bare_key == len(parsers) - 1:
                    fields.append(b"")
                try:
                    if len(fields) != len(parsers):
                        raise ValueError
                    row = tuple(map(call, parsers, fields))
                except _NO_FIT:
                    reason = f"{self._fault(fields, columns)} {self.remedy}"
                    raise Unfit(name, number, line.decode(errors="replace"), reason) from None
                yield row

    def _parser(self, kind: Kind) -> Callable[[bytes], Any]:
        parse, nulls = _PARSERS[kind][0], {self.null} if kind is str else {self.null, b""}
        return lambda field: None if field in nulls else parse(field)

    def _fault(self, fields: list[bytes], columns: Mapping[str, Kind]) -> str:
        if len(fields) == len(columns):
            for (column, kind), field in zip(columns.items(), fields, strict=True):
                try:
                    self._parser(kind)(field)
                except _NO_FIT:
                    value = field[:80].decode(errors="replace")
                    return f"Its {column}, {value!r}, is not {_PARSERS[kind][1]}."
        between = "tabs" if self.delimiter == b"\t" else repr(self.delimiter.decode())
        found = f"{len(fields)} field{'s' * (len(fields) > 1)}"
        return f"Split at {between}, it has {found}, not {len(columns)}."


def _lines(name: str, file: Path) -> Iterator[bytes]:
    blocks = file_blocks(file)
    if is_compressed(name):
        blocks = content_blocks(LocalStorage(file.parent), file.name, file.stat().st_size)
    try:
        # The last line may lack its end. If it does not, the one that is added here makes an empty line.
        last = None
        for block in in_whole_lines(chain(blocks, [b"\n"])):
            if last is not None:
                yield last
            *lines, last = block[:-1].split(b"\n")
            yield from lines
    except Unreadable as error:
        raise FloodmarkError(f"Cannot read results/{name}: {error}.") from error
    if last:
        yield last
