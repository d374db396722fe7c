"""The digest of a content's first bytes.

The bytes are cut into blocks of 64 KiB. Each is hashed with SHA-256, after its number unless it is the first,
and the digest is the sum of the hashes' first 128 bits. So the digest of a grown file needs only its new
blocks, and separate tasks can each compute the terms of one split.
"""

import hashlib
from collections.abc import Collection

from msgspec import Struct

from floodmark.records import Point

BLOCK_BYTES = 64 << 10
SHORT = 16
"""The digits that are kept of a digest that only serves to find or to rule out a content."""
_MODULUS = 1 << 128


class Mark(Struct, frozen=True, gc=False):
    """What is known at one offset. Lines and quotes are counted from wherever the reading began."""

    point: Point
    lines: int
    quotes: int
    last_byte: bytes

    @property
    def offset(self) -> int:
        return self.point.offset

    @property
    def in_line(self) -> bool:
        return self.last_byte not in b"\r\n"


def agree(one: Point, other: Point) -> bool:
    """Compare two points of one kind. Where either was made from a file's ends alone, the tails decide."""
    if one.offset != other.offset:
        return False
    if one.digest and other.digest:
        return one.digest.startswith(other.digest) or other.digest.startswith(one.digest)
    return bool(one.tail) and one.tail == other.tail


def short_point(start: bytes, offset: int) -> Point:
    """A point within the first block."""
    return Point(offset, hashlib.sha256(start[:offset]).hexdigest()[:SHORT])


def tail_start(offset: int) -> int:
    """Where the blocks begin that the tail of a point at this offset covers."""
    return max(0, offset // BLOCK_BYTES - 1) * BLOCK_BYTES


class Meter:
    """Digests bytes as they pass, and keeps a mark at each of some offsets."""

    def __init__(self, cuts: Collection[int] = (), *, quoted: bool = False) -> None:
        self.offset = 0
        self.marks: dict[int, Mark] = {}
        self._cuts = sorted(cuts, reverse=True)
        self._quoted = quoted
        self._block = hashlib.sha256()
        self._sum = self._previous = self._lines = self._quotes = 0
        self._known = True
        self._last_byte = b""

    def skip_to_tail(self, point: Point) -> None:
        """Go on from where the point's tail begins, and take its word for the blocks before that."""
        self.offset = tail_start(point.offset)
        self._cuts = [cut for cut in self._cuts if cut >= point.offset]
        self._known = bool(point.digest)
        self._sum = int(point.digest, 16) - int(point.tail, 16) if self._known else 0
        self._block = _hasher(self.offset)

    def add(self, data: bytes, start: int = 0, stop: int | None = None) -> None:
        stop = len(data) if stop is None else stop
        while self._cuts and (cut := start + self._cuts[-1] - self.offset) <= stop:
            self._digest(data, start, cut)
            self.marks[self._cuts.pop()] = self.mark()
            start = cut
        self._digest(data, start, stop)

    def mark(self) -> Mark:
        if self.offset < BLOCK_BYTES:
            point = Point(self.offset, self._block.hexdigest()[:32])
        else:
            last = _term(self._block) if self.offset % BLOCK_BYTES else 0
            digest = _hex(self._sum + last) if self._known else ""
            point = Point(self.offset, digest, _hex(self._previous + last) if tail_start(self.offset) else "")
        return Mark(point, self._lines, self._quotes, self._last_byte)

    def _digest(self, data: bytes, start: int, stop: int) -> None:
        if start >= stop:
            return
        self._lines += data.count(b"\n", start, stop) or data.count(b"\r", start, stop)
        if self._quoted and (quote := data.find(b'"', start, stop)) >= 0:  # Finding is far quicker.
            self._quotes += data.count(b'"', quote, stop)
        self._last_byte = data[stop - 1 : stop]
        view = memoryview(data)
        while start < stop:
            size = min(stop - start, BLOCK_BYTES - self.offset % BLOCK_BYTES)
            self._block.update(view[start : start + size])
            start, self.offset = start + size, self.offset + size
            if not self.offset % BLOCK_BYTES:
                self._previous = _term(self._block)
                self._sum += self._previous
                self._block = _hasher(self.offset)


class FlatMeter:
    """The same for the points of format 1."""

    def __init__(self, cuts: Collection[int]) -> None:
        self.points: dict[int, Point] = {}
        self._cuts = sorted(cuts, reverse=True)
        self._hash = hashlib.sha256()
        self._offset = 0

    def add(self, data: bytes) -> None:
        while self._cuts and data:
            part, data = data[: self._cuts[-1] - self._offset], data[self._cuts[-1] - self._offset :]
            self._hash.update(part)
            self._offset += len(part)
            if self._offset == self._cuts[-1]:
                self.points[self._cuts.pop()] = Point(self._offset, self._hash.hexdigest()[:32], flat=True)


def _hasher(offset: int) -> "hashlib._Hash":
    return hashlib.sha256(b"%d\n" % (offset // BLOCK_BYTES) if offset else b"")


def _term(block: "hashlib._Hash") -> int:
    return int.from_bytes(block.digest()[:16])


def _hex(number: int) -> str:
    return f"{number % _MODULUS:032x}"
