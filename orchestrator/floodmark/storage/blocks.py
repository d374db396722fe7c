"""Read a stored file in blocks."""

import sys
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import IO

from floodmark.common.errors import Unreadable
from floodmark.storage.base import InputStorage
from floodmark_streaming import lines
from floodmark_tasks import BLOCK as BLOCK


def blocks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(BLOCK), b"")


def file_blocks(file: Path) -> Iterator[bytes]:
    with file.open("rb") as stream:
        yield from blocks_of(stream)


def stored_blocks(storage: InputStorage, path: str) -> Iterator[bytes]:
    with storage.open(path) as stream:
        yield from blocks_of(stream)


def stored_range(
    storage: InputStorage, path: str, start: int, stop: int, block_size: int = BLOCK
) -> Generator[bytes]:
    """Exactly these bytes of a file that was listed as having them."""
    with storage.open(path, start, stop - start) as stream:
        while start < stop:
            block = stream.read(min(block_size, stop - start))
            if not block:
                raise Unreadable("it shrank while it was being read")
            start += len(block)
            yield block


def whole_lines(stream: IO[bytes]) -> Iterator[bytes]:
    return in_whole_lines(blocks_of(stream))


def in_whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Blocks that end where a line ends, of a text whose last line does."""
    return lines.whole_lines(blocks, sys.maxsize, end_last=False)
