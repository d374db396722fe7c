"""Read result files of delimited text as typed rows. No value is rounded, or made NULL, to fit."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from floodmark.common.errors import FloodmarkError, Unreadable
from floodmark.jobs.tables import Instant, Kind, Row, Snapshot, Table, Unfit
from floodmark.log.records import Checksum
from floodmark.sources.compression import content_blocks
from floodmark.storage.blocks import file_blocks
from floodmark.storage.local import LocalStorage
from floodmark_tasks.content import is_compressed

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
class DelimitedTable(Table):
    delimiter: bytes
    null: bytes
    """NULL in any column. An empty field is also NULL, in all but text."""
    remedy: str
    """What to do about a line that does not fit."""
    skipped: str = ""
    """A subfolder of `results/` that holds no rows."""
    bare_key: int = 0
    """The number of fields in a key, for a job whose lines lose their last tab if the value is empty."""

    def partitions(self, snapshot: Snapshot) -> Mapping[str, Checksum]:
        files, others = super().partitions(snapshot), f"{self.skipped}/"
        return {name: found for name, found in files.items() if not name.startswith(others)}

    def rows(self, snapshot: Snapshot, partition: str) -> Iterator[Row]:
        kinds, done = list(self.columns.values()), 0
        with snapshot.fetched([partition]) as (file,):
            # A column at a time is several times as quick as a row at a time.
            for chunk in _chunks(partition, file):
                records = [line.split(self.delimiter) for line in chunk]
                if set(map(len, records)) != {len(kinds)}:
                    records = [self._evened(fields, len(kinds)) for fields in records]
                try:
                    by_column = zip(kinds, zip(*records, strict=True), strict=True)
                    values = [self._values(kind, fields) for kind, fields in by_column]
                except _NO_FIT:
                    faults = enumerate(map(self._fault, records))
                    at, fault = next(each for each in faults if each[1])
                    line = chunk[at].decode(errors="replace")
                    raise Unfit(self, partition, done + at + 1, line, f"{fault} {self.remedy}") from None
                yield from zip(*values, strict=True)
                done += len(chunk)

    def _evened(self, fields: list[bytes], width: int) -> list[bytes]:
        # The shuffle ends a line that is only a key with a tab.
        if len(fields) == width + 1 and not fields[-1]:
            return fields[:-1]
        return [*fields, b""] if len(fields) == self.bare_key == width - 1 else fields

    def _values(self, kind: Kind, fields: Sequence[bytes]) -> list[Any]:
        parse, nulls = _PARSERS[kind][0], {self.null} if kind is str else {self.null, b""}
        parsed = {field: None if field in nulls else parse(field) for field in set(fields)}
        return list(map(parsed.__getitem__, fields))

    def _fault(self, fields: list[bytes]) -> str:
        """Empty if the line fits."""
        if len(fields) != len(self.columns):
            between = "tabs" if self.delimiter == b"\t" else repr(self.delimiter.decode())
            found = f"{len(fields)} field{'s' * (len(fields) > 1)}"
            return f"Split at {between}, it has {found}, not {len(self.columns)}."
        for (column, kind), field in zip(self.columns.items(), fields, strict=True):
            try:
                self._values(kind, [field])
            except _NO_FIT:
                return f"Its {column}, {field[:80].decode(errors='replace')!r}, is not {_PARSERS[kind][1]}."
        return ""


def _chunks(name: str, file: Path) -> Iterator[list[bytes]]:
    """The lines of a block at a time. The last one may lack its end."""
    blocks, rest = file_blocks(file), b""
    if is_compressed(name):
        blocks = content_blocks(LocalStorage(file.parent), file.name, file.stat().st_size)
    try:
        for block in blocks:
            *lines, rest = (rest + block).split(b"\n")
            if lines:
                yield lines
    except Unreadable as error:
        raise FloodmarkError(f"Cannot read results/{name}: {error}.") from error
    if rest:
        yield [rest]
