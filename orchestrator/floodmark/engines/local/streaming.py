"""One Streaming job on this machine: map, sort, and reduce."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import TypeVar

from floodmark.engines import feed
from floodmark.engines.base import Counters, StreamingJob, Work
from floodmark.engines.local import shuffle
from floodmark.engines.local.tasks import Tasks
from floodmark.engines.processes import Group

T = TypeVar("T")

_FILES_NAMED = 5


class LocalJob:
    def __init__(self, job: StreamingJob, work: Work, workers: int, group: Group, folder: Path) -> None:
        self._job = job
        self._work = work
        self._workers = workers
        self._group = group
        self._folder = folder
        self._reducers = job.reducers if job.reducer else 0
        self._maps = feed.plan_tasks(job, work, workers)
        self._boundary = feed.new_boundary() if job.framed else ""
        self._progress = _Progress(work, 0.9 if self._reducers else 1)
        self._tasks = Tasks(group, folder, job.ship, job.environment, self._progress.note)

    def run(self, into: Path) -> tuple[list[Path], Counters]:
        parts = [into / f"part-{number:05d}" for number in range(self._reducers or len(self._maps))]
        if self._reducers:
            runs = self._each(len(self._maps), self._map_and_sort)
            self._each(len(parts), lambda n: shuffle.write(self._reduce(n, runs), parts[n]))
        else:
            self._each(len(parts), lambda n: shuffle.write(self._map(n), parts[n]))
        self._work.progress(1, "")
        return parts, self._tasks.counters

    def _each(self, count: int, task: Callable[[int], T]) -> list[T]:
        with ThreadPoolExecutor(self._workers) as pool:
            try:
                futures = [pool.submit(task, number) for number in range(count)]
                for future in as_completed(futures):
                    future.result()
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                self._group.stop()
                raise
        return [future.result() for future in futures]

    def _map(self, number: int) -> Iterator[bytes]:
        task = self._maps[number]
        first = task[0]
        source = self._work.files[first.file]
        whole = first.stop - first.start == source.length
        split = {
            "file": self._work.input.uri(source.path),
            "start": str(first.start),
            "length": str(source.size if whole else first.stop - first.start),
        }
        variables = self._variables("m", number)
        for name, value in split.items():
            variables[f"map_input_{name}"] = variables[f"mapreduce_map_input_{name}"] = value
        if self._boundary:
            variables[feed.BOUNDARY_VARIABLE] = self._boundary
        return self._tasks.output(self._job.mapper, self._fed(task), variables, "mapper", self._names(task))

    def _fed(self, task: feed.Task) -> Iterator[bytes]:
        # Frames and recoding change the size of what is fed, so progress is capped at the task's own length.
        left = feed.task_length(task)
        for block in feed.task_blocks(self._job, self._work, task, self._boundary):
            yield block
            step = min(left, len(block))
            left -= step
            self._progress.advance(step)
        self._progress.advance(left)

    def _map_and_sort(self, number: int) -> dict[int, Path]:
        file = self._folder / f"map-{number}"
        shuffle.sort_lines(self._group, shuffle.with_tabs(self._map(number)), file, self._folder)
        return shuffle.partition(self._group, file, self._reducers)

    def _reduce(self, number: int, runs: list[dict[int, Path]]) -> Iterator[bytes]:
        assert self._job.reducer
        files = [run[number] for run in runs if number in run]
        return shuffle.reduced(self._tasks, files, self._job.reducer, self._variables("r", number), "reducer")

    def _variables(self, kind: str, number: int) -> dict[str, str]:
        return {
            "mapreduce_job_id": "job_local_0001",
            "mapreduce_job_name": self._work.name,
            "mapreduce_job_maps": str(len(self._maps)),
            "mapreduce_job_reduces": str(self._reducers),
            "mapreduce_task_id": f"task_local_0001_{kind}_{number:06d}",
            "mapreduce_task_attempt_id": f"attempt_local_0001_{kind}_{number:06d}_0",
            "mapreduce_task_ismap": "true" if kind == "m" else "false",
            "mapreduce_task_partition": str(number),
        }

    def _names(self, task: feed.Task) -> str:
        names = ", ".join(repr(self._work.files[piece.file].path) for piece in task[:_FILES_NAMED])
        if len(task) > _FILES_NAMED:
            return f"one of {names} and {len(task) - _FILES_NAMED:,} more"
        return f"one of {names}" if len(task) > 1 else names


class _Progress:
    """Reports how much of the input was fed. `when_fed` is the fraction of the job that is done by then."""

    def __init__(self, work: Work, when_fed: float) -> None:
        self._report = work.progress
        self._when_fed = when_fed
        self._total = sum(source.span for source in work.files) or 1
        self._fed = 0
        self._note = ""
        self._lock = threading.Lock()

    def advance(self, size: int) -> None:
        with self._lock:
            self._fed += size
            self._report(self._when_fed * self._fed / self._total, self._note)

    def note(self, status: str) -> None:
        self._note = status
        self.advance(0)
