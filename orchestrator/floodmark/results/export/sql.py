"""Bring a database's tables up to date, inside a transaction that the caller has begun."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects.mysql import LONGTEXT

from floodmark.errors import SettingsError
from floodmark.jobs.tables import PartitionColumn, Table
from floodmark.results.export import notes
from floodmark.results.export.base import Loaded
from floodmark.results.export.inserts import insert
from floodmark.results.export.notes import NOTES, Note, Tally, Written
from floodmark.results.snapshot import Snapshot

_TEXT = sa.UnicodeText().with_variant(LONGTEXT(charset="utf8mb4"), "mysql", "mariadb")
_TYPES: dict[type, Any] = {str: _TEXT, int: sa.BigInteger, float: sa.Double, date: sa.Date}
_NOTES = sa.Table(
    NOTES, sa.MetaData(), sa.Column("name", sa.String(63), primary_key=True), sa.Column("note", _TEXT)
)


def load(
    connection: sa.Connection, snapshot: Snapshot, tables: Sequence[Table], replace: bool
) -> dict[str, Loaded]:
    loaders = [_Loader(connection, snapshot, table) for table in tables]
    # Every table is made before any row is written, because MySQL and Oracle commit on CREATE TABLE.
    _NOTES.create(connection, checkfirst=True)
    for loader in loaders:
        loader.ensure_table()
    return {table.name: loader.load(replace) for table, loader in zip(tables, loaders, strict=True)}


class _Loader:
    def __init__(self, connection: sa.Connection, snapshot: Snapshot, table: Table) -> None:
        self._connection, self._snapshot, self._table = connection, snapshot, table
        # Only the partition's column is indexed. An index on users' text would stop every export once a
        # name passed the database's limit for keys.
        by = table.partitions
        columns = [
            sa.Column(name, sa.String(by.width) if kind is str else _TYPES[kind], index=True)
            if isinstance(by, PartitionColumn) and name == by.name
            else sa.Column(name, _TYPES[kind])
            for name, kind in table.columns.items()
        ]
        self._sql = sa.Table(table.name, sa.MetaData(), *columns)

    def ensure_table(self) -> None:
        name, inspector = self._table.name, sa.inspect(self._connection)
        if not inspector.has_table(name):
            self._sql.create(self._connection)
            return
        found = {column["name"].lower(): column["type"] for column in inspector.get_columns(name)}
        for column, kind in self._table.columns.items():
            if column not in found or (kind is str and not isinstance(found[column], sa.String)):
                raise SettingsError(
                    f"Table {name} is there already, with no {'text ' * (kind is str)}column {column}. "
                    "Nothing was changed. Export beside it with a prefix (--prefix calls_), or rename it."
                )

    def load(self, replace: bool) -> Loaded:
        name, snapshot = self._table.name, self._snapshot
        before = self._locked_note()
        if replace:
            self._connection.execute(self._sql.delete())
        found = self._tallies()
        intact = notes.intact(notes.require_own(before, snapshot, name), found, name) if found else {}
        partitions = notes.current(intact, snapshot)
        for partition in found.keys() - partitions.keys():
            self._connection.execute(self._sql.delete().where(self._within(partition)))
        written = 0
        for partition, checksum in snapshot.partitions.items():
            if partition not in partitions:
                insert(self._connection, self._table, self._sql, snapshot.rows(self._table, partition))
                partitions[partition] = Written(
                    checksum, self._tallies(self._within(partition)).get(partition, Tally())
                )
                written += partitions[partition].tally.rows
        after = Note(snapshot.output, snapshot.head, partitions)
        if after != before:
            note = msgspec.json.encode(after).decode()
            self._connection.execute(_NOTES.update().where(_NOTES.c.name == name).values(note=note))
        return Loaded(after.rows, written)

    def _locked_note(self) -> Note | None:
        """Lock the table's note, so that another export waits for it or fails on its primary key."""
        name = self._table.name
        query = sa.select(_NOTES.c.note).where(_NOTES.c.name == name)
        query = query.with_for_update().with_hint(_NOTES, "WITH (UPDLOCK)", "mssql")
        if found := self._connection.execute(query).first():
            return notes.read_note(found.note)
        self._connection.execute(_NOTES.insert().values(name=name))
        return None

    def _tallies(self, *where: sa.ColumnElement[bool]) -> dict[str, Tally]:
        """What each partition really has, whatever the note says."""
        by, columns = self._table.partitions, self._sql.c
        # SQLAlchemy must not convert the value, since in someone else's row it may be of another type.
        keys = [] if isinstance(by, str) else [sa.type_coerce(columns[by.name], sa.types.NullType())]
        sums = [sa.func.sum(columns[name]) for name in self._table.counts]
        query = sa.select(sa.func.count(), *sums, *keys).select_from(self._sql).where(*where).group_by(*keys)
        found: dict[str, Tally] = {}
        for rows, *rest in self._connection.execute(query):
            partition = by if isinstance(by, str) else by.partition_of(rest.pop())
            if rows:
                so_far = found.get(partition, Tally())
                found[partition] = Tally(so_far.rows + rows, so_far.counts + int(sum(filter(None, rest))))
        return found

    def _within(self, partition: str) -> sa.ColumnElement[bool]:
        by = self._table.partitions
        return sa.true() if isinstance(by, str) else self._sql.c[by.name].between(*by.bounds(partition))
