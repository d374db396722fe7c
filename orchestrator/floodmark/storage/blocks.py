"""Read a stored file in blocks."""

from collections.abc import Iterator
from typing import IO

from floodmark.storage.base import InputStorage

BLOCK = 1 << 20


def stored_blocks(storage: InputStorage, path: str) -> Iterator[bytes]:
    with storage.open(path) as stream:
        while block := stream.read(BLOCK):
            yield block


def whole_lines(stream: IO[bytes]) -> Iterator[bytes]:
    """Blocks that end where a line ends, of a file whose last line does."""
    rest = b""
    while block := stream.read(BLOCK):
        lines, end, rest = (rest + block).rpartition(b"\n")
        if end:
            yield lines + end
