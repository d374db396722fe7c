"""The ledger in one SQLite file, which several pipelines may share."""

import fcntl
import hashlib
import os
import sqlite3
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from floodmark import logs
from floodmark.errors import Busy, LedgerError
from floodmark.findings import Finding
from floodmark.ledger.base import SCRIPT_ROW
from floodmark.records import Head, LastRun, Row

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"flmk")
_WAIT_SECONDS = 60
_KEYS_PER_QUERY = 900
_SCHEMA = (
    "CREATE TABLE pipelines (name TEXT PRIMARY KEY, head BLOB, last_run BLOB)",
    # Paths are bytes, because they may hold NUL.
    """CREATE TABLE files (
        pipeline TEXT, output_id TEXT, path BLOB, batch INTEGER, record BLOB NOT NULL,
        PRIMARY KEY (pipeline, output_id, path, batch)) WITHOUT ROWID""",
    """CREATE TABLE contents (
        pipeline TEXT, output_id TEXT, digest TEXT, path BLOB NOT NULL,
        PRIMARY KEY (pipeline, output_id, digest)) WITHOUT ROWID""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)
_encode = msgspec.json.Encoder().encode
_decode_row = msgspec.json.Decoder(Row).decode

_held_locks: set[int] = set()


def _drop_locks_in_child() -> None:
    """A forked worker shares its parent's locks, and would keep them if the parent were killed."""
    while _held_locks:
        os.close(_held_locks.pop())


os.register_at_fork(after_in_child=_drop_locks_in_child)


class SqliteLedger:
    def __init__(self, file: Path, pipeline: str) -> None:
        self._file = file.absolute()
        self._pipeline = pipeline
        self._db: sqlite3.Connection | None = None
        self._mutex = threading.RLock()

    @property
    def url(self) -> str:
        return str(self._file)

    @contextmanager
    def lock(self) -> Iterator[None]:
        file = Path(os.path.realpath(self._file))
        name = hashlib.sha256(self._pipeline.encode()).hexdigest()[:16]
        with self._translated():
            file.parent.mkdir(parents=True, exist_ok=True)
            # The lock file is never deleted, or two runs could lock two different files of this name.
            descriptor = os.open(f"{file}.{name}.lock", os.O_RDWR | os.O_CREAT, 0o666)
        _held_locks.add(descriptor)
        try:
            with self._translated():
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    raise Busy("Another run holds this pipeline. Try again later.") from None
            yield
        finally:
            if descriptor in _held_locks:
                _held_locks.remove(descriptor)
                os.close(descriptor)

    def head(self) -> Head | None:
        with self._translated():
            return msgspec.json.decode(self._own("head"), type=Head | None)

    def advance(self, expected: Head | None, new: Head) -> bool:
        with self._writing("the head") as db:
            found = self.head()
            if found != expected:
                return found == new
            db.execute(
                "INSERT INTO pipelines (name, head) VALUES (?, ?) "
                "ON CONFLICT (name) DO UPDATE SET head = excluded.head",
                (self._pipeline, _encode(new)),
            )
        return True

    def put(self, output_id: str, rows: Sequence[Row]) -> None:
        if not rows:
            return
        name = self._pipeline
        with self._writing(f"{len(rows):,} rows") as db:
            db.executemany(
                "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)",
                ((name, output_id, row.path.encode(), row.batch, _encode(row)) for row in rows),
            )
            contents = {row.share.content.digest: row.path for row in rows if row.share}
            db.executemany(
                "INSERT OR REPLACE INTO contents VALUES (?, ?, ?, ?)",
                ((name, output_id, digest, contents[digest].encode()) for digest in sorted(contents)),
            )

    def lookup(self, output_id: str, paths: Collection[str]) -> list[Row]:
        query = "SELECT record FROM files WHERE pipeline = ? AND output_id = ? AND path"
        with self._translated():
            return list(map(_decode_row, self._select_in(query, output_id, (p.encode() for p in paths))))

    def scan(self, output_id: str) -> list[Row]:
        query = "SELECT record FROM files WHERE pipeline = ? AND output_id = ?"
        with self._translated():
            return list(map(_decode_row, self._select(query, output_id)))

    def paths_with(self, output_id: str, digests: Collection[str]) -> set[str]:
        query = "SELECT path FROM contents WHERE pipeline = ? AND output_id = ? AND digest"
        with self._translated():
            return {path.decode() for path in self._select_in(query, output_id, digests)}

    def last_run(self) -> LastRun | None:
        with self._translated():
            return msgspec.json.decode(self._own("last_run"), type=LastRun | None)

    def note_run(self, run: LastRun) -> None:
        with self._writing("the last run") as db:
            db.execute(
                "INSERT INTO pipelines (name, last_run) VALUES (?, ?) "
                "ON CONFLICT (name) DO UPDATE SET last_run = excluded.last_run",
                (self._pipeline, _encode(run)),
            )

    def script_watermark(self, row: str = SCRIPT_ROW) -> int | None:
        return None

    def check(self) -> Iterator[Finding]:
        try:
            with self._translated():
                db = self._existing()
                if db and db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                    raise self._damaged("it fails SQLite's own check")
                self.head()
                self._require_writable()
        except LedgerError as error:
            yield Finding("ledger", False, str(error))
        else:
            state = "is sound" if db else "will be made by the first run"
            yield Finding("ledger", True, f"{self.url} {state}")

    def close(self) -> None:
        with self._mutex:
            if self._db:
                self._db.close()
                self._db = None

    def _own(self, column: str) -> Any:
        query = f"SELECT {column} FROM pipelines WHERE name = ?"
        return next(iter(self._select(query)), None) or b"null"

    def _select(self, query: str, *values: object) -> list[Any]:
        db = self._existing()
        if db is None:
            return []
        logs.outside("SQLite", self.url, query.partition(" WHERE")[0])
        return [value for (value,) in db.execute(query, (self._pipeline, *values))]

    def _select_in(self, query: str, output_id: str, keys: Iterable[str | bytes]) -> Iterator[Any]:
        ordered = sorted(set(keys))
        for start in range(0, len(ordered), _KEYS_PER_QUERY):
            some = ordered[start : start + _KEYS_PER_QUERY]
            yield from self._select(f"{query} IN ({','.join('?' * len(some))})", output_id, *some)

    def _connect(self) -> sqlite3.Connection:
        # WAL mode would commit faster. But with the default journal a reader makes no files and needs no
        # right to write, and the folder may be on NFS.
        if self._db is None:
            self._db = sqlite3.connect(
                self._file, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
        return self._db

    def _existing(self) -> sqlite3.Connection | None:
        if self._db is None:
            try:
                self._file.stat()
            except FileNotFoundError:
                return None
        db = self._connect()
        return db if self._has_tables(db) else None

    def _has_tables(self, db: sqlite3.Connection) -> bool:
        version, application, objects = db.execute(
            "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_user_version, pragma_application_id"
        ).fetchone()
        if objects and application != _APPLICATION_ID:
            raise LedgerError(f"{self.url} is another program's database. Set `ledger` to a file of its own.")
        if version > VERSION:
            raise LedgerError(
                f"The ledger {self.url} has format {version}, and this floodmark reads format {VERSION}. "
                "Upgrade floodmark."
            )
        return bool(objects)

    @contextmanager
    def _writing(self, what: str) -> Iterator[sqlite3.Connection]:
        logs.outside("SQLite", self.url, "write", what)
        with self._translated():
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with self._connect() as db:
                db.execute("BEGIN IMMEDIATE")
                if not self._has_tables(db):
                    for statement in _SCHEMA:
                        db.execute(statement)
                yield db

    def _require_writable(self) -> None:
        folder = next(parent for parent in self._file.parents if parent.exists())
        for place in (folder, self._file):
            if place.exists() and not os.access(place, os.W_OK):
                raise self._unusable(f"{place} cannot be written")

    @contextmanager
    def _translated(self) -> Iterator[None]:
        with self._mutex:
            try:
                yield
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                self.close()
                raise self._damaged(str(error)) from error
            except OSError as error:
                raise self._unusable(error.strerror or str(error)) from error
            except sqlite3.Error as error:
                # The file may be deleted or repaired before the next call.
                self.close()
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                    raise self._damaged(str(error)) from error
                if code == sqlite3.SQLITE_BUSY:
                    raise LedgerError(
                        f"Another program has kept the ledger {self.url} locked for {_WAIT_SECONDS} s. "
                        "Close it, then run again."
                    ) from error
                raise self._unusable(str(error)) from error

    def _damaged(self, cause: str) -> LedgerError:
        return LedgerError(
            f"The ledger {self.url} is damaged, or is not a ledger: {cause}. "
            "Deleting a ledger loses nothing: the next run rebuilds it from the output folder."
        )

    def _unusable(self, cause: str) -> LedgerError:
        return LedgerError(
            f"Cannot use the ledger {self.url}: {cause}. "
            "It must be a file that this user may write, in a folder with free space."
        )
