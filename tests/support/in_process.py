"""Run the interactions job and `cat` in the test's own process, for tests that make thousands of runs.

The job's own mapper and reducer get the bytes that the local engine would feed them. Only the processes,
`sort` and `fsync` are left out, which take nine tenths of a small run's time.
"""

import io
import os
import runpy
import tempfile
from functools import cache
from pathlib import Path

import pytest

from floodmark.engines import feed
from floodmark.engines.base import Outcome, Part
from floodmark.engines.local import LocalEngine, shuffle
from floodmark.jobs.bundled import bundled
from floodmark.jobs.interactions.totals import MonthTotals
from floodmark.storage.local import LocalStorage
from floodmark_streaming import frames
from floodmark_streaming.interactions.options import Options


@cache
def _function(script, name):
    return runpy.run_path(str(bundled("streaming") / script))[name]


def _sorted(blocks):
    return b"".join(sorted(b"".join(blocks).splitlines(keepends=True)))


def _reduced(blocks):
    return b"".join(_function("interactions_reducer.py", "reduce")(filter(None, [_sorted(blocks)]), True))


def _streaming(engine, job, work):
    boundary = feed.new_boundary() if job.framed else ""
    tasks = feed.plan_tasks(job, work, 1)
    text = b"".join(block for task in tasks for block in feed.task_blocks(job, work, task, boundary))
    if job.mapper != "cat":
        stream, mapped = (
            frames.read(io.BytesIO(text), {feed.BOUNDARY_VARIABLE: boundary}, "utf-8"),
            io.BytesIO(),
        )
        by_file = bool(job.environment[frames.BY_FILE])
        _function("interactions_mapper.py", "run")(stream, mapped, Options(), by_file)
        text = _reduced([mapped.getvalue()])
    folder = Path(tempfile.mkdtemp(dir=work.scratch))
    (folder / "part").write_bytes(text)
    return Outcome([Part(LocalStorage(folder), "part")])


def _merge(totals, partials, total, deadline):
    total.write_bytes(_reduced(file.read_bytes() for file in partials))


@pytest.fixture
def in_process(monkeypatch):
    monkeypatch.setattr(LocalEngine, "streaming", _streaming)
    monkeypatch.setattr(MonthTotals, "merge", _merge)
    monkeypatch.setattr(shuffle, "sort_lines", lambda _, blocks, out, spill: out.write_bytes(_sorted(blocks)))
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
