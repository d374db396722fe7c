"""Keep a batch and its groups within `max_files` and `max_bytes`."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def capped(items: Iterable[T], size: Callable[[T], int], max_files: int, max_bytes: int) -> Iterator[list[T]]:
    """Cut into chunks within the caps. A file that is over the cap on its own goes alone."""
    chunk: list[T] = []
    total = 0
    for item in items:
        if chunk and (len(chunk) >= max_files or total + size(item) > max_bytes):
            yield chunk
            chunk, total = [], 0
        chunk.append(item)
        total += size(item)
    if chunk:
        yield chunk
