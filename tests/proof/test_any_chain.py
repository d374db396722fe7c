"""Seeded histories of three pipelines in a row. Each must always hold what its job makes of whole batches.

FLOODMARK_TEST_CHAINS=1000:3000 tries those seeds.
"""

import itertools
import os
from collections import Counter
from functools import partial
from random import Random

import pytest

from floodmark.operations import fold
from floodmark.operations.prune import prune
from floodmark.plan.decisions import Request, Selection
from floodmark.run.batch import summary
from floodmark.run.loop import run
from floodmark.sources.upstream import Upstream
from tests.support.chain import CAT, Chain, lines_in, tripped
from tests.support.landing import counts_in, log
from tests.support.tripwire import Tripwire, crash

pytestmark = pytest.mark.slow

SEEDS = range(*map(int, os.environ.get("FLOODMARK_TEST_CHAINS", "16").split(":")))
RANGES = CAT | {"pack": True}
JOBS = [
    (CAT, CAT, "interactions"),
    (RANGES, "interactions", CAT),
    ("interactions", RANGES, CAT),
    (CAT, RANGES, RANGES),
]
LONG = log(*(f"long{number}" for number in range(60)))
"""So long that plain files which start with it would be taken for duplicates or for one that has moved."""


class Story:
    def __init__(self, landing, seed):
        self.landing, self.random = landing, Random(seed)
        first, *others = JOBS[seed % len(JOBS)]
        self.chain = Chain(
            landing,
            {"job": first, "on_change": "replace", "max_files": self.random.choice([1, 100])},
            *(self._settings(job, number) for number, job in enumerate(others)),
        )
        self.files = {}
        self.forgotten = set()
        self.states = [[[]] for _ in range(3)]
        """For each pipeline, the lines of its results after each batch."""
        self.rows = [Counter() for _ in range(3)]
        self.busy = []
        self.overtaken = False
        """The others are to go on just before the running pipeline reads a result."""
        self._serial = itertools.count()

    def _settings(self, job, upstream):
        """None of these may make a difference to what is followed."""
        choice = self.random.choice
        return {
            "job": job,
            "input": choice([{"pipeline": f"p{upstream}"}, f"p{upstream}/results", f"p{upstream}/results/."]),
            "on_change": choice(["hold", "add", "replace"]),
            "on_duplicate": choice(["count", "skip", "hold"]),
            "max_files": choice([1, 100]),
            "settle": "1h",
            "marker": "_SUCCESS",
        }

    def text(self):
        """Names rise, so that new rows land at the end of a total, and its old version is a prefix."""
        names = [f"n{next(self._serial):04d}" for _ in range(self.random.randint(1, 2))]
        return log(*names, day=f"2014-0{self.random.randint(1, 3)}-17")

    def arrive(self):
        """Equal files give equal results. They are counted at once, so that the first is no rotation's."""
        name = f"d{next(self._serial)}/log"
        self.files[name] = self.random.choice([self.text(), LONG, LONG + self.text(), log("same")])
        self.landing.put(name, self.files[name])

    def grow(self):
        for name in self.some_counted():
            self.files[name] += (more := self.text())
            self.landing.append(name, more)

    def correct(self):
        for name in self.some_counted():
            if not self.files[name].startswith((LONG, log("same"))):
                self.files[name] = self.text() + self.text()
                self.landing.put(name, self.files[name])

    def some_counted(self):
        counted = sorted(self.files.keys() - self.forgotten)
        return self.random.sample(counted, min(1, len(counted)))

    def forget(self):
        for name in self.some_counted():
            self.finish(0, Request())
            self.finish(0, Request(forget=Selection(frozenset([name]))))
            self.forgotten.add(name)

    def redo(self):
        number = self.random.randrange(3)
        if number:
            newest = self.chain[number].status().batches
            batches = frozenset([self.random.randint(1, newest)] if newest else [])
            self.attempt(number, Request(redo=Selection(batches=batches, everything=len(batches) == 0)))
        for name in self.random.sample(sorted(self.files), min(1, len(self.files))) if not number else ():
            self.finish(0, Request(redo=Selection(frozenset([name]))))
            self.forgotten.discard(name)

    def work(self):
        self.attempt(self.random.randrange(3), Request())

    def prune(self, number=None):
        number = self.random.randrange(3) if number is None else number
        if number not in self.busy:
            self.disturbed(number, partial(prune, dry_run=False, fold=self.random.random() < 0.7))

    def lose_ledger(self):
        number = self.random.randrange(3)
        for file in self.chain.output(number).glob("ledger.sqlite*") if number not in self.busy else ():
            file.unlink()

    def finish(self, number, request):
        """As an operator would, give the command again if it died."""
        self.attempt(number, request)
        if self.died:
            self.disturbed(number, partial(run, request=request), calm=True)

    def attempt(self, number, request):
        self.disturbed(number, partial(run, request=request))

    def disturbed(self, number, operation, calm=False):
        """At one of its steps it dies, or stalls while the other pipelines go on."""
        dies = self.random.random() < 0.5
        step = -1 if calm or self.random.random() < 0.3 else self.random.randrange(30)
        tripwire = _Recording(step, crash if dies else self.meanwhile, partial(self.committed, number))
        self.overtaken = not (calm or self.busy) and self.random.random() < 0.4
        self.busy.append(number)
        try:
            tripped(self.chain[number], tripwire, operation)
        finally:
            self.busy.pop()
            self.overtaken = False
        self.died = dies and tripwire.where is not None

    def committed(self, number):
        """Hold each batch, as soon as it is committed, against the batches of the pipeline before."""

        def look(results):
            self.states[number].append(lines_in(results))
            before = self.rows[number]
            self.rows[number] = counts_in(results) or Counter(lines_in(results))
            # Under a cap, a pipeline that is behind adds the batches before it one by one.
            if number and not (self.chain.tables[number]["max_files"] == 1 and self.rows[number] >= before):
                states = reversed(self.states[number - 1])
                assert any(self.chain.follows(number, lines, results) for lines in states), "half a batch"

        self.chain.when_applied(number, look)

    def meanwhile(self):
        if len(self.busy) > 1:
            return
        if 0 not in self.busy:
            self.random.choice([self.arrive, self.grow, self.correct, self.forget])()
        for number in range(3):
            if number not in self.busy:
                self.attempt(number, Request())
                self.prune(number)

    def check(self, number):
        """One run brings a pipeline level with what the one before has committed, applied or not."""
        self.disturbed(number, partial(run, request=Request()), calm=True)
        counted = (text for name, text in self.files.items() if name not in self.forgotten)
        lines = self.states[number - 1][-1] if number else "".join(counted).splitlines()
        assert self.chain.follows(number, lines)
        if number:
            again = self.chain[number].run()
            assert (again.batches, again.files, again.warnings, again.held) == ([], [], [], 0)


class _Recording(Tripwire):
    def __init__(self, step, sprung, committed):
        super().__init__(step, sprung)
        self._committed = committed

    def write(self, name, method, *arguments):
        def noted(*arguments):
            method(*arguments)
            self._committed()

        return super().write(name, noted if name == "create" else method, *arguments)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_pipeline_holds_exactly_what_the_one_before_has_committed(
    landing, in_process, monkeypatch, seed
):
    story, opened = Story(landing, seed), Upstream.open
    random = story.random

    def open_after_a_while(*arguments):
        if story.overtaken:
            story.overtaken = False
            story.meanwhile()
        return opened(*arguments)

    monkeypatch.setattr(Upstream, "open", open_after_a_while)
    monkeypatch.setattr(summary, "CHECKPOINT_BATCHES", 4)
    monkeypatch.setattr(fold, "MOST_BATCHES", 3)
    if seed % 3:
        # As with large files, the job then reads the input again.
        monkeypatch.setattr("floodmark.sources.reader._KEPT_BYTES", 0)
    changes = [story.arrive, story.arrive, story.grow, story.correct, story.forget, story.redo]
    for _ in range(7):
        for _ in range(random.randint(1, 2)):
            random.choice(changes)()
            story.attempt(0, Request())
        for _ in range(2):
            random.choice([story.work, story.work, story.prune, story.lose_ledger])()
        if random.random() < 0.5:
            story.check(random.choice([1, 2]))
    for number in range(3):
        story.check(number)
        assert story.chain[number].verify(deep=bool(number)).ok
