"""Crash or stall a fold at every step, and fold a stalled run's number away at every step of that run."""

import dataclasses
import itertools
import shutil
from contextlib import closing, suppress

import pytest

from floodmark.operations import fold
from floodmark.operations.prune import prune
from floodmark.plan.decisions import Request, Selection
from tests.proof.test_every_step import Scene
from tests.support.tripwire import Crash, Tripwire, _Wired, crash

pytestmark = pytest.mark.slow

CAT = {"mapper": "cat"}
MERGE = {"mapper": "cat", "merge": "cat"}


def log(*names):
    return "".join(f"{name}\t1\n" for name in names)


def deliver(scene, names):
    for name in names:
        scene.site.put(name, log(name))
        scene.pipeline().run()


def half_folded(landing, monkeypatch):
    """The next fold must clear one fold of a withdrawn file, lengthen another and start a third."""
    monkeypatch.setattr(fold, "MOST_BATCHES", 2)
    scene = Scene(landing, CAT, expected=log(*"bcde"))
    deliver(scene, "abcd")
    scene.pipeline().prune(fold=True)
    scene.pipeline().forget("a")
    deliver(scene, "e")
    return scene


def folds_stopped_at_each_step(scene, sprung):
    output = scene.site.output
    saved = shutil.copytree(output, scene.site.folder / "saved")
    for step in itertools.count():
        tripwire, context = Tripwire(step, sprung), scene.pipeline()._context
        with closing(context.ledger), suppress(Crash):
            prune(
                dataclasses.replace(context, output=_Wired(context.output, tripwire)),
                dry_run=False,
                fold=True,
            )
        if tripwire.where is None:
            assert step > 20
            return
        yield f"{step}, {tripwire.where}"
        shutil.rmtree(output)
        shutil.copytree(saved, output)


def left_in(site):
    return sorted(
        each.name
        for pattern in ("batches/0*", "batches/folded/*", "_tmp/*")
        for each in site.output.glob(pattern)
    )


def test_a_fold_that_crashes_at_any_step_loses_nothing_and_is_finished_by_the_next(landing, monkeypatch):
    scene = half_folded(landing, monkeypatch)
    for where in folds_stopped_at_each_step(scene, crash):
        scene.check(where)
        scene.pipeline().prune(fold=True)
        assert left_in(landing) == ["000001-000002.zip", "000003-000004.zip", "000005-000005.zip", "000006"]
        scene.check(where)


def test_a_fold_that_stalls_at_any_step_beside_runs_and_another_fold_does_no_harm(landing, monkeypatch):
    scene = half_folded(landing, monkeypatch)

    def overtake():
        deliver(scene, ["meanwhile"])
        scene.pipeline().redo("c")
        scene.pipeline().prune(fold=True)

    for where in folds_stopped_at_each_step(scene, overtake):
        scene.check(where, log("meanwhile"))
        scene.pipeline().prune(fold=True)
        assert len(left_in(landing)) == 5, where
        landing.remove("meanwhile")


@pytest.mark.parametrize(("job", "earlier"), [(CAT, ""), (MERGE, "a")], ids=["first parts", "later totals"])
def test_a_run_whose_number_is_folded_while_it_stalls_neither_wins_nor_touches_results(landing, job, earlier):
    scene, steps, results = Scene(landing, job, expected=log(*earlier, "c")), 0, {}
    deliver(scene, earlier)
    landing.put("c", log("c"))

    def now():
        return {file: (file.read_bytes(), file.stat().st_ino) for file in landing.results().iterdir()}

    def overtake():
        deliver(scene, ["meanwhile"])
        scene.pipeline().redo("c")
        assert scene.pipeline().prune(fold=True).folded > len(earlier)
        results.update(files=now(), batches=left_in(landing))

    for where in scene.tries(overtake):
        assert now() == results["files"], where
        scene.check(where, log("meanwhile"))
        # The loser may have made its batch's folder again, which the fold overrules.
        scene.pipeline().prune()
        assert (now(), left_in(landing)) == (results["files"], results["batches"]), where
        landing.remove("meanwhile")
        steps += 1
    assert steps > 10


@pytest.mark.parametrize("job", [MERGE, CAT], ids=["totals", "parts"])
def test_a_withdrawal_goes_on_when_the_batches_that_it_reads_are_folded_under_it(landing, job):
    scene = Scene(landing, job, Request(forget=Selection(frozenset("a"))), log(*"bc"))
    deliver(scene, "abc")
    seen = set()
    for where in scene.tries(lambda: scene.pipeline().prune(fold=True)):
        scene.check(where)
        seen.add(where)
    assert seen >= {"before create", "after create", "before put", "after advance"}
