"""A folder on this machine."""

import errno
import io
import os
import secrets
import shutil
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import IO, cast

from floodmark.common.errors import Missing, NoFolder, StorageError
from floodmark.common.findings import Finding
from floodmark.storage import local_access
from floodmark.storage.access import Readers
from floodmark.storage.base import FileInfo, draft_of
from floodmark.storage.blocks import file_blocks
from floodmark.storage.local_errors import attempt, read_error, storage_error
from floodmark.storage.local_listing import FolderWalk, describe
from floodmark.storage.local_names import from_os, to_os
from floodmark.storage.local_renames import SPENT, rename_if_absent, switch
from floodmark_tasks import Readable


class LocalStorage:
    is_bucket = False

    def __init__(self, root: Path) -> None:
        self._root = os.path.realpath(root)
        self._prefix = os.path.join(self._root, "")

    @property
    def url(self) -> str:
        return from_os(self._root)

    def uri(self, path: str) -> str:
        return "file://" + from_os(self._file(path))

    def local_path(self, path: str) -> Path:
        return Path(self._file(path))

    def walk(
        self, folder: str = "", skip: Callable[[str], bool] | None = None, denied: list[str] | None = None
    ) -> list[FileInfo]:
        self._require_root()
        return FolderWalk(self._root, skip, denied).walk(self._file(folder), folder)

    def stat(self, path: str) -> FileInfo | None:
        file = self._file(path)
        try:
            status = os.lstat(file)
            listed = FolderWalk(self._root).target(file) if stat.S_ISLNK(status.st_mode) else status
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise storage_error("look at", file, error) from error
        if listed and (stat.S_ISREG(listed.st_mode) or stat.S_ISLNK(listed.st_mode)):
            return describe(path, listed)
        return None

    def is_open(self, path: str) -> bool:
        return False

    def open(self, path: str, offset: int = 0, size: int = 0) -> AbstractContextManager[IO[bytes]]:
        file = self._file(path)
        try:
            # Without O_NONBLOCK, a fifo that took the file's place would hang the run.
            descriptor = os.open(file, os.O_RDONLY | os.O_NONBLOCK)
        except OSError as error:
            self._refuse_file_as_root()
            raise read_error(file, error) from error
        reader = _Reader(descriptor, file, offset)
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            reader.close()
            raise Missing("it is no longer a plain file")
        return cast(IO[bytes], reader)

    def parent(self) -> "LocalStorage | None":
        above = os.path.dirname(self._root)
        return LocalStorage(Path(above)) if above != self._root else None

    def readers(self, paths: Collection[str]) -> Readers:
        return local_access.readers_below(self._root, map(self._file, paths))

    def make_folder(self, path: str) -> None:
        with attempt("make", self._file(path)):
            _make_folder(self._file(path))

    def restrict(self, path: str, readers: Readers) -> None:
        file = self._file(path)
        with attempt("keep other users out of", file), suppress(FileNotFoundError):
            local_access.restrict(file, readers)

    def names(self, folder: str) -> list[str]:
        self._refuse_file_as_root()
        with attempt("list", self._file(folder)), suppress(FileNotFoundError):
            return [from_os(name) for name in os.listdir(self._file(folder))]
        return []

    def write(self, path: str, blocks: Iterable[bytes]) -> None:
        file = self._file(path)
        with self._create(file) as out:
            for block in blocks:
                with attempt("write", file):
                    rest = memoryview(block)
                    while rest:
                        rest = rest[out.write(rest) :]
            with attempt("write", file):
                os.fsync(out.fileno())
                _sync(os.path.dirname(file))

    def take(self, file: Path, path: str) -> None:
        target = self._file(path)
        with attempt("write", target):
            # A new file shows which mode and group the umask and the folder give.
            with self._create(target) as out:
                usual = os.fstat(out.fileno())
            if not _move_in(file, target, usual):
                self.write(path, file_blocks(file))

    def create(self, path: str, data: bytes) -> None:
        draft = draft_of(path)
        try:
            self.write(draft, [data])
            with attempt("create", target := self._file(path)):
                rename_if_absent(self._file(draft), target)
                _sync(os.path.dirname(target))
        finally:
            with suppress(StorageError):
                self.delete(draft)

    def require_atomic_commits(self) -> None:
        """A hard link never replaces a file."""

    def switch(self, folder: str, staged: str, leaving: Collection[str]) -> bool:
        with attempt("write", live := self._file(folder)):
            switched = switch(live, self._file(staged), to_os(folder), set(map(to_os, leaving)), _sync)
        if switched:
            self.delete(f"{staged}{SPENT}")
        return switched

    def claim(self, folder: str, into: str) -> None:
        source, parent = self._file(folder), self._file(into)
        target = os.path.join(parent, os.path.basename(source))
        taken = StorageError(f"{from_os(target)} already exists.")
        with attempt("commit", target):
            # rename(2) fails if the target has contents, as another run's batch does, but would replace an
            # empty folder.
            if os.path.lexists(target):
                raise taken
            for inner, _, files in os.walk(source):
                for name in files:
                    _sync(os.path.join(inner, name))
                _sync(inner)
            _make_folder(parent)
            try:
                os.rename(source, target)
            except OSError as error:
                if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
                    raise taken from error
                raise
            _sync_renamed(source, target)

    def move(self, path: str, to: str) -> bool:
        source, target = self._file(path), self._file(to)
        with attempt("write", target):
            try:
                os.lstat(source)
                _make_folder(os.path.dirname(target))
                os.replace(source, target)
            except FileNotFoundError:
                if os.path.lexists(source):
                    raise
                return False
            _sync_renamed(source, target)
        return True

    def delete(self, path: str) -> None:
        file = self._file(path)
        with attempt("delete", file):
            while os.path.isdir(file) and not os.path.islink(file):
                # Another run may be deleting the same folder, or still writing in it.
                shutil.rmtree(file, ignore_errors=True)
                with suppress(FileNotFoundError):
                    shutil.rmtree(file)
            with suppress(FileNotFoundError, NotADirectoryError):
                os.unlink(file)

    def check(self, *, writing: bool) -> Iterator[Finding]:
        try:
            if writing:
                self._try_writing()
            else:
                self._require_root()
                self.names("")
        except StorageError as error:
            yield Finding(self.url, False, str(error))
        else:
            yield Finding(self.url, True, "can be written" if writing else "can be listed")

    def _try_writing(self) -> None:
        self._refuse_file_as_root()
        root = Path(self._root)
        nearest = next(folder for folder in (root, *root.parents) if os.path.exists(folder))
        probe = nearest / f"_floodmark-check-{secrets.token_hex(8)}"
        with attempt("write in", str(nearest)):
            try:
                probe.write_bytes(b"x")
            finally:
                probe.unlink(missing_ok=True)

    def _file(self, path: str) -> str:
        return self._prefix + to_os(path).lstrip("/") if path else self._root

    def _create(self, file: str) -> io.FileIO:
        self._refuse_file_as_root()
        with attempt("write", file):
            _make_folder(os.path.dirname(file))
            return io.FileIO(file, "w")

    def _refuse_file_as_root(self) -> None:
        if os.path.isfile(self._root):
            raise StorageError(f"{self.url} is a file, not a folder. Name a folder.")

    def _require_root(self) -> None:
        self._refuse_file_as_root()
        with attempt("list", self._root):
            try:
                os.stat(self._root)
            except FileNotFoundError:
                raise NoFolder(
                    f"The folder {self.url} does not exist. Make it, or correct the path."
                ) from None


class _Reader(Readable):
    """Translates the errors of each read, so that an OSError in other code is not blamed on the file."""

    def __init__(self, descriptor: int, file: str, offset: int) -> None:
        self._descriptor = descriptor
        self._file = file
        self._offset = offset

    def _read(self, size: int) -> bytes:
        block = b""
        try:
            while len(block) < size and (more := os.pread(self._descriptor, size - len(block), self._offset)):
                block += more
                self._offset += len(more)
        except OSError as error:
            raise read_error(self._file, error) from error
        return block

    def close(self) -> None:
        if not self.closed:
            super().close()
            os.close(self._descriptor)


def _move_in(file: Path, target: str, usual: os.stat_result) -> bool:
    """Rename, unless that is impossible or a copy would come out differently."""
    status = file.lstat()
    alike = (status.st_dev, status.st_uid, status.st_gid) == (usual.st_dev, usual.st_uid, usual.st_gid)
    if not (alike and stat.S_ISREG(status.st_mode) and status.st_nlink == 1):
        return False
    file.chmod(stat.S_IMODE(usual.st_mode))
    _sync(str(file))
    try:
        os.replace(file, target)
    except OSError as error:
        # A rename cannot cross between two mounts, even of the same device.
        if error.errno == errno.EXDEV:
            return False
        raise
    _sync(os.path.dirname(target))
    return True


def _make_folder(folder: str) -> None:
    if os.path.isdir(folder):
        return
    parent = os.path.dirname(folder)
    _make_folder(parent)
    Path(folder).mkdir(exist_ok=True)
    _sync(parent)


def _sync_renamed(source: str, target: str) -> None:
    _sync(os.path.dirname(target))
    # Another run may already have deleted the folder that the source was in.
    with suppress(FileNotFoundError):
        _sync(os.path.dirname(source))


def _sync(file: str) -> None:
    descriptor = os.open(file, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some network file systems cannot sync a folder.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
    finally:
        os.close(descriptor)
