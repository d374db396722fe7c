"""Whether all is well with a pipeline, and if not, why."""

from collections.abc import Collection, Iterator
from enum import IntEnum
from itertools import pairwise

from msgspec import Struct

from floodmark.common.remedies import Remedy
from floodmark.operations.status import Status
from floodmark.run.last_run import DAY_MS, RHYTHM_DAYS

PATIENCE = 1.5
"""A run is overdue after this many times the usual pause, which is at least a day."""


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
    stale_ms: int | None = None
    """When a page that is written after each run, or once a day, would have been replaced."""

    @property
    def level(self) -> Level:
        return max((problem.level for problem in self.problems), default=Level.WELL)


def judge(status: Status, batch_days: Collection[int], unshown: str, now_ms: int) -> Health:
    """`unshown` is why the results are not on the page, or empty."""
    last = status.last_run
    pause = _usual_pause({*batch_days, *(last.days if last else ())})
    patience_ms = int(PATIENCE * pause * DAY_MS)
    latest_ms = max(last.ended_ms if last else 0, status.running_since_ms or 0)
    problems = list(_failures(status))
    if not latest_ms:
        problems.append(Problem(Level.ATTENTION, "No run is on record", f"{Remedy('run')} makes one."))
    elif now_ms - latest_ms > patience_ms:
        problems.append(_overdue(status, now_ms - latest_ms, pause))
    return Health([*problems, *_troubles(status, unshown)], now_ms + patience_ms)


def unreadable(cause: str) -> Health:
    return Health([Problem(Level.FAILING, "It cannot be read", cause)])


def _usual_pause(days: Collection[int]) -> int:
    """The longest pause, in days, that the latest runs have made twice. One that came once was an outage."""
    pauses = sorted(later - earlier for earlier, later in pairwise(sorted(days)[-RHYTHM_DAYS:]))
    return pauses[-2] if len(pauses) > 1 else 1


def _overdue(status: Status, age_ms: int, pause: int) -> Problem:
    age = f"{age_ms // DAY_MS:,} days" if age_ms >= 2 * DAY_MS else f"{age_ms // 3_600_000} hours"
    if status.running_since_ms:
        cause = "Check that it does not hang. The setting `timeout` ends a job that does."
        return Problem(Level.ATTENTION, f"A run has been under way for {age}", cause)
    habit = f"It used to run at least every {pause:,} days. " if pause > 1 else ""
    cause = f"{habit}Check the cron line or the `watch` that should run it. {Remedy('run')} runs it now."
    return Problem(Level.ATTENTION, f"No run has ended for {age}", cause)


def _failures(status: Status) -> Iterator[Problem]:
    if status.last_run and status.last_run.error:
        yield Problem(Level.FAILING, "The last run failed", status.last_run.error)
    if status.input_error:
        yield Problem(Level.FAILING, "The input cannot be listed", status.input_error)


def _troubles(status: Status, unshown: str) -> Iterator[Problem]:
    for state, files in (("held", status.held), ("quarantined", status.quarantined)):
        if files:
            subject = "1 file is" if len(files) == 1 else f"{len(files):,} files are"
            yield Problem(Level.ATTENTION, f"{subject} {state}")
    if count := len(status.too_many_bad_lines):
        subject = "1 file has" if count == 1 else f"{count:,} files have"
        yield Problem(Level.ATTENTION, f"{subject} too many bad lines")
    if unshown:
        yield Problem(Level.ATTENTION, "The results cannot be shown as a table", unshown)
