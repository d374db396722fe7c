"""Answer a query in a DuckDB of its own, which can reach nothing but a scratch folder.

DuckDB itself tells which tables a query needs: the query is bound, the table that DuckDB misses is added,
and so on until it binds. So a pipeline that the query does not name is never read.
"""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from floodmark.common.errors import FloodmarkError, SettingsError
from floodmark.jobs.sql import kinds
from floodmark.jobs.sql.connection import connect, text, texts
from floodmark.jobs.sql.session import interruptible, message_of
from floodmark.jobs.tables import Kind, Row
from floodmark.results.query.names import Names, Source
from floodmark.results.query.outcomes import Column, OpenAnswer
from floodmark.results.query.views import Views

T = TypeVar("T")

_ANSWER = "floodmark.answer"
_FETCHED_ROWS = 2048
_MISSING_TABLE = re.compile(r"Table with name \"?(.+?)\"? does not exist")
_SHOW_TABLES = re.compile(r"\s*show\s+(all\s+)?tables[\s;]*", re.IGNORECASE)
_READING = ("SELECT", "EXPLAIN", "MULTI")
"""DuckDB's types of statement. A PIVOT is a MULTI."""
_LONG_INTEGERS = ("ubigint", "hugeint", "uhugeint")
_ONE_SELECT = "Give one SELECT, such as: select * from result limit 10. A query changes nothing."


@contextmanager
def answering(sources: Sequence[Source], sql: str, timezone: str | None) -> Iterator[OpenAnswer]:
    """The query runs to its end before the first row is given, so a failure leaves no half of an answer."""
    with (
        tempfile.TemporaryDirectory(prefix="floodmark-query-") as scratch,
        closing(connect(Path(scratch))) as connection,
        ThreadPoolExecutor(1) as worker,
    ):
        with _explained():
            answer = _Query(connection, worker, Path(scratch), timezone).answer(sql, Names(sources))
        yield answer


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FloodmarkError(
            f"Cannot keep a copy of the results: {error.strerror}. Set TMPDIR to a disk with room."
        ) from error
    except duckdb.PermissionException as error:
        raise SettingsError(f"A query reads only the pipelines' tables: {message_of(error)}") from None
    except duckdb.OutOfMemoryException as error:
        cause = str(error).partition("\n")[0]
        raise FloodmarkError(
            f"The query needs more memory than floodmark gives DuckDB: {cause}. "
            "Ask for fewer rows, or use an aggregate such as approx_quantile."
        ) from None
    except (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException) as error:
        raise SettingsError(f"The query is wrong: {message_of(error)}") from None
    except duckdb.Error as error:
        raise FloodmarkError(f"The query failed: {message_of(error)}") from None


class _Query:
    def __init__(
        self, connection: duckdb.DuckDBPyConnection, worker: Executor, scratch: Path, timezone: str | None
    ) -> None:
        self._connection, self._worker, self._timezone = connection, worker, timezone
        self._views = Views(connection, scratch)
        # Otherwise DuckDB would take a variable of Python for the table of that name.
        connection.execute("SET python_enable_replacements = false; CREATE SCHEMA floodmark")

    def answer(self, sql: str, names: Names) -> OpenAnswer:
        if _SHOW_TABLES.fullmatch(sql):
            sql = f"SELECT unnest({texts(names.offered)}::VARCHAR[]) AS name"
        relation = self._bound(sql, names)
        columns = [
            Column(name, int if found.id in _LONG_INTEGERS else kinds.kind_of(found), kinds.is_nested(found))
            for name, found in zip(relation.columns, relation.types, strict=True)
        ]
        values = (
            f"{f'#{place}' if found.id in _LONG_INTEGERS else kinds.value(place, found)} AS c{place}"
            for place, found in enumerate(relation.types, 1)
        )
        self._call(lambda: relation.project(", ".join(values)).create(_ANSWER))
        ((count,),) = self._connection.execute(f"SELECT count(*) FROM {_ANSWER}").fetchall()
        return OpenAnswer(columns, count, self._rows([each.kind for each in columns]), self._views.batches)

    def _bound(self, sql: str, names: Names) -> duckdb.DuckDBPyRelation:
        try:
            sql.encode()
        except UnicodeEncodeError:
            raise SettingsError("The query is not UTF-8 text.") from None
        statements = self._connection.extract_statements(sql)
        if len(statements) != 1 or statements[0].type.name not in _READING:
            raise SettingsError(_ONE_SELECT)
        while True:
            self._set_timezone()
            try:
                relation = self._call(lambda: self._connection.sql(sql))
            except duckdb.CatalogException as error:
                missing = _MISSING_TABLE.search(str(error))
                if not missing or self._views.has(missing[1]):
                    raise
            else:
                if relation is None:
                    raise SettingsError(_ONE_SELECT)
                return relation
            self._views.add(missing[1], names.find(missing[1]))

    def _set_timezone(self) -> None:
        zones = self._views.timezones
        if not self._timezone and len(set(map(_for_duckdb, zones.values()))) > 1:
            each = ", ".join(f"{pipeline} has {zone}" for pipeline, zone in zones.items())
            raise SettingsError(f"The pipelines differ in `timezone`: {each}. Choose one with --timezone.")
        zone = self._timezone or next(iter(zones.values()), "UTC")
        try:
            self._connection.execute(f"SET TimeZone = {text(_for_duckdb(zone))}")
        except duckdb.Error:
            raise SettingsError(
                f"DuckDB knows no time zone {zone!r}. Give --timezone a name such as Europe/Berlin or UTC."
            ) from None

    def _rows(self, columns: Sequence[Kind]) -> Iterator[Row]:
        parsers = [(at, kinds.PARSERS[kind]) for at, kind in enumerate(columns) if kind in kinds.PARSERS]
        with _explained():
            self._call(lambda: self._connection.execute(f"FROM {_ANSWER}"))
            while rows := self._call(lambda: self._connection.fetchmany(_FETCHED_ROWS)):
                by_column: list[Sequence[Any]] = list(zip(*rows, strict=True))
                for at, parse in parsers:
                    by_column[at] = _parsed(by_column[at], parse)
                yield from zip(*by_column, strict=True)

    def _call(self, function: Callable[[], T]) -> T:
        return interruptible(function, self._connection, self._worker)


def _for_duckdb(zone: str) -> str:
    """A job may take an offset. DuckDB refuses +05:30, and drops the minutes of UTC+05:30."""
    if offset := re.fullmatch(r"(?:UTC)?([+-]\d\d):?(\d\d)", zone, re.IGNORECASE):
        return f"GMT{offset[1]}:{offset[2]}"
    return "UTC" if zone.upper() in ("UTC", "GMT", "Z") else zone


def _parsed(values: Sequence[str | None], parse: Callable[[str], object]) -> list[object]:
    """A date or time that Python cannot hold, such as `infinity`, stays text."""
    known: dict[str | None, object] = {value: value for value in values}
    for value in filter(None, known):
        with suppress(ValueError):
            known[value] = parse(value)
    return list(map(known.__getitem__, values))
