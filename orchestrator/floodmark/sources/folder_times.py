"""Tell from the change times of local folders that no file was added, renamed or deleted during a listing."""

import os
import time
from pathlib import Path

from floodmark.storage.local_names import to_os

_TICK_NS = 20_000_000
"""A file system's clock may lag by this much."""


class FolderTimes:
    def __init__(self, root: Path) -> None:
        """Make it just before the listing starts."""
        self._root = root
        self._started_ns = time.time_ns() - _TICK_NS
        self._times: dict[str, int] = {}

    def note(self, folder: str) -> None:
        """Call it before the folder is read."""
        self._times[folder] = self._time_of(folder)

    def stood_still(self) -> bool:
        """Whether no folder has changed since the listing began.

        False where that cannot be known, as on a file system that keeps only whole seconds.
        """
        return bool(self._times) and all(
            changed % 10**9 and changed < self._started_ns and changed == self._time_of(folder)
            for folder, changed in self._times.items()
        )

    def _time_of(self, folder: str) -> int:
        try:
            return os.stat(f"{self._root}/{to_os(folder)}").st_ctime_ns
        except OSError:
            return 0
