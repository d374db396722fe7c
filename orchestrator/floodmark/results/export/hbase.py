"""An HBase table. With no transactions, a partition is marked, written over, and swept of what is left."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from typing import Any

import msgspec

from floodmark.errors import FloodmarkError
from floodmark.ledger.hbase_address import Address
from floodmark.ledger.hbase_table import Cell, HBaseTable
from floodmark.results.export.base import Loaded
from floodmark.results.export.holdings import NOTES, Held, Holding, Tally, current, own, read_holding
from floodmark.results.export.snapshot import Snapshot
from floodmark.results.export.tables import Table, excerpt

_FAMILY = "d"
_NOTE = b"d:note"
_BATCH = b"d:batch"
# One below the limit of HBase, since a scan goes on from a key and one byte more.
_MAX_KEY = 32_766
_PAGE = 2000
# No UTF-8 text has this byte, so it sorts after every key.
_LAST = b"\xff"


class HBase:
    def __init__(self, url: str, timeout: float) -> None:
        # The parser repeats a URL that it refuses, and a user and password are one reason to.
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

    def _note(self, snapshot: Snapshot, table: Table, replace: bool) -> tuple[bytes, dict[str, Held]]:
        """As it is stored, and the partitions that it vouches for."""
        if replace:
            self._hbase.sweep(_prefix(table), keep=None)
        stored = self._hbase.row(_note_key(table)).get(_NOTE, Cell(b"", 0)).value
        if not self._hbase.has(_prefix(table)):
            return stored, {}
        partitions = own(read_holding(stored), snapshot, table.name).partitions
        return stored, {
            name: held for name, held in partitions.items() if self._hbase.has(_prefix(table, name))
        }

    def _load(self, snapshot: Snapshot, table: Table, stored: bytes, before: dict[str, Held]) -> Loaded:
        partitions, wanted = current(before, snapshot), snapshot.partitions
        stale = sorted({*before, *wanted} - partitions.keys())
        marked = Holding(
            snapshot.output, snapshot.head, partitions | dict.fromkeys(stale, Held(None, Tally()))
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
                partitions[partition], written = Held(wanted[partition], Tally(rows)), written + rows
            if partition in before:
                self._hbase.sweep(_prefix(table, partition), keep=batch)
        after = Holding(snapshot.output, snapshot.head, partitions)
        # Unconditionally: if this export stalled and was overtaken, the next must know whose rows came last.
        self._hbase.put([(_note_key(table), {_NOTE: msgspec.json.encode(after)})])
        return Loaded(after.rows, written)


def _note_key(table: Table) -> bytes:
    return f"{NOTES}\t{table.name}".encode()


def _prefix(table: Table, partition: str = "") -> bytes:
    return f"{table.name}\t{partition if table.month else ''}".encode()


def _numbered(snapshot: Snapshot, table: Table, partition: str) -> Iterator[tuple[Any, ...]]:
    """Each row with its key at the end. No text holds a tab."""
    names = list(table.columns)
    key_of = itemgetter(*map(names.index, table.key))
    for values, rows in groupby(snapshot.rows(table, partition), key_of):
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
    def has(self, prefix: bytes) -> bool:
        return bool(self.scan(prefix, prefix + _LAST, [_FAMILY.encode()], limit=1))

    def sweep(self, prefix: bytes, keep: bytes | None) -> None:
        """Delete the exported rows under a prefix, except those that batch `keep` wrote."""
        start, columns = prefix, [_BATCH if keep else _FAMILY.encode()]
        while page := self.scan(start, prefix + _LAST, columns, _PAGE):
            self.delete((key for key in page if not keep or page[key][_BATCH].value != keep), _FAMILY)
            start = max(page) + b"\0"
        # A delete hides what is put in the same millisecond.
        time.sleep(0.002)
