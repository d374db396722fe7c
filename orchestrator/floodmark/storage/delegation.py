"""HDFS delegation tokens: one for each cluster and login, for as long as some command is at work.

Without one, a secured NameNode makes a token for every OPEN and CREATE, and keeps each of them for a day.
"""

import atexit
import os
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from floodmark.common.errors import FloodmarkError


class _Held(NamedTuple):
    token: str
    cancel: Callable[[], object]
    pid: int
    """A forked process uses its parent's token, and leaves the cancelling to it."""


_lock = threading.RLock()
_held: dict[Hashable, _Held] = {}
_commands = 0


def token(key: Hashable, fetch: Callable[[], str], cancel: Callable[[str], object], stale: str = "") -> str:
    """`stale` is a token that the NameNode has just refused."""
    with _lock:
        if key not in _held or (stale and _held[key].token == stale):
            new = fetch()
            _held[key] = _Held(new, partial(cancel, new), os.getpid())
        return _held[key].token


@contextmanager
def kept() -> Iterator[None]:
    """Surrounds a command. Commands in other threads share its tokens, so the last to end cancels them."""
    global _commands
    with _lock:
        _commands += 1
    try:
        yield
    finally:
        with _lock:
            _commands -= 1
            if not _commands:
                _cancel_all()


@atexit.register
def _cancel_all() -> None:
    while _held:
        _, held = _held.popitem()
        # A token that cannot be cancelled expires.
        with suppress(FloodmarkError):
            if held.token and held.pid == os.getpid():
                held.cancel()


def _unlock() -> None:
    global _lock
    _lock = threading.RLock()


os.register_at_fork(after_in_child=_unlock)
