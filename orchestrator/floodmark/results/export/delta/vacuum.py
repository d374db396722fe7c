"""Delete what no version within a table's own retention needs."""

import os

from floodmark.results.export.delta import LOG
from floodmark.results.export.delta.log import DeltaLog, open_log
from floodmark.results.export.delta.ownership import BATCH, require_usable
from floodmark.results.export.delta.plan import extent_in
from floodmark.storage.base import FileInfo, Storage


def vacuum(folder: Storage, *, dry_run: bool) -> list[FileInfo]:
    """A table that floodmark never wrote to is left alone, and so is a file that is none of the table's."""
    with open_log(folder) as log:
        if log.noted(BATCH) is None:
            return []
        require_usable(log)
        spare = _expired(log, sorted(folder.walk()))
    if not dry_run:
        for file in spare:
            folder.delete(file.path)
    return spare


def _expired(log: DeltaLog, files: list[FileInfo]) -> list[FileInfo]:
    """The library decides by names and times, so an empty file in the log's copy stands for each real one."""
    assert log.table
    newest = f"{LOG}/{log.version:020d}.json"
    # The library must not read a stand-in: one of the hint, or of a version that has come meanwhile.
    files = [file for file in files if not (file.path.startswith(f"{LOG}/") and file.path > newest)]
    files = [file for file in files if {"", ".", ".."}.isdisjoint(file.path.replace("\0", "").split("/"))]
    data = [file for file in files if not file.path.startswith(f"{LOG}/")]
    _stand_in(log, data)
    removed = set(log.table.vacuum(dry_run=True))
    # An export that was killed leaves files that no version names.
    removed.update(filter(extent_in, log.table.vacuum(dry_run=True, full=True)))
    oldest_copied = min(f"{LOG}/{name}" for name in os.listdir(log.copy / LOG))[: len(LOG) + 21]
    logs = [file for file in files if file.path.startswith(f"{LOG}/0")]
    _stand_in(log, [file for file in logs if file.path < oldest_copied or (log.copy / file.path).exists()])
    copied = [file for file in logs if (log.copy / file.path).exists()]
    log.table.cleanup_metadata()
    removed.update(file.path for file in copied if not (log.copy / file.path).exists())
    return [file for file in files if file.path in removed]


def _stand_in(log: DeltaLog, files: list[FileInfo]) -> None:
    for file in files:
        (copy := log.copy / file.path).parent.mkdir(parents=True, exist_ok=True)
        copy.touch()
        os.utime(copy, ns=(file.mtime_ms * 10**6,) * 2)
