"""Whether all is well with a pipeline, and if not, why."""

from collections.abc import Iterator, Sequence
from enum import IntEnum

from msgspec import Struct

from floodmark.common.remedies import Remedy
from floodmark.log.records import LastRun
from floodmark.operations.failures import FailedRun
from floodmark.operations.status import Status

IDLE_MS = 86_400_000
"""If files wait and no run has ended for this long, then the runs seem to have stopped."""


class Level(IntEnum):
    WELL = 0
    ATTENTION = 1
    FAILING = 2


class Problem(Struct, frozen=True):
    level: Level
    headline: str
    cause: str = ""
    """Its first line is floodmark's, and any others are a script's or a hook's."""


class Health(Struct, frozen=True):
    problems: list[Problem]
    """The gravest first."""
    last_run: LastRun | None = None

    @property
    def level(self) -> Level:
        return max((problem.level for problem in self.problems), default=Level.WELL)


def judge(status: Status, failed: Sequence[FailedRun], unshown: str, now_ms: int) -> Health:
    """`failed` has the oldest run first. `unshown` is why the results are not on the page, or empty."""
    last = status.last_run
    # A run that could not reach the ledger could not note its end there.
    if failed and (last is None or failed[-1].ended_ms > last.ended_ms):
        run = failed[-1]
        last = LastRun(run.ended_ms, run.exit_code, last.succeeded_ms if last else None, run.error)
    return Health(list(_problems(status, last, unshown, now_ms)), last)


def unreadable(cause: str) -> Health:
    return Health([Problem(Level.FAILING, "It cannot be read", cause)])


def _problems(status: Status, last: LastRun | None, unshown: str, now_ms: int) -> Iterator[Problem]:
    if last and last.error:
        yield Problem(Level.FAILING, "The last run failed", last.error)
    if status.input_error:
        yield Problem(Level.FAILING, "The input cannot be listed", status.input_error)
    if last is None:
        yield Problem(Level.ATTENTION, "No run is on record", f"{Remedy('run')} makes one.")
    elif status.backlog_files and now_ms - last.ended_ms > IDLE_MS:
        remedy = "Check the cron line or the `watch` that should run it."
        yield Problem(Level.ATTENTION, "Files are waiting, and no run has ended for over a day", remedy)
    for state, files in (("held", status.held), ("quarantined", status.quarantined)):
        if files:
            subject = "1 file is" if len(files) == 1 else f"{len(files):,} files are"
            yield Problem(Level.ATTENTION, f"{subject} {state}")
    if count := len(status.too_many_bad_lines):
        subject = "1 file has" if count == 1 else f"{count:,} files have"
        yield Problem(Level.ATTENTION, f"{subject} too many bad lines")
    if unshown:
        yield Problem(Level.ATTENTION, "The results cannot be shown as a table", unshown)
