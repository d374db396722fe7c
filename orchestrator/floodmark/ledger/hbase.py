"""The ledger in an HBase table, which pipelines share. docs/cluster.md shows the rows."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import msgspec

from floodmark.errors import FloodmarkError, LedgerError, SettingsError
from floodmark.findings import Finding
from floodmark.ledger import hbase_lease, script_time
from floodmark.ledger.base import SCRIPT_ROW
from floodmark.ledger.hbase_address import Address
from floodmark.ledger.hbase_table import Cells, HBaseTable
from floodmark.records import Head, LastRun, Row

T = TypeVar("T")

VERSION = 1
DEFAULT_TABLE = "processedHistory"
_FAMILY = "cf"
_FORMAT = b"cf:format"
_HEAD = b"cf:head"
_WATERMARK = b"cf:processedTime"
_LAST_RUN = b"cf:lastRun"
_PATH = b"cf:path"
_PLAIN_PATH_BYTES = 1000
_encode = msgspec.json.Encoder().encode


class HBaseLedger:
    def __init__(self, url: str, pipeline: str, *, timeout: float = 30, lease: float = 60) -> None:
        if pipeline == SCRIPT_ROW:
            raise SettingsError(f"Row {SCRIPT_ROW} is kept for watermark scripts. Rename the pipeline.")
        self._table = HBaseTable(Address.parse(url, DEFAULT_TABLE), timeout)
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

    def put(self, output_id: str, rows: Sequence[Row]) -> None:
        if not rows:
            return
        self._prepare()
        self._table.put(
            (self._file_key(output_id, row.path), {b"cf:%d" % row.batch: _encode(row)}) for row in rows
        )
        contents = {row.share.content.digest: row.path for row in rows if row.share}
        self._table.put(
            (self._content_key(output_id, digest), {_PATH: path.encode()})
            for digest, path in contents.items()
        )

    def lookup(self, output_id: str, paths: Collection[str]) -> list[Row]:
        return self._rows(self._table.rows(self._file_key(output_id, path) for path in set(paths)))

    def scan(self, output_id: str) -> list[Row]:
        start = self._file_key(output_id, "")
        # No UTF-8 text holds the byte FF, so it sorts after every path.
        return self._rows(self._table.scan(start, start + b"\xff").values())

    def paths_with(self, output_id: str, digests: Collection[str]) -> set[str]:
        found = self._table.rows(self._content_key(output_id, digest) for digest in set(digests))
        return {cells[_PATH].value.decode(errors="replace") for cells in found if _PATH in cells}

    def last_run(self) -> LastRun | None:
        return self._decode(self._own(_LAST_RUN), LastRun)

    def note_run(self, run: LastRun) -> None:
        self._prepare()
        self._table.put([(self._key, {_LAST_RUN: _encode(run)})])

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

    def _file_key(self, output_id: str, path: str) -> bytes:
        name = path.encode()
        if len(name) > _PLAIN_PATH_BYTES:
            # HBase limits a key's length. A hashed name is longer than any plain one, so they cannot collide.
            name = name[:_PLAIN_PATH_BYTES] + hashlib.sha256(name).hexdigest().encode()
        return b"\0".join((self._key, output_id.encode(), b"file", name))

    def _content_key(self, output_id: str, digest: str) -> bytes:
        return b"\0".join((self._key, output_id.encode(), b"content", digest.encode()))

    def _rows(self, found: Iterable[Cells]) -> list[Row]:
        return [row for cells in found for cell in cells.values() if (row := self._decode(cell.value, Row))]

    def _decode(self, stored: bytes, kind: type[T]) -> T | None:
        try:
            return msgspec.json.decode(stored, type=kind) if stored else None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise LedgerError(
                f"The ledger {self.url} holds a damaged cell: {error}. "
                f"Deleting the rows of {self._pipeline}, or naming a new table, loses nothing: "
                "the next run rebuilds them from the output folder."
            ) from error
