"""The engine that needs no cluster: the job's own scripts, as processes on this machine."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from floodmark.common import waiting
from floodmark.common.errors import FloodmarkError
from floodmark.common.findings import Finding
from floodmark.engines.base import Called, CallsJob, Outcome, PigJob, StreamingJob, Work
from floodmark.engines.local import shuffle
from floodmark.engines.local.streaming import LocalJob
from floodmark.storage.base import InputStorage, Storage


class LocalEngine:
    is_local = True

    def __init__(self, workers: int | None = None, pig: str | None = None) -> None:
        self._workers = workers or waiting.workers()
        self._pig = pig

    def reaches(self, storage: InputStorage, path: str) -> bool:
        return False

    def can_call(self, output: Storage | None = None) -> bool:
        return False

    def call(self, job: CallsJob, work: Work) -> Called:
        raise AssertionError("The local engine has no nodes.")

    def streaming(self, job: StreamingJob, work: Work) -> Outcome:
        with shuffle.workspace(work.scratch, work.deadline) as (group, folder):
            into = Path(tempfile.mkdtemp(prefix="parts-", dir=work.scratch))
            return LocalJob(job, work, self._workers, group, folder, into).run()

    def pig(self, job: PigJob, work: Work) -> Outcome:
        from floodmark.engines.pig import Pig

        return Pig(self._pig).run_local(job, work)

    def sweep(self, output: Storage, folder: str) -> None:
        """Nothing to do: a run's processes die with it."""

    def check(self, *, pig: bool) -> Iterator[Finding]:
        if pig:
            from floodmark.engines.pig import Pig

            yield from Pig(self._pig).check()
            return
        try:
            _try_shuffle()
        except (FloodmarkError, OSError) as error:
            yield Finding("local engine", False, " ".join(str(error).split()))
        else:
            yield Finding("local engine", True, f"sh and sort work; up to {self._workers} tasks run at once")


def _try_shuffle() -> None:
    deadline = time.monotonic() + 30
    with shuffle.workspace(Path(tempfile.gettempdir()), deadline) as (group, folder):
        run = folder / "run"
        shuffle.sort_lines(group, [b"b\t1\na\t1\n"], run, folder)
        shuffle.merge_sorted([run, run], "cat", folder / "merged", deadline=deadline)
