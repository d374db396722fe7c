"""Wait in short steps, so that Ctrl-C and SIGTERM are always heeded.

Python runs a signal's handler only while the main thread runs. A signal that reaches another thread, or that
comes just before the main thread blocks, does not wake it, and would wait for as long as the job takes.
"""

import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

A = TypeVar("A")
T = TypeVar("T")

STEP = 0.5


def start_thread(function: Callable[..., object], *arguments: object) -> threading.Thread:
    """Call a function on a daemon thread, which does not keep Python from exiting if the call hangs."""
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def in_threads(
    function: Callable[[A], T],
    items: Iterable[A],
    threads: int | None,
    stop: Callable[[], object] = lambda: None,
) -> list[T]:
    """The results, in order. On the first error, `stop` is called to end the calls that have begun."""
    # An idle run starts no thread, and is spared this import.
    from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

    with ThreadPoolExecutor(threads) as pool:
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
