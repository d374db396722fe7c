"""The digest of a content's first bytes.

The bytes are cut into blocks of 64 KiB. Each is hashed with SHA-256, after its number unless it is the first,
and the digest is the sum of the hashes' first 128 bits. So the digest of a grown file needs only its new
blocks, and separate tasks can each compute the terms of one split.
"""

from __future__ import annotations

import hashlib
from typing import Callable, Collection, Generic, TypeVar

from floodmark_streaming.lines import newlines_in
from floodmark_tasks import Unsound

M = TypeVar("M")

BLOCK_BYTES = 64 << 10
FAR_OFFSETS = tuple(BLOCK_BYTES << shift for shift in range(2, 30, 2))
"""Where a content's digest is recorded, past its first block."""
MAX_LINE = 64 << 20
_MODULUS = 1 << 128


def tail_start(offset: int) -> int:
    """Where the blocks begin that the tail of a point at this offset covers."""
    return max(0, offset // BLOCK_BYTES - 1) * BLOCK_BYTES


def as_digest(total: int) -> str:
    return f"{total % _MODULUS:032x}"


class Meter(Generic[M]):
    """Digests bytes as they pass, and keeps a mark at each of some offsets.

    `make` makes a mark from the offset, the digest, the tail, the lines, the quotes and the last byte.
    """

    def __init__(
        self,
        make: Callable[[int, str, str, int, int, bytes], M],
        cuts: Collection[int] = (),
        *,
        quoted: bool = False,
    ) -> None:
        self.offset = 0
        self.marks: dict[int, M] = {}
        self._make = make
        self._cuts = sorted(cuts, reverse=True)
        self._quoted = quoted
        self._block = hashlib.sha256()
        self._sum = self._previous = self._lines = self._quotes = 0
        self._known = True
        self._last_byte = b""

    def skip(self, offset: int) -> None:
        """Go on from an offset. Later marks lack what the bytes before it would have added."""
        self.offset = offset
        self._cuts = [cut for cut in self._cuts if cut >= offset]
        self._block = _hasher(offset)

    def skip_to_tail(self, offset: int, digest: str, tail: str) -> None:
        """Go on from where a point's tail begins, and take its word for the blocks before that."""
        self._cuts = [cut for cut in self._cuts if cut >= offset]
        self.skip(tail_start(offset))
        self._known = bool(digest)
        self._sum = int(digest, 16) - int(tail, 16) if digest else 0

    def add(self, data: bytes, start: int = 0, stop: int | None = None) -> None:
        stop = len(data) if stop is None else stop
        while self._cuts and (cut := start + self._cuts[-1] - self.offset) <= stop:
            self._digest(data, start, cut)
            self.marks[self._cuts.pop()] = self.mark()
            start = cut
        self._digest(data, start, stop)

    def mark(self) -> M:
        if self.offset < BLOCK_BYTES:
            digest, tail = self._block.hexdigest()[:32], ""
        else:
            last = _term(self._block) if self.offset % BLOCK_BYTES else 0
            digest = as_digest(self._sum + last) if self._known else ""
            tail = as_digest(self._previous + last) if tail_start(self.offset) else ""
        return self._make(self.offset, digest, tail, self._lines, self._quotes, self._last_byte)

    def _digest(self, data: bytes, start: int, stop: int) -> None:
        if start >= stop:
            return
        if self._quoted and (quote := data.find(b'"', start, stop)) >= 0:  # Finding is far quicker.
            self._quotes += data.count(b'"', quote, stop)
        self._last_byte = data[stop - 1 : stop]
        at, newlines = start, 0
        while at < stop:
            piece = data[at : min(stop, at + BLOCK_BYTES - self.offset % BLOCK_BYTES)]
            # Counting holds the GIL and hashing does not, so in short turns two threads keep two cores busy.
            newlines += newlines_in(piece)
            self._block.update(piece)
            at, self.offset = at + len(piece), self.offset + len(piece)
            if not self.offset % BLOCK_BYTES:
                self._previous = _term(self._block)
                self._sum += self._previous
                self._block = _hasher(self.offset)
        self._lines += newlines or data.count(b"\r", start, stop)


class WholeLines(Generic[M]):
    """Feeds a meter whole lines, so that the last line break gets a mark, and refuses an endless line."""

    def __init__(self, meter: Meter[M]) -> None:
        self.meter = meter
        self._unended: list[bytes] = []

    def add(self, block: bytes) -> bytes:
        last = block.rfind(b"\n") + 1
        if last := block.rfind(b"\r", last) + 1 or last:
            self.flush()
            self.meter.add(block, 0, last)
        if last < len(block):
            self._unended.append(block[last:])
            if sum(map(len, self._unended)) > MAX_LINE:
                raise Unsound(
                    f"it has a line of over {MAX_LINE >> 20} MiB; deliver text with one row on a line"
                )
        return block

    def finish(self) -> tuple[M, M]:
        """The marks after the last line break, and at the end."""
        whole_lines = self.meter.mark()
        if not self._unended:
            return whole_lines, whole_lines
        self.flush()
        return whole_lines, self.meter.mark()

    def flush(self) -> None:
        for piece in self._unended:
            self.meter.add(piece)
        self._unended.clear()


def _hasher(offset: int) -> hashlib._Hash:
    return hashlib.sha256(b"%d\n" % (offset // BLOCK_BYTES) if offset else b"")


def _term(block: hashlib._Hash) -> int:
    return int.from_bytes(block.digest()[:16], "big")
