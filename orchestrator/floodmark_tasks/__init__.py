"""What floodmark runs on a cluster's nodes, so that large files never pass through its own process.

The Hadoop engine ships this package to its tasks as source. So it runs on Python 3.8, and needs more than the
standard library only for some kinds of compression. floodmark reads and digests files with the same code.
"""

from __future__ import annotations

import io
import os
import time
from typing import Any, Iterator

BLOCK = 1 << 20
ASSIGNMENTS = "assignments.jsonl"
"""Shipped with this package. It has a line of JSON for all tasks, and then one for each."""
FOUND_FAULTS = 3
"""A task's exit status if its report says that the job's output is of no use."""
_STDERR = 3
"""The wrapper keeps the process's own stderr for the error message, and passes the task's on here."""


class Unsound(Exception):
    """The file is at fault, whoever reads it. The message is the cause and the remedy, without the path."""


class HdfsFailed(Exception):
    """It never holds a request's query, where the token is."""

    def __init__(self, message: str, exception: str = "") -> None:
        super().__init__(message)
        self.exception = exception
        """The Java exception, if HDFS answered with one."""


class Readable(io.RawIOBase):
    """The base of every stream that floodmark reads through. A subclass needs to define only `_read`."""

    def _read(self, size: int) -> bytes:
        """At most `size` bytes. An empty result means that the stream has ended."""
        raise NotImplementedError

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        return self.readall() if size < 0 else self._read(size)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self._read(BLOCK), b""))

    def readinto(self, buffer: Any, /) -> int:
        block = self._read(len(buffer))
        buffer[: len(block)] = block
        return len(block)


def show_life() -> None:
    """Hadoop sees no input go by, and would end a task that is silent for ten minutes."""
    os.write(_STDERR, b"reporter:status:working\n")


def tries(seconds: float, pause: float) -> Iterator[None]:
    """Pace a loop that waits for something: once at the start, then after each pause until the time is up."""
    end = time.monotonic() + seconds
    yield
    while time.monotonic() <= end:
        time.sleep(pause)
        yield
