"""Read blocks of bytes as a file."""

from __future__ import annotations

from typing import Iterator

from floodmark_tasks import Readable


class BlockStream(Readable):
    """No block may be empty."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._rest = memoryview(b"")

    def _read(self, size: int) -> bytes:
        rest = self._rest or memoryview(next(self._blocks, b""))
        self._rest = rest[size:]
        return bytes(rest[:size])
