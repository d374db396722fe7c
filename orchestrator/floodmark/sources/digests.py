"""Points and marks of a content. `floodmark_tasks.digests` defines the digest itself."""

import hashlib
from collections.abc import Collection

from msgspec import Struct

from floodmark.log.records import Point
from floodmark_tasks import digests

SHORT = 16
"""The digits that are kept of a digest that only serves to find or to rule out a content."""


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


class Gap(Struct, frozen=True, gc=False):
    """The whole blocks of a content that floodmark has not read, and that the job's tasks are to measure."""

    start: int
    stop: int | None
    """None if the content can only be read from its start. All of it is then measured."""
    has_quotes: bool = True
    """False if the parts that were read hold no double quote."""


def agree(one: Point, other: Point) -> bool:
    """Compare two points of one kind. Where either was made from a file's ends alone, the tails decide."""
    if one.offset != other.offset:
        return False
    if one.digest and other.digest:
        return one.digest.startswith(other.digest) or other.digest.startswith(one.digest)
    return bool(one.tail) and one.tail == other.tail


def first_digest(start: bytes) -> str:
    """The digest of bytes that lie within the first block."""
    return hashlib.sha256(start).hexdigest()[:32]


def short_point(start: bytes, offset: int) -> Point:
    return Point(offset, first_digest(start[:offset])[:SHORT])


def mark_of(offset: int, digest: str, tail: str, lines: int, quotes: int, last_byte: bytes) -> Mark:
    return Mark(Point(offset, digest, tail), lines, quotes, last_byte)


class Meter(digests.Meter[Mark]):
    def __init__(self, cuts: Collection[int] = (), *, quoted: bool = False) -> None:
        super().__init__(mark_of, cuts, quoted=quoted)


class FlatMeter:
    """The same for flat points."""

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
