"""Write the pack in which a built-in job keeps what each range added.

`floodmark/jobs/range_packs.py` describes the pack.
"""

from __future__ import annotations

from pathlib import Path

BY_RANGE = "_ranges"
"""The name of the file in which `split` may pack the partials of the single ranges."""


class PackWriter:
    """Collects a pack while a job's sorted output is split. The bad lines' records sort first."""

    def __init__(self, folder: Path, wanted: bool) -> None:
        self._file = folder / BY_RANGE
        self._wanted = wanted
        self.add(b"")

    def add(self, records: bytes) -> None:
        if self._wanted:
            with self._file.open("ab") as pack:
                pack.write(records)

    def add_rejects(self, records: bytes) -> None:
        """Only the slot and the reason of each."""
        self.add(b"".join(b"%b\t%b\n" % (*each.split(b"\t", 2)[:2],) for each in records.split(b"\n")[:-1]))
