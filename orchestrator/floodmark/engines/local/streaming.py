"""One Streaming job on this machine: map, sort, and reduce."""

import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from floodmark.common import waiting
from floodmark.engines import feed, properties, rejects
from floodmark.engines.base import Outcome, Part, StreamingJob, Work
from floodmark.engines.local import shuffle
from floodmark.engines.local.key_ranges import Slice, key_ranges
from floodmark.engines.local.keys import keys_of
from floodmark.engines.local.tasks import REJECTS_VARIABLE, Tasks
from floodmark.engines.processes import ProcessGroup
from floodmark.storage.local import LocalStorage

T = TypeVar("T")

_FILES_NAMED = 5
_RANGE_BYTES = 2 << 20


class LocalJob:
    def __init__(
        self, job: StreamingJob, work: Work, workers: int, group: ProcessGroup, folder: Path, into: Path
    ) -> None:
        """`folder` is for working files, and `into` for those that outlast the job."""
        self._into = into
        self._storage = LocalStorage(into)
        self._keys = keys_of(job.properties, aggregates=job.aggregates)
        self._job = job
        self._work = work
        self._workers = workers
        self._group = group
        self._folder = folder
        self._reducers = job.reducers if job.reducer else 0
        self._maps = feed.plan_tasks(job, work, workers)
        self._boundary = feed.new_boundary() if job.framed else ""
        self._progress = _Progress(work, 0.9 if self._reducers else 1)
        environment = properties.variables(job.properties) | dict(job.environment)
        self._tasks = Tasks(group, folder, job.ship, environment, self._progress.note)

    def run(self) -> Outcome:
        parts = self._map_and_reduce() if self._reducers else self._parts(len(self._maps), self._map)
        work = self._work
        work.progress(1, "")
        reports = [
            Part(self._storage, file.name) for file in sorted(self._into.glob(f"{rejects.FILE_PREFIX}*"))
        ]
        return Outcome(
            parts,
            self._tasks.counters,
            rejects=rejects.Rejects(self._job, work, reports),
            stderr=lambda: self._tasks.stderr,
        )

    def _map_and_reduce(self) -> list[Part]:
        runs = self._each(len(self._maps), self._map_and_sort)
        inputs = [[run[n] for run in runs if n in run] for n in range(self._reducers)]
        if len(ranges := self._key_ranges(inputs)) > 1:
            return self._parts(len(ranges), lambda n: self._reduce_range(n, ranges[n]), follow=True)
        return self._parts(self._reducers, lambda n: self._reduce(n, inputs[n]))

    def _parts(
        self, count: int, task: Callable[[int], Iterator[bytes]], *, follow: bool = False
    ) -> list[Part]:
        def write(number: int) -> Part:
            shuffle.write(task(number), file := self._into / f"part-{number:05d}")
            return Part(self._storage, file.name, follows=follow)

        return self._each(count, write)

    def _each(self, count: int, task: Callable[[int], T]) -> list[T]:
        return waiting.in_threads(task, range(count), self._workers, self._group.stop)

    def _map(self, number: int) -> Iterator[bytes]:
        task = self._maps[number]
        variables = self._variables("m", number, task) | feed.split_of(self._work, task[0])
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
        records = self._keys.records(self._map(number))
        shuffle.sort_lines(self._group, records, file, self._folder)
        runs = shuffle.partition(self._group, file, self._reducers, self._keys)
        return {owner: self._combined(run, number) for owner, run in runs.items()}

    def _combined(self, run: Path, number: int) -> Path:
        """Hadoop, too, runs a combiner once for each mapper and reducer, unless the mapper writes much."""
        if not self._job.combiner:
            return run
        variables, file = self._variables("m", number), run.with_name(f"{run.name}-combined")
        lines = shuffle.reduced(self._tasks, [run], self._job.combiner, variables, "combiner", self._keys)
        shuffle.sort_lines(self._group, self._keys.records(lines, combined=True), file, self._folder)
        run.unlink()
        return file

    def _key_ranges(self, inputs: list[list[Path]]) -> list[list[Slice]]:
        """None unless the job has one reducer, and that is worth sharing."""
        if not self._job.scales or len(inputs) > 1 or self._workers == 1:
            return []
        worth = -(-sum(file.stat().st_size for file in inputs[0]) // _RANGE_BYTES)
        # Ranges of one size differ in cost, so each worker gets at least two. Each one starts a process.
        count = min(worth, max(2 * self._workers, worth // 8))
        return key_ranges(inputs[0], count) if count > 1 else []

    def _reduce_range(self, number: int, slices: list[Slice]) -> Iterator[bytes]:
        files = [each.copied() for each in slices]
        yield from self._reduce(number, files)
        for file in files:
            file.unlink()

    def _reduce(self, number: int, files: list[Path]) -> Iterator[bytes]:
        assert self._job.reducer
        variables = self._variables("r", number, ())
        return shuffle.reduced(self._tasks, files, self._job.reducer, variables, "reducer", self._keys)

    def _variables(self, kind: str, number: int, task: feed.Task | None = None) -> dict[str, str]:
        """`task` is what the command reads of the input. It is None for one whose rejects do not count."""
        report = "" if task is None else self._into / f"{rejects.file_name(task)}{kind}{number:06d}"
        return {
            "mapreduce_job_id": "job_local_0001",
            "mapreduce_job_name": self._work.name,
            "mapreduce_job_maps": str(len(self._maps)),
            "mapreduce_job_reduces": self._job.environment.get("mapreduce_job_reduces", str(self._reducers)),
            "mapreduce_task_id": f"task_local_0001_{kind}_{number:06d}",
            "mapreduce_task_attempt_id": f"attempt_local_0001_{kind}_{number:06d}_0",
            "mapreduce_task_ismap": "true" if kind == "m" else "false",
            "mapreduce_task_partition": str(number),
            "mapred_job_id": "job_local_0001",
            "mapred_task_id": f"attempt_local_0001_{kind}_{number:06d}_0",
            "mapred_task_is_map": "true" if kind == "m" else "false",
            "mapred_task_partition": str(number),
            REJECTS_VARIABLE: str(report),
        }

    def _names(self, task: feed.Task) -> str:
        names = ", ".join(repr(self._work.files[piece.file].name) for piece in task[:_FILES_NAMED])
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
