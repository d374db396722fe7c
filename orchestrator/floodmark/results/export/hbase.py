"""An HBase table.

HBase has no transactions. So an export first marks a partition as unfinished in the table's note, then
writes its rows, and then deletes the rows that earlier batches wrote.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from typing import Any

import msgspec

from floodmark.errors import FloodmarkError
from floodmark.jobs.tables import Table
from floodmark.ledger.hbase_address import Address
from floodmark.ledger.hbase_table import Cell, HBaseTable
from floodmark.results.export.base import Loaded, excerpt
from floodmark.results.export.notes import NOTES, Note, Tally, Written, current, read_note, require_own
from floodmark.results.snapshot import Snapshot

_FAMILY = "d"
_NOTE = b"d:note"
_BATCH = b"d:batch"
# This is one below HBase's limit, because a scan resumes from the last key with one byte added.
_MAX_KEY = 32_766
_PAGE = 2000


class HBase:
    def __init__(self, url: str, timeout: float) -> None:
        # Hide any password first, because the parser refuses such a URL and quotes it in its message.
        scheme, _, rest = url.partition("://")
        shown = f"{scheme}://***@{rest.rpartition('@')[2]}" if "@" in rest else url
        self._hbase = _Sweepable(Address.parse(shown), timeout, FloodmarkError)
        self.shown = self._hbase.address.url

    def stamp(self) -> object:
        return None

    def check(self) -> None:
        with closing(self._hbase):
            if self._hbase.families():
                self._hbase.require(_FAMILY)

    def load(self, snapshot: Snapshot, tables: Sequence[Table], *, replace: bool) -> dict[str, Loaded]:
        with closing(self._hbase):
            self._hbase.ensure(_FAMILY)
            notes = [self._note(snapshot, table, replace) for table in tables]
            return {
                table.name: self._load(snapshot, table, *note)
                for table, note in zip(tables, notes, strict=True)
            }

    def _note(self, snapshot: Snapshot, table: Table, replace: bool) -> tuple[bytes, dict[str, Written]]:
        """The table's note as it is stored, and the partitions in it that still have rows."""
        if replace:
            self._hbase.sweep(*_keys(table), keep=None)
        stored = self._hbase.row(_note_key(table)).get(_NOTE, Cell(b"", 0)).value
        if not self._hbase.has(*_keys(table)):
            return stored, {}
        partitions = require_own(read_note(stored), snapshot, table.name).partitions
        return stored, {
            name: written for name, written in partitions.items() if self._hbase.has(*_keys(table, name))
        }

    def _load(self, snapshot: Snapshot, table: Table, stored: bytes, before: dict[str, Written]) -> Loaded:
        partitions, wanted = current(before, snapshot), snapshot.partitions
        stale = sorted({*before, *wanted} - partitions.keys())
        marked = Note(
            snapshot.output, snapshot.head, partitions | dict.fromkeys(stale, Written(None, Tally()))
        )
        if not self._hbase.swap(_note_key(table), _NOTE, stored, msgspec.json.encode(marked)):
            raise FloodmarkError(f"Another export is writing table {table.name}. Run again.")
        batch, written = b"%d" % snapshot.head.batch, 0
        for partition in stale:
            if partition in wanted:
                rows = 0
                for chunk in table.chunks(_numbered(snapshot, table, partition)):
                    self._hbase.put(_encoded(table, chunk, batch))
                    rows += len(chunk)
                partitions[partition], written = Written(wanted[partition], Tally(rows)), written + rows
            if partition in before:
                self._hbase.sweep(*_keys(table, partition), keep=batch)
        after = Note(snapshot.output, snapshot.head, partitions)
        # The note is written even if another export overtook this one, because the next export must know
        # whose rows were written last.
        self._hbase.put([(_note_key(table), {_NOTE: msgspec.json.encode(after)})])
        return Loaded(after.rows, written)


def _note_key(table: Table) -> bytes:
    return f"{NOTES}\t{table.name}".encode()


def _keys(table: Table, partition: str | None = None) -> tuple[bytes, bytes]:
    """The first row key of a table or partition, and a key just past its last.

    A tab ends each part of a key, and a line feed is the byte after the tab.
    """
    if partition is None or isinstance(table.partitions, str):
        return f"{table.name}\t".encode(), f"{table.name}\n".encode()
    first, last = table.partitions.bounds(partition)
    return f"{table.name}\t{first}".encode(), f"{table.name}\t{last}\n".encode()


def _numbered(snapshot: Snapshot, table: Table, partition: str) -> Iterator[tuple[Any, ...]]:
    """Each row with its key at the end. No text holds a tab."""
    places = [list(table.columns).index(name) for name in table.key]
    for values, rows in groupby(snapshot.rows(table, partition), lambda row: [row[at] for at in places]):
        key = "\t".join([table.name, *map(str, values)]).encode()
        if len(key) > _MAX_KEY:
            raise FloodmarkError(
                f"An HBase row key holds up to {_MAX_KEY:,} bytes, and the one with "
                f"{excerpt(max(map(str, values), key=len))} needs {len(key):,}. "
                "Correct and `redo` the file that has this name, or export to a SQL database."
            )
        for number, row in enumerate(rows, 1):
            yield *row, b"%b\t%d" % (key, number) if table.repeats else key


def _encoded(
    table: Table, rows: list[tuple[Any, ...]], batch: bytes
) -> Iterator[tuple[bytes, Mapping[bytes, bytes]]]:
    columns = [f"{_FAMILY}:{name}".encode() for name in table.columns]
    for *row, key in rows:
        cells = {
            name: str(value).encode() for name, value in zip(columns, row, strict=True) if value is not None
        }
        yield key, cells | {_BATCH: batch}


class _Sweepable(HBaseTable):
    def has(self, start: bytes, stop: bytes) -> bool:
        return bool(self.scan(start, stop, [_FAMILY.encode()], limit=1))

    def sweep(self, start: bytes, stop: bytes, keep: bytes | None) -> None:
        """Delete the exported rows in a range of keys, except those that batch `keep` wrote."""
        columns = [_BATCH if keep else _FAMILY.encode()]
        while page := self.scan(start, stop, columns, _PAGE):
            self.delete((key for key in page if not keep or page[key][_BATCH].value != keep), _FAMILY)
            start = max(page) + b"\0"
        # A delete hides what is put in the same millisecond.
        time.sleep(0.002)
