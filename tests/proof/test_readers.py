"""What a plain reader finds in `results/` at every step of a run, and so after a kill at that step."""

import itertools
from collections import Counter

import pytest

from floodmark.plan.decisions import Request, Selection
from floodmark.storage.local import LocalStorage
from tests.support import sql
from tests.support.landing import log
from tests.support.tripwire import Onlooker

pytestmark = pytest.mark.slow

STORAGES = pytest.mark.parametrize("switches", [True, False], ids=["local", "cannot switch"])
FORGET = Request(forget=Selection(frozenset(["a.csv"])))
REDO = Request(redo=Selection(frozenset(["a.csv"])))


def states_seen(pipeline, request, monkeypatch, switches):
    """Each is the bytes of the result files by name. The first is the old one, and the last the new."""
    if not switches:
        monkeypatch.setattr(LocalStorage, "switch", lambda *_: False)
    results, seen = pipeline._context.output.local_path("results"), []

    def look():
        files = (file for file in results.rglob("*") if file.is_file())
        seen.append({str(file.relative_to(results)): file.read_bytes() for file in files})

    assert len(Onlooker(look).run(pipeline, request).batches) == 1
    states = [state for state, _ in itertools.groupby(seen)]
    assert len(states) > 1
    return states


def check(states, rows_of, *, whole):
    old, new = states[0], states[-1]
    if whole:
        assert states == [old, new]
    for state in states:
        assert state.keys() >= old.keys() & new.keys()
        assert all(data in (old.get(name), new.get(name)) for name, data in state.items())
    before, after, *between = (
        Counter(row for data in state.values() for row in rows_of(data)) for state in (old, new, *states)
    )
    assert all(rows <= before | after for rows in between), "doubled"
    return before, after, between


def forget_in_a_group(site):
    return FORGET


def redo(site):
    site.put("a.csv", log("a", "corrected") + log("a", day="2014-03-01"))
    return REDO


def growth(site):
    site.append("a.csv", log("more") + log("more", day="2014-02-01"))
    return Request()


@STORAGES
@pytest.mark.parametrize("job", ["interactions", {"mapper": "cat"}], ids=["totals", "parts"])
@pytest.mark.parametrize("change", [forget_in_a_group, redo, growth])
def test_a_reader_of_lines_sees_each_file_whole(landing, in_process, monkeypatch, job, change, switches):
    landing.put("a.csv", log("a") + log("a", day="2014-02-01"))
    landing.put("b.csv", log("b") + log("b", day="2014-02-01"))
    landing.pipeline(job).run()
    landing.put("c.csv", log("c"))
    landing.pipeline(job).run()

    states = states_seen(landing.pipeline(job), change(landing), monkeypatch, switches)

    check(states, bytes.splitlines, whole=switches and change is not growth)


@STORAGES
@pytest.mark.parametrize("partition_by", [{}, {"partition_by": "k"}], ids=["flat", "partitioned"])
@pytest.mark.parametrize("query", ["select k, n from input", "select k, sum(n) as n from input group by k"])
@pytest.mark.parametrize("change", ["widen", "forget", "redo"])
def test_a_reader_of_a_table_never_misses_a_row_that_stays(
    sql_site, monkeypatch, tmp_path, query, partition_by, change, switches
):
    site = sql_site.job(query, **partition_by)
    site.put("a.csv", "k,n\na,1\n")
    site.put("b.csv", "k,n\nb,2\n")
    site.run()
    site.put("c.csv", "k,n\nc,3\n")
    site.run()
    if change != "forget":
        site.put(
            "d.csv" if change == "widen" else "a.csv", "k,n\nd,1.5\n" if change == "widen" else "k,n\nd,4\n"
        )
    request = {"widen": Request(), "forget": FORGET, "redo": REDO}[change]

    states = states_seen(site.pipeline(), request, monkeypatch, switches)

    with sql.connection() as connection:

        def rows_of(data):
            (file := tmp_path / "seen.parquet").write_bytes(data)
            return connection.execute("FROM read_parquet(?)", [str(file)]).fetchall()

        before, after, between = check(states, rows_of, whole=switches)
    assert before & after >= Counter([("b", 2), ("c", 3)])
    assert all(rows >= before & after for rows in between), "missing"


def test_a_row_that_moves_to_another_partition_of_a_total_is_seen_once(sql_site, monkeypatch):
    site = sql_site.job("select k, count(*) as n from input group by k", partition_by="n")
    site.put("a.csv", "k,v\nmoves,1\none,1\ntwo,1\ntwo,2\n")
    site.run()
    site.put("b.csv", "k,v\nmoves,2\n")

    assert len(states_seen(site.pipeline(), Request(), monkeypatch, switches=True)) == 2
