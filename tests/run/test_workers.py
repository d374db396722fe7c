"""The setting `workers` bounds the threads of a run."""

import threading
import time

import duckdb
import pytest

from floodmark.common import waiting
from floodmark.run.batch.partitions import PartitionMerger


@pytest.fixture
def many_cores(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)


def test_a_pool_keeps_to_the_limit_and_hands_it_on():
    def work(_):
        time.sleep(0.01)
        return threading.get_ident(), waiting.workers()

    with waiting.limited_to(1):
        ((_, inherited),) = set(waiting.in_threads(work, range(4), 8))
    assert (inherited, waiting.at_most(8)) == (1, 8)


def test_a_limit_does_not_reach_a_pipeline_in_another_thread(many_cores):
    seen = []
    with waiting.limited_to(1):
        waiting.start_thread(lambda: seen.append(waiting.workers())).join()
    assert seen == [8]


@pytest.mark.parametrize("workers", [1, 2])
def test_workers_bounds_the_merges_and_duckdb(landing, monkeypatch, many_cores, workers):
    merging, duckdb_threads = set(), set()
    merge, connect = PartitionMerger._partition, duckdb.connect

    def noted_merge(*arguments):
        merging.add(threading.get_ident())
        time.sleep(0.02)
        return merge(*arguments)

    def noted_connect(**how):
        connection = connect(**how)
        duckdb_threads.update(connection.execute("SELECT current_setting('threads')").fetchone())
        return connection

    monkeypatch.setattr(PartitionMerger, "_partition", noted_merge)
    monkeypatch.setattr(duckdb, "connect", noted_connect)
    landing.put("a.csv", "k,n\na,1\nb,2\nc,3\nd,4\n")
    landing.run(
        job={"sql": "select k, sum(n) as n from input group by k", "partition_by": "k"}, workers=workers
    )
    assert 1 <= len(merging) <= workers
    assert duckdb_threads == {workers}
