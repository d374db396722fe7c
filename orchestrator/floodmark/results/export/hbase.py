"""An HBase table.

HBase has no transactions. So an export first marks a partition as unfinished in the table's note, then
writes its rows, and then deletes the rows that earlier batches wrote. Rows that have no key are numbered, so
there the old ones go first: a NULL writes no cell, and would leave that of the row which had the number.
"""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby

import msgspec

from floodmark.common.errors import FloodmarkError
from floodmark.common.kerberos import Login
from floodmark.jobs.tables import Row, Table
from floodmark.ledger.hbase_address import HBaseAddress
from floodmark.ledger.hbase_table import Cell, HBaseTable
from floodmark.results.export import notes
from floodmark.results.export.base import Loaded, Target, as_text, excerpt
from floodmark.results.export.notes import NOTES, ExportNote, RowTally, Written
from floodmark.results.snapshot import Snapshot

_FAMILY = "d"
_NOTE = b"d:note"
_BATCH = b"d:batch"
_OWN_BATCH = "floodmark_batch"
"""In place of `batch`, in rows that have no key, since the user names their columns."""
# This is one below HBase's limit, because a scan resumes from the last key with one byte added.
_MAX_KEY = 32_766
_PAGE = 2000
_ONE_PART = str.maketrans({"\\": r"\\", "\t": r"\t"})
_UNFINISHED = Written(None, RowTally())


class HBase(Target):
    def __init__(self, url: str, timeout: float, login: Login | None = None) -> None:
        self._hbase = _Sweepable(HBaseAddress.parse(url, login=login), timeout, FloodmarkError)
        self.shown = self._hbase.address.url

    def check(self) -> None:
        with closing(self._hbase):
            if self._hbase.families():
                self._hbase.require(_FAMILY)

    def load(self, snapshot: Snapshot, tables: Sequence[Table], *, replace: bool) -> dict[str, Loaded]:
        tables = [table.as_of(snapshot) for table in tables]
        with closing(self._hbase):
            self._hbase.ensure(_FAMILY)
            found = [self._note(snapshot, table, replace) for table in tables]
            return {
                table.name: self._load(snapshot, table, *note)
                for table, note in zip(tables, found, strict=True)
            }

    def _note(self, snapshot: Snapshot, table: Table, replace: bool) -> tuple[bytes, ExportNote | None]:
        """The table's note as it is stored, and as it is read if the table has rows."""
        notes.require_free(table, _OWN_BATCH)
        if replace:
            self._hbase.sweep(*_keys(table), keep=None)
        stored = self._hbase.row(_note_key(table)).get(_NOTE, Cell(b"", 0)).value
        if not self._hbase.has(*_keys(table)):
            return stored, None
        return stored, notes.require_own(notes.read_note(stored), snapshot, table.name)

    def _load(self, snapshot: Snapshot, table: Table, stored: bytes, note: ExportNote | None) -> Loaded:
        wanted, columns = notes.wanted(snapshot, table), notes.columns_after(note, table)
        before = {
            name: written if note and note.columns == columns else _UNFINISHED
            for name, written in (note.partitions if note else {}).items()
            if self._hbase.has(*_keys(table, name))
        }
        partitions = notes.current(before, wanted)
        stale = sorted({*before, *wanted} - partitions.keys())
        if not table.key:
            # A row that does not fit must be met before any is deleted.
            for partition in wanted.keys() & stale:
                deque(table.rows(snapshot, wanted[partition].source), 0)
        marked = ExportNote(
            snapshot.output, snapshot.head, partitions | dict.fromkeys(stale, _UNFINISHED), columns
        )
        if not self._hbase.swap(_note_key(table), _NOTE, stored, msgspec.json.encode(marked)):
            raise FloodmarkError(f"Another export is writing table {table.name}. Run again.")
        batch, written = b"%d" % snapshot.head.batch, 0
        for partition in stale:
            if partition in before and not table.key:
                self._hbase.sweep(*_keys(table, partition), keep=None)
            if partition in wanted:
                (source, checksum), rows = wanted[partition], 0
                for chunk in table.chunks(_numbered(table, partition, table.rows(snapshot, source))):
                    self._hbase.put(_encoded(table, chunk, batch))
                    rows += len(chunk)
                partitions[partition], written = Written(checksum, RowTally(rows)), written + rows
            if partition in before and table.key:
                self._hbase.sweep(*_keys(table, partition), keep=batch)
        after = ExportNote(snapshot.output, snapshot.head, partitions, columns)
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
    start = table.name
    if partition is not None and not table.key:
        start += f"\t{partition.translate(_ONE_PART)}"
    elif partition is not None and table.partition_column:
        first, last = table.partition_column.bounds(partition)
        return f"{start}\t{first}".encode(), f"{start}\t{last}\n".encode()
    return f"{start}\t".encode(), f"{start}\n".encode()


def _numbered(table: Table, partition: str, found: Iterable[Row]) -> Iterator[Row]:
    """Each row with its key at the end. No text in a key holds a tab."""
    if not table.key:
        start, _ = _keys(table, partition)
        yield from ((*row, b"%b%010d" % (start, number)) for number, row in enumerate(found, 1))
        return
    places = [list(table.columns).index(name) for name in table.key]
    for values, rows in groupby(found, lambda row: [row[at] for at in places]):
        key = "\t".join([table.name, *map(str, values)]).encode()
        if len(key) > _MAX_KEY:
            raise FloodmarkError(
                f"An HBase row key holds up to {_MAX_KEY:,} bytes, and the one with "
                f"{excerpt(max(map(str, values), key=len))} needs {len(key):,}. "
                "Correct and `redo` the file that has this name, or export to a SQL database."
            )
        for number, row in enumerate(rows, 1):
            yield *row, b"%b\t%d" % (key, number) if table.repeats else key


def _encoded(table: Table, rows: list[Row], batch: bytes) -> Iterator[tuple[bytes, Mapping[bytes, bytes]]]:
    columns = [f"{_FAMILY}:{name}".encode() for name in table.columns]
    written_by = _BATCH if table.key else f"{_FAMILY}:{_OWN_BATCH}".encode()
    for *row, key in rows:
        cells = {
            name: as_text(value).encode()
            for name, value in zip(columns, row, strict=True)
            if value is not None
        }
        yield key, cells | {written_by: batch}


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
