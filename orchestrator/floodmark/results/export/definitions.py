"""A table's definition in a SQL database: making it, checking it, and following a change of columns."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, time
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import mysql
from sqlalchemy.schema import CreateColumn

from floodmark.common.errors import FloodmarkError, SettingsError
from floodmark.jobs.tables import Decimals, Instant, Kind, Table

_MYSQL = ("mysql", "mariadb")
TEXT = sa.UnicodeText().with_variant(mysql.LONGTEXT(charset="utf8mb4"), *_MYSQL)
_TYPES: dict[Kind, Any] = {
    str: TEXT,
    int: sa.BigInteger(),
    float: sa.Double(),
    bool: sa.Boolean(),
    bytes: sa.LargeBinary().with_variant(mysql.LONGBLOB(), *_MYSQL),
    date: sa.Date(),
    # By default, MySQL rounds to whole seconds.
    time: sa.Time().with_variant(mysql.TIME(fsp=6), *_MYSQL),
    datetime: sa.DateTime().with_variant(mysql.DATETIME(fsp=6), *_MYSQL),
    Instant: sa.DateTime(timezone=True).with_variant(mysql.DATETIME(fsp=6), *_MYSQL),
}
_BESIDE = "Nothing was changed. Export beside it with --name calls or --prefix calls_, or rename it."


def define(table: Table, dialect: sa.Dialect, *, quoted: bool) -> sa.Table:
    _check_names(table, dialect)
    # Only the partition's column is indexed. An index on users' text would stop every export once a
    # name passed the database's limit for keys.
    by = table.partition_column
    columns = [
        sa.Column(name, _short_text(by.width) if kind is str else _type(kind), index=True)
        if by and name == by.name
        else sa.Column(name, _type(kind), quote=quoted or None)
        for name, kind in table.columns.items()
    ]
    return sa.Table(table.name, sa.MetaData(), *columns)


def exactly(column: sa.ColumnElement[Any], dialect: sa.Dialect) -> sa.ColumnElement[Any]:
    """For comparing a column whose collation may ignore letter case and accents, as MySQL's default does."""
    if isinstance(column.type, sa.String) and dialect.name in _MYSQL:
        return sa.cast(column, mysql.CHAR(charset="utf8mb4")).collate("utf8mb4_bin")
    if isinstance(column.type, sa.String) and dialect.name == "sqlite":
        return column.collate("binary")
    return column


def columns_in(connection: sa.Connection, name: str) -> dict[str, Any]:
    """The types that the table really has, by each column's name in lower case."""
    return {column["name"].lower(): column["type"] for column in sa.inspect(connection).get_columns(name)}


def require_columns(connection: sa.Connection, table: Table, *, exact: bool) -> None:
    """The table may be one that the user has made or altered."""
    found = columns_in(connection, table.name)
    for column, kind in table.columns.items():
        there = found.get(column.lower())
        if there is None or (kind is str and not isinstance(there, sa.String)):
            raise SettingsError(
                f"Table {table.name} is there already, with no {'text ' * (kind is str)}column {column}. "
                f"{_BESIDE}"
            )
        if exact and _may_round(there, kind, connection.dialect):
            raise SettingsError(
                f"Table {table.name} is there already, and its column {column} is {there}, which may round "
                f"the values of a {_type(kind).compile(connection.dialect)}. {_BESIDE}"
            )


def alter(
    connection: sa.Connection, to: sa.Table, before: Mapping[str, str], after: Mapping[str, str]
) -> None:
    """Change the columns that an export made, in a table with no rows. Both mappings are `Table.schema`."""
    if connection.dialect.name == "sqlite":
        _remake(connection, to, [*before, *after])
        return
    preparer = connection.dialect.identifier_preparer

    def change(clause: str) -> None:
        try:
            connection.exec_driver_sql(f"ALTER TABLE {preparer.format_table(to)} {clause}", ())
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0][:300]
            raise FloodmarkError(
                f"The results have other columns now, and table {to.name} cannot follow ({clause}): {cause}. "
                "Drop any view that uses the column, export, and make the view again."
            ) from None

    for name, kind in before.items():
        if name in after and kind != after[name] and connection.dialect.name == "postgresql":
            new = to.c[name].type.compile(connection.dialect)
            change(f"ALTER COLUMN {preparer.quote_identifier(name)} TYPE {new} USING NULL")
        elif kind != after.get(name):
            change(f"DROP COLUMN {preparer.quote_identifier(name)}")
    found = columns_in(connection, to.name)
    for column in to.columns:
        if column.name.lower() not in found:
            change(f"ADD {CreateColumn(column).compile(connection)}")
    for index in to.indexes:
        index.create(connection, checkfirst=True)


def _remake(connection: sa.Connection, to: sa.Table, ours: Sequence[str]) -> None:
    """SQLite cannot change a column's type. Its views outlive a table, but indexes and triggers do not."""
    run, quote = connection.exec_driver_sql, connection.dialect.identifier_preparer.quote_identifier
    columns = run("SELECT name, type, dflt_value FROM pragma_table_info(?)", (to.name,)).all()
    attached = run(
        "SELECT sql FROM sqlite_master WHERE tbl_name = ? AND type IN ('index', 'trigger') AND sql NOT NULL",
        (to.name,),
    ).all()
    # SQLite would take the quoted name of a column that is gone for a text, and index that.
    indexed = run(
        "SELECT list.name, info.name FROM pragma_index_list(?) list, pragma_index_info(list.name) info",
        (to.name,),
    )
    made = {name.lower() for name in ours}
    gone = made - {column.name.lower() for column in to.columns}
    for index, column in indexed.all():
        if column and column.lower() in gone:
            raise SettingsError(
                f"The results no longer have the column {column}, and the index {index} uses it. "
                "Nothing was changed. Drop the index."
            )
    to.drop(connection)
    connection.execute(sa.schema.CreateTable(to))
    for name, kind, default in columns:
        if name.lower() not in made:
            run(f"ALTER TABLE {quote(to.name)} ADD {quote(name)} {kind} DEFAULT ({default or 'NULL'})")
    for (statement,) in attached:
        run(statement)
    for own in to.indexes:
        own.create(connection, checkfirst=True)


def _short_text(width: int) -> Any:
    return sa.String(width).with_variant(mysql.VARCHAR(width, charset="utf8mb4"), *_MYSQL)


def _type(kind: Kind) -> Any:
    if isinstance(kind, Decimals):
        # SQLAlchemy would pass a Numeric to SQLite as a float.
        return sa.Numeric(kind.precision, kind.scale).with_variant(
            sa.Double() if kind.scale else sa.BigInteger(), "sqlite"
        )
    return _TYPES[kind]


def _may_round(found: Any, kind: Kind, dialect: sa.Dialect) -> bool:
    """A value that is too large, or of another kind, is refused by the database itself."""
    if dialect.name == "sqlite":
        # It converts a value only where nothing is lost, except that it makes any integer a float.
        return isinstance(found, sa.Float) and isinstance(_type(kind).dialect_impl(dialect), sa.Integer)
    if isinstance(found, sa.Float):
        # SQL Server calls a double FLOAT(53).
        double = isinstance(found, sa.Double) or (dialect.name == "mssql" and found.precision == 53)
        return not (kind is float and double)
    if isinstance(found, sa.Numeric) and found.precision:
        return kind is float or (isinstance(kind, Decimals) and (found.scale or 0) < kind.scale)
    if isinstance(found, sa.Integer):
        return kind is float or (isinstance(kind, Decimals) and kind.scale > 0)
    if kind in (time, datetime, Instant) and not isinstance(found, sa.String):
        whole = isinstance(found, sa.Time if kind is time else sa.DateTime)
        return not whole or getattr(found, "precision", None) not in (None, 6)
    return False


def _check_names(table: Table, dialect: sa.Dialect) -> None:
    names = [name.lower() for name in table.columns]
    for name in table.columns:
        # PostgreSQL cuts a longer name short, with only a notice.
        if len(name.encode()) > dialect.max_identifier_length:
            raise SettingsError(
                f"A column's name has up to {dialect.max_identifier_length} bytes in this database, and "
                f"{name!r} has more. Give it a shorter name in the job."
            )
        if names.count(name.lower()) > 1:
            raise SettingsError(f"Two columns are named {name!r}, apart from case. Rename one in the job.")
