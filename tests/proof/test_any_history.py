"""Any order of arrivals, changes, crashes, races, stalls, redos, forgets and lost ledgers."""

import contextlib
import gzip
import hashlib
import itertools
import json
import os
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from floodmark import FloodmarkError
from floodmark.core.plan.decisions import Request, Selection
from tests.support.landing import Landing, log, one_off
from tests.support.tripwire import Tripwire, crash

pytestmark = pytest.mark.slow

NAMES = st.sampled_from(["a", "b", "c", "d/e", "d/f"])
STEPS = st.integers(0, 24)
NEVER = -1
with_files = precondition(lambda self: self.files)


class Pipelines(RuleBasedStateMachine):
    """No two lines are the same, so a line that counts twice shows, whichever file it came through."""

    def __init__(self):
        super().__init__()
        self.stack = contextlib.ExitStack()
        self.site = Landing(Path(self.stack.enter_context(tempfile.TemporaryDirectory())))
        self.pool = self.stack.enter_context(ThreadPoolExecutor(4))
        self.serial = itertools.count()
        self.files, self.written = {}, {}
        self.counted = {}
        """By path, what the last check found counted and nothing has touched since, even if it is gone."""
        self.excused = set()
        """Lines that an operator may have forgotten."""
        self.stalled = None

    @initialize(on_change=st.sampled_from(["hold", "replace", "add"]), max_files=st.sampled_from([1, 2, 100]))
    def configure(self, **chosen):
        self.settings = chosen
        self.write("a", self.lines())

    def lines(self):
        return log(f"n{next(self.serial)}") + log(f"n{next(self.serial)}", day="2014-02-01")

    def write(self, name, text, *, append=False, age=None):
        if append:
            self.site.append(name, text.removeprefix(self.files[name]))
        else:
            self.site.put(name, gzip.compress(text.encode()) if name.endswith(".gz") else text, age)
        self.files[name] = self.written[hashlib.sha256(text.encode()).hexdigest()[:32]] = text
        self.counted.pop(name, None)

    def some_file(self, data):
        return data.draw(st.sampled_from(sorted(self.files)))

    def attempt(self, request, step=NEVER, sprung=crash):
        """A refusal is an answer too."""
        try:
            Tripwire(step, sprung).run(self.site.pipeline(**self.settings), request)
        except FloodmarkError as error:
            if not str(error).startswith("Nothing was changed"):
                raise

    @rule(name=NAMES, age=st.sampled_from([None, 86_400 * 30, -3600]))
    def arrive_or_overwrite(self, name, age):
        self.write(name, self.lines(), age=age)

    @with_files
    @rule(data=st.data())
    def grow(self, data):
        if not (name := self.some_file(data)).endswith(".gz"):
            self.write(name, self.files[name] + self.lines(), append=True)

    @with_files
    @rule(data=st.data(), to=NAMES)
    def rename(self, data, to):
        name = self.some_file(data)
        to += ".gz" if name.endswith(".gz") else ""
        self.site.move(name, to)
        self.files[to] = self.files.pop(name)
        self.counted.pop(name, None)
        self.counted.pop(to, None)

    @with_files
    @rule(data=st.data(), way=st.sampled_from([".1", ".gz"]))
    def copy_and_truncate_or_compress(self, data, way):
        if (name := self.some_file(data)).endswith(".gz"):
            return
        self.write(name + way, self.files[name])
        if way == ".1":
            self.write(name, self.lines())
        else:
            self.site.remove(name)
            del self.files[name]
            self.counted.pop(name, None)

    @with_files
    @rule(data=st.data())
    def delete(self, data):
        self.site.remove(name := self.some_file(data))
        del self.files[name]

    @rule(step=STEPS)
    def crash_a_run(self, step):
        self.attempt(Request(), step)

    @rule()
    def race(self):
        for racer in [self.pool.submit(self.attempt, Request()) for _ in range(2)]:
            racer.result()

    @precondition(lambda self: not self.stalled)
    @rule(step=STEPS)
    def stall_a_run(self, step):
        stopped, go_on = threading.Event(), threading.Event()
        sleeper = self.pool.submit(self.attempt, Request(), step, lambda: (stopped.set(), go_on.wait()))
        sleeper.add_done_callback(lambda _: stopped.set())
        stopped.wait()
        self.stalled = go_on, sleeper

    @precondition(lambda self: self.stalled)
    @rule()
    def wake_it(self):
        (go_on, sleeper), self.stalled = self.stalled, None
        go_on.set()
        sleeper.result()

    @with_files
    @rule(data=st.data(), step=st.just(NEVER) | STEPS, everything=st.booleans())
    def redo(self, data, step, everything):
        chosen = Selection(everything=True) if everything else Selection(frozenset([self.some_file(data)]))
        self.attempt(Request(redo=chosen), step)

    @with_files
    @rule(data=st.data(), step=st.just(NEVER) | STEPS)
    def forget(self, data, step):
        name = self.some_file(data)
        self.excused.update(self.files[name].splitlines())
        self.counted.pop(name, None)
        self.attempt(Request(forget=Selection(frozenset([name]))), step)

    @precondition(lambda self: not self.stalled)
    @rule()
    def lose_the_ledger(self):
        self.site.lose_ledger()

    @rule()
    def prune(self):
        self.site.pipeline(**self.settings).prune()

    @rule()
    def run_and_check(self):
        pipeline = self.site.pipeline(**self.settings)
        pipeline.run()
        counts = self.site.counts()
        assert counts == one_off(*self.counted_by_the_manifests())
        assert not one_off(*self.counted.values()) - counts, "a counted file has lost its rows"
        for found in pipeline.why(*self.files):
            text = self.files[found.path]
            if found.state == "counted":
                assert not one_off(text) - counts
                self.counted[found.path] = text
            elif found.state == "forgotten":
                assert self.excused.issuperset(text.splitlines())
                assert not one_off(text) & counts
            else:
                assert found.state == "held"
                assert "floodmark redo" in found.reason
        assert pipeline.verify().ok
        assert pipeline.run().batches == []

    @invariant()
    def nothing_ever_counts_twice(self):
        assert set(self.site.counts().values()) <= {1}

    def counted_by_the_manifests(self):
        manifests = sorted(self.site.output.glob("batches/*/manifest.json"))
        rows = {row["path"]: row for file in manifests for row in json.loads(file.read_text())["rows"]}
        shares = [row["share"] for row in rows.values() if "share" in row]
        return [self.written[content[0]] for content, group in shares if group]

    def teardown(self):
        with self.stack:
            if self.stalled:
                self.wake_it()
            if self.written:
                self.run_and_check()


LONGER = int(os.environ.get("FLOODMARK_TEST_HISTORIES", 0))
TestAnyHistory = Pipelines.TestCase
TestAnyHistory.settings = settings(
    max_examples=LONGER or 12,
    stateful_step_count=30,
    derandomize=not LONGER,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
