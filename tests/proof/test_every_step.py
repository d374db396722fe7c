"""Crash, or stall, before and after every write. The end must equal a one-off job over the counted files."""

import itertools
import shutil
import tempfile
from dataclasses import dataclass

import pytest

from floodmark.plan.decisions import Request, Selection
from tests.support.landing import Landing, log, one_off
from tests.support.tripwire import Tripwire, crash

pytestmark = pytest.mark.slow

FEBRUARY = log("feb", day="2014-02-01")
JOBS = pytest.mark.parametrize("job", ["interactions", {"mapper": "cat"}], ids=["totals", "parts"])


@dataclass
class Scene:
    """An output folder that is put back before each try, and what is about to be asked of it."""

    site: Landing
    job: object
    request: Request = Request()  # noqa: RUF009
    expected: str = ""

    def pipeline(self):
        return self.site.pipeline(self.job)

    def tries(self, sprung):
        """Run up to each step in turn, until one run has no such step."""
        output = self.site.output
        output.mkdir(exist_ok=True)
        saved = shutil.copytree(output, self.site.folder / f"saved-{len(list(self.site.folder.iterdir()))}")
        for step in itertools.count():
            tripwire = Tripwire(step, sprung)
            tripwire.run(self.pipeline(), self.request)
            if tripwire.where is None:
                return
            yield tripwire.where
            shutil.rmtree(output)
            shutil.copytree(saved, output)

    def finish(self):
        """What an operator does after a failure: the same again."""
        self.pipeline().redo("a") if self.request.redo else self.pipeline().run()

    def check(self, where, more=""):
        if self.job == "interactions":
            assert self.site.counts() == one_off(self.expected, more), where
        else:
            assert self.site.lines() == sorted((self.expected + more).splitlines()), where
        assert self.pipeline().verify().ok, where


def first_run(scene):
    scene.site.put("a", log("a"))
    scene.site.put("feb", FEBRUARY)
    scene.expected = log("a") + FEBRUARY


def later_run(scene):
    """An arrival, growth, half lines that are redone, a rename and a deletion, on top of cached totals."""
    first_run(scene)
    scene.pipeline().run()
    scene.site.put("live", log("b", "c")[:-4])
    scene.site.put("grows", log("e"))
    scene.pipeline().run()
    scene.site.put("slow", log("g", "h")[:-4])
    scene.pipeline().run()
    scene.site.append("slow", log("h")[-4:])
    scene.site.append("live", log("c")[-4:])
    scene.site.append("grows", log("f"))
    scene.site.move("a", "archive/a")
    scene.site.remove("feb")
    scene.site.put("late", log("d"), age=86_400)
    scene.expected += log(*"bcdefgh")


def redo(scene):
    first_run(scene)
    scene.pipeline().run()
    scene.site.put("b", log("b"))
    scene.pipeline().run()
    scene.site.put("a", log("corrected"))
    scene.request = Request(redo=Selection(frozenset(["a"])))
    scene.expected = log("corrected", "b") + FEBRUARY


def recovery(scene):
    """The last run died just after its commit, and the ledger is lost too."""
    later_run(scene)
    next(where for where in scene.tries(crash) if where == "after create")
    scene.site.lose_ledger()


@JOBS
@pytest.mark.parametrize("prepare", [first_run, later_run, redo, recovery])
def test_a_crash_at_any_step_loses_and_doubles_nothing(landing, job, prepare):
    scene, seen = Scene(landing, job), set()
    prepare(scene)
    for where in scene.tries(crash):
        scene.finish()
        scene.check(where)
        seen.add(where)
    assert seen >= {"before put", "after advance"}
    assert seen >= {"before move", "after move"} or seen >= {"before switch", "after switch"}
    assert ("after create" in seen) == (prepare is not recovery)


@JOBS
@pytest.mark.parametrize("prepare", [later_run, recovery])
def test_a_run_that_stalls_at_any_step_and_wakes_late_does_no_harm(landing, job, prepare):
    scene, more = Scene(landing, job), log("meanwhile")
    prepare(scene)

    def overtake():
        landing.put("meanwhile", more)
        scene.pipeline().run()
        scene.pipeline().redo("live")
        scene.pipeline().prune()

    steps = 0
    for where in scene.tries(overtake):
        scene.check(where, more)
        landing.remove("meanwhile")
        steps += 1
    assert steps > 10


def test_the_loser_of_a_race_plans_again(landing):
    scene = Scene(landing, "interactions")
    first_run(scene)
    step = next(step for step, where in enumerate(scene.tries(crash)) if where == "before create")
    landing.lose("")

    def win_with_less():
        landing.pipeline(exclude="feb").run()

    result = Tripwire(step, win_with_less).run(scene.pipeline(), Request())
    assert (result.batches, result.processed) == ([2], ["feb"])
    scene.check("after the race")


def test_a_run_whose_new_folder_is_swept_before_it_has_used_it_plans_again(landing, monkeypatch):
    scene, usual = Scene(landing, "interactions"), tempfile.TemporaryDirectory
    first_run(scene)

    def after_a_rival(**how):
        monkeypatch.setattr(tempfile, "TemporaryDirectory", usual)
        scene.pipeline().run()
        return usual(**how)

    monkeypatch.setattr(tempfile, "TemporaryDirectory", after_a_rival)
    assert Tripwire(None, crash).run(scene.pipeline(), Request()).batches == []
    scene.check("after the race")


@JOBS
def test_a_stalled_run_whose_attempt_is_pruned_commits_no_empty_batch(landing, job):
    scene = Scene(landing, job)
    first_run(scene)
    steps = 0
    for where in scene.tries(lambda: scene.pipeline().prune()):
        scene.check(where)
        steps += 1
    assert steps > 10
