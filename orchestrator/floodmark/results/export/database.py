"""Any database that SQLAlchemy knows: connecting to it, and what differs between them."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from floodmark.common import logs
from floodmark.common.errors import FloodmarkError, SettingsError, missing_extra
from floodmark.jobs.tables import Table
from floodmark.results.export.base import Loaded, Target
from floodmark.results.export.database_url import NOT_A_URL, DatabaseUrl
from floodmark.results.snapshot import Snapshot
from floodmark.storage.local_access import is_unchanged_since, restrict

if TYPE_CHECKING:
    from sqlalchemy import Connection, Engine

_POSTGRESQL = ("postgres", "postgresql", "postgresql+psycopg")
_PACKAGES = {"MySQLdb": "mysqlclient", "mysql": "mysql-connector-python", "psycopg2": "psycopg2-binary"}
_LOCK = int.from_bytes(b"floodmar")


class Database(Target):
    def __init__(self, url: DatabaseUrl, timeout: float) -> None:
        if url.file in ("", ":memory:"):
            raise SettingsError("A SQLite URL needs a file: sqlite:///calls.db, or sqlite:////data/calls.db.")
        self._url, self._timeout = url, timeout
        self.shown = url.shown

    def stamp(self) -> object:
        if self._url.file is None:
            return None
        files = filter(os.path.exists, (self._url.file, f"{self._url.file}-wal"))
        return [(found.st_size, found.st_mtime_ns) for found in map(os.stat, files)]

    def check(self) -> None:
        # Connecting would create a SQLite file that is not there yet, so only its driver is checked.
        if self.stamp() == []:
            self._engine()
            return
        with self._transaction():
            pass

    def load(self, snapshot: Snapshot, tables: Sequence[Table], *, replace: bool) -> dict[str, Loaded]:
        file, tables = self._url.file, [table.as_of(snapshot) for table in tables]
        audience = snapshot.audience
        is_due = file and is_unchanged_since(file, audience.narrowed_ms)
        with self._transaction() as connection:
            from floodmark.results.export.sql import is_older_than, load

            # A file that another user has made stays as that user has left it.
            is_own = file and os.path.exists(file) and os.stat(file).st_uid == os.geteuid()
            # Another pipeline or program may have written to the file since the output was closed.
            if file and is_own and (is_due or is_older_than(connection, tables, audience.narrowed_in)):
                restrict(file, snapshot.readers)
            self._lock(connection)
            return load(connection, snapshot, tables, replace)

    def _lock(self, connection: "Connection") -> None:
        """Keep other exports out. A row lock cannot do that for the first, which has no note yet."""
        if connection.dialect.name == "sqlite":
            # Left to itself, sqlite3 begins only at the first INSERT, after the tables are made and read.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        elif connection.dialect.name == "postgresql":
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            connection.exec_driver_sql(f"SET LOCAL lock_timeout = {math.ceil(self._timeout * 1000)}")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_LOCK})")

    @contextmanager
    def _transaction(self) -> Iterator["Connection"]:
        engine = self._engine()
        from sqlalchemy import event
        from sqlalchemy.exc import SQLAlchemyError

        event.listen(engine, "before_cursor_execute", self._log_statement, named=True)
        logs.outside("SQL", self.shown, "connect")
        if self._url.file:
            os.makedirs(os.path.dirname(self._url.file) or ".", exist_ok=True)
        remedy = "Check the URL and the password, and that the server is up."
        try:
            with engine.begin() as connection:
                remedy = "No half of an export is kept, so it is safe to run again."
                yield connection
        # COPY raises the driver's own errors, and a driver takes an unknown option for a TypeError.
        except (SQLAlchemyError, engine.dialect.loaded_dbapi.Error, TypeError, UnicodeError) as error:
            cause = self._url.scrubbed(str(getattr(error, "orig", None) or error)).strip().partition("\n")[0]
            raise FloodmarkError(f"{cause[:500].rstrip('.')}. {remedy}") from None
        finally:
            engine.dispose()

    def _log_statement(self, statement: str, **_: object) -> None:
        logs.outside("SQL", self.shown, *statement.split())

    def _engine(self) -> "Engine":
        postgresql = self._url.text.partition(":")[0].lower() in _POSTGRESQL
        if postgresql and not (find_spec("sqlalchemy") and find_spec("psycopg")):
            raise missing_extra("postgresql", "PostgreSQL")
        if not find_spec("sqlalchemy"):
            raise missing_extra("sql", "A database")
        from sqlalchemy import create_engine, exc, make_url

        try:
            url = make_url(self._url.text)
            name = _POSTGRESQL[-1] if postgresql else url.drivername.lower()
            url = url.set(drivername=name, password=self._url.password)
            if self._url.file and "uri" not in url.query:
                # SQLAlchemy undoes a path's %-escapes only from 2.1 on.
                url = url.set(database=self._url.file)
            options = {key: value for key, value in self._options(name).items() if key not in url.query}
            return create_engine(url, connect_args=options, hide_parameters=True)
        except exc.NoSuchModuleError:
            raise SettingsError(
                f"SQLAlchemy knows no {url.drivername}://. Correct it, or install that dialect's package."
            ) from None
        except ImportError as error:
            module = (error.name or url.get_driver_name()).partition(".")[0]
            raise SettingsError(
                f"The driver {module} is missing. Run: pip install {_PACKAGES.get(module, module)}"
            ) from None
        except (exc.ArgumentError, ValueError):
            raise SettingsError(NOT_A_URL) from None

    def _options(self, driver: str) -> dict[str, Any]:
        if driver.startswith("sqlite"):
            return {"timeout": self._timeout}
        if driver.startswith("postgresql+psycopg"):
            return {"connect_timeout": math.ceil(self._timeout), "client_encoding": "utf8"}
        return {}
