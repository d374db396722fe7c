"""Hand files to mappers, retry those that fail, and pass on each one's output once."""

import heapq
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import IO, NamedTuple

from floodmark.common import waiting
from floodmark.common.errors import EngineError, JobFailed, StorageError, Unreadable
from floodmark.jobs.smr.children import JobFile, Reducer
from floodmark.jobs.smr.tasks import BLOCK, Lost, MapFailed, Mapper, SmrTask

_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 5
_LEAD = 32
"""How many files, beyond two for each mapper, may be mapped ahead of the reducer."""


def spool(job: JobFile) -> IO[bytes]:
    """Holds an attempt's output until it is known to be whole."""
    return tempfile.SpooledTemporaryFile(BLOCK, dir=str(job.scratch))


def attempts(job: JobFile, mapper: Mapper, task: SmrTask, retries: int) -> IO[bytes]:
    """The output of the first attempt that succeeds. Raises what the last one did."""
    attempt = 0
    while True:
        output = spool(job)
        try:
            mapper.map(task, output)
            output.seek(0)
            return output
        except BaseException as error:
            output.close()
            if attempt >= retries or not isinstance(error, MapFailed | Unreadable | StorageError):
                raise
            job.group.check()
            job.log(f"smr: trying {shown(task.uri)} again: {str(error).splitlines()[-1]}")
        time.sleep(min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE))
        attempt += 1


def shown(uri: str) -> str:
    return uri if uri.isprintable() else ascii(uri)


class Collector(NamedTuple):
    """Stands in for the reducer, and writes the mappers' lines as they are."""

    output: IO[bytes]

    def feed(self, lines: IO[bytes]) -> None:
        shutil.copyfileobj(lines, self.output, BLOCK)

    def finish(self) -> None:
        """It has no process to wait for."""

    def abandon(self) -> None:
        """It has no process to kill."""


def map_reduce(
    job: JobFile,
    tasks: Sequence[SmrTask],
    mappers: Sequence[Mapper],
    reducer: Reducer | Collector,
    *,
    retries: int,
    on_done: Callable[[SmrTask], object],
    hang_up: Callable[[], object] = lambda: None,
) -> None:
    """The reducer gets the files in their order, so a result does not depend on which mapper was quick.

    After a failure, `hang_up` must interrupt the mappers that are not in the job's process group.
    """
    schedule = _Schedule(job, tasks, retries, len(mappers))
    try:
        for mapper in mappers:
            waiting.start_thread(schedule.work, mapper)
        for task in tasks:
            with schedule.next_output() as lines:
                reducer.feed(lines)
            on_done(task)
        reducer.finish()
    except BaseException as error:
        schedule.fail(error)
        reducer.abandon()
        job.group.stop()
        hang_up()
        raise
    finally:
        end = time.monotonic() + 10
        for thread in schedule.started.copy():
            thread.join(max(0, end - time.monotonic()))
        schedule.discard()


class _Schedule:
    """Which files wait for a mapper, and which outputs wait for the reducer."""

    def __init__(self, job: JobFile, tasks: Sequence[SmrTask], retries: int, mappers: int) -> None:
        self._job = job
        self._tasks = tasks
        self._retries = retries
        self._mappers = mappers
        self._window = 2 * mappers + _LEAD
        self._waiting = list(range(len(tasks)))
        self._outputs: dict[int, IO[bytes]] = {}
        self.started: set[threading.Thread] = set()
        """The threads whose mappers got ready. The others have nothing to clean up."""
        self._next = 0
        self._error: BaseException | None = None
        self._lock = threading.Lock()
        self._has_work = threading.Condition(self._lock)
        self._has_output = threading.Condition(self._lock)

    def work(self, mapper: Mapper) -> None:
        index = None
        try:
            with closing(mapper):
                mapper.prepare()
                with self._lock:
                    self.started.add(threading.current_thread())
                while (index := self._take()) is not None:
                    self._map(mapper, index)
        except Lost as error:
            self._retire(index, error)
        except BaseException as error:
            self.fail(error)

    def next_output(self) -> IO[bytes]:
        with self._lock:
            while not (self._error or self._next in self._outputs):
                self._has_output.wait(waiting.STEP)
            if self._error:
                raise self._error
            self._next += 1
            if self._next < len(self._tasks):
                self._has_work.notify()
            else:
                self._has_work.notify_all()
            return self._outputs.pop(self._next - 1)

    def fail(self, error: BaseException) -> None:
        with self._lock:
            self._error = self._error or error
            self._has_work.notify_all()
            self._has_output.notify()

    def discard(self) -> None:
        with self._lock:
            for output in self._outputs.values():
                output.close()

    def _take(self) -> int | None:
        """The next file to map. An idle mapper waits to the end, in case a file must be mapped again."""
        with self._lock:
            while not self._error and self._next < len(self._tasks):
                if self._waiting and self._waiting[0] < self._next + self._window:
                    return heapq.heappop(self._waiting)
                self._has_work.wait()
            return None

    def _map(self, mapper: Mapper, index: int) -> None:
        task = self._tasks[index]
        try:
            output = attempts(self._job, mapper, task, self._retries)
        except MapFailed as error:
            raise JobFailed(f"MAP_FUNC failed on {shown(task.uri)}:\n{error}") from None
        except Unreadable as error:
            raise Unreadable(f"Cannot read {shown(task.uri)}: {error}.") from None
        with self._lock:
            self._outputs[index] = output
            if index == self._next:
                self._has_output.notify()

    def _retire(self, index: int | None, cause: Lost) -> None:
        with self._lock:
            self._mappers -= 1
            if index is not None:
                heapq.heappush(self._waiting, index)
                self._has_work.notify()
            if self._mappers or not self._waiting:
                return
            uri = self._tasks[self._waiting[0]].uri
        self.fail(EngineError(f"No machine is left to map {shown(uri)}. {cause}"))
