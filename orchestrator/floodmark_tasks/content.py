"""From a file's stored bytes to its content: decompressed, and without a hole at the start."""

from __future__ import annotations

import io
import re
from collections import deque
from itertools import chain
from typing import IO, Iterable, Iterator, cast

from floodmark_tasks import BLOCK, Readable, Unsound, unpackers

_BY_ENDING = {
    ".gz": unpackers.gzip,
    ".bz2": unpackers.bzip2,
    ".xz": unpackers.xz,
    ".zst": unpackers.zstd,
    ".zstd": unpackers.zstd,
    ".deflate": unpackers.deflate,
    ".snappy": unpackers.hadoop_snappy,
    ".lz4": unpackers.hadoop_lz4,
    ".br": unpackers.brotli,
    ".sz": unpackers.snappy,
    ".zz": unpackers.deflate,
}
_ALSO_OF_TEXT = (".br", ".sz", ".zz")
"""Plain files have these endings too, such as the log `shop.com.br` or the share prices `000001.SZ`."""
_TEXT_SAMPLE = 4096
_NOT_TEXT = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")
_BY_START = {
    "gzip": rb"\x1f\x8b\x08",
    "bzip2": rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\0",
    "zstd": rb"\x28\xb5\x2f\xfd|P\*M\x18\x04\0\0\0",  # pzstd starts with a frame that is skipped.
    "lz4": rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18",
    "snappy": rb"\xff\x06\0\0sNaPpY",
}
MAGIC = re.compile(b"|".join(b"(?P<%b>%b)" % (name.encode(), start) for name, start in _BY_START.items()))
MAGIC_BYTES = 10
HOLE = bytes(4)
"""No text starts with so many NULs, not even UTF-32."""

COMPRESSED = tuple(_BY_ENDING)
MAX_RATIO = 500
"""Logs shrink 5 to 50 times; gzip's best, on one byte repeated, is about 1,000."""
BOMB_FLOOR = 256 << 20


def is_compressed(path: str) -> bool:
    """By its name alone. Only reading a file shows whether it is `plain`."""
    return path.lower().endswith(COMPRESSED)


def most_content(stored: int) -> int:
    """More than this from so many stored bytes is taken for a decompression bomb."""
    return max(BOMB_FLOOR, stored * MAX_RATIO)


def content_of(path: str, stored: Rest, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
    """Raises Unsound, or else whatever reading the stream does."""
    ending = path[path.rfind(".") :].lower()
    if magic := MAGIC.match(stored.first):
        blocks = _unpacked(getattr(unpackers, str(magic.lastgroup)), stored)
    elif ending in _BY_ENDING and not (ending in _ALSO_OF_TEXT and _is_text(stored, _BY_ENDING[ending])):
        blocks = _unpacked(_BY_ENDING[ending], stored)
    else:
        blocks = stored.blocks()
    return _between(_without_hole(blocks), start, stop)


def _is_text(stored: Rest, unpacker: unpackers.Unpacker) -> bool:
    """Compressed bytes hold control characters. Only a very short file can lack them by chance."""
    sample = stored.peek(_TEXT_SAMPLE)
    if _NOT_TEXT.search(sample):
        return False
    try:
        deque(_unpacked(unpacker, Rest(sample, io.BytesIO(), len(sample))), maxlen=0)
    except Unsound:
        return True
    return False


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
    if first.startswith(HOLE):
        while first and not (first := first.lstrip(b"\0")):
            first = next(blocks, b"")
        first += next(blocks, b"")
    return chain([first], blocks)


def _unpacked(unpacker: unpackers.Unpacker, stored: Rest) -> Iterator[bytes]:
    """In blocks of at least BLOCK bytes, since a file is judged by its first."""
    length, pending, waiting = 0, [], 0
    try:
        for block in unpacker(cast(IO[bytes], stored)):
            length, waiting = length + len(block), waiting + len(block)
            # Against what has been read so far: the whole of a large bomb would allow hours of unpacking.
            if length > most_content(stored.taken):
                raise Unsound(
                    f"it unpacks to over {MAX_RATIO} times its size, as a decompression bomb does; "
                    "if it is sound, deliver it unpacked"
                )
            pending.append(block)
            if waiting >= BLOCK:
                yield b"".join(pending)
                pending, waiting = [], 0
    except (Unsound, ImportError, MemoryError):
        raise
    except Exception as error:
        # Each library has its own errors, so the file is at fault unless the storage was.
        if stored.failed:
            raise
        raise Unsound(f"it cannot be decompressed ({error}); deliver it again, whole") from error
    yield b"".join(pending)


class Rest(Readable):
    """The bytes that have been read already, and then the stream's, up to `size` in all."""

    def __init__(self, first: bytes, stream: IO[bytes], size: int) -> None:
        self.first = first
        self.taken = 0
        self.failed = False
        self._stream = stream
        self._size = size

    def blocks(self) -> Iterator[bytes]:
        first = self.read(len(self.first))
        return chain([first] if first else [], iter(lambda: self.read(BLOCK), b""))

    def peek(self, size: int) -> bytes:
        """The first bytes, which a later `read` still gives. It must come before any `read`."""
        if (missing := min(size, self._size) - len(self.first)) > 0:
            self.first += self._stream.read(missing)
        return self.first[:size]

    def _read(self, size: int) -> bytes:
        wanted = min(size, self._size - self.taken)
        block = self.first[self.taken : self.taken + wanted]
        if len(block) < wanted:
            self.failed = True
            block += self._stream.read(wanted - len(block))
            self.failed = False
        self.taken += len(block)
        return block
