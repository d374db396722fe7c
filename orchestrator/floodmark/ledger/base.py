"""What floodmark needs from the index of committed batches."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from msgspec import Struct

from floodmark.common.findings import Finding
from floodmark.log.records import Head, LastRun
from floodmark.storage.access import Readers

SCRIPT_ROW = "checkRaw"
"""Where a team's own watermark script usually keeps its time."""


class Entry(Struct, frozen=True, order=True, gc=False):
    """One fact of an index. Of the entries with the same key and member, that of the highest batch holds."""

    key: str
    member: str
    batch: int
    value: bytes


class Unfinished(Struct, frozen=True):
    """A run that has noted its start and not its end."""

    started_ms: int
    is_alive: bool


class Ledger(Protocol):
    """One pipeline's index. All but its notes of how runs ended can be rebuilt from the manifests.

    Making one connects to nothing, and reading one that does not exist finds it empty and creates
    nothing. Every failure raises LedgerError.
    """

    @property
    def url(self) -> str: ...

    def lock(self) -> AbstractContextManager[None]:
        """Hold the pipeline, or raise Busy at once. A dead holder does not keep it for long."""

    def head(self) -> Head | None: ...

    def advance(self, expected: Head | None, new: Head) -> bool:
        """Set the head if it still is `expected`. Returns whether it now is `new`."""

    def put(self, index: str, entries: Sequence[Entry]) -> None:
        """Add entries to an index. Writing one again, however late, does no harm."""

    def get(self, index: str, keys: Collection[str]) -> list[Entry]:
        """The entries that hold for these keys, in any order."""

    def scan(self, index: str, prefix: str, after: str, limit: int) -> list[Entry]:
        """The entries that hold for the next keys that start with `prefix`, in the order of their keys.

        They follow the key `after`, if that is not empty. There are at most `limit` keys, and none only at
        the end.
        """

    def unlink(self, index: str, key: str, members: Collection[str]) -> None:
        """Delete some of a key's entries that have the batch 0. A late `put` may bring them back."""

    def drop(self, head: Head) -> None:
        """Delete the index of a head that has been replaced."""

    def discard(self) -> None:
        """Put a damaged ledger out of the way, so that it can be made afresh."""

    def restrict(self, readers: Readers) -> None:
        """Close a ledger to all but `readers`, unless it serves another pipeline that has a batch."""

    def last_run(self) -> LastRun | None: ...

    def note_run(self, run: LastRun) -> None: ...

    def note_start(self, started_ms: int | None) -> None:
        """Only for the holder of the lock. None takes the note away."""

    def unfinished_run(self) -> Unfinished | None:
        """The run whose start is noted. It is alive while anyone holds the lock."""

    def script_watermark(self, row: str = SCRIPT_ROW) -> int | None:
        """The time that a team's own watermark script keeps in this row, in epoch milliseconds."""

    def check(self) -> Iterator[Finding]:
        """Try each thing that a run relies on. Does not raise."""

    def close(self) -> None:
        """Close the connections. The next call makes new ones."""
