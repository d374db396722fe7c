"""What an export needs from a target."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from floodmark.jobs.tables import Table
from floodmark.results.snapshot import Snapshot


class Loaded(NamedTuple):
    rows: int
    written: int


class Target(ABC):
    """Making one connects to nothing and imports no driver. Every failure is a FloodmarkError."""

    shown: str
    """What messages call it. It holds no password."""
    files: Sequence[str] = ()
    """The URLs of the files and folders that no other target may share."""

    def stamp(self) -> object:
        """What can be seen of its state with no driver, such as a file's size and mtime. None if nothing."""
        return None

    @abstractmethod
    def check(self) -> None:
        """Find the driver and reach the server, changing nothing."""

    @abstractmethod
    def load(self, snapshot: Snapshot, tables: Sequence[Table], *, replace: bool) -> dict[str, Loaded]:
        """Make the tables equal to the snapshot. `replace` allows the loss of rows that others wrote.

        The target calls `Table.as_of` itself, since that can take a look at all result files.
        """

    def vacuum(self, *, dry_run: bool) -> dict[str, int]:
        """Delete the files that it no longer needs to keep. Gives the size of each by its URL."""
        return {}


def as_text(value: object) -> str:
    """A value that is not NULL, for a target that has no types."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, Decimal):
        return f"{value:f}"
    return f"\\x{value.hex()}" if isinstance(value, bytes) else str(value)


def excerpt(text: str) -> str:
    """Enough of a long text to search the input for."""
    return repr(text[:40] + "…" * (len(text) > 40))
