"""A Delta table's log.

`deltalake` works on a local copy of the log's end, which is the last checkpoint and the versions after it.
Only floodmark's own storages reach the table. So the credentials, Kerberos and the time-outs are those of
the rest of floodmark, and a version is committed as a batch is: by creating its file if that is absent.
"""

import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from floodmark.common.errors import FloodmarkError, Missing, StorageError, Unreadable
from floodmark.results.export.delta import LOG
from floodmark.storage.base import Storage, draft_of
from floodmark.storage.blocks import stored_blocks

CHECKPOINT_EVERY = 10
_POINTER = f"{LOG}/_last_checkpoint"
_VERSIONED = re.compile(r"(\d{20})\.(json|checkpoint\..*)")

Action = Mapping[str, Mapping[str, Any]]


class Overtaken(FloodmarkError):
    """Another writer has committed the version first."""


class _Pointer(msgspec.Struct):
    version: int


class DeltaLog:
    def __init__(self, folder: Storage, copy: Path) -> None:
        self.folder, self.copy = folder, copy
        (copy / LOG).mkdir()
        self._checkpoint = self._pointed_checkpoint()
        start = self._listed_start() if self._checkpoint is None else self._checkpoint
        self.version = start - 1
        """The newest, or -1 if there is no table."""
        while self.fetch(_commit_file(self.version + 1)):
            self.version += 1
        self.table = DeltaTable(copy) if any((copy / LOG).iterdir()) else None
        if self.table:
            self.version = self.table.version()

    def sizes_and_rows(self) -> dict[str, tuple[int, int]]:
        """Of each live data file, by its path as the log spells it."""
        if not self.table:
            return {}
        found = self.table.get_add_actions()
        columns = [found.column(name).to_pylist() for name in ("path", "size_bytes", "num_records")]
        return {path: (size, rows or 0) for path, size, rows in zip(*columns, strict=True)}

    def noted(self, application: str) -> int | None:
        return self.table.transaction_version(application) if self.table else None

    def draft(self, actions: Sequence[Action]) -> None:
        """Add a version to the copy alone, and have the library read it."""
        self.version += 1
        (self.copy / _commit_file(self.version)).write_bytes(msgspec.json.Encoder().encode_lines(actions))
        self.table = DeltaTable(self.copy)

    def commit(self) -> None:
        """Publish the draft. After any error but Overtaken, it may still have been published."""
        path = _commit_file(self.version)
        ours = (self.copy / path).read_bytes()
        try:
            self.folder.create(path, ours)
        except StorageError:
            # A lost reply looks like a lost race.
            if not self.fetch(path):
                raise
            if (self.copy / path).read_bytes() != ours:
                raise Overtaken("Other writers keep changing the table. Try again.") from None

    def keep_checkpoint(self) -> None:
        """Write one if it is due, which it also is if an earlier export died before it could."""
        if not self.table or self.version < (self._checkpoint or 0) + CHECKPOINT_EVERY:
            return
        self.table.create_checkpoint()
        path = _checkpoint_file(self.version)
        try:
            self.folder.create(path, (self.copy / path).read_bytes())
        except StorageError:
            if not self.folder.stat(path):
                raise
        # Readers take this file only as a hint, so it does no harm if a slow export puts an older one back.
        self.folder.write(hidden := draft_of(_POINTER), [(self.copy / _POINTER).read_bytes()])
        self.folder.move(hidden, _POINTER)

    def fetch(self, path: str) -> bool:
        """Copy one of the table's files. False if it is missing."""
        draft = self.copy / ".fetching"
        try:
            with draft.open("wb") as out:
                out.writelines(stored_blocks(self.folder, path))
            draft.rename(self.copy / path)
        except Missing:
            return False
        except Unreadable as error:
            raise StorageError(f"Cannot read {self.folder.url}/{path}: {error}.") from error
        finally:
            draft.unlink(missing_ok=True)
        return True

    def _pointed_checkpoint(self) -> int | None:
        """Fetch the checkpoint that the hint names. That spares a listing, which grows with the log."""
        version = None
        if self.fetch(_POINTER):
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                version = msgspec.json.decode((self.copy / _POINTER).read_bytes(), type=_Pointer).version
            (self.copy / _POINTER).unlink()
        # The oldest versions expire first, so while a checkpoint's version is there, no later one is gone.
        if version is None or not self.folder.stat(_commit_file(version)):
            return None
        return version if self.fetch(_checkpoint_file(version)) else None

    def _listed_start(self) -> int:
        """Fetch the newest checkpoint of any form and all after it. Gives the first version that is left."""
        found = [each for each in map(_VERSIONED.fullmatch, self.folder.names(LOG)) if each]
        first = max((int(each[1]) for each in found if each[2] != "json"), default=0)
        wanted = [each for each in found if int(each[1]) >= first]
        for each in wanted:
            self.fetch(f"{LOG}/{each[0]}")
        return max((int(each[1]) + 1 for each in wanted), default=0)


@contextmanager
def open_log(folder: Storage) -> Iterator[DeltaLog]:
    with tempfile.TemporaryDirectory(prefix="floodmark-delta-") as copy:
        try:
            yield DeltaLog(folder, Path(copy))
        except DeltaError as error:
            cause = " ".join(str(error).replace(copy, folder.url).split())[:500].rstrip(".")
            raise FloodmarkError(
                f"deltalake cannot use the log of {folder.url}: {cause}. "
                "Export elsewhere, or delete that folder to have the table written afresh."
            ) from None


def _commit_file(version: int) -> str:
    return f"{LOG}/{version:020d}.json"


def _checkpoint_file(version: int) -> str:
    return f"{LOG}/{version:020d}.checkpoint.parquet"
