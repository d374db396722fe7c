"""The recent failed runs, for `history` and for the hook `on_attention`.

A failure is kept in the ledger, or in the output folder if the ledger is what failed. So an outage of
either one is on record. A bucket comes before the ledger, which may end with the run's machine.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from floodmark.common.errors import FloodmarkError
from floodmark.ledger.base import Entry, Ledger
from floodmark.log.layout import FAILURES_FILE
from floodmark.log.small_files import read_small, replace_small
from floodmark.run.context import Context
from floodmark.storage.base import Storage

MOST_KEPT = 200
_MOST_BYTES = 1 << 20
# The name of an index of files is hexadecimal, so this one cannot be taken for it.
_INDEX, _KEY = "runs", "failures"


class FailedRun(Struct, frozen=True, order=True):
    ended_ms: int
    started_ms: int
    exit_code: int
    error: str
    pending: bool = False
    """The hook `on_attention` has yet to hear of it."""


@dataclass(frozen=True)
class _InLedger:
    ledger: Ledger

    def read(self) -> bytes:
        return b"".join(entry.value for entry in self.ledger.get(_INDEX, [_KEY]))

    def write(self, text: bytes) -> None:
        # Of the entries with one key, that with the highest number holds.
        version = max((entry.batch for entry in self.ledger.get(_INDEX, [_KEY])), default=0) + 1
        self.ledger.put(_INDEX, [Entry(_KEY, "", version, text)])


@dataclass(frozen=True)
class _InOutput:
    output: Storage

    def read(self) -> bytes:
        return read_small(self.output, FAILURES_FILE)

    def write(self, text: bytes) -> None:
        replace_small(self.output, FAILURES_FILE, text)


_Place = _InLedger | _InOutput


class FailureLog:
    """Only `all` raises. Trouble with the log must not hide the failure of the run itself."""

    def __init__(self, context: Context, *, ledger_works: bool = True) -> None:
        """A ledger that has just failed is left alone, since each request could wait for its time-out."""
        self.ledger_works = ledger_works
        self._places: list[_Place] = [_InLedger(context.ledger)] if ledger_works else []
        self._places.insert(0 if context.output.is_bucket else 1, _InOutput(context.output))
        self._unsaved: list[FailedRun] = []

    def all(self) -> list[FailedRun]:
        """The oldest first."""
        return sorted(run for place in self._places for run in _runs_in(place))

    def add(self, run: FailedRun) -> None:
        for place in self._places:
            with suppress(FloodmarkError):
                place.write(_newest([*_runs_in(place), run]))
                return
        self._unsaved.append(run)

    def pending(self) -> list[FailedRun]:
        found = list(self._unsaved)
        for place in self._places:
            with suppress(FloodmarkError):
                found += _runs_in(place)
        return sorted(run for run in found if run.pending)

    def mark_heard(self, heard: Collection[FailedRun]) -> None:
        for place in self._places if heard else ():
            with suppress(FloodmarkError):
                before = _runs_in(place)
                after = [replace(run, pending=False) if run in heard else run for run in before]
                if after != before:
                    place.write(_newest(after))


def _runs_in(place: _Place) -> list[FailedRun]:
    try:
        return msgspec.json.decode(place.read() or b"[]", type=list[FailedRun])
    except (msgspec.DecodeError, UnicodeDecodeError):
        return []


def _newest(runs: list[FailedRun]) -> bytes:
    """As many as may be kept, encoded."""
    runs = runs[-MOST_KEPT:]
    while len(text := msgspec.json.encode(runs)) > _MOST_BYTES and len(runs) > 1:
        del runs[0]
    return text
