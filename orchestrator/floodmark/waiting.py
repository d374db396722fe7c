"""Wait in short steps, so that Ctrl-C and SIGTERM are always heeded.

Python runs a signal's handler only while the main thread runs. A signal that reaches another thread, or that
comes just before the main thread blocks, does not wake it, and would wait for as long as the job takes.
"""

from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from typing import TypeVar

T = TypeVar("T")

STEP = 0.5


def results(futures: Sequence[Future[T]]) -> list[T]:
    """In order. An error is raised as soon as there is one."""
    pending = set(futures)
    while pending:
        done, pending = wait(pending, STEP, FIRST_EXCEPTION)
        for future in done:
            future.result()
    return [future.result() for future in futures]
