"""The ledger in an HBase table, which pipelines share. docs/architecture.md shows the rows."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeVar

import msgspec

from floodmark.common.errors import FloodmarkError, LedgerDamaged, LedgerError, SettingsError
from floodmark.common.findings import Finding
from floodmark.common.kerberos import Login
from floodmark.common.remedies import REPAIR
from floodmark.ledger import hbase_lease, script_time
from floodmark.ledger.base import SCRIPT_ROW, Entry, Unfinished
from floodmark.ledger.hbase_address import HBaseAddress
from floodmark.ledger.hbase_table import Cells, HBaseTable
from floodmark.log.records import Head, LastRun
from floodmark.storage.access import Readers

T = TypeVar("T")

VERSION = 2
DEFAULT_TABLE = "processedHistory"
_FAMILY = "cf"
_FORMAT = b"cf:format"
_HEAD = b"cf:head"
_WATERMARK = b"cf:processedTime"
_LAST_RUN = b"cf:lastRun"
_STARTED = b"cf:started"
_KEY = b"cf:key"
_PLAIN_KEY_BYTES = 1000
_CELL_BYTES = 512 << 10
"""A framed gateway takes 2 MB in one request."""
_COLUMN = re.compile(rb"(?s)cf:(\d+)(?:\+(\d+))?(?: (.*))?")
_ROWS_AT_ONCE = 1000
_encode = msgspec.json.Encoder().encode


class HBaseLedger:
    def __init__(
        self, url: str, pipeline: str, *, timeout: float = 30, lease: float = 60, login: Login | None = None
    ) -> None:
        if pipeline == SCRIPT_ROW:
            raise SettingsError(f"Row {SCRIPT_ROW} is kept for watermark scripts. Rename the pipeline.")
        self._table = HBaseTable(HBaseAddress.parse(url, DEFAULT_TABLE, login), timeout)
        self._pipeline = pipeline
        self._key = pipeline.encode()
        self._lease = lease
        self._prepared = False

    @property
    def url(self) -> str:
        return self._table.address.url

    @contextmanager
    def lock(self) -> Iterator[None]:
        self._prepare()
        with hbase_lease.hold(self._table, self._key, self._lease):
            yield

    def head(self) -> Head | None:
        return self._decode(self._own(_HEAD), Head)

    def advance(self, expected: Head | None, new: Head) -> bool:
        self._prepare()
        stored = self._own(_HEAD)
        found = self._decode(stored, Head)
        if found != expected:
            return found == new
        head, watermark = _encode(new), b"%d" % new.watermark_ms
        # Thrift sets one cell at a time. The watermark goes first, so that a crash cannot leave it
        # behind for good, and again last, in case a rival that lost wrote its own in between.
        self._table.put_if(self._key, _HEAD, stored, _WATERMARK, watermark)
        if not self._table.swap(self._key, _HEAD, stored, head):
            return False
        self._table.put_if(self._key, _HEAD, head, _WATERMARK, watermark)
        return True

    def put(self, index: str, entries: Sequence[Entry]) -> None:
        """Each batch writes columns of its own, so a late write cannot cover a newer one."""
        if not entries:
            return
        self._prepare()
        self._table.put(
            (self._row_key(index, each.key), _long_key(each.key) | {column: value})
            for each in entries
            for column, value in _cells(each)
        )
        changing = {self._row_key(index, each.key) for each in entries if each.batch}
        superseded = {key: _superseded(cells) for key, cells in self._table.rows(changing).items()}
        self._table.delete_columns({key: columns for key, columns in superseded.items() if columns})

    def get(self, index: str, keys: Collection[str]) -> list[Entry]:
        return self._holding(self._table.rows({self._row_key(index, key) for key in keys}))

    def scan(self, index: str, prefix: str, after: str, limit: int) -> list[Entry]:
        first = self._row_key(index, "") + prefix.encode()[:_PLAIN_KEY_BYTES]
        start = self._row_key(index, after) + b"\0" if after else first
        # No UTF-8 text holds the byte FF, so it sorts after every key.
        while rows := self._table.scan(start, first + b"\xff", limit=limit):
            if found := [each for each in self._holding(rows) if each.key.startswith(prefix)]:
                return found
            start = max(rows) + b"\0"
        return []

    def unlink(self, index: str, key: str, members: Collection[str]) -> None:
        columns = [column for member in members for column, _ in _cells(Entry(key, member, 0, b""))]
        for start in range(0, len(columns), _ROWS_AT_ONCE):
            self._table.delete_columns({self._row_key(index, key): columns[start : start + _ROWS_AT_ONCE]})

    def drop(self, head: Head) -> None:
        # An index that has no name lies under the output's id.
        start = first = self._row_key(head.index or head.output_id, "")
        while rows := self._table.scan(start, first + b"\xff", limit=_ROWS_AT_ONCE):
            self._table.delete(rows, _FAMILY)
            start = max(rows) + b"\0"

    def discard(self) -> None:
        self._table.delete_columns({self._key: [_HEAD, _LAST_RUN, _STARTED]})

    def restrict(self, readers: Readers) -> None:
        """HBase has no modes. Its administrator grants the right to read a table."""

    def last_run(self) -> LastRun | None:
        return self._decode(self._own(_LAST_RUN), LastRun)

    def note_run(self, run: LastRun) -> None:
        self._prepare()
        self._table.put([(self._key, {_LAST_RUN: _encode(run)})])

    def note_start(self, started_ms: int | None) -> None:
        self._table.put([(self._key, {_STARTED: _encode(started_ms or 0)})])

    def unfinished_run(self) -> Unfinished | None:
        cells = self._own_row()
        started_ms = self._decode(cells[_STARTED].value, int) if _STARTED in cells else None
        if not started_ms:
            return None
        return Unfinished(started_ms, hbase_lease.seems_held(cells.get(hbase_lease.LEASE)))

    def script_watermark(self, row: str = SCRIPT_ROW) -> int | None:
        cell = self._table.row(row.encode()).get(_WATERMARK) if row else None
        if cell is None:
            return None
        return script_time.epoch_ms(cell.value, f"{_WATERMARK.decode()} of row {row} in {self.url}")

    def check(self) -> Iterator[Finding]:
        try:
            detail = self._inspect()
        except FloodmarkError as error:
            yield Finding("ledger", False, str(error))
        else:
            yield Finding("ledger", True, detail)

    def close(self) -> None:
        self._table.close()
        self._prepared = False

    def _inspect(self) -> str:
        families = self._table.families()
        if not families:
            return f"HBase answers; {self.url} will be made by the first run"
        self._table.require(_FAMILY)
        if seconds := families[_FAMILY]:
            raise LedgerError(
                f"Cells of {self.url} expire after {seconds} s. Name another table, or in the HBase shell: "
                f"alter '{self._table.address.table}', NAME => '{_FAMILY}', TTL => 'FOREVER'"
            )
        self._refuse_foreign(self._own_row())
        self.head()
        return f"{self.url} can be read"

    def _prepare(self) -> None:
        """Before the first write: make the table, and mark the pipeline's row as floodmark's."""
        if self._prepared:
            return
        cells = self._own_row()
        if _FORMAT not in cells:
            self._refuse_foreign(cells)
            self._table.ensure(_FAMILY)
        if _FORMAT not in cells or cells[_FORMAT].value != b"%d" % VERSION:
            self._table.put([(self._key, {_FORMAT: b"%d" % VERSION})])
        self._prepared = True

    def _refuse_foreign(self, cells: Cells) -> None:
        if _WATERMARK in cells and _FORMAT not in cells and _HEAD not in cells:
            raise LedgerError(
                f"Row {self._pipeline} of {self.url} holds another program's watermark, which a pipeline of "
                "that name would overwrite. Rename the pipeline, or name another table."
            )

    def _own_row(self) -> Cells:
        cells = self._table.row(self._key)
        version = self._decode(cells[_FORMAT].value, int) if _FORMAT in cells else None
        if version and version > VERSION:
            raise LedgerError(
                f"The ledger {self.url} has format {version}, and this floodmark reads format {VERSION}. "
                "Upgrade floodmark."
            )
        return cells

    def _own(self, column: bytes) -> bytes:
        cell = self._own_row().get(column)
        return cell.value if cell else b""

    def _row_key(self, index: str, key: str) -> bytes:
        name = key.encode()
        if len(name) > _PLAIN_KEY_BYTES:
            # HBase limits a key's length. A hashed name is longer than any plain one, so they cannot collide.
            name = name[:_PLAIN_KEY_BYTES] + hashlib.sha256(name).hexdigest().encode()
        return b"\0".join((self._key, index.encode(), name))

    def _holding(self, rows: Mapping[bytes, Cells]) -> list[Entry]:
        entries = (entry for key, cells in rows.items() for entry in self._entries(key, cells))
        return list({(entry.key, entry.member): entry for entry in entries}.values())

    def _entries(self, row_key: bytes, cells: Cells) -> list[Entry]:
        """Those of one row, the oldest first."""
        key = cells[_KEY].value if _KEY in cells else row_key[len(self._key) + 1 :].partition(b"\0")[2]
        values = defaultdict[tuple[int, str], bytes](bytes)
        for batch, member, _, column in _columns(cells):
            values[batch, member] += cells[column].value
        return [
            Entry(key.decode(errors="replace"), each[1], each[0], value) for each, value in values.items()
        ]

    def _decode(self, stored: bytes, kind: type[T]) -> T | None:
        try:
            return msgspec.json.decode(stored, type=kind) if stored else None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise LedgerDamaged(
                f"The ledger {self.url} holds a damaged cell: {error}. "
                f"That loses nothing: {REPAIR} rebuilds it from the output folder."
            ) from error


def _cells(entry: Entry) -> Iterator[tuple[bytes, bytes]]:
    """`cf:<batch> <member>`. A long value goes on in `cf:<batch>+1 <member>`, and so on."""
    for piece, start in enumerate(range(0, len(entry.value) or 1, _CELL_BYTES)):
        column = f"cf:{entry.batch}{f'+{piece}' if piece else ''} {entry.member}".rstrip()
        yield column.encode(), entry.value[start : start + _CELL_BYTES]


def _columns(cells: Cells) -> list[tuple[int, str, int, bytes]]:
    """The batch, member, piece and name of each of a row's columns that holds an entry, in order."""
    found = (_COLUMN.fullmatch(column) for column in cells)
    return sorted(
        (int(each[1]), (each[3] or b"").decode(errors="replace"), int(each[2] or 0), each[0])
        for each in found
        if each
    )


def _superseded(cells: Cells) -> list[bytes]:
    columns = _columns(cells)
    newest = {member: batch for batch, member, _, _ in columns}
    return [column for batch, member, _, column in columns if batch < newest[member]]


def _long_key(key: str) -> dict[bytes, bytes]:
    """A key that is too long for a row key is kept in a cell."""
    return {_KEY: key.encode()} if len(key.encode()) > _PLAIN_KEY_BYTES else {}
