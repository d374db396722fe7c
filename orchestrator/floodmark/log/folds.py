"""Read the files of batches, whether they are still in their folders or `prune --fold` has packed them.

A fold is a ZIP file of consecutive batches. It is in place before any of their folders is deleted, and gives
way only to a fold of the same batches or more. So a reader that misses a file lists the folds again.
"""

import io
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from floodmark.common.errors import Missing, StorageError, Unreadable
from floodmark.common.findings import Finding
from floodmark.log.layout import BATCHES, FOLDED, MANIFEST, batch_of
from floodmark.storage.base import FileInfo, InputStorage
from floodmark.storage.blocks import BLOCK
from floodmark_tasks import Readable

if TYPE_CHECKING:
    from zipfile import ZipFile

T = TypeVar("T")

_NAME = re.compile(rf"{FOLDED}/(\d+)-(\d+)\.zip")
_READ_AHEAD = 1 << 18


def member_of(path: str) -> str:
    """What a batch's file is called in a fold."""
    return path.removeprefix(f"{BATCHES}/")


class Fold:
    """One version of one ZIP file. Damage to it raises Unreadable."""

    def __init__(self, output: InputStorage, file: FileInfo, batches: range) -> None:
        self._output = output
        self.file = file
        self.batches = batches

    def is_within(self, batches: range) -> bool:
        return batches.start <= self.batches.start and self.batches.stop <= batches.stop

    def sizes(self) -> dict[str, int]:
        """Of its files, by the paths that they had in the output folder."""
        with self._translated():
            return {f"{BATCHES}/{each.filename}": each.file_size for each in self._zip.infolist()}

    def stat(self, path: str) -> FileInfo:
        with self._translated():
            return replace(self.file, path=path, size=self._zip.getinfo(member_of(path)).file_size)

    def open(self, path: str, offset: int) -> IO[bytes]:
        """A copy, so that a fold that is replaced meanwhile fails here and not in the reader's hands."""
        with self._translated(), self._zip.open(member_of(path)) as member:
            copy = tempfile.SpooledTemporaryFile(16 * BLOCK)  # noqa: SIM115
            try:
                shutil.copyfileobj(member, copy, BLOCK)
            except BaseException:
                copy.close()
                raise
        copy.seek(offset)
        return copy

    @cached_property
    def _zip(self) -> "ZipFile":
        from zipfile import ZipFile

        return ZipFile(io.BufferedReader(_Seekable(self._output, self.file), _READ_AHEAD))

    @contextmanager
    def _translated(self) -> Iterator[None]:
        from zipfile import BadZipFile

        try:
            yield
        except KeyError:
            raise Missing("it is not there") from None
        # zipfile raises the last two if a damaged header names a password or another method or encoding.
        except (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
            raise DamagedFold(f"{self._output.url}/{self.file.path} is damaged ({error})") from error
        except OSError as error:
            raise StorageError(
                f"Cannot unpack {self._output.url}/{self.file.path}: {error.strerror or error}. "
                "If the disk is full, set TMPDIR to one with room."
            ) from error


class DamagedFold(Unreadable):
    """The message names the fold."""


class BatchFiles:
    """The output folder for reading. `open` and `stat` find a folded file under the path that it had."""

    def __init__(self, output: InputStorage) -> None:
        self._output = output
        self.listed: list[Fold] = []
        """As of the last `refresh`, in order."""
        self.folds: list[Fold] = []
        """The same, without those that a longer one has replaced."""
        self._has_listed = False

    def refresh(self) -> bool:
        """List the folds. True if they have changed."""
        known, self._has_listed = {fold.file: fold for fold in self.listed}, True
        self.listed = sorted(
            (
                known.get(file) or Fold(self._output, file, range(int(name[1]), int(name[2]) + 1))
                for file in self._output.walk(FOLDED)
                if (name := _NAME.fullmatch(file.path))
            ),
            key=lambda fold: (fold.batches.start, -fold.batches.stop),
        )
        self.folds = []
        for fold in self.listed:
            if not (self.folds and fold.is_within(self.folds[-1].batches)):
                self.folds.append(fold)
        return known.keys() != {fold.file for fold in self.listed}

    def where(self, path: str) -> str:
        """For messages: the path in the output folder, or else the fold and the file's name in it."""
        if not self._has_listed:
            self.refresh()
        fold = self._fold_of(path)
        return f"{fold.file.path}, as {member_of(path)}" if fold else path

    def open(self, path: str, offset: int = 0, size: int = 0) -> AbstractContextManager[IO[bytes]]:
        loose = batch_of(path) and path.endswith(MANIFEST) and not self._fold_of(path)
        opened = self._find(path, lambda place: place.open(path, offset))
        # A stalled run can create a manifest under a number that is folded. The fold overrules it.
        if loose and self.refresh() and self._fold_of(path):
            with opened:
                return self.open(path, offset)
        return opened

    def stat(self, path: str) -> FileInfo | None:
        def stat(place: InputStorage | Fold) -> FileInfo:
            if found := place.stat(path):
                return found
            raise Missing("it is not there")

        try:
            return self._find(path, stat)
        except Unreadable:
            return None

    def local_path(self, path: str) -> Path | None:
        """None for a batch's file, which may be folded while another process is about to open it."""
        return None if batch_of(path) else self._output.local_path(path)

    @property
    def url(self) -> str:
        return self._output.url

    def uri(self, path: str) -> str:
        return self._output.uri(path)

    def walk(
        self, folder: str = "", skip: Callable[[str], bool] | None = None, denied: list[str] | None = None
    ) -> list[FileInfo]:
        return self._output.walk(folder, skip, denied)

    def is_open(self, path: str) -> bool:
        return self._output.is_open(path)

    def check(self, *, writing: bool) -> Iterator[Finding]:
        return self._output.check(writing=writing)

    def _fold_of(self, path: str) -> Fold | None:
        batch = batch_of(path)
        return next((fold for fold in self.folds if batch in fold.batches), None)

    def _find(self, path: str, read: Callable[[InputStorage | Fold], T]) -> T:
        while True:
            places: list[InputStorage | Fold] = [self._output]
            if fold := self._fold_of(path):
                # A manifest in a fold was checked on its way in. Any other file may have been restored since.
                places.insert(0 if path.endswith(MANIFEST) else 1, fold)
            troubles = []
            for place in places:
                try:
                    return read(place)
                except Unreadable as error:
                    troubles.append(error)
            if not (batch_of(path) and self.refresh()):
                raise min(troubles, key=lambda error: isinstance(error, Missing))


class _Seekable(Readable):
    """A stored file as zipfile needs it. It holds nothing open between reads."""

    def __init__(self, storage: InputStorage, file: FileInfo) -> None:
        self._storage = storage
        self._file = file
        self._offset = 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._offset = max(0, offset + (0, self._offset, self._file.size)[whence])
        return self._offset

    def _read(self, size: int) -> bytes:
        if self._offset >= self._file.size:
            return b""
        with self._storage.open(self._file.path, self._offset, size) as stream:
            block = stream.read(size)
        self._offset += len(block)
        return block
