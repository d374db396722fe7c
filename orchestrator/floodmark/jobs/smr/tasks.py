"""An input file, and what mapping it gives."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from floodmark.common.errors import FloodmarkError
from floodmark.storage.base import InputStorage
from floodmark.storage.blocks import stored_blocks, stored_range
from floodmark.storage.local_names import to_os

BLOCK = 1 << 18
Log = Callable[[str], object]


class SmrTask(NamedTuple):
    uri: str
    size: int
    storage: InputStorage
    path: str
    exact: bool = False
    """Map a copy of the first `size` bytes, and not the file as it is by then."""

    def blocks(self) -> Iterator[bytes]:
        if self.exact:
            return stored_range(self.storage, self.path, 0, self.size)
        return stored_blocks(self.storage, self.path)

    @property
    def name(self) -> str:
        return to_os(self.path.rpartition("/")[2])


def task_for(storage: InputStorage, path: str, size: int, *, exact: bool = False, name: str = "") -> SmrTask:
    """`name` is the path to show, if that is another."""
    return SmrTask(to_os(storage.uri(name or path)), size, storage, path, exact)


class MapFailed(FloodmarkError):
    """One attempt at one file failed."""


class Lost(FloodmarkError):
    """The mapper's machine is gone, through no fault of the file."""


class Mapper(Protocol):
    def prepare(self) -> None:
        """Wait until it can take a file, so that no file waits for a machine that is slow to start."""

    def map(self, task: SmrTask, output: IO[bytes]) -> None:
        """Write whole lines. After an error, what was written is worthless, but the mapper can go on."""

    def close(self) -> None:
        """Tell its process that there are no more files."""


@contextmanager
def saved(blocks: Iterable[bytes], name: str, scratch: Path) -> Iterator[str]:
    """A temporary file. Its name ends as the original's does, since jobs tell formats by that."""
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
        short = name[-60:] if len(os.fsencode(name)) > 255 else name
        file = os.path.join(folder, short if short.strip(".") else "input")
        with open(file, "wb") as copy:
            copy.writelines(blocks)
        yield file
