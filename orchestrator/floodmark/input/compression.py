"""Read a file's content: its stored bytes, decompressed as Hadoop would, by the name's ending."""

import io
import zlib
from collections.abc import Iterator
from typing import IO

from floodmark.errors import Unreadable
from floodmark.storage.base import InputStorage
from floodmark.storage.blocks import BLOCK

COMPRESSED = (".gz", ".bz2")
MAX_RATIO = 500
"""Logs shrink 5 to 50 times; gzip's best, on one byte repeated, is about 1,000."""
BOMB_FLOOR = 256 << 20
_OTHER_ARCHIVES = (
    ".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".7z",
    ".xz", ".zst", ".lz4", ".lzo", ".snappy", ".deflate",
)  # fmt: skip


def is_compressed(path: str) -> bool:
    return path.lower().endswith(COMPRESSED)


def content_blocks(
    storage: InputStorage, path: str, size: int, start: int = 0, stop: int | None = None
) -> Iterator[bytes]:
    """The content of the first `size` stored bytes, from `start` to `stop`.

    What a writer appends meanwhile is left for later.
    """
    name = path.lower()
    if name.endswith(_OTHER_ARCHIVES):
        raise Unreadable(
            "it is a kind of archive that floodmark does not open; unpack it, or use .gz or .bz2"
        )
    if name.endswith(COMPRESSED):
        with storage.open(path) as stream:
            yield from _between(_unpacked(name, _Bounded(stream, size)), start, stop)
        return
    left = (size if stop is None else min(size, stop)) - start
    if start and left <= 0:
        return
    with storage.open(path, start) as stream:
        while left > 0 and (block := stream.read(min(BLOCK, left))):
            left -= len(block)
            yield block


def _between(blocks: Iterator[bytes], start: int, stop: int | None) -> Iterator[bytes]:
    offset = 0
    for block in blocks:
        if wanted := block[max(0, start - offset) : None if stop is None else stop - offset]:
            yield wanted
        offset += len(block)
        if stop is not None and offset >= stop:
            return


def _unpacked(name: str, stored: "_Bounded") -> Iterator[bytes]:
    length = 0
    try:
        content = _decompressed(name, stored)
        while block := content.read(BLOCK):
            length += len(block)
            # Against what has been read so far: the whole of a large bomb would allow hours of unpacking.
            if length > max(BOMB_FLOOR, stored.taken * MAX_RATIO):
                raise Unreadable(
                    f"it unpacks to over {MAX_RATIO} times its size, as a decompression bomb does; "
                    "if it is sound, deliver it unpacked"
                )
            yield block
    except (OSError, EOFError, zlib.error) as error:
        raise Unreadable(f"it cannot be decompressed ({error}); deliver it again, whole") from error


def _decompressed(name: str, stored: io.RawIOBase) -> io.BufferedIOBase:
    """Each is imported only for its own files: some builds of Python have no bz2."""
    if name.endswith(".gz"):
        import gzip

        return gzip.open(stored)
    import bz2

    return bz2.open(stored)


class _Bounded(io.RawIOBase):
    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream = stream
        self._size = size
        self.taken = 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        left = self._size - self.taken
        wanted = left if size < 0 else min(size, left)
        block = self._stream.read(wanted) if wanted else b""
        self.taken += len(block)
        return block
