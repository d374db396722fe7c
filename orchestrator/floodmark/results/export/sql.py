"""Bring a database's tables up to date, inside a transaction that the caller has begun."""

from collections.abc import Iterable, Sequence
from dataclasses import replace as changed
from typing import Any

import msgspec
import sqlalchemy as sa

from floodmark.jobs.tables import PartitionColumn, Row, Table
from floodmark.results.export import definitions, limits, notes
from floodmark.results.export.base import Loaded
from floodmark.results.export.inserts import insert
from floodmark.results.export.notes import FILE, NOTES, ExportNote, RowTally, Written
from floodmark.results.snapshot import Snapshot

_WHOLE = "*"
"""The name in a note for the only partition of a table, whatever the snapshot calls it."""
_NOTES = sa.Table(
    NOTES,
    sa.MetaData(),
    sa.Column("name", sa.String(63), primary_key=True),
    sa.Column("note", definitions.TEXT),
)


def load(
    connection: sa.Connection, snapshot: Snapshot, tables: Sequence[Table], replace: bool
) -> dict[str, Loaded]:
    # Every table is made before any row is written, because MySQL and Oracle commit on CREATE TABLE.
    _NOTES.create(connection, checkfirst=True)
    loaders = [_Loader(connection, snapshot, table) for table in tables]
    ready = [loader.ensure_table(replace) for loader in loaders]
    return {
        table.name: loader.load(replace) if exists else Loaded(0, 0)
        for table, loader, exists in zip(tables, loaders, ready, strict=True)
    }


def is_older_than(connection: sa.Connection, tables: Sequence[Table], batch: int) -> bool:
    """Whether one of the tables was last exported before this batch."""
    if not (batch and sa.inspect(connection).has_table(NOTES)):
        return False
    query = sa.select(_NOTES.c.note).where(_NOTES.c.name.in_([table.name for table in tables]))
    return any(note and note.head.batch < batch for note in map(notes.read_note, connection.scalars(query)))


class _Loader:
    def __init__(self, connection: sa.Connection, snapshot: Snapshot, table: Table) -> None:
        self._connection, self._snapshot, self._source = connection, snapshot, table
        self._table, self._wanted = table, notes.wanted(snapshot, table)
        note = self._note = self._locked_note()
        self._only = next(iter(note.partitions), _WHOLE) if note else _WHOLE
        if not table.partition_column:
            notes.require_free(table, FILE)
            if table.is_whole(snapshot) and not (note and (FILE, "str") in note.columns):
                self._wanted = dict(zip([self._only], self._wanted.values(), strict=False))
            else:
                columns = table.columns | {FILE: str}
                self._table = changed(table, columns=columns, partition_column=PartitionColumn(FILE))
        # A table whose note has no columns keeps the names and types that it has.
        self._strict = not note or bool(note.columns)
        self._sql = definitions.define(self._table, connection.dialect, quoted=self._strict)

    def ensure_table(self, replace: bool) -> bool:
        """False if the results have no columns yet."""
        connection, note = self._connection, self._note
        exists = sa.inspect(connection).has_table(self._table.name)
        if exists and note and note.columns and note.columns != self._table.schema:
            self._follow_columns(note, replace)
        if not self._source.columns:
            return False
        if exists:
            definitions.require_columns(connection, self._table, exact=self._strict)
        else:
            self._sql.create(connection)
        return True

    def load(self, replace: bool) -> Loaded:
        name, snapshot = self._table.name, self._snapshot
        before = self._locked_note()  # Making or altering a table may have released the lock.
        if replace:
            self._connection.execute(self._sql.delete())
        found = self._tallies()
        intact = notes.intact(notes.require_own(before, snapshot, name), found, name) if found else {}
        columns = notes.columns_after(before, self._table)
        partitions = notes.current(intact, self._wanted) if before and before.columns == columns else {}
        for partition in found.keys() - partitions.keys():
            self._connection.execute(self._sql.delete().where(self._within(partition)))
        written = 0
        for partition, (source, checksum) in self._wanted.items():
            if partition not in partitions:
                insert(self._connection, self._table, self._sql, self._rows(partition, source))
                partitions[partition] = Written(
                    checksum, self._tallies(self._within(partition)).get(partition, RowTally())
                )
                written += partitions[partition].tally.rows
        after = ExportNote(snapshot.output, snapshot.head, partitions, columns)
        if after != before:
            self._write(after)
        return Loaded(after.rows, written)

    def _rows(self, partition: str, source: str) -> Iterable[Row]:
        table = self._source
        rows = limits.checked(
            self._connection.dialect.name, table, source, table.rows(self._snapshot, source)
        )
        return rows if self._table is table else ((*row, partition) for row in rows)

    def _follow_columns(self, note: ExportNote, replace: bool) -> None:
        """Empty a table that an export made with other columns, and give it those of today."""
        connection, name, before = self._connection, self._table.name, dict(note.columns)
        if not {column.lower() for column in before} <= definitions.columns_in(connection, name).keys():
            return  # Someone has put another table in its place.
        if not replace:
            rows = connection.execute(sa.select(sa.func.count()).select_from(sa.table(name))).scalar_one()
            notes.require_own(note, self._snapshot, name)
            notes.require_no_more(rows - note.rows, name)
        connection.execute(sa.table(name).delete())
        if self._source.columns:
            definitions.alter(connection, self._sql, before, dict(self._table.schema))
        columns = self._table.schema if self._source.columns else note.columns
        self._write(ExportNote(self._snapshot.output, self._snapshot.head, {}, columns))

    def _locked_note(self) -> ExportNote | None:
        """Lock the table's note, so that another export waits for it or fails on its primary key."""
        name = self._table.name
        query = sa.select(_NOTES.c.note).where(_NOTES.c.name == name)
        query = query.with_for_update().with_hint(_NOTES, "WITH (UPDLOCK)", "mssql")
        if found := self._connection.execute(query).first():
            return notes.read_note(found.note)
        self._connection.execute(_NOTES.insert().values(name=name))
        return None

    def _write(self, note: ExportNote) -> None:
        text = msgspec.json.encode(note).decode()
        self._connection.execute(_NOTES.update().where(_NOTES.c.name == self._table.name).values(note=text))

    def _tallies(self, *where: sa.ColumnElement[bool]) -> dict[str, RowTally]:
        """What each partition really has, whatever the note says."""
        by, columns = self._table.partition_column, self._sql.c
        # SQLAlchemy must not convert the value, since in someone else's row it may be of another type.
        keys = [sa.type_coerce(self._exactly(by), sa.types.NullType())] if by else []
        sums = [sa.func.sum(columns[name]) for name in self._table.counts]
        query = sa.select(sa.func.count(), *sums, *keys).select_from(self._sql).where(*where).group_by(*keys)
        found: dict[str, RowTally] = {}
        for rows, *rest in self._connection.execute(query):
            partition = by.partition_of(rest.pop()) if by else self._only
            if rows:
                so_far = found.get(partition, RowTally())
                found[partition] = RowTally(so_far.rows + rows, so_far.counts + int(sum(filter(None, rest))))
        return found

    def _within(self, partition: str) -> sa.ColumnElement[bool]:
        by = self._table.partition_column
        if not by:
            return sa.true()
        # Only the first of the two can use the column's index.
        bounds = by.bounds(partition)
        return self._sql.c[by.name].between(*bounds) & self._exactly(by).between(*bounds)

    def _exactly(self, by: PartitionColumn) -> sa.ColumnElement[Any]:
        return definitions.exactly(self._sql.c[by.name], self._connection.dialect)
