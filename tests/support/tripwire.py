"""Stop a run at its n-th step. There is a step before and after each write to the output or the ledger."""

import dataclasses
import itertools
import threading

from floodmark.ledger.base import Ledger
from floodmark.run.loop import run
from floodmark.storage.base import InputStorage, Storage

_READS = {"names", "head", "get", "scan", "last_run", "unfinished_run", "script_watermark", "check", "url"}
WRITES = {name for name in {*vars(Storage), *vars(Ledger)} - _READS - {*vars(InputStorage)} if name[0] != "_"}
"""Whatever is not known to be a read, so that a new method is covered without a change here."""


class Crash(BaseException):
    """The process dies."""


class Tripwire:
    """Calls `sprung` at one step. After a Crash every write fails: a dead process cleans up nothing."""

    def __init__(self, step, sprung):
        self.where = None
        self._step, self._sprung = step, sprung
        self._steps = itertools.count()
        self._dead = False
        self._one_at_a_time = threading.RLock()

    def run(self, pipeline, request):
        """Without the lock, on which safety must not depend."""
        context = pipeline._context
        wired = {name: _Wired(getattr(context, name), self) for name in ("output", "ledger")}
        try:
            return run(dataclasses.replace(context, **wired), request)
        except Crash:
            return None
        finally:
            context.ledger.close()

    def write(self, name, method, *arguments):
        with self._one_at_a_time:
            self._pass(f"before {name}")
            result = method(*arguments)
            self._pass(f"after {name}")
            return result

    def _pass(self, where):
        if self._dead:
            raise Crash
        if next(self._steps) == self._step:
            self.where = where
            try:
                self._sprung()
            except Crash:
                self._dead = True
                raise


class Onlooker(Tripwire):
    """Calls `look` at every step, and stops nothing."""

    def __init__(self, look):
        super().__init__(None, look)

    def _pass(self, where):
        self._sprung()


class _Wired:
    def __init__(self, target, tripwire):
        self._target, self._tripwire = target, tripwire

    def __getattr__(self, name):
        found = getattr(self._target, name)
        return (lambda *arguments: self._tripwire.write(name, found, *arguments)) if name in WRITES else found


def crash():
    raise Crash
