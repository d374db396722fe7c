"""A zip archive is read as a folder: `logs.zip/monday.log` is a file like any other."""

import io
import re
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

from floodmark.common.errors import FloodmarkError, Missing, Unreadable
from floodmark.common.findings import Finding
from floodmark.storage.base import FileInfo, InputStorage
from floodmark_tasks import Readable

if TYPE_CHECKING:
    from zipfile import ZipFile, ZipInfo

_FOLDER = re.compile(r"\.zip(?=/)", re.IGNORECASE)
_STORED, _DEFLATED = 0, 8


def is_zip(path: str) -> bool:
    return path[-4:].lower() == ".zip"


def among(paths: Collection[str]) -> list[str]:
    """The paths that are named like zip archives.

    Most inputs have none, which one search of all their names shows.
    """
    return list(filter(is_zip, paths)) if may_be_member("/".join([*paths, ""])) else []


def may_be_member(path: str) -> bool:
    """Whether the path may lie in a zip archive.

    It need not, since a real folder can have such a name too.
    """
    return ".zip/" in path.lower()


def members_in(storage: InputStorage, path: str, size: int, most: int) -> dict[str, "ZipInfo"]:
    """By their paths in the archive. `most` is how many bytes they may hold together."""
    with _Seeker(storage, path, size) as stored:
        members = _directory(stored)[1]
    if sum(member.file_size for member in members.values()) > most:
        raise Unreadable("it unpacks to as much as a decompression bomb; if it is sound, deliver it unpacked")
    return members


def describe(archive: FileInfo, name: str, member: "ZipInfo") -> FileInfo:
    return FileInfo(f"{archive.path}/{name}", member.file_size, archive.mtime_ms, 0, member.CRC)


class WithMembers:
    """An input in which the members of zip archives can be opened. `walk` still lists the archives."""

    def __init__(self, storage: InputStorage) -> None:
        self._storage = storage
        self._last = threading.local()
        """The archive that this thread read last, so that its directory is not parsed for each member."""

    @property
    def url(self) -> str:
        return self._storage.url

    def uri(self, path: str) -> str:
        return f"{'zip:' if self._archive(path) else ''}{self._storage.uri(path)}"

    def local_path(self, path: str) -> Path | None:
        return None if self._archive(path) else self._storage.local_path(path)

    def walk(
        self, folder: str = "", skip: Callable[[str], bool] | None = None, denied: list[str] | None = None
    ) -> list[FileInfo]:
        return self._storage.walk(folder, skip, denied)

    def stat(self, path: str) -> FileInfo | None:
        if not (archive := self._archive(path)):
            return self._storage.stat(path)
        name = path[len(archive.path) + 1 :]
        try:
            with self._opened(archive) as (_, members):
                return describe(archive, name, members[name]) if name in members else None
        except Unreadable:
            return None

    def is_open(self, path: str) -> bool:
        """Whether a writer holds the file open.

        A member never is, since an archive has no members until its writer is done.
        """
        return not self._archive(path) and self._storage.is_open(path)

    def open(self, path: str, offset: int = 0, size: int = 0) -> AbstractContextManager[IO[bytes]]:
        archive = self._archive(path)
        return self._member(archive, path, offset) if archive else self._storage.open(path, offset, size)

    def check(self, *, writing: bool) -> Iterator[Finding]:
        return self._storage.check(writing=writing)

    def _archive(self, path: str) -> FileInfo | None:
        if not may_be_member(path):
            return None
        found = (self._storage.stat(path[: folder.end()]) for folder in _FOLDER.finditer(path))
        return next(filter(None, found), None)

    @contextmanager
    def _opened(self, archive: FileInfo) -> Iterator[tuple["ZipFile", dict[str, "ZipInfo"]]]:
        last = self._last
        if getattr(last, "archive", None) != archive:
            with _Seeker(self._storage, archive.path, archive.size) as stored:
                last.archive, last.stored, last.directory = archive, stored, _directory(stored)
        with last.stored:
            yield last.directory

    @contextmanager
    def _member(self, archive: FileInfo, path: str, offset: int) -> Iterator[IO[bytes]]:
        with self._opened(archive) as (zipped, members):
            if not (member := members.get(path[len(archive.path) + 1 :])):
                raise Missing("it is not there")
            if member.flag_bits & 1 or member.compress_type not in (_STORED, _DEFLATED):
                raise Unreadable("it is encrypted, or packed by another method than deflate; unpack it")
            with _as_unreadable():
                stream = zipped.open(member)
                stream.seek(offset)
            with stream:
                yield io.BufferedReader(_Member(stream))


@contextmanager
def _as_unreadable() -> Iterator[None]:
    try:
        yield
    except FloodmarkError:
        raise
    except Exception as error:
        # For a damaged archive, zipfile raises errors of at least six kinds.
        raise Unreadable(
            f"it is not a sound zip archive ({error}); deliver it again, or unpack it"
        ) from error


def _directory(stored: "_Seeker") -> tuple["ZipFile", dict[str, "ZipInfo"]]:
    from zipfile import ZipFile

    with _as_unreadable():
        zipped = ZipFile(stored)
    members: dict[str, ZipInfo] = {}
    for member in zipped.infolist():
        # Windows has written backslashes, and `zip -r x .` writes "./", which would make a name hidden.
        names = re.split(r"[/\\]", member.filename)
        path = "/".join(name for name in names if name not in ("", ".", ".."))
        if names[-1] and members.setdefault(path or "unnamed", member) is not member:
            raise Unreadable(f"it has two members called {path!r}; unpack it, and keep the right one")
    return zipped, members


class _Member(Readable):
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def _read(self, size: int) -> bytes:
        with _as_unreadable():
            return self._stream.read(size)


class _Seeker:
    """A stored file for zipfile, which seeks. Leaving a `with` block closes it until it is next read."""

    def __init__(self, storage: InputStorage, path: str, size: int) -> None:
        self._storage = storage
        self._path = path
        self._size = size
        self._position = 0
        self._stream: IO[bytes] | None = None
        self._closer = ExitStack()

    def __enter__(self) -> "_Seeker":
        return self

    def __exit__(self, *_: object) -> None:
        self._stream = None
        self._closer.close()

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = 0, /) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("it is too short")
        if position != self._position:
            self.__exit__()
        self._position = position
        return position

    def read(self, size: int = -1, /) -> bytes:
        left = max(0, self._size - self._position)
        if self._stream is None:
            self._stream = self._closer.enter_context(self._storage.open(self._path, self._position, left))
        block = self._stream.read(left if size < 0 else min(size, left))
        self._position += len(block)
        return block
