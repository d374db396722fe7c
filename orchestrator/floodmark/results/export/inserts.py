"""Rows into a SQL table, by the quickest way that its driver has."""

from collections.abc import Callable, Iterable
from datetime import date, datetime, time
from typing import Any

import sqlalchemy as sa

from floodmark.common import logs
from floodmark.jobs.tables import Decimals, Instant, Kind, Row, Table


def insert(connection: sa.Connection, table: Table, into: sa.Table, rows: Iterable[Row]) -> None:
    if connection.dialect.driver == "psycopg":
        _copy(connection, table, rows)
    elif connection.dialect.driver == "pysqlite":
        # SQLAlchemy's own work on each row takes several times as long as SQLite's.
        statement = f"INSERT INTO {_named(table)} VALUES ({', '.join('?' * len(table.columns))})"
        converters = [_for_sqlite(kind) for kind in table.columns.values()]
        for chunk in table.chunks(rows):
            plain = (
                [None if value is None else convert(value) for value in values] if convert else values
                for convert, values in zip(converters, zip(*chunk, strict=True), strict=True)
            )
            connection.exec_driver_sql(statement, list(zip(*plain, strict=True)))
    else:
        for chunk in table.chunks(rows):
            connection.execute(into.insert(), [dict(zip(table.columns, row, strict=True)) for row in chunk])


def _for_sqlite(kind: Kind) -> Callable[[Any], object] | None:
    if isinstance(kind, Decimals):
        return float if kind.scale else int
    return str if kind in (date, time, datetime, Instant) else None


def _named(table: Table) -> str:
    """The table and its columns. SQLAlchemy's quoting doubles a %, which only parameters would undo."""
    name, *columns = ('"' + each.replace('"', '""') + '"' for each in (table.name, *table.columns))
    return f"{name} ({', '.join(columns)})"


def _copy(connection: sa.Connection, table: Table, rows: Iterable[Row]) -> None:
    statement = f"COPY {_named(table)} FROM STDIN"
    logs.outside("SQL", statement)
    driver: Any = connection.connection.driver_connection
    with driver.cursor() as cursor, cursor.copy(statement) as copy:
        for row in rows:
            copy.write_row(row)
