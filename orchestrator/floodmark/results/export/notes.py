"""What a database remembers of the exports into a table, and what the next one must therefore do."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct

from floodmark.errors import SettingsError
from floodmark.records import Checksum, Head
from floodmark.results.snapshot import Snapshot

NOTES = "floodmark_exports"
_REMEDY = (
    "Nothing was changed. Export beside it with a prefix (--prefix calls_), "
    "or give up its rows with `floodmark export --replace`."
)


class Tally(Struct, frozen=True, array_like=True):
    rows: int = 0
    counts: int = 0
    """The sum of the columns in `Table.counts`."""


class Written(Struct, frozen=True):
    checksum: Checksum | None
    """The checksum of the partition's total. In HBase it is None while the rows are being replaced."""
    tally: Tally


class Note(Struct, frozen=True, rename={"partitions": "shelves"}):
    """The note about one table, which is kept beside its rows."""

    output: str
    head: Head
    partitions: dict[str, Written]

    @property
    def rows(self) -> int:
        return sum(written.tally.rows for written in self.partitions.values())


def read_note(text: str | bytes | None) -> Note | None:
    """None if there is no note, or it cannot be read."""
    try:
        return msgspec.json.decode(text or "", type=Note)
    except msgspec.DecodeError:
        return None


def require_own(note: Note | None, snapshot: Snapshot, table: str) -> Note:
    """Refuse a table that has rows unless its note says that this output wrote them."""
    if note is None:
        raise SettingsError(f"Table {table} has rows that floodmark did not write. {_REMEDY}")
    if not snapshot.follows(note.head):
        which = "another output" if note.output != snapshot.output else "an earlier or other folder at"
        raise SettingsError(
            f"Table {table} has the results of {which} {note.output}, up to its batch "
            f"{note.head.batch}. {_REMEDY}"
        )
    return note


def intact(note: Note, found: Mapping[str, Tally], table: str) -> dict[str, Written]:
    """The partitions whose rows are still as they were written."""
    noted = {partition: written.tally for partition, written in note.partitions.items()}
    if extra := sum(
        max(0, tally.rows - noted.get(partition, Tally()).rows) for partition, tally in found.items()
    ):
        raise SettingsError(f"Table {table} has more rows than floodmark wrote, by {extra:,}. {_REMEDY}")
    return {
        partition: written
        for partition, written in note.partitions.items()
        if found.get(partition, Tally()) == written.tally
    }


def current(partitions: Mapping[str, Written], snapshot: Snapshot) -> dict[str, Written]:
    """The partitions whose totals have not changed since they were written."""
    wanted = snapshot.partitions
    return {
        name: written
        for name, written in partitions.items()
        if name in wanted and written.checksum == wanted[name]
    }
