"""Read the SQL job's Parquet files as rows. An idle run that exports loads this module, but not DuckDB."""

import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any

from floodmark.common.errors import FloodmarkError
from floodmark.common.remedies import REDO_ALL
from floodmark.jobs.sql import kinds
from floodmark.jobs.tables import Meaning, Nested, Row, Snapshot, Table, Unfit
from floodmark.jobs.text import visible

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_FILES = "read_parquet($files, hive_partitioning = false)"
_FETCHED_ROWS = 2048
_ARROW_ROWS = 16_384


@dataclass(frozen=True)
class ParquetTable(Table):
    parquet_library = ""
    query: str = ""
    _databases: dict[Path, "DuckDBPyConnection"] = field(default_factory=dict)

    def as_of(self, snapshot: Snapshot) -> Table:
        names = sorted(self.partitions(snapshot), key=lambda name: snapshot.files[name].size)
        if not names:
            return self
        with self._opened(snapshot, names[:1]) as (connection, files):
            schema = _schema(connection, files)
        columns = {name: kinds.kind_of(found) for name, found in schema.items()}
        return replace(self, columns=columns, nested=_nested(schema))

    def meaning(self, snapshot: Snapshot) -> Meaning:
        from floodmark.jobs.sql.plan.roles import meaning

        with self._opened(snapshot, []) as (connection, _):
            return meaning(lambda sql: connection.execute(sql).fetchall(), self.query, list(self.columns))

    def rows(self, snapshot: Snapshot, partition: str) -> Iterator[Row]:
        parsed = [
            (at, kinds.PARSERS[kind])
            for at, kind in enumerate(self.columns.values())
            if kind in kinds.PARSERS
        ]
        with self._opened(snapshot, [partition]) as (connection, files):
            schema = self._checked_schema(connection, files, partition)
            values = ", ".join(kinds.value(place, found) for place, found in enumerate(schema.values(), 1))
            connection.execute(f"SELECT {values} FROM {_FILES}", {"files": files})
            number = 0
            while rows := connection.fetchmany(_FETCHED_ROWS):
                for row in rows:
                    number += 1
                    yield self._parsed(row, parsed, partition, number) if parsed else row

    def arrow_batches(self, snapshot: Snapshot, partitions: Iterable[str]) -> Iterator[Any]:
        """DuckDB makes them itself, which is many times as quick as going through Python's values."""
        import pyarrow

        from floodmark.jobs.sql.session import parquet

        wanted = self.arrow_schema()
        for partition in partitions:
            with self._opened(snapshot, [partition]) as (connection, files):
                schema = self._checked_schema(connection, files, partition)
                if _nested(schema) != self.nested:
                    raise _other_columns(partition)
                if column := self._column_beyond_years(connection, files):
                    # This raises Unfit, which names the row, unless the value is a nested one.
                    deque(self.rows(snapshot, partition), 0)
                    raise FloodmarkError(
                        f"The column {visible(column)} of results/{visible(partition)} holds a moment beyond "
                        "the years 1 to 9999. Export to .parquet, or cast it to text in the query."
                    )
                values = ", ".join(starmap(kinds.arrow_value, enumerate(schema.values(), 1)))
                selected = connection.sql(f"SELECT {values} FROM {parquet([Path(files[0])])}")
                for batch in selected.to_arrow_reader(_ARROW_ROWS):
                    pairs = zip(batch.columns, wanted.types, strict=True)
                    yield pyarrow.record_batch([each.cast(kind) for each, kind in pairs], schema=wanted)

    def write_parquet(self, snapshot: Snapshot, file: Path) -> int:
        """DuckDB copies the files, which keeps the types that no Kind has."""
        names, written = list(self.partitions(snapshot)), snapshot.scratch / "export.parquet"
        with self._opened(snapshot, names) as (connection, files):
            _require_alike(connection, names, files)
            # Parquet has no file without a column.
            query = f"FROM {_FILES}" if files else "SELECT NULL::VARCHAR AS empty LIMIT 0"
            given = {"to": str(written)} | ({"files": files} if files else {})
            ((count,),) = connection.execute(f"COPY ({query}) TO $to (FORMAT parquet)", given).fetchall()
        shutil.move(written, file)
        return int(count)

    def copy_for_duckdb(self, snapshot: Snapshot, folder: Path) -> str:
        """DuckDB reads the files themselves, which is quicker and keeps the types that no Kind has."""
        from floodmark.jobs.sql.session import parquet

        names = list(self.partitions(snapshot))
        with self._opened(snapshot, names) as (connection, files):
            _require_alike(connection, names, files)
            return f"FROM {parquet([Path(shutil.move(file, folder)) for file in files])}"

    def _column_beyond_years(self, connection: "DuckDBPyConnection", files: list[str]) -> str | None:
        for place, (name, kind) in enumerate(self.arrow_columns.items(), 1):
            if beyond := kinds.beyond_years(f"#{place}", kind):
                connection.execute(f"SELECT 1 FROM {_FILES} WHERE {beyond} LIMIT 1", {"files": files})
                if connection.fetchall():
                    return name
        return None

    def _checked_schema(
        self, connection: "DuckDBPyConnection", files: list[str], partition: str
    ) -> dict[str, Any]:
        schema = _schema(connection, files)
        if [(name, kinds.kind_of(found)) for name, found in schema.items()] != list(self.columns.items()):
            raise _other_columns(partition)
        return schema

    def _parsed(
        self, row: Row, parsers: Sequence[tuple[int, Callable[[str], object]]], partition: str, number: int
    ) -> Row:
        values = list(row)
        for at, parse in parsers:
            try:
                values[at] = row[at] and parse(row[at])
            except ValueError:
                reason = (
                    f"Its {list(self.columns)[at]}, {row[at]}, is beyond the years 1 to 9999 or the hours "
                    "of a day. Export to .parquet, or cast it to text in the query."
                )
                raise Unfit(self, partition, number, row, reason) from None
        return tuple(values)

    @contextmanager
    def _opened(
        self, snapshot: Snapshot, names: Sequence[str]
    ) -> Iterator[tuple["DuckDBPyConnection", list[str]]]:
        from floodmark.jobs.sql.connection import connect

        # Starting DuckDB takes far longer than reading a small file.
        if snapshot.scratch not in self._databases:
            self._databases[snapshot.scratch] = database = connect(snapshot.scratch)
            database.execute("SET enable_external_file_cache = false")  # No file is read twice.
        import duckdb

        with snapshot.fetched(names) as files, self._databases[snapshot.scratch].cursor() as connection:
            try:
                yield connection, list(map(str, files))
            except duckdb.Error as error:
                cause = str(error).partition("\n")[0]
                raise FloodmarkError(f"DuckDB cannot copy the results: {cause}") from None


def _schema(connection: "DuckDBPyConnection", files: list[str]) -> dict[str, Any]:
    connection.execute(f"FROM {_FILES} LIMIT 0", {"files": files})
    return {name: found for name, found, *_ in connection.description}


def _nested(schema: dict[str, Any]) -> dict[str, Nested]:
    return {name: kind for name, found in schema.items() if (kind := kinds.nested_kind(found))}


def _require_alike(connection: "DuckDBPyConnection", names: Sequence[str], files: list[str]) -> None:
    """DuckDB would cast the other files to the first one's types, and might round them."""
    schemas = [list(_schema(connection, [each]).items()) for each in files]
    for name, schema in zip(names, schemas, strict=True):
        if schema != schemas[0]:
            raise _other_columns(name)


def _other_columns(name: str) -> FloodmarkError:
    return FloodmarkError(f"results/{name} has other columns than the other result files. Run {REDO_ALL}.")
