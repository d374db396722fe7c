import dataclasses
import os
import select
import shutil
import subprocess
import sys
import time
from itertools import chain, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from floodmark.common.errors import EngineError, JobFailed, Missing, TimedOut
from floodmark.engines import processes
from floodmark.engines.base import StreamingJob
from floodmark.engines.local import LocalEngine, shuffle, streaming
from floodmark.engines.local.key_ranges import key_ranges
from floodmark.engines.local.keys import Keys

LARGE = b"".join(b"%d\t%d\n" % (number * 7919 % 1000, number) for number in range(250_000))


@pytest.fixture
def sleeper(tmp_path):
    """A command whose grandchild holds a FIFO open, so that its end shows without polling."""

    class Sleeper:
        fifo = tmp_path / "alive"
        command = f"(echo up; echo reporter:status:up >&2; exec sleep 600) > {fifo} & wait"

        def read(self):
            assert select.select([descriptor], [], [], 60)[0]
            return os.read(descriptor, 3)

    os.mkfifo(Sleeper.fifo)
    descriptor = os.open(Sleeper.fifo, os.O_RDONLY | os.O_NONBLOCK)
    yield Sleeper()
    os.close(descriptor)


@pytest.mark.slow
def test_the_reducer_of_a_job_that_scales_is_shared_by_key_ranges(local, monkeypatch):
    job = StreamingJob("cat", "echo reporter:counter:r,r,1 >&2; cut -f1 | uniq -c")
    local.engine = LocalEngine(2)
    monkeypatch.setattr(streaming, "_RANGE_BYTES", len(LARGE) // 40 + 1)

    whole, shared = (
        local.engine.streaming(each, local.work({"f": LARGE}))
        for each in (job, dataclasses.replace(job, scales=True))
    )

    assert [b"".join(local.parts(shared))] == local.parts(whole)
    assert [part.follows for part in shared.parts] == [True] * 5
    assert (whole.counters, shared.counters) == ({"r": {"r": 1}}, {"r": {"r": 5}})


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.lists(st.sampled_from([b"", b"a", b"a\0", b"ab", b"b" * 50])), min_size=1), st.integers(1, 9)
)
def test_key_ranges_hold_each_line_once_and_each_key_whole(tmp_path_factory, keys, count):
    folder = tmp_path_factory.mktemp("runs")
    for number, own in enumerate(keys):
        (folder / str(number)).write_bytes(b"".join(key + b"\t1\n" for key in sorted(own)))

    ranges = [
        sorted(key for each in slices for key in each.copied().read_bytes().split(b"\t1\n")[:-1])
        for slices in key_ranges(list(folder.iterdir()), count)
    ]

    assert list(chain(*ranges)) == sorted(chain(*keys))
    assert all(one[-1] < other[0] for one, other in pairwise(ranges))


@pytest.mark.slow
def test_the_number_of_workers_changes_nothing(local):
    by_key = b"".join(sorted(LARGE.splitlines(keepends=True)))
    for workers in (1, 2):
        local.engine = LocalEngine(workers)

        assert local.run(StreamingJob("cat", "cat"), {"f": LARGE}) == by_key
        parts = local.parts(local.engine.streaming(StreamingJob("cat"), local.work({"f": LARGE})))
        assert (len(parts), b"".join(parts)) == (workers, LARGE)


def test_partitions_of_several_mappers_are_sorted_and_share_no_key(local):
    outcome = local.engine.streaming(
        StreamingJob("cat", "cut -f1 | uniq", reducers=3), local.work({"f": LARGE})
    )

    parts = [part.split() for part in local.parts(outcome)]
    assert all(part and part == sorted(part) for part in parts)
    assert sorted(int(key) for part in parts for key in part) == list(range(1000))


@pytest.mark.parametrize(
    ("key", "java_hash"),
    [("", 1), ("a", 128), ("é", -1017), ("floodmark", -1921094422), ("日本語 long key", -1079892446)],
)
def test_keys_hash_as_in_hadoop(key, java_hash):
    """The numbers are from Text.hashCode in Hadoop 3.4.2."""
    assert Keys().hash_of(key.encode()) == java_hash & 0x7FFFFFFF


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("a\t\n", max_size=8).map(str.encode)))
def test_every_line_gets_a_tab_wherever_the_blocks_end(blocks):
    lines = b"".join(blocks).split(b"\n")

    expected = b"".join(line + (b"\n" if b"\t" in line else b"\t\n") for line in lines)
    assert b"".join(Keys().records([*blocks, b"\n"])) == expected


def test_progress_rises_to_one_and_carries_the_status(local):
    seen = []
    job = StreamingJob("echo reporter:status:busy >&2; cat", "wc -l", framed=True)

    local.run(job, {"f": LARGE}, progress=lambda *report: seen.append(report))

    fractions = [fraction for fraction, _ in seen]
    assert fractions == sorted(fractions)
    assert any(0 < fraction < 0.9 for fraction in fractions)
    assert fractions[-1] == 1
    assert "busy" in {note for _, note in seen}


def test_python_is_floodmarks_own_under_a_bare_path(local, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    job = StreamingJob(
        "for p in python python3 $FLOODMARK_PYTHON; do $p -c 'import sys; print(sys.prefix)'; done"
    )

    assert local.run(job, {"f": b"x"}).decode().splitlines() == [sys.prefix] * 3


def test_a_script_buffers_its_output_whatever_floodmarks_own_environment_says(local, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    job = StreamingJob("python -c 'import sys; print(sys.stdout.write_through)'")
    assert local.parts(local.engine.streaming(job, local.work({"f": b"a\n"}))) == [b"False\n"]


def test_a_command_may_stop_reading_early(local):
    assert local.run(StreamingJob("cat | head -n 1"), {"f": b"x\n" * 500_000}) == b"x\n"
    assert local.run(StreamingJob("cat", "head -n 1"), {"f": LARGE}) == b"0\t0\n"


def test_a_failure_names_the_command_and_its_files_and_keeps_the_end_of_stderr(local):
    with pytest.raises(JobFailed) as failure:
        local.run(StreamingJob("seq 100000 >&2; exit 4", "cat"), {f"f{n}": b"x" for n in range(7)})

    first, *rest = str(failure.value).splitlines()
    assert first == (
        "The mapper `seq 100000 >&2; exit 4` failed with exit status 4 "
        "while reading one of 'f0', 'f1', 'f2', 'f3', 'f4' and 2 more:"
    )
    assert rest == [str(number) for number in range(99_961, 100_001)]


def test_one_failing_task_stops_the_others(local):
    job = StreamingJob("grep -q slow && sleep 600", pack=False)

    with pytest.raises(JobFailed, match="while reading 'b'"):
        local.run(job, {"a": b"slow", "b": b"bad", "c": b"slow"})


def test_a_file_that_vanished_is_not_the_scripts_fault(local):
    work = local.work({"a": b"1\n", "b": b"2\n"})
    local.input.delete("b")

    with pytest.raises(Missing):
        local.engine.streaming(StreamingJob("cat; exit 1", "cat"), work)


def test_a_missing_sort_is_not_the_scripts_fault(local, tmp_path, monkeypatch):
    assert [finding.ok for finding in local.engine.check(pig=False)] == [True]
    monkeypatch.setenv("PATH", str(tmp_path))

    with pytest.raises(EngineError, match="needs `sort`"):
        local.run(StreamingJob("echo a", "echo b"), {"f": b"x"})
    assert [finding.ok for finding in local.engine.check(pig=False)] == [False]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_not_the_scripts_fault(local, tmp_path):
    full = tmp_path / "full"
    full.symlink_to("/dev/full")
    (tmp_path / "run").write_bytes(LARGE)

    with pytest.raises(EngineError, match="No space left"):
        local.run(StreamingJob(f"cat > {full}"), {"f": b"x"})
    with pytest.raises(EngineError, match="No space left"):
        shuffle.merge_sorted([tmp_path / "run"], "cat", full)
    with pytest.raises(EngineError, match="No space left"), processes.ProcessGroup() as group:
        shuffle.sort_lines(group, [LARGE], full, tmp_path)


@pytest.mark.slow
def test_a_sort_larger_than_its_memory_spills_into_the_given_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(shuffle, "SORT_MEGABYTES", 1)
    with processes.ProcessGroup() as group:
        shuffle.sort_lines(group, [LARGE], tmp_path / "out", tmp_path)
        with pytest.raises(EngineError, match="nowhere"):
            shuffle.sort_lines(group, [LARGE], tmp_path / "other", tmp_path / "nowhere")

    assert (tmp_path / "out").read_bytes() == b"".join(sorted(LARGE.splitlines(keepends=True)))


@pytest.mark.slow
def test_merging_takes_more_names_than_fit_a_command_line(tmp_path):
    folder = tmp_path.joinpath(*["x" * 200] * 4)
    folder.mkdir(parents=True)
    files = [folder / f"-{number}\n" for number in range(3000)]
    for number, file in enumerate(files):
        file.write_text(f"a\t1\nb{number % 2}\t1\n")

    shuffle.merge_sorted(files, "cut -f1 | uniq -c", tmp_path / "out")

    assert (tmp_path / "out").read_text().split() == ["3000", "a", "1500", "b0", "1500", "b1"]
    assert sorted(os.listdir(tmp_path)) == ["out", "x" * 200]
    shutil.rmtree(folder)


@pytest.mark.slow
def test_the_deadline_ends_grandchildren_too(local, sleeper):
    with pytest.raises(TimedOut):
        local.run(StreamingJob(sleeper.command), {"f": LARGE[:500_000]}, deadline=time.monotonic() + 2)

    assert [sleeper.read(), sleeper.read()] == [b"up\n", b""]


def test_an_error_from_a_callback_ends_the_job(local, sleeper):
    def progress(fraction, note):
        if note:
            raise ZeroDivisionError

    work = dataclasses.replace(local.work({"f": b"x"}), progress=progress)
    with pytest.raises(ZeroDivisionError):
        local.engine.streaming(StreamingJob(sleeper.command), work)

    assert [sleeper.read(), sleeper.read()] == [b"up\n", b""]


@pytest.mark.parametrize("signal_number", [2, 9], ids=["interrupted", "killed"])
def test_a_job_does_not_outlive_floodmark(tmp_path, sleeper, signal_number):
    program = """
import pathlib, signal, sys
from floodmark.engines.base import Source, StreamingJob, Work
from floodmark.engines.local import LocalEngine
from floodmark.storage.local import LocalStorage
signal.signal(signal.SIGINT, signal.default_int_handler)
here = LocalStorage(pathlib.Path.cwd())
work = Work(here, [Source("f", 1, 1, content=b"x")], here, "work", pathlib.Path.cwd())
LocalEngine().streaming(StreamingJob(sys.argv[1], "cat"), work)
"""
    arguments = [sys.executable, "-c", program, sleeper.command]
    with subprocess.Popen(arguments, cwd=tmp_path, stderr=subprocess.DEVNULL) as floodmark:
        assert sleeper.read() == b"up\n"
        floodmark.send_signal(signal_number)

        assert sleeper.read() == b""


@pytest.mark.parametrize(
    "call",
    [
        "LocalEngine().streaming(StreamingJob(command, 'cat'), work)",
        "shuffle.merge_sorted([folder / 'f'], command, folder / 'total')",
        "processes.run(['sh', '-c', command])",
    ],
    ids=["mapper", "merge", "client"],
)
def test_an_interrupt_is_heeded_though_it_does_not_wake_the_main_thread(tmp_path, sleeper, call):
    """So it is too if it comes just before that thread starts to wait, which a test cannot arrange."""
    program = f"""
import contextlib, pathlib, signal, sys, threading, time
from floodmark.engines import processes
from floodmark.engines.base import Source, StreamingJob, Work
from floodmark.engines.local import LocalEngine, shuffle, streaming
from floodmark.engines.local.key_ranges import key_ranges
from floodmark.storage.local import LocalStorage
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt():
    sys.stdin.read()
    time.sleep(0.2)
    signal.pthread_kill(threading.get_ident(), signal.SIGINT)
threading.Thread(target=interrupt).start()
command, folder = sys.argv[1], pathlib.Path.cwd()
(folder / "f").write_text("x\\n")
work = Work(LocalStorage(folder), [Source("f", 2, 2)], LocalStorage(folder), "work", folder)
with contextlib.suppress(KeyboardInterrupt):
    {call}
"""
    arguments = [sys.executable, "-c", program, sleeper.command]
    with subprocess.Popen(arguments, cwd=tmp_path, stdin=subprocess.PIPE) as floodmark:
        try:
            assert sleeper.read() == b"up\n"
            floodmark.stdin.close()

            assert sleeper.read() == b""
        finally:
            floodmark.kill()


def test_with_grace_a_child_cleans_up_before_it_is_killed(tmp_path):
    def stop(line):
        raise ZeroDivisionError

    command = "trap 'echo bye >&2; touch cleaned; exit' TERM; echo up >&2; while :; do sleep 1; done"
    with pytest.raises(ZeroDivisionError):
        processes.run(["/bin/sh", "-c", command], cwd=tmp_path, grace=30, on_line=stop)

    assert (tmp_path / "cleaned").exists()


@settings(derandomize=True, deadline=None, max_examples=30)
@given(lines=st.lists(st.text("a\0\x08\t ", max_size=3).map(str.encode)))
def test_lines_are_sorted_by_key_whatever_bytes_they_hold(tmp_path_factory, lines):
    folder = tmp_path_factory.mktemp("sort")
    with processes.ProcessGroup() as group:
        shuffle.sort_lines(group, [line + b"\n" for line in lines], folder / "out", folder)

    assert (folder / "out").read_bytes().splitlines() == sorted(lines, key=lambda line: line.partition(b"\t"))
