"""Run pipelines until stopped: soon after a local file changes, and at an interval.

Each run is a whole ordinary run, which lists the input. Events only decide when it starts, so one that is
lost delays a file until the next interval, and can change no total.
"""

import gc
import math
import os
import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

from floodmark.common import logs
from floodmark.common.errors import Busy, FloodmarkError, SettingsError
from floodmark.common.waiting import STEP
from floodmark.plan.decisions import QUIET_MS, Action, Request
from floodmark.run.context import Context
from floodmark.run.outcomes import RunResult
from floodmark.run.runner import Runner
from floodmark.run.wiring import inside, reads
from floodmark.sources import names
from floodmark.sources.reader import GapTasks, InputReader, Progress, Wait, silent
from floodmark.storage.base import FileInfo
from floodmark_tasks.content import is_compressed

LONGEST_BACKOFF = 300
GROWTH_PAUSE = 10
"""A log that is written to all the time would make a batch every second. So after GROWTH_RUNS runs in
quick succession, growth alone starts one only after this many seconds."""
GROWTH_RUNS = 10
_BUSY_PAUSE = 1
_ARCHIVE_QUIET = 0.5
_MARGIN = 0.25
"""Files that came together become old enough within this time of each other, and so share a batch."""
_STOP_CHECK = 0.25


@dataclass
class Schedule:
    """When one pipeline runs next. All times are those of `time.monotonic`."""

    interval: float
    failures: int = 0
    _wanted: float = -math.inf
    _not_before: float = -math.inf
    _growth_at: float = -math.inf
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def due(self) -> float:
        return max(self._wanted, self._not_before)

    def want(self, when: float) -> None:
        with self._lock:
            self._wanted = min(self._wanted, when)

    def grew(self, now: float) -> None:
        if (when := max(now, self._growth_at)) < self._wanted:
            self._growth_at = max(self._growth_at, now - (GROWTH_RUNS - 1) * GROWTH_PAUSE) + GROWTH_PAUSE
            self.want(when)

    def begin(self) -> None:
        """A change from now on asks for another run, since this one's listing may miss it."""
        with self._lock:
            self._wanted = math.inf

    def succeeded(self, now: float) -> None:
        self.failures = 0
        self.want(now + self.interval)

    def failed(self, now: float) -> None:
        self.failures += 1
        self.retry(now + min(2 ** min(self.failures, 16), LONGEST_BACKOFF))

    def retry(self, when: float) -> None:
        self._not_before = when
        self.want(when)


def watch(
    pipelines: Sequence[Runner],
    interval: float,
    stop: threading.Event | None = None,
    warn: Callable[[str], object] = logs.logger.warning,
) -> Generator[tuple[int, RunResult | FloodmarkError], None, None]:
    """Gives each run's outcome, with its pipeline's place in the list. Those that are due run in that order.

    It raises only if the settings of every pipeline are refused by its first run.
    """
    if not interval > 0:
        raise SettingsError("--interval must be more than 0, such as 30s.")
    schedules, woken = [Schedule(interval) for _ in pipelines], threading.Event()
    refused, accepted = set[int](), False
    with ExitStack() as listeners:
        for pipeline, schedule in zip(pipelines, schedules, strict=True):
            listeners.enter_context(_listening(pipeline.context, schedule, woken, warn))
        while _wait(schedules, woken, stop):
            for place, pipeline in enumerate(pipelines):
                if schedules[place].due > time.monotonic() or (stop and stop.is_set()):
                    continue
                outcome = pipeline.address.fill(_run(pipeline, schedules[place]))
                if isinstance(outcome, SettingsError) and not accepted:
                    refused.add(place)
                    if len(refused) == len(pipelines):
                        raise outcome
                else:
                    accepted = True
                # A run that fails may have committed its first batches.
                if not isinstance(outcome, RunResult) or outcome.batches:
                    for later, schedule in zip(pipelines[place + 1 :], schedules[place + 1 :], strict=True):
                        output = pipeline.context.output.url
                        if reads(later.context.input.url, output) or output in later.context.job.joins:
                            schedule.want(time.monotonic())
                if not isinstance(outcome, Busy):
                    yield place, outcome
            _free_memory()


def _free_memory() -> None:
    names.rotations.cache_clear()
    # The command makes collections rare, and a run's cycles can hold all of its state.
    gc.collect()


def _wait(schedules: Sequence[Schedule], woken: threading.Event, stop: threading.Event | None) -> bool:
    """Until a pipeline is due. False if it is time to stop."""
    while not (stop and stop.is_set()):
        woken.clear()
        left = min(schedule.due for schedule in schedules) - time.monotonic()
        if left <= 0:
            return True
        woken.wait(min(left, _STOP_CHECK if stop else STEP))
    return False


def _run(pipeline: Runner, schedule: Schedule) -> RunResult | FloodmarkError:
    schedule.begin()
    try:
        # Otherwise a script that was edited meanwhile would run under its old fingerprint.
        runner = pipeline.renewed()
        context = runner.context
        local = context.input.local_path("") is not None
        if local:
            runner = replace(runner, context=_PatientContext(**vars(context)))
        result = runner.run(Request(), silent)
    except Busy as error:
        schedule.retry(time.monotonic() + _BUSY_PAUSE)
        return error
    except FloodmarkError as error:
        schedule.failed(time.monotonic())
        return error
    schedule.succeeded(time.monotonic())
    if local:
        with suppress(FloodmarkError):
            schedule.want(time.monotonic() + _shortest_wait(result, context))
    return result


def _shortest_wait(result: RunResult, context: Context) -> float:
    """In seconds, until a waiting file is old enough. No event marks that moment."""
    ages = dict.fromkeys((Wait.UNFINISHED, Wait.COPY), QUIET_MS / 1000)
    ages[Wait.YOUNG] = max(context.settle, _ARCHIVE_QUIET)
    soonest = math.inf
    for file in result.files:
        if file.action is Action.WAIT and file.reason in ages and (info := context.input.stat(file.path)):
            soonest = min(soonest, info.mtime_ms / 1000 + ages[Wait(file.reason)])
    return max(soonest - time.time(), 0) + _MARGIN


def _listening(
    context: Context, schedule: Schedule, woken: threading.Event, warn: Callable[[str], object]
) -> AbstractContextManager[None]:
    folder = context.input.local_path("")
    if folder is None:
        return nullcontext()
    from floodmark.storage.local_events import hearing

    def changed(only_written: bool) -> None:
        (schedule.grew if only_written else schedule.want)(time.monotonic())
        woken.set()

    def unavailable(cause: str) -> None:
        warn(f"{context.name}: cannot hear of changes in {folder} ({cause}). It is listed every --interval.")

    return hearing(folder, partial(_matters, context), changed, unavailable)


def _matters(context: Context, path: str) -> bool:
    """A folder that is moved into the input brings no event for the files in it."""
    if inside(f"{context.input.url}/{path}", context.output.url):
        return False
    if not context.scope.ignores(path) or path.rpartition("/")[2] == context.scope.marker:
        return True
    folder = context.input.local_path(path)
    return folder is not None and os.path.isdir(folder)


class _PatientContext(Context):
    def reader(self, progress: Progress = silent, tasks: GapTasks | None = None) -> InputReader:
        return cast(InputReader, _PatientReader(super().reader(progress, tasks)))


class _PatientReader:
    """A reader for which compressed and Parquet files must settle for a moment, even if others need not.

    An event comes as soon as a copy begins, and half of such a file would be quarantined as damaged. They
    must not be called open instead: planning follows an open file by its id, which a local disk reuses.
    """

    def __init__(self, reader: InputReader) -> None:
        self._reader = reader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reader, name)

    def waiting(self, files: Sequence[FileInfo]) -> dict[str, Wait]:
        now = time.time()
        fresh = (file.path for file in files if 0 <= now - file.mtime_ms / 1000 < _ARCHIVE_QUIET)
        young = [path for path in fresh if is_compressed(path) or path.lower().endswith((".zip", ".parquet"))]
        return dict.fromkeys(young, Wait.YOUNG) | self._reader.waiting(files)
