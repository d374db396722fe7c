"""What floodmark needs from a place where files live."""

import secrets
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Protocol

from msgspec import Struct

from floodmark.common.findings import Finding
from floodmark.storage.access import Readers as Readers


class FileInfo(Struct, frozen=True, order=True, array_like=True, gc=False):
    """One line of a listing. While it stays equal, floodmark takes the file to be unchanged."""

    path: str
    size: int
    mtime_ms: int
    file_id: int
    """Survives a rename and an append, and may be reused. 0 where the storage has none."""
    stamp: int | str
    """Whatever else changes with the file or with who may read it: ctime, owner and mode, ETag."""


class InputStorage(Protocol):
    """A folder to read. Paths are relative to it, joined with "/", and always valid Unicode.

    Trouble with one file raises Unreadable or Missing, and any other trouble StorageError.
    """

    @property
    def url(self) -> str:
        """The folder, as messages show it and as pipelines compare it. No final slash."""

    def uri(self, path: str) -> str:
        """What Hadoop calls the file: `file:///…` or `hdfs://…`, not percent-encoded."""

    def local_path(self, path: str) -> Path | None:
        """Where other processes on this machine can open the file, if they can."""

    def walk(
        self, folder: str = "", skip: Callable[[str], bool] | None = None, denied: list[str] | None = None
    ) -> list[FileInfo]:
        """Every file at any depth under `folder`, in any order, except in folders whose path `skip` accepts.

        A root that is missing, or any folder that cannot be listed, is an error and never an empty
        listing. A `folder` that is missing under a root that exists has no files. If the list `denied`
        is given, the folders below the root that this user may not list are added to it instead.
        """

    def stat(self, path: str) -> FileInfo | None:
        """The file as `walk` would list it, or None if there is no such file."""

    def is_open(self, path: str) -> bool:
        """Whether a writer is known to hold the file open."""

    def open(self, path: str, offset: int = 0, size: int = 0) -> AbstractContextManager[IO[bytes]]:
        """The stored bytes from `offset` on. `read(n)` gives fewer than n bytes only at the end.

        A `size` above 0 says that no more will be read, which spares a server from sending more.
        """

    def check(self, *, writing: bool) -> Iterator[Finding]:
        """Try each thing that a run relies on, leaving nothing behind. Does not raise."""


class Folder(InputStorage, Protocol):
    """A folder as its file system has it, with nothing laid over it."""

    is_bucket: bool
    """It is in an object store. There a write is atomic, a folder exists only while it has a file, and each
    request is slow and costs money."""

    def parent(self) -> "Folder | None":
        """The folder that holds this one. Asking for it connects to nothing."""

    def readers(self, paths: Collection[str]) -> Readers:
        """Who may read all these files or folders, by their modes and those of the folders down to them.

        This folder counts, but none above it. A path that is missing keeps nobody out.
        """


def folders_above(folder: Folder) -> Iterator[Folder]:
    """The nearest first."""
    while above := folder.parent():
        yield (folder := above)


def draft_of(path: str) -> str:
    """A hidden name beside a file, which no other writer has."""
    folder, slash, name = path.rpartition("/")
    return f"{folder}{slash}.{name}.{secrets.token_hex(8)}"


class Storage(Folder, Protocol):
    """A folder to read and write. Each write makes the parent folders that it needs."""

    def names(self, folder: str) -> list[str]:
        """The files and folders directly in `folder`; none if it is missing."""

    def write(self, path: str, blocks: Iterable[bytes]) -> None:
        """Create or overwrite a file, durably but not atomically. An error from `blocks` passes through."""

    def take(self, file: Path, path: str) -> None:
        """Like `write`, from a local file that the caller no longer needs and that may be moved."""

    def create(self, path: str, data: bytes) -> None:
        """Create a file if it is absent, atomically and durably. A crash can leave a hidden file beside it.

        Changes nothing and raises StorageError if that name is taken. The same error can hide a
        creation that worked, so the caller learns the outcome by looking.
        """

    def require_atomic_commits(self) -> None:
        """Refuse a server on which two racing runs could both `create` one file. It leaves nothing behind."""

    def claim(self, folder: str, into: str) -> None:
        """Like `create`, but rename `folder`, which is not empty, to `into/<its name>`.

        Formats 1 and 2 commit in this way, so the batch that upgrades such an output must too.
        """

    def switch(self, folder: str, staged: str, leaving: Collection[str]) -> bool:
        """In one step, give `folder` the files under `<staged>/<folder>`, and take out those in `leaving`.

        `staged` is then gone, and a repeat changes nothing, however late it comes. Returns False, with
        nothing changed, if this storage cannot do it.
        """

    def move(self, path: str, to: str) -> bool:
        """Rename a file over whatever file is at `to`, atomically and durably. False if `path` is missing.

        In a bucket, a crash can leave the file under both names.
        """

    def delete(self, path: str) -> None:
        """Remove a file, or a folder with all that it holds. One that is missing is no error."""

    def make_folder(self, path: str) -> None:
        """For a folder that must be closed before anything is written in it. It may exist already."""

    def restrict(self, path: str, readers: Readers) -> None:
        """Close a file or folder to all but its owner and `readers`. One that is missing is no error."""
