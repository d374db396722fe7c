"""What a database remembers of the exports into a table, and what the next one must therefore do."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct

from floodmark.errors import SettingsError
from floodmark.records import Checksum, Head
from floodmark.results.export.snapshot import Snapshot

NOTES = "floodmark_exports"
_REMEDY = (
    "Nothing was changed. Export beside it with a prefix (--prefix calls_), "
    "or give up its rows with `floodmark export --replace`."
)


class Tally(Struct, frozen=True, array_like=True):
    rows: int = 0
    counts: int = 0
    """The sum of the columns that count."""


class Held(Struct, frozen=True):
    checksum: Checksum | None
    """Of the partition's total. None while its rows are being replaced, where there are no transactions."""
    tally: Tally


class Holding(Struct, frozen=True, rename={"partitions": "shelves"}):
    """The note about one table, which is kept beside its rows."""

    output: str
    head: Head
    partitions: dict[str, Held]

    @property
    def rows(self) -> int:
        return sum(held.tally.rows for held in self.partitions.values())


def read_holding(text: str | bytes | None) -> Holding | None:
    """A note that cannot be read vouches for no rows."""
    try:
        return msgspec.json.decode(text or "", type=Holding)
    except msgspec.DecodeError:
        return None


def own(holding: Holding | None, snapshot: Snapshot, table: str) -> Holding:
    """The note about a table that has rows, if this output wrote them."""
    if holding is None:
        raise SettingsError(f"Table {table} has rows that floodmark did not write. {_REMEDY}")
    if not snapshot.follows(holding.head):
        which = "another output" if holding.output != snapshot.output else "an earlier or other folder at"
        raise SettingsError(
            f"Table {table} has the results of {which} {holding.output}, up to its batch "
            f"{holding.head.batch}. {_REMEDY}"
        )
    return holding


def intact(holding: Holding, found: Mapping[str, Tally], table: str) -> dict[str, Held]:
    """The partitions whose rows are still as they were written."""
    noted = {partition: held.tally for partition, held in holding.partitions.items()}
    if extra := sum(
        max(0, tally.rows - noted.get(partition, Tally()).rows) for partition, tally in found.items()
    ):
        raise SettingsError(f"Table {table} has more rows than floodmark wrote, by {extra:,}. {_REMEDY}")
    return {
        partition: held
        for partition, held in holding.partitions.items()
        if found.get(partition, Tally()) == held.tally
    }


def current(partitions: Mapping[str, Held], snapshot: Snapshot) -> dict[str, Held]:
    """Those that need no writing."""
    wanted = snapshot.partitions
    return {
        name: held for name, held in partitions.items() if name in wanted and held.checksum == wanted[name]
    }
