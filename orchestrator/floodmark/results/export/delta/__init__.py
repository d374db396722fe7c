"""Delta tables, on a local disk, in S3 or in HDFS. Only the other modules of this package import drivers."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec

from floodmark.common.errors import SettingsError, missing_extra
from floodmark.jobs.tables import Table
from floodmark.results.export.base import Loaded, Target
from floodmark.results.snapshot import Snapshot
from floodmark.settings.destinations import DELTA
from floodmark.settings.model import scheme_of
from floodmark.settings.places import local_path
from floodmark.storage.base import Storage

LOG = "_delta_log"


class Delta(Target):
    def __init__(self, place: str, names: Sequence[str], open_folder: Callable[[str], Storage]) -> None:
        """One table lies at `place` itself, and each of several in a folder of its name below that."""
        scheme = scheme_of(place)
        if not place or place.startswith(("//", "${")) or scheme not in ("", "file", "s3", "hdfs"):
            raise SettingsError(
                "Write a Delta target as delta:lake/hits, delta:s3://bucket/hits or delta:hdfs:///lake/hits."
            )
        if scheme in ("", "file"):
            place = os.path.realpath(local_path(place))
        root = open_folder(place)
        self.shown, self._root = DELTA + root.url, root
        self.folders = {
            name: root if len(names) == 1 else open_folder(f"{place.removesuffix('/')}/{name}")
            for name in names
        }
        self.files = [folder.url for folder in self.folders.values()]

    def stamp(self) -> object:
        if self._root.local_path("") is None:
            return None
        found = []
        for log in filter(None, (folder.local_path(LOG) for folder in self.folders.values())):
            with suppress(FileNotFoundError):
                found.append(log.stat().st_mtime_ns)
        return found

    def check(self) -> None:
        _require_drivers()
        from floodmark.results.export.delta import ownership
        from floodmark.results.export.delta.log import open_log

        for folder in self.folders.values():
            with open_log(folder) as log:
                ownership.require_usable(log)
                if log.table:
                    ownership.noted_batch(log, log.sizes_and_rows())
            ownership.require_writable(folder)

    def load(self, snapshot: Snapshot, tables: Sequence[Table], *, replace: bool) -> dict[str, Loaded]:
        _require_drivers()
        from floodmark.results.export.delta.update import update

        return {table.name: update(self.folders[table.name], snapshot, table, replace) for table in tables}

    def vacuum(self, *, dry_run: bool) -> dict[str, int]:
        _require_drivers()
        from floodmark.results.export.delta.vacuum import vacuum

        return {
            f"{folder.url}/{file.path}": file.size
            for folder in self.folders.values()
            for file in vacuum(folder, dry_run=dry_run)
        }


def _require_drivers() -> None:
    if not (find_spec("deltalake") and find_spec("pyarrow")):
        raise missing_extra("delta", "A Delta table")
