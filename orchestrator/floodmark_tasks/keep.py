"""Copy some of a large input file into a pack of kept input, without leaving the cluster."""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING, Any, Iterator

if TYPE_CHECKING:  # A local run needs only the constants, and that module would load an HTTP client.
    from floodmark_tasks.task import Task

PACK = "pack"
FRAME_BYTES = 4 << 20
"""The most content in one compressed piece. A reader can start at any piece."""


def pack(task: Task, argument: dict[str, Any]) -> list[list[int]]:
    """Write the input's bytes from `start` on into PACK: as they are, or else in frames of zlib.

    A node may lack Zstandard. Returns the length, the stored size and the CRC-32 of each frame.
    """
    frames: list[list[int]] = []
    blocks = task.read_from(task.inputs[0], argument["start"])

    def frame(content: bytes) -> bytes:
        stored = zlib.compress(content, 3)
        frames.append([len(content), len(stored), zlib.crc32(stored)])
        return stored

    def in_frames() -> Iterator[bytes]:
        waiting = bytearray()
        for block in blocks:
            waiting += block
            if len(waiting) >= FRAME_BYTES:
                yield frame(bytes(waiting))
                waiting.clear()
        if waiting:
            yield frame(bytes(waiting))

    task.write(PACK, blocks if argument["as_it_came"] else in_frames())
    return frames
