"""Read a file's content: its stored bytes, decompressed, and without a hole at the start."""

import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, Any, cast

from floodmark.errors import FloodmarkError, Unreadable
from floodmark.input import unpackers, zips
from floodmark.storage.base import InputStorage
from floodmark.storage.blocks import BLOCK, blocks_of

_BY_ENDING = {
    ".gz": unpackers.gzip,
    ".bz2": unpackers.bzip2,
    ".xz": unpackers.xz,
    ".zst": unpackers.zstd,
    ".zstd": unpackers.zstd,
    ".deflate": unpackers.deflate,
    ".snappy": unpackers.hadoop_snappy,
    ".lz4": unpackers.hadoop_lz4,
}
_BY_START = {
    "gzip": rb"\x1f\x8b\x08",
    "bzip2": rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\0",
    "zstd": rb"\x28\xb5\x2f\xfd|P\*M\x18\x04\0\0\0",  # pzstd starts with a frame that is skipped.
    "lz4": rb"\x04\x22\x4d\x18",
}
_MAGIC = re.compile(b"|".join(b"(?P<%b>%b)" % (name.encode(), start) for name, start in _BY_START.items()))
_MAGIC_BYTES = 10
_HOLE = bytes(4)
"""No text starts with so many NULs, not even UTF-32."""

COMPRESSED = tuple(_BY_ENDING)
MAX_RATIO = 500
"""Logs shrink 5 to 50 times; gzip's best, on one byte repeated, is about 1,000."""
BOMB_FLOOR = 256 << 20
_OTHER_ARCHIVES = (
    *(f".tar{ending}" for ending in ("", *COMPRESSED)),
    *(".tgz", ".tbz2", ".txz", ".7z", ".rar", ".lzo", ".lzo_deflate"),
)


def is_compressed(path: str) -> bool:
    """By its name alone. Only reading a file shows whether it is `plain`."""
    return path.lower().endswith(COMPRESSED)


def starts_compressed(head: bytes) -> bool:
    return bool(_MAGIC.match(head))


def can_open(path: str) -> bool:
    return not path.lower().endswith(_OTHER_ARCHIVES)


def most_content(stored: int) -> int:
    """More than this from so many stored bytes is taken for a decompression bomb."""
    return max(BOMB_FLOOR, stored * MAX_RATIO)


def content_blocks(
    storage: InputStorage, path: str, size: int, start: int = 0, stop: int | None = None
) -> Iterator[bytes]:
    """The content of the first `size` stored bytes, from `start` to `stop`."""
    return StoredContent(storage, path, size).blocks(start, stop)


class StoredContent:
    """The content of a file's first `size` stored bytes. What a writer appends is left for later."""

    def __init__(self, storage: InputStorage, path: str, size: int) -> None:
        self._storage = storage
        self._path = path
        self._size = size
        self.plain = not (is_compressed(path) or zips.may_be_member(path))
        """A reader can start at any offset of the stored bytes. It is certain once a block has been read."""

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        self._refuse_archives()
        with self._storage.open(self._path) as stream:
            first = stream.read(
                min(self._size, _MAGIC_BYTES if start else min(BLOCK, stop or BLOCK) + _MAGIC_BYTES)
            )
            magic = _MAGIC.match(first)
            self.plain &= not (magic or first.startswith(_HOLE))
            if self.plain and len(first) == self._size:
                yield from filter(None, [first[start:stop]])
                return
            stored = _Rest(first, stream, self._size)
            if magic or is_compressed(self._path):
                ending = self._path[self._path.rfind(".") :].lower()
                unpacker = getattr(unpackers, str(magic.lastgroup)) if magic else _BY_ENDING[ending]
                yield from _between(_without_hole(_unpacked(unpacker, stored)), start, stop)
                return
            if not (self.plain and start):
                yield from _between(_without_hole(stored.blocks()), start, stop)
                return
        if (left := min(self._size, stop or self._size) - start) > 0:
            with self._storage.open(self._path, start) as stream:
                yield from _Rest(b"", stream, left).blocks()

    def _refuse_archives(self) -> None:
        if zips.is_zip(self._path):
            zips.members_in(self._storage, self._path, self._size, most_content(self._size))
            raise Unreadable("it is a zip archive that was adopted, or lies in another; unpack it")
        if not can_open(self._path):
            raise Unreadable(
                "it is a kind of archive that floodmark does not open; "
                f"unpack it, or use .zip, {', '.join(COMPRESSED)}"
            )


def _between(blocks: Iterable[bytes], start: int, stop: int | None) -> Iterator[bytes]:
    offset = 0
    for block in blocks:
        if wanted := block[max(0, start - offset) : None if stop is None else stop - offset]:
            yield wanted
        offset += len(block)
        if stop is not None and offset >= stop:
            return


def _without_hole(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """After copy and truncate, a writer that does not append goes on at its old offset, behind NULs."""
    first = next(blocks, b"")
    if first.startswith(_HOLE):
        while first and not (first := first.lstrip(b"\0")):
            first = next(blocks, b"")
        first += next(blocks, b"")
    return chain([first], blocks)


def _unpacked(unpacker: unpackers.Unpacker, stored: "_Rest") -> Iterator[bytes]:
    """In blocks of at least BLOCK bytes, since a file is judged by its first."""
    length, pending, waiting = 0, [], 0
    try:
        for block in unpacker(cast(IO[bytes], stored)):
            length, waiting = length + len(block), waiting + len(block)
            # Against what has been read so far: the whole of a large bomb would allow hours of unpacking.
            if length > most_content(stored.taken):
                raise Unreadable(
                    f"it unpacks to over {MAX_RATIO} times its size, as a decompression bomb does; "
                    "if it is sound, deliver it unpacked"
                )
            pending.append(block)
            if waiting >= BLOCK:
                yield b"".join(pending)
                pending, waiting = [], 0
    except (FloodmarkError, ImportError, MemoryError):
        raise
    except Exception as error:
        # Each library has its own errors, and the storage raises only floodmark's.
        raise Unreadable(f"it cannot be decompressed ({error}); deliver it again, whole") from error
    yield b"".join(pending)


class _Rest(io.RawIOBase):
    """The bytes that have been read already, and then the stream's, up to `size` in all."""

    def __init__(self, first: bytes, stream: IO[bytes], size: int) -> None:
        self._first = first
        self._stream = stream
        self._size = size
        self.taken = 0

    def blocks(self) -> Iterator[bytes]:
        first = self.read(len(self._first))
        return chain([first] if first else [], blocks_of(cast(IO[bytes], self)))

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        left = self._size - self.taken
        wanted = left if size < 0 else min(size, left)
        block = self._first[self.taken : self.taken + wanted]
        if len(block) < wanted:
            block += self._stream.read(wanted - len(block))
        self.taken += len(block)
        return block

    def readinto(self, buffer: Any, /) -> int:
        block = self.read(len(buffer))
        buffer[: len(block)] = block
        return len(block)
