"""One batch's use of DuckDB: its deadline, its errors, and the Parquet files that it stores."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from floodmark.common.errors import EngineError, JobFailed, TimedOut
from floodmark.jobs.sql.connection import connect, name, paths, text
from floodmark.jobs.sql.huge_integers import as_text
from floodmark.jobs.sql.state import Columns

T = TypeVar("T")

NULL_TYPE = '"NULL"'
_FETCHED = 10_000
_POLL = 0.2


class Session:
    def __init__(self, scratch: Path, timezone: str) -> None:
        self.scratch = scratch
        self.deadline: float | None = None
        # The query cannot name a file, since `plan/query.py` refuses it.
        self._connection = connect(scratch, timezone, None)

    def close(self) -> None:
        self._connection.close()

    def check_deadline(self) -> None:
        if self.deadline is not None and time.monotonic() > self.deadline:
            raise TimedOut

    @contextmanager
    def cursor(self) -> Iterator["Cursor"]:
        """For one thread. Its temporary views and tables end with it."""
        with closing(self._connection.cursor()) as connection, ThreadPoolExecutor(1) as worker:
            try:
                yield Cursor(connection, self, worker)
            except duckdb.OutOfMemoryException as error:
                raise EngineError(
                    f"The query needs more memory than floodmark gives DuckDB: {message_of(error)} "
                    "Raise `memory`, set `partition_by` to one of its grouping keys, "
                    "or use an aggregate such as approx_quantile."
                ) from None
            except duckdb.IOException as error:
                raise EngineError(f"DuckDB cannot work in {self.scratch}: {message_of(error)}") from None
            except duckdb.ConversionException as error:
                raise JobFailed(
                    f"The query failed: {message_of(error)}. Use try_cast, "
                    "or set the column's type in `columns`."
                ) from None
            except duckdb.Error as error:
                raise JobFailed(f"The query failed: {message_of(error)}") from None


def message_of(error: Exception) -> str:
    """DuckDB's own words, without the line of SQL, which may be one that floodmark has rewritten."""
    return " ".join(re.split(r"\n\nLINE |Candidate functions:", str(error))[0].split())


class Cursor:
    def __init__(self, connection: duckdb.DuckDBPyConnection, session: Session, worker: Executor) -> None:
        self.connection = connection
        self._session, self._worker = session, worker

    def rows(self, sql: str) -> list[Any]:
        return self._call(lambda: self.connection.execute(sql).fetchall())

    def stream(self, sql: str) -> Iterator[Any]:
        result = self._call(lambda: self.connection.execute(sql))
        while rows := self._call(lambda: result.fetchmany(_FETCHED)):
            yield from rows

    @contextmanager
    def in_any_order(self) -> Iterator[None]:
        """DuckDB then fills a table an eighth sooner. This holds for the whole session, so only a cursor
        that works alone may ask for it."""
        self.connection.execute("SET preserve_insertion_order = false")
        try:
            yield
        finally:
            self.connection.execute("RESET preserve_insertion_order")

    def view(self, called: str, sql: str) -> None:
        self.rows(f"CREATE OR REPLACE TEMP VIEW {called} AS {sql}")

    def describe(self, sql: str) -> Columns:
        return tuple((column, kind) for column, kind, *_ in self.rows(f"DESCRIBE {sql}"))

    def write(self, sql: str, columns: Columns, file: Path, by: str = "") -> int:
        """Returns the number of rows. With `by`, `file` is a folder that gets one for each value of that."""
        file.parent.mkdir(parents=True, exist_ok=True)
        values = ", ".join(f"{_storable(column, kind)} AS {name(column)}" for column, kind in columns)
        options = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, "
        options += f"PARTITION_BY {by}" if by else "USE_TMP_FILE false"
        return int(self.rows(f"COPY (SELECT {values} FROM ({sql})) TO {text(file)} ({options})")[0][0])

    def reading(self, files: Sequence[Path], columns: Columns, *, outdated: bool = True) -> str:
        """The rows of stored files in today's columns. If `outdated`, theirs may be narrower or fewer."""
        selects = []
        for alike in self._by_schema(files) if outdated and len(files) > 1 else filter(None, [files]):
            own = self.describe(f"FROM {parquet(alike[:1])}") if outdated else columns
            there = {column.lower() for column, _ in own}
            values = (
                f"{name(column) if column.lower() in there else 'NULL'}::{kind} AS {name(column)}"
                for column, kind in columns
            )
            selects.append(f"SELECT {', '.join(values)} FROM {parquet(alike)}")
        if len(selects) > 1:
            return f"SELECT * FROM ({' UNION ALL '.join(selects)})"
        return selects[0] if selects else nothing(columns)

    def _by_schema(self, files: Sequence[Path]) -> list[Sequence[Path]]:
        """DuckDB casts every file to the types of the first, so only like files may share a reader."""
        fields = "name, type, num_children, converted_type, scale, precision, logical_type"
        query = f"SELECT file_name, string_agg(concat_ws(' ', {fields})) FROM parquet_schema({paths(files)})"
        schemas, alike = dict(self.rows(f"{query} GROUP BY 1")), dict[object, list[Path]]()
        for file in files:
            alike.setdefault(schemas.get(str(file), file), []).append(file)
        return list(alike.values())

    def _call(self, function: Callable[[], T]) -> T:
        return interruptible(function, self.connection, self._worker, self._session.check_deadline)


def interruptible(
    function: Callable[[], T],
    connection: duckdb.DuckDBPyConnection,
    worker: Executor,
    check_deadline: Callable[[], None] = lambda: None,
) -> T:
    """Call it in another thread, since DuckDB heeds neither a signal nor the clock while it works."""
    check_deadline()
    call = worker.submit(function)
    try:
        while not wait([call], _POLL).done:
            check_deadline()
    finally:
        while not call.done():
            connection.interrupt()
            wait([call], _POLL)
    return call.result()


def parquet(files: Sequence[Path]) -> str:
    """A file's min and max may leave NaN out, and without `can_have_nan` a filter would trust them."""
    return f"read_parquet({paths(files)}, hive_partitioning = false, can_have_nan = true)"


def nothing(columns: Columns | Mapping[str, str]) -> str:
    values = (f"NULL::{kind} AS {name(column)}" for column, kind in dict(columns).items())
    return f"SELECT {', '.join(values)} LIMIT 0"


def _storable(column: str, kind: str) -> str:
    """DuckDB would write a HUGEINT as a double, and cut an INTERVAL to milliseconds."""
    value = name(column)
    if kind != "INTERVAL":
        return f"{value}::{as_text(kind)}"
    refusal = text(
        f"{column} is a negative interval, or has microseconds, which Parquet cannot hold. "
        "Put epoch(…) round it, which gives seconds."
    )
    unfit = f"microsecond({value}) % 1000 <> 0 OR contains({value}::VARCHAR, '-') OR hour({value}) > 1192"
    return f"CASE WHEN {unfit} THEN error({refusal}) ELSE {value} END"
