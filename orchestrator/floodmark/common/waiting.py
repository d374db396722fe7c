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


class _Limit(threading.local):
    """Each thread has its own, since a program may run several pipelines side by side."""

    workers = 0


_limit = _Limit()


@contextmanager
def limited_to(workers: int) -> Iterator[None]:
    """Apply a pipeline's setting `workers` to this thread and to the pools that it starts. 0 is no limit."""
    before, _limit.workers = _limit.workers, workers
    try:
        yield
    finally:
        _limit.workers = before


def workers() -> int:
    """How many threads or processes may compute at once: the setting, or else one for each core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _limit.workers or cores or 1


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

    def inherit(limit: int) -> None:
        _limit.workers = limit

    with ThreadPoolExecutor(at_most(threads), initializer=inherit, initargs=(_limit.workers,)) as pool:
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
