"""One batch's use of DuckDB: its deadline, its errors, and the Parquet files that it stores."""

import re
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import duckdb

from floodmark.errors import EngineError, JobFailed, TimedOut
from floodmark.jobs.sql.connection import connect, name, paths, text
from floodmark.jobs.sql.state import Columns

NULL_TYPE = '"NULL"'
_HUGE = re.compile(r"\bU?HUGEINT(?=[,)\[]|$)")
_FETCHED = 10_000


class Session:
    def __init__(self, scratch: Path, timezone: str) -> None:
        self.scratch = scratch
        self.deadline: float | None = None
        # The query cannot name a file, since `plan/query.py` refuses it.
        self._connection = connect(scratch, timezone, None)

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def cursor(self) -> Iterator["Cursor"]:
        """For one thread. Its temporary views and tables end with it."""
        with closing(self._connection.cursor()) as connection:
            timer = self.deadline and threading.Timer(self.deadline - time.monotonic(), connection.interrupt)
            if timer:
                timer.start()
            try:
                yield Cursor(connection, self)
            except duckdb.InterruptException:
                raise TimedOut from None
            except duckdb.OutOfMemoryException as error:
                raise EngineError(
                    f"The query needs more memory than floodmark gives DuckDB: {message_of(error)} "
                    "Set `partition_by` to one of its grouping keys, "
                    "or use an aggregate such as approx_quantile."
                ) from None
            except duckdb.IOException as error:
                raise EngineError(f"DuckDB cannot work in {self.scratch}: {message_of(error)}") from None
            except duckdb.Error as error:
                raise JobFailed(f"The query failed: {message_of(error)}") from None
            finally:
                if timer:
                    timer.cancel()


def message_of(error: Exception) -> str:
    """DuckDB's own words, without the line of SQL, which may be one that floodmark has rewritten."""
    return " ".join(re.split(r"\n\nLINE |Candidate functions:", str(error))[0].split())


class Cursor:
    def __init__(self, connection: duckdb.DuckDBPyConnection, session: Session) -> None:
        self.connection = connection
        self._session = session

    def rows(self, sql: str) -> list[Any]:
        return self._execute(sql).fetchall()

    def stream(self, sql: str) -> Iterator[Any]:
        result = self._execute(sql)
        while rows := result.fetchmany(_FETCHED):
            yield from rows

    def view(self, called: str, sql: str) -> None:
        self.rows(f"CREATE OR REPLACE TEMP VIEW {called} AS {sql}")

    def describe(self, sql: str) -> Columns:
        return tuple((column, kind) for column, kind, *_ in self.rows(f"DESCRIBE {sql}"))

    def write(self, sql: str, columns: Columns, file: Path) -> int:
        """Returns the number of rows."""
        file.parent.mkdir(parents=True, exist_ok=True)
        values = ", ".join(f"{_storable(column, kind)} AS {name(column)}" for column, kind in columns)
        options = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, USE_TMP_FILE false"
        return int(self.rows(f"COPY (SELECT {values} FROM ({sql})) TO {text(file)} ({options})")[0][0])

    def reading(self, files: Sequence[Path], columns: Columns) -> str:
        """The rows of stored files in today's types, which may be wider than their own."""
        values = ", ".join(f"{name(column)}::{kind} AS {name(column)}" for column, kind in columns)
        files = [file for file in files if file.stat().st_size]
        if not files:
            return nothing(columns)
        if len(files) > 1:
            # DuckDB casts every file to the types of the first, so that must be one with today's.
            files.insert(0, Path(tempfile.mkdtemp(dir=self._session.scratch)) / "types")
            self.write(nothing(columns), columns, files[0])
        return f"SELECT {values} FROM {parquet(files)}"

    def _execute(self, sql: str) -> duckdb.DuckDBPyConnection:
        if self._session.deadline is not None and time.monotonic() > self._session.deadline:
            raise TimedOut
        return self.connection.execute(sql)


def parquet(files: Sequence[Path]) -> str:
    return f"read_parquet({paths(files)}, hive_partitioning = false)"


def nothing(columns: Columns | Mapping[str, str]) -> str:
    values = (f"NULL::{kind} AS {name(column)}" for column, kind in dict(columns).items())
    return f"SELECT {', '.join(values)} LIMIT 0"


def _storable(column: str, kind: str) -> str:
    """DuckDB would write a HUGEINT as a double, and cut an INTERVAL to milliseconds."""
    value = name(column)
    if kind != "INTERVAL":
        return f"{value}::{_HUGE.sub('DECIMAL(38,0)', kind)}"
    refusal = text(
        f"{column} is a negative interval, or has microseconds, which Parquet cannot hold. "
        "Put epoch(…) round it, which gives seconds."
    )
    unfit = f"microsecond({value}) % 1000 <> 0 OR contains({value}::VARCHAR, '-') OR hour({value}) > 1192"
    return f"CASE WHEN {unfit} THEN error({refusal}) ELSE {value} END"
