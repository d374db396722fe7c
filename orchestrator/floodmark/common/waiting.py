"""Run threads within `workers`, and wait for them in short steps, so that Ctrl-C and SIGTERM are heeded.

Python runs a signal's handler only while the main thread runs. A signal that reaches another thread, or that
comes just before the main thread blocks, does not wake it, and would wait for as long as the job takes.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

A = TypeVar("A")
T = TypeVar("T")

STEP = 0.5
MEMORY = 600 * 10**6
"""The default of `memory`. With DuckDB's buffers and Python, a run then stays under 1 GB."""


class _Limit(threading.local):
    """Each thread has its own, since a program may run several pipelines side by side."""

    workers = 0
    memory = MEMORY


_limit = _Limit()


@contextmanager
def limited_to(workers: int, memory: int = MEMORY) -> Iterator[None]:
    """Apply these settings of a pipeline to this thread and to the pools that it starts. 0 is any workers."""
    before = _limit.workers, _limit.memory
    _limit.workers, _limit.memory = workers, memory
    try:
        yield
    finally:
        _limit.workers, _limit.memory = before


def workers() -> int:
    """How many threads or processes may compute at once: the setting, or else one for each core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _limit.workers or cores or 1


def memory() -> int:
    """How many bytes DuckDB may use before it spills."""
    return _limit.memory


def at_most(threads: int) -> int:
    """This many threads, unless the setting `workers` allows fewer."""
    return min(threads, _limit.workers or threads)


def start_thread(function: Callable[..., object], *arguments: object) -> threading.Thread:
    """Call a function on a daemon thread, which does not keep Python from exiting if the call hangs."""
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def in_threads(
    function: Callable[[A], T],
    items: Iterable[A],
    threads: int,
    stop: Callable[[], object] = lambda: None,
) -> list[T]:
    """The results, in order. On the first error, `stop` is called to end the calls that have begun."""
    # An idle run starts no thread, and is spared this import.
    from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

    limits = _limit.workers, _limit.memory

    def inherit() -> None:
        _limit.workers, _limit.memory = limits

    with ThreadPoolExecutor(at_most(threads), initializer=inherit) as pool:
        try:
            futures = [pool.submit(function, item) for item in items]
            pending = set(futures)
            while pending:
                done, pending = wait(pending, STEP, FIRST_EXCEPTION)
                for future in done:
                    future.result()
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            stop()
            raise
    return [future.result() for future in futures]
