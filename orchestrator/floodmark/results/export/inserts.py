"""Rows into a SQL table, by the quickest way that its driver has."""

from collections.abc import Iterable
from datetime import date
from typing import Any

import sqlalchemy as sa

from floodmark import logs
from floodmark.jobs.tables import Row, Table


def insert(connection: sa.Connection, table: Table, into: sa.Table, rows: Iterable[Row]) -> None:
    if connection.dialect.driver == "psycopg":
        _copy(connection, table, rows)
    elif connection.dialect.driver == "pysqlite":
        # SQLAlchemy's own work on each row takes several times as long as SQLite's.
        statement = str(into.insert().compile(connection))
        for chunk in table.chunks(rows):
            columns = zip(table.columns.values(), zip(*chunk, strict=True), strict=True)
            plain = (map(date.isoformat, values) if kind is date else values for kind, values in columns)
            connection.exec_driver_sql(statement, list(zip(*plain, strict=True)))
    else:
        for chunk in table.chunks(rows):
            connection.execute(into.insert(), [dict(zip(table.columns, row, strict=True)) for row in chunk])


def _copy(connection: sa.Connection, table: Table, rows: Iterable[Row]) -> None:
    quote = connection.dialect.identifier_preparer.quote
    statement = f"COPY {quote(table.name)} ({', '.join(map(quote, table.columns))}) FROM STDIN"
    logs.outside("SQL", statement)
    driver: Any = connection.connection.driver_connection
    with driver.cursor() as cursor, cursor.copy(statement) as copy:
        for row in rows:
            copy.write_row(row)
