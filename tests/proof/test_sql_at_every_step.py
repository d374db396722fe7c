"""Crash a SQL job before and after every write, in a run that widens a type and withdraws one file alone."""

import itertools
import shutil

import pytest

from floodmark.plan.decisions import Request, Selection
from tests.support.tripwire import Tripwire, crash

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("query", ["select k, n from input", "select k, sum(n) as n from input group by k"])
def test_a_crash_at_any_step_leaves_one_schema_and_each_row_once(sql_site, query):
    site = sql_site.job(query, partition_by="k")
    site.put("a.csv", "k,n\ngone,1\n")
    site.put("b.csv", "k,n\nkept,2\n")
    site.run()
    site.remove("b.csv")
    site.put("a.csv", "k,n\nnew,1.5\n")
    saved, seen = shutil.copytree(site.output, site.folder / "saved"), set()

    for step in itertools.count():
        tripwire = Tripwire(step, crash)
        tripwire.run(site.pipeline(), Request(redo=Selection(frozenset(["a.csv"]))))
        if tripwire.where is None:
            break
        seen.add(tripwire.where)
        site.run(on_change="replace")
        assert (site.rows(), site.pipeline().verify().ok) == ([("kept", 2.0), ("new", 1.5)], True), step
        shutil.rmtree(site.output)
        shutil.copytree(saved, site.output)

    assert seen >= {"before create", "after create", "after switch", "after advance"}
