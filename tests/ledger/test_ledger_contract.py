"""What every ledger does."""

import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from floodmark.common.errors import Busy
from floodmark.ledger.base import Entry, Unfinished
from floodmark.ledger.hbase import HBaseLedger
from floodmark.ledger.sqlite import SqliteLedger
from floodmark.log.records import LastRun
from tests.support.cluster import LEDGER
from tests.support.ledger_samples import entry, head

HOLDER = """
import os, sys
from pathlib import Path
from floodmark.ledger.hbase import HBaseLedger
from floodmark.ledger.sqlite import SqliteLedger
url, name = sys.argv[1:]
ledger = HBaseLedger(url, name) if url.startswith("hbase:") else SqliteLedger(Path(url), name)
with ledger.lock():
    if os.fork() == 0:
        print("held", flush=True)
    sys.stdin.read()
    os._exit(0)
"""


@pytest.fixture
def name():
    return f"test-{uuid.uuid4().hex}"


@pytest.fixture(params=["sqlite", pytest.param("hbase", marks=pytest.mark.cluster)])
def connect(request, tmp_path, name):
    made = []

    def connect(suffix=""):
        if request.param == "sqlite":
            made.append(SqliteLedger(tmp_path / "new" / "ledger.db", name + suffix))
        else:
            made.append(HBaseLedger(LEDGER, name + suffix))
        return made[-1]

    yield connect
    for ledger in made:
        ledger.close()


@pytest.fixture
def ledger(connect):
    return connect()


def test_a_new_ledger_is_empty_and_sound(ledger):
    assert ledger.head() is ledger.last_run() is ledger.script_watermark("no-such-row") is None
    assert ledger.scan("out", "", "", 10**6) == ledger.get("out", ["a"]) == ledger.get("out", []) == []
    assert [finding.ok for finding in ledger.check()] == [True]


def test_the_head_moves_only_from_the_expected_one(ledger, connect):
    assert not ledger.advance(head(1), head(2))
    assert ledger.advance(None, head(1))
    assert ledger.advance(None, head(1))
    assert not ledger.advance(None, head(1, "rival"))
    assert ledger.advance(head(1), head(2))
    assert not ledger.advance(None, head(1))
    assert connect().head() == head(2)


def test_one_of_six_racing_advances_wins(connect):
    ledgers = [connect() for _ in range(6)]
    start = threading.Barrier(6)

    def race(ledger, expected, new):
        start.wait(60)
        return new if ledger.advance(expected, new) else None

    current = None
    with ThreadPoolExecutor(6) as pool:
        for batch in range(1, 11):
            heads = [head(batch, f"runner {n}") for n in range(6)]
            (current,) = filter(None, pool.map(race, ledgers, [current] * 6, heads))
            assert ledgers[0].head() == current


def test_some_links_of_a_key_can_be_deleted(ledger):
    ledger.put("out", [entry(key, 0, member) for key in "ab" for member in "123"])
    ledger.unlink("out", "a", ["1", "3", "unknown"])
    assert sorted(each.key + each.member for each in ledger.get("out", "ab")) == ["a2", "b1", "b2", "b3"]


def test_the_entry_of_the_highest_batch_holds_however_late_another_is_written(ledger):
    for batch in (1, 10, 2, 10):
        ledger.put("out", [entry("a", batch), entry("ab")])
    ledger.put("out", [])
    assert sorted(ledger.scan("out", "", "", 10**6)) == [entry("a", 10), entry("ab")]
    assert ledger.get("out", ["a", "a", "unknown"]) == [entry("a", 10)]


def test_any_key_can_be_stored(ledger):
    keys = ["a\0e9", "a\0ff", "a", "new\nline", "'; --", "🌊", "\U0010ffff", "é" * 20_000, "é" * 20_000 + "x"]
    ledger.put("out", [entry(key) for key in keys])
    assert sorted(found.key for found in ledger.scan("out", "", "", 10**6)) == sorted(keys)
    for key in keys:
        assert ledger.get("out", [key]) == [entry(key)]


def test_indexes_and_pipelines_are_kept_apart(ledger, connect):
    ledger.put("out", [entry("a")])
    ledger.put("out2", [entry("b")])
    ledger.advance(None, head(1))
    other = connect("2")
    assert other.head() is None
    assert other.scan("out", "", "", 10**6) == other.get("out", ["a"]) == ledger.get("out2", ["a"]) == []
    assert ledger.scan("out", "", "", 10**6) == [entry("a")]


def test_a_key_collects_its_members(ledger):
    links = [entry("d", 0, "1.0"), entry("d", 0, "1.1"), entry("d", 0, "2.0"), entry("e", 0, "1.0")]
    ledger.put("out", links[:2])
    ledger.put("out", links[1:])
    assert sorted(ledger.get("out", ["d", "unknown"])) == links[:3]


def pages_of(ledger, prefix, limit):
    pages = []
    while page := ledger.scan("out", prefix, pages[-1][-1].key if pages else "", limit):
        assert len({each.key for each in page}) <= limit
        pages.append(page)
    return pages


@pytest.mark.parametrize("limit", [1, 2, 3, 100])
def test_a_scan_pages_through_a_prefix_in_order_and_never_splits_a_key(ledger, limit):
    keys = ["f ", "f a", "f a/b", "f ab", "f b", "f é", "f \U0010ffff"]
    wanted = [*(entry(key, 2) for key in keys), *(entry("f a+", 0, member) for member in "123")]
    ledger.put("out", [entry(key) for key in ("e", "f", "f!", "g", *keys)])
    ledger.put("out", wanted)
    ledger.put("out2", [entry("f c")])

    found = [each for page in pages_of(ledger, "f ", limit) for each in page]

    assert sorted(found) == sorted(wanted)
    assert [each.key for each in found] == [each.key for each in sorted(wanted)]
    assert pages_of(ledger, "f c", limit) == []


def test_a_value_may_be_empty_or_have_many_megabytes(ledger):
    # HBase takes at most 10 MB in one cell.
    large = bytes(range(256)) * 50_000
    for batch, value in enumerate([large, large[7:3_000_000], b""], 1):
        ledger.put("out", [Entry("a", "", batch, value), entry("b")])
        ledger.put("out", [Entry("a", "", 1, large)])
        expected = [Entry("a", "", batch, value)]
        assert ledger.get("out", ["a"]) == expected
        assert pages_of(ledger, "", 1) == [expected, [entry("b")]]


def test_a_dropped_index_is_gone_and_the_others_stay(ledger):
    ledger.put("old", [entry("a")])
    ledger.put("older", [entry("b")])
    ledger.drop(head(1, index="old"))
    assert (ledger.scan("old", "", "", 10**6), ledger.scan("older", "", "", 10**6)) == ([], [entry("b")])


def test_thousands_of_entries_all_come_back(ledger):
    entries = [entry(f"day/{n:05}.csv") for n in range(12_000)]
    ledger.put("out", entries)
    assert (
        sorted(ledger.scan("out", "", "", 10**6))
        == sorted(ledger.get("out", [each.key for each in entries]))
        == entries
    )


def test_the_last_run_is_kept_beside_the_head_and_across_close(ledger):
    ledger.note_run(LastRun(1, 0, 1))
    assert ledger.advance(None, head(1))
    ledger.close()
    ledger.note_run(LastRun(2, 1, 1, "it broke"))
    assert (ledger.last_run(), ledger.head()) == (LastRun(2, 1, 1, "it broke"), head(1))


def test_the_lock_keeps_out_runs_of_the_same_pipeline_only(ledger, connect):
    with ledger.lock(), connect("2").lock(), pytest.raises(Busy), connect().lock():
        pass
    with pytest.raises(OSError, match="mine"), connect().lock():
        raise OSError("mine")
    with ledger.lock():
        assert ledger.advance(None, head(1))


def test_a_run_that_noted_its_start_is_alive_while_the_lock_is_held(ledger, connect):
    assert ledger.unfinished_run() is None
    with ledger.lock():
        ledger.note_start(7)
        assert connect().unfinished_run() == Unfinished(7, is_alive=True)
    assert connect().unfinished_run() == Unfinished(7, is_alive=False)
    with ledger.lock():
        ledger.note_start(None)
    assert connect().unfinished_run() is None


def test_a_killed_holder_frees_the_lock_though_its_child_lives(ledger, name):
    command = [sys.executable, "-c", HOLDER, ledger.url, name]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"held\n"
        with pytest.raises(Busy), ledger.lock():
            pass
        holder.kill()
        holder.wait()
        with ledger.lock():
            assert ledger.advance(None, head(1))
