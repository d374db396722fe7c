"""What floodmark needs from the index of committed batches."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from floodmark.findings import Finding
from floodmark.records import Head, LastRun, Row

SCRIPT_ROW = "checkRaw"
"""Where a team's own watermark script usually keeps its time."""


class Ledger(Protocol):
    """One pipeline's index. All but the last run can be rebuilt from the manifests.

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

    def put(self, output_id: str, rows: Sequence[Row]) -> None:
        """Store rows under (output id, path, batch). Writing a row again does no harm."""

    def lookup(self, output_id: str, paths: Collection[str]) -> list[Row]:
        """Every row of these paths, in any order."""

    def scan(self, output_id: str) -> list[Row]:
        """Every row, in any order."""

    def paths_with(self, output_id: str, digests: Collection[str]) -> set[str]:
        """For each content digest, the path of the row last put whose share has it, if there is one."""

    def last_run(self) -> LastRun | None: ...

    def note_run(self, run: LastRun) -> None: ...

    def script_watermark(self, row: str = SCRIPT_ROW) -> int | None:
        """The time that a team's own watermark script keeps in this row, in epoch milliseconds."""

    def check(self) -> Iterator[Finding]:
        """Try each thing that a run relies on. Does not raise."""

    def close(self) -> None:
        """Close the connections. The next call makes new ones."""
