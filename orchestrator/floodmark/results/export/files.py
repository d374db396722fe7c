"""A file, local, in HDFS or in S3. It is written under a hidden name, and renamed when it is whole."""

import shutil
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from floodmark.common.errors import SettingsError, missing_extra
from floodmark.jobs.tables import Table
from floodmark.results.export.base import Loaded, Target
from floodmark.results.export.formats import Format
from floodmark.results.snapshot import Snapshot
from floodmark.storage.base import Storage
from floodmark.storage.local_access import prepare_draft


class File(Target):
    def __init__(self, folder: Storage, name: str, form: Format) -> None:
        self._folder, self._name, self._form = folder, name, form
        self.shown = f"{folder.url.rstrip('/')}/{name}"
        self.files = [self.shown]

    def stamp(self) -> object:
        found = self._folder.stat(self._name)
        return (found.size, found.mtime_ms) if found else ()

    def check(self) -> None:
        if self._form.library and not find_spec(self._form.library):
            raise missing_extra(self._form.name, f"A .{self._form.name} file")
        local = self._folder.local_path(self._name)
        if local and local.exists() and not local.is_file():
            raise SettingsError("That is a folder or a device. Name a file.")

    def load(self, snapshot: Snapshot, tables: Sequence[Table], *, replace: bool) -> dict[str, Loaded]:
        self.check()
        tables = [table.as_of(snapshot) for table in tables]
        folder, local = self._folder, self._folder.local_path(self._name)
        if local:
            local.parent.mkdir(parents=True, exist_ok=True)
        hidden = f".{self._name[:50]}.floodmark-{snapshot.head.output_id[:8]}-"
        for left in folder.names(""):
            if left.startswith(hidden):
                folder.delete(left)
        # The draft is written beside the file, since /tmp may be small.
        work = Path(tempfile.mkdtemp(prefix=hidden, dir=local and local.parent))
        try:
            rows = self._form.write(work / "draft", snapshot, tables)
            if local:
                folder.take(work / "draft", f"{work.name}/whole")
                prepare_draft(work / "whole", local, snapshot.readers, snapshot.audience.narrowed_ms)
            else:
                folder.make_folder(work.name)
                folder.restrict(work.name, snapshot.readers)
                folder.take(work / "draft", f"{work.name}/whole")
                folder.restrict(f"{work.name}/whole", snapshot.readers)
            if not folder.move(f"{work.name}/whole", self._name):
                raise FileNotFoundError("Another export to this file began meanwhile")
        finally:
            shutil.rmtree(work, ignore_errors=True)
            folder.delete(work.name)
        return {name: Loaded(count, count) for name, count in rows.items()}
