"""The ledger in one SQLite file, which several pipelines may share."""

import fcntl
import hashlib
import math
import os
import sqlite3
import tempfile
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from floodmark.common import logs
from floodmark.common.errors import Busy, LedgerDamaged, LedgerError
from floodmark.common.findings import Finding
from floodmark.common.remedies import REPAIR
from floodmark.ledger.base import SCRIPT_ROW, Entry, Unfinished
from floodmark.log.records import Head, LastRun
from floodmark.storage import local_access
from floodmark.storage.access import Readers

VERSION = 2
_APPLICATION_ID = int.from_bytes(b"flmk")
_WAIT_SECONDS = 60
_PROBE_SECONDS = 0.05
_KEYS_PER_QUERY = 900
_ROWS_PER_INSERT = 180
_SCAN_BYTES = 4 << 20
"""A scan ends with the key that takes it past this size, since long entries can follow short ones."""
_CACHE_KIB = 32 << 10
"""A write that outgrows the cache syncs the journal again and again."""
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS pipelines (name TEXT PRIMARY KEY, head BLOB, last_run BLOB)",
    # Keys are bytes, because a path may hold NUL. The table has row ids, since without them a search
    # reads the whole value of each entry that it passes, and a group's can be a megabyte.
    """CREATE TABLE entries (
        name TEXT, key BLOB, member TEXT, batch INTEGER NOT NULL, value BLOB NOT NULL,
        PRIMARY KEY (name, key, member))""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
)
_encode = msgspec.json.Encoder().encode
_FORMAT_1_TABLES = ("files", "contents")

_held_locks: set[int] = set()


def _drop_locks_in_child() -> None:
    """A forked worker shares its parent's locks, and would keep them if the parent were killed."""
    while _held_locks:
        os.close(_held_locks.pop())


os.register_at_fork(after_in_child=_drop_locks_in_child)


def _takes(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _insert(rows: int) -> str:
    """One statement for many rows takes half the time of one for each."""
    values = ",".join(["(?, CAST(? AS BLOB), ?, ?, ?)"] * rows)
    return (
        f"INSERT INTO entries VALUES {values} ON CONFLICT (name, key, member) DO UPDATE "
        "SET batch = excluded.batch, value = excluded.value WHERE excluded.batch > batch"
    )


class SqliteLedger:
    def __init__(self, file: Path, pipeline: str) -> None:
        self._file = file.absolute()
        self._pipeline = pipeline
        self._tag = hashlib.sha256(pipeline.encode()).hexdigest()[:16]
        self._db: sqlite3.Connection | None = None
        self._mutex = threading.RLock()

    @property
    def url(self) -> str:
        return str(self._file)

    @property
    def _lock_file(self) -> Path:
        return Path(f"{os.path.realpath(self._file)}.{self._tag}.lock")

    @contextmanager
    def lock(self) -> Iterator[None]:
        file = self._lock_file
        with self._translated():
            file.parent.mkdir(parents=True, exist_ok=True)
            # The lock file is never deleted, or two runs could lock two different files of this name.
            descriptor = os.open(file, os.O_RDWR | os.O_CREAT, 0o666)
        _held_locks.add(descriptor)
        try:
            with self._translated():
                if not _takes(descriptor, fcntl.LOCK_EX):
                    # `unfinished_run` holds the lock for an instant, which must not turn a run away.
                    time.sleep(_PROBE_SECONDS)
                    if not _takes(descriptor, fcntl.LOCK_EX):
                        raise Busy("Another run holds this pipeline. Try again later.")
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

    def put(self, index: str, entries: Sequence[Entry]) -> None:
        if not entries:
            return
        name, ordered = self._name(index), sorted(entries, key=attrgetter("key"))
        with self._writing(f"{len(entries):,} entries") as db:
            for start in range(0, len(ordered), _ROWS_PER_INSERT):
                values: list[object] = []
                for each in (some := ordered[start : start + _ROWS_PER_INSERT]):
                    # sqlite3 binds a str or a bytearray at once, but first seeks an adapter for bytes.
                    values += name, each.key, each.member, each.batch, bytearray(each.value)
                db.execute(_insert(len(some)), values)

    def get(self, index: str, keys: Collection[str]) -> list[Entry]:
        ordered, found = sorted({key.encode() for key in keys}), []
        for start in range(0, len(ordered), _KEYS_PER_QUERY):
            some = ordered[start : start + _KEYS_PER_QUERY]
            found += self._entries(
                f"name = ? AND key IN ({','.join('?' * len(some))})", self._name(index), *some
            )
        return found

    def scan(self, index: str, prefix: str, after: str, limit: int) -> list[Entry]:
        # No UTF-8 text holds the byte FF, so it sorts after every key.
        span = f"{after}\0".encode() if after else prefix.encode(), prefix.encode() + b"\xff"
        condition = "name = ? AND key >= ? AND key < ? ORDER BY key LIMIT ?"
        found = self._entries(condition, self._name(index), *span, limit, most_bytes=_SCAN_BYTES)
        if len(found) < limit and sum(len(each.value) for each in found) <= _SCAN_BYTES:
            return found
        last = found[-1].key
        return [*(each for each in found if each.key != last), *self.get(index, [last])]

    def unlink(self, index: str, key: str, members: Collection[str]) -> None:
        with self._writing(f"the end of {len(members):,} links") as db:
            db.executemany(
                "DELETE FROM entries WHERE name = ? AND key = ? AND member = ? AND batch = 0",
                ((self._name(index), key.encode(), member) for member in members),
            )

    def drop(self, head: Head) -> None:
        with self._writing("the end of an index") as db:
            db.execute("DELETE FROM entries WHERE name = ?", (self._name(head.index),))
            tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master")]
            for table in set(tables).intersection(() if head.index else _FORMAT_1_TABLES):
                db.execute(f"DELETE FROM {table} WHERE pipeline = ?", (self._pipeline,))

    def discard(self) -> None:
        self.close()
        with self._translated():
            # It is kept, because a file that SQLite cannot read may be another program's.
            os.replace(self._file, f"{self._file}.damaged-{int(time.time())}")

    def restrict(self, readers: Readers) -> None:
        if readers.everyone:
            return
        with self._writing("its mode") as db:
            others = "SELECT 1 FROM pipelines WHERE head IS NOT NULL AND name != ?"
            is_shared = db.execute(others, (self._pipeline,)).fetchone()
            if not is_shared and self._file.stat().st_uid == os.geteuid():
                local_access.restrict(self._file, readers)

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

    def note_start(self, started_ms: int | None) -> None:
        """The note is the text of the lock's file, since a commit would make each run wait for the disk."""
        with self._translated(), self._lock_file.open("ab") as file:
            # On ext4, a file that is truncated and then written goes to disk at once.
            if file.tell():
                file.truncate(0)
            if started_ms:
                file.write(b"%d" % started_ms)

    def unfinished_run(self) -> Unfinished | None:
        try:
            with self._lock_file.open("rb", buffering=0) as file:
                if not file.read():
                    return None
                is_alive = not _takes(file.fileno(), fcntl.LOCK_SH)
                # It is read again, since the run may have ended just before the lock was tried.
                file.seek(0)
                return Unfinished(int(file.read()), is_alive)
        except (OSError, ValueError):
            return None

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

    def _name(self, index: str) -> str:
        """It is repeated in every entry, so it is kept short."""
        return self._tag[:8] + index

    def _own(self, column: str) -> Any:
        found = self._select(f"SELECT {column} FROM pipelines WHERE name = ?", self._pipeline)
        return (found and found[0][0]) or b"null"

    def _entries(self, condition: str, *values: object, most_bytes: float = math.inf) -> list[Entry]:
        with self._translated():
            if not (db := self._existing()) or self._version(db) < VERSION:
                # Format 1 has no such table, and only a write adds it.
                return []
            query, found = "SELECT key, member, batch, value FROM entries", []
            logs.outside("SQLite", self.url, query)
            with closing(db.execute(f"{query} WHERE {condition}", values)) as rows:
                for key, member, batch, value in rows:
                    found.append(Entry(key.decode(), member, batch, value))
                    if (most_bytes := most_bytes - len(value)) < 0:
                        break
            return found

    def _select(self, query: str, *values: object) -> list[Any]:
        db = self._existing()
        if db is None:
            return []
        logs.outside("SQLite", self.url, query.partition(" WHERE")[0])
        return db.execute(query, values).fetchall()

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
        return db if self._version(db) else None

    def _version(self, db: sqlite3.Connection) -> int:
        """0 for a file that has no tables yet."""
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
        return int(version) if objects else 0

    @contextmanager
    def _writing(self, what: str) -> Iterator[sqlite3.Connection]:
        logs.outside("SQLite", self.url, "write", what)
        with self._translated():
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with self._connect() as db:
                db.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
                db.execute("BEGIN IMMEDIATE")
                if self._version(db) < VERSION:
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
        return LedgerDamaged(
            f"The ledger {self.url} is damaged, or is not a ledger: {cause}. "
            f"Deleting a ledger loses nothing: {REPAIR} sets it aside and rebuilds it."
        )

    def _unusable(self, cause: str) -> LedgerError:
        return LedgerError(
            f"Cannot use the ledger {self.url}: {cause}. "
            "It must be a file that this user may write, in a folder with free space."
        )


class ScratchLedger(SqliteLedger):
    """A ledger of one process, in a temporary file that SQLite deletes when the process lets go of it."""

    def __init__(self) -> None:
        super().__init__(Path(tempfile.gettempdir()), "")
        self._db = sqlite3.connect("", isolation_level=None, check_same_thread=False)

    def _unusable(self, cause: str) -> LedgerError:
        return LedgerError(
            f"Cannot index the batches in {self.url}: {cause}. Set TMPDIR to a folder with room."
        )
