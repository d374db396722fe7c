"""The local engine with a cluster's way of reading: its tasks open the files, and measure their gaps.

The assignments, the reading, the functions and the reports are the real ones. Local disk takes the place of
WebHDFS, and Hadoop is left out, so that a test can make hundreds of runs.
"""

import os
import subprocess
import tempfile
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from floodmark import engines
from floodmark.engines.base import Called, Outcome, Part, TasksCannotRead
from floodmark.engines.hadoop import HadoopEngine, assignments
from floodmark.engines.local import LocalEngine, shuffle
from floodmark.engines.local.keys import Keys
from floodmark.engines.local.tasks import Tasks
from floodmark.run import wiring
from floodmark.sources import gaps
from floodmark.storage.local import LocalStorage
from floodmark_tasks import ASSIGNMENTS
from floodmark_tasks.task import CODE, FILES
from tests.support import node
from tests.support.node import Disk
from tests.support.oldest_python import oldest_python


class Stage:
    def __init__(self, folder):
        self.folder = folder
        self.uri = f"file://{folder}"

    def put(self, subfolder, files):
        for name, blocks in files:
            Disk().write(self.folder / subfolder / str(name), blocks)

    def fetch(self, subfolder):
        return LocalStorage(self.folder), subfolder


class TaskEngine(LocalEngine):
    is_local = False
    _webhdfs = ()

    def __init__(self):
        super().__init__()
        self.jobs = Counter()
        """How many were fed by floodmark, read in place, or calls."""
        self.cannot_read = False
        self.reducers = 1
        self.python = oldest_python()

    def reaches(self, storage, path):
        return ".zip/" not in path

    def can_call(self, output=None):
        return True

    def streaming(self, job, work):
        if not (files := HadoopEngine._in_place(self, job, work)):
            self.jobs["fed"] += 1
            return self._into_output(super().streaming(job, work), work)
        self._begin("in place")
        stage = Stage(Path(tempfile.mkdtemp(dir=work.scratch)))
        assigned = assignments.for_mappers([], job, work, files)
        with assigned.reporting(stage), shuffle.workspace(work.scratch, None) as (group, folder):
            program = assigned.put(stage, folder).program
            tasks, mapped = Tasks(group, folder, job.ship, job.environment), []
            for number, each in enumerate(assigned.variables):
                with (folder / "fed").open("w") as fed, redirect_stdout(fed):
                    node.run(program[f"{CODE}/{ASSIGNMENTS}"], stage.folder, number, folder)
                variables = {name: value for name, value in each.items() if "REJECTS" not in name}
                mapped += tasks.output(job.mapper, [(folder / "fed").read_bytes()], variables, "mapper")
            outputs = [mapped]
            if job.reducer:
                shuffle.sort_lines(group, Keys().records(mapped), folder / "sorted", folder)
                runs = shuffle.partition(group, folder / "sorted", self.reducers, Keys())
                outputs = [shuffle.reduced(tasks, [run], job.reducer, {}, "reducer") for run in runs.values()]
            stage.put("out", enumerate(outputs))
        parts = [Part(LocalStorage(stage.folder), f"out/{number}") for number in range(len(outputs))]
        return self._into_output(Outcome(parts, tasks.counters), work)

    def call(self, job, work):
        """Each task is a process of `self.python`."""
        self._begin("calls")
        stage = Stage(work.output.local_path(folder := f"{work.folder}/{self.jobs.total()}"))
        assigned = HadoopEngine._for_calls(self, job, work)
        with assigned.reporting(stage), shuffle.workspace(work.scratch, None) as (_, own):
            shipped = {**assigned.job.ship, **assigned.put(stage, own).program}
            _lay_out(shipped, files := own / "files")
            variables = {"FLOODMARK_PYTHON": str(self.python), "PATH": f"{files}:{os.environ['PATH']}"}
            start = f"import sys; sys.path[0] = {str(files / CODE)!r}\n{Path(node.__file__).read_text()}"
            for number in range(len(assigned.variables)):
                done = subprocess.run(
                    [self.python, "-c", start, stage.folder, str(number)],
                    cwd=files,
                    env={**os.environ, **job.environment, **variables},
                    capture_output=True,
                    text=True,
                    check=False,
                )
                if done.returncode:
                    raise TasksCannotRead(done.stderr.splitlines()[-1])
        return Called(assigned.answers(work.output, f"{folder}/{FILES}"))

    def _begin(self, kind):
        self.jobs[kind] += 1
        if self.cannot_read:
            raise TasksCannotRead("cannot reach the NameNode")

    def _into_output(self, outcome, work):
        parts, folder = [], f"{work.folder}/out-{self.jobs.total()}"
        for number, part in enumerate(outcome.parts):
            work.output.take(part.storage.local_path(part.path), path := f"{folder}/{number}")
            parts.append(Part(work.output, path, size=work.output.stat(path).size))
        return Outcome(parts, outcome.counters, rejects=outcome.rejects)


def _lay_out(ship, folder):
    folder.mkdir()
    for name, file in ship.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(file)


@pytest.fixture
def tasks(monkeypatch):
    """The engine of each pipeline with `engine = "hadoop"`. Files of 0.7 MB get a gap, and several tasks."""
    engine, usual = TaskEngine(), wiring._engine
    monkeypatch.setattr(
        wiring, "_engine", lambda settings: engine if settings.engine == "hadoop" else usual(settings)
    )
    monkeypatch.setattr(gaps, "SMALLEST", 128 << 10)
    monkeypatch.setattr(engines.feed, "SMALLEST_ON_A_CLUSTER", 200_000)
    return engine
