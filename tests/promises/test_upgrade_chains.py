"""A chain that an earlier release ran carries on, whichever of its pipelines is upgraded first."""

import pytest

from tests.support.chain import CAT, Chain
from tests.support.landing import log

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_process")]


@pytest.fixture(params=[CAT, "interactions"], ids=["parts", "totals"])
def chain(request, landing, release):
    chain = Chain(landing, request.param, {"job": CAT, "input": "p0/results", "on_change": "replace"})
    del chain.tables[0]["on_duplicate"]
    chain.save()
    for name in "ab":
        landing.put(name, log(name))
        release("run", "p0", "p1", cwd=landing.folder)
    return chain


def stored_results(chain):
    return {file: file.read_bytes() for file in chain.landing.folder.glob("p?/results/*")}


@pytest.mark.parametrize("order", [(0, 1), (1, 0)], ids=["upstream first", "downstream first"])
def test_nothing_is_counted_again(chain, order):
    before = stored_results(chain)

    for number in (*order, 1):
        assert chain[1].run(dry_run=True).processed == []
        assert chain[number].run().processed == []

    assert (stored_results(chain), chain[1].status().backlog_files) == (before, 0)
    chain[0].forget("a")
    chain[1].run()
    assert chain.lines(1) == chain.lines(0)
    assert chain[1].verify(deep=True).ok


def test_an_upgraded_pipeline_follows_one_that_the_release_still_runs(chain, landing, release):
    chain[1].run()
    landing.put("c", log("c"))
    release("run", "p0", cwd=landing.folder)
    release("forget", "p0", "a", cwd=landing.folder)

    chain[1].run()

    assert chain.lines(1) == chain.lines(0)
    assert len(chain.lines(1)) == 2


def test_the_release_follows_an_upgraded_pipeline_or_refuses_to(chain, landing, release):
    landing.put("c", log("c"))
    chain[0].run()

    done = release("run", "p1", cwd=landing.folder, status=None)

    assert ("Upgrade floodmark" in done.stderr) == (release.format == 2)
    chain[1].run()
    assert chain.lines(1) == chain.lines(0)
    assert len(chain.lines(1)) == 3
