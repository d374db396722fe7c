"""What a database remembers of the exports into a table, and what the next one must therefore do."""

import hashlib
from collections.abc import Mapping
from typing import NamedTuple

import msgspec
from msgspec import Struct

from floodmark.common.errors import SettingsError
from floodmark.common.remedies import Remedy
from floodmark.jobs.tables import Table
from floodmark.log.records import Checksum, Head
from floodmark.results.snapshot import Snapshot

NOTES = "floodmark_exports"
FILE = "floodmark_file"
"""The column that names each row's partition, if the table has none that tells it."""
_LONGEST_NAME = 255
_REMEDY = (
    "Nothing was changed. Export beside it with --name calls or --prefix calls_, "
    f"or give up its rows with {Remedy('export', '--replace')}."
)


class RowTally(Struct, frozen=True, array_like=True):
    rows: int = 0
    counts: int = 0
    """The sum of the columns in `Table.counts`."""


class Written(Struct, frozen=True):
    checksum: Checksum | None
    """The checksum of the partition's total. In HBase it is None while the rows are being replaced."""
    tally: RowTally


class ExportNote(Struct, frozen=True, omit_defaults=True, rename={"partitions": "shelves"}):
    """The note about one table, which is kept beside its rows."""

    output: str
    head: Head
    partitions: dict[str, Written]
    columns: list[tuple[str, str]] = []
    """`Table.schema`. The note of a table of totals may have none, and then stays so."""

    @property
    def rows(self) -> int:
        return sum(written.tally.rows for written in self.partitions.values())


class Wanted(NamedTuple):
    source: str
    """The name by which the snapshot knows the partition."""
    checksum: Checksum


def wanted(snapshot: Snapshot, table: Table) -> dict[str, Wanted]:
    """The table's partitions, by names that fit in an indexed column."""
    return {_short(name): Wanted(name, found) for name, found in table.partitions(snapshot).items()}


def _short(name: str) -> str:
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[:200]}+{hashlib.sha256(name.encode()).hexdigest()[:32]}"


def columns_after(note: ExportNote | None, table: Table) -> list[tuple[str, str]]:
    """The columns for the next note. Rows that were written under other ones are out of date."""
    return [] if note and not note.columns else table.schema


def require_free(table: Table, column: str) -> None:
    if column in map(str.lower, table.columns):
        raise SettingsError(f"The export needs the name {column} for a column of its own. Rename the job's.")


def read_note(text: str | bytes | None) -> ExportNote | None:
    """None if there is no note, or it cannot be read."""
    try:
        return msgspec.json.decode(text or "", type=ExportNote)
    except msgspec.DecodeError:
        return None


def require_own(note: ExportNote | None, snapshot: Snapshot, table: str) -> ExportNote:
    """Refuse a table that has rows unless its note says that this output wrote them."""
    if note is None:
        raise SettingsError(f"Table {table} has rows that floodmark did not write. {_REMEDY}")
    if not snapshot.history.has(note.head):
        which = "another output" if note.output != snapshot.output else "an earlier or other folder at"
        raise SettingsError(
            f"Table {table} has the results of {which} {note.output}, up to its batch "
            f"{note.head.batch}. {_REMEDY}"
        )
    return note


def require_no_more(extra: int, table: str) -> None:
    if extra > 0:
        raise SettingsError(f"Table {table} has more rows than floodmark wrote, by {extra:,}. {_REMEDY}")


def intact(note: ExportNote, found: Mapping[str, RowTally], table: str) -> dict[str, Written]:
    """The partitions whose rows are still as they were written."""
    noted = {partition: written.tally for partition, written in note.partitions.items()}
    extras = (tally.rows - noted.get(partition, RowTally()).rows for partition, tally in found.items())
    require_no_more(sum(extra for extra in extras if extra > 0), table)
    return {
        partition: written
        for partition, written in note.partitions.items()
        if found.get(partition, RowTally()) == written.tally
    }


def current(partitions: Mapping[str, Written], wanted: Mapping[str, Wanted]) -> dict[str, Written]:
    """The partitions whose totals have not changed since they were written."""
    return {
        name: written
        for name, written in partitions.items()
        if name in wanted and written.checksum == wanted[name].checksum
    }
