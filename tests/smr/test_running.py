"""The job file, failures and the output file, through the `smr` command."""

import os
import pty
import signal

import pytest

from tests.support.smr_jobs import BIN, HANGS, PEAK_KB, PRINTS_200_MB, has_ended, until

pytestmark = pytest.mark.slow


def test_the_reducer_gets_the_files_in_order_in_one_process(folder):
    names = [f"{number:03d}" for number in range(120)]
    folder.put(*names)
    folder.job("""
        seen = []
        REDUCE_FUNC = seen.append
        def OUTPUT_RESULTS_FUNC():
            print(*seen)
    """)
    assert folder.run() == [" ".join(names)]
    assert folder.stdout + folder.stderr == ""


def test_every_kind_of_output_is_captured_in_order(folder):
    folder.put("a", "b")
    folder.job("""
        import multiprocessing
        def MAP_FUNC(name):
            print("print é \\t\\r")
            subprocess.run(["cat", name])
            sys.stdout.write("text\\n")
            os.system("echo system")
            child = multiprocessing.get_context("fork").Process(target=print, args=["fork"])
            child.start()
            child.join()
            print("before")
            sys.stdout.buffer.write(b"bytes\\n")
            print("after", flush=True)
            os.write(1, b"descriptor\\n")
            print("a note", file=sys.stderr)
            sys.stdout.write("no line end")
            sys.stdout.close()
    """)
    rest = ["text", "system", "fork", "before", "bytes", "after", "descriptor", "no line end"]
    lines = folder.run("-w", 1, env=os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"})
    assert lines == ["print é", "a", *rest, "print é", "b", *rest]
    assert folder.stderr == "a note\n" * 2


def test_bytes_that_are_not_text_pass_unchanged(folder):
    (folder.input / "a").write_bytes(b"\xff\x00\rx\n\nlast\n")
    folder.job("def MAP_FUNC(name): subprocess.run(['cat', name])")
    assert folder.start().wait() == 0
    assert folder.output.read_bytes() == b"\xff\x00\rx\n\nlast\n"


def test_a_second_parameter_gets_the_uri_and_neighbours_can_be_imported(folder):
    folder.put("a b")
    (folder.path / "neighbour.py").write_text("def show(name, uri): print(name, uri, sep='|')")
    folder.job("from neighbour import show as MAP_FUNC")
    assert folder.run() == [f"{folder.input}/a b|file://{folder.input}/a b"]


def test_with_no_flags_the_output_has_the_originals_name_and_text(folder):
    folder.put("a")
    folder.job("del OUTPUT_RESULTS_FUNC")
    folder.run("--output-filename", "")
    (result,) = (folder.path / "results").glob("job.py.????-??-??_??:??:??.??????.out")
    assert result.read_text() == "a\ndone\n"
    assert result.name in folder.stderr


@pytest.mark.parametrize(("flags", "count"), [((), 3), (("-w", 1), 1), (("--work", 8), 8)])
def test_a_flag_beats_num_workers(folder, flags, count):
    folder.put(*"abcdefgh")
    folder.job(f"""
        NUM_WORKERS = 3
        def MAP_FUNC(name):
            first_time(str(os.getpid()))
            while sum(each.endswith(".seen") for each in os.listdir(HERE)) < {count}:
                time.sleep(0.01)
            print(os.getpid())
    """)
    assert len(set(folder.run(*flags))) == count


@pytest.mark.parametrize("failure", ["1 / 0", "sys.exit(0)", "os._exit(0)", "os.kill(os.getpid(), 9)"])
def test_only_the_attempt_that_succeeds_reaches_the_reducer(folder, failure):
    folder.put("a", "b", "c")
    folder.job(f"""
        def MAP_FUNC(name):
            print(open(name).read(), end="")
            if first_time(name):
                print("spoilt\\n" * 100_000, flush=True)
                subprocess.run(["echo", "spoilt"])
                print("half a line", end="")
                {failure}
    """)
    assert folder.run("-w", 1) == ["a", "b", "c"]
    assert folder.stderr.count(" again: ") == 3


def test_a_program_that_a_failed_attempt_left_behind_adds_nothing(folder):
    folder.put("a")
    folder.job("""
        def MAP_FUNC(name):
            if first_time(name):
                subprocess.Popen("while echo spoilt; do sleep 0.01; done", shell=True)
                os._exit(1)
            time.sleep(0.2)
            print("good")
    """)
    assert folder.run() == ["good"]


@pytest.mark.parametrize(
    ("failure", "cause"), [("1 / 0", "ZeroDivisionError"), ("os.kill(os.getpid(), 9)", "signal 9")]
)
def test_a_file_that_keeps_failing_is_named_and_the_old_output_stays(folder, failure, cause):
    folder.put("a", "bad", "c")
    folder.output.write_text("old\n")
    folder.job(f"""
        def MAP_FUNC(name):
            if name.endswith("bad"):
                print("attempt", file=sys.stderr, flush=True)
                {failure}
    """)
    assert folder.run(status=1) == ["old"]
    assert f"MAP_FUNC failed on file://{folder.input}/bad" in folder.stderr
    assert cause in folder.stderr
    assert folder.stderr.count(" again: ") == 3


@pytest.mark.parametrize("function", ["REDUCE_FUNC", "OUTPUT_RESULTS_FUNC"])
def test_a_failing_reducer_leaves_the_old_output(folder, function):
    (folder.input / "a").write_text("line\n" * 500_000)
    folder.output.write_text("old\n")
    folder.job(f"def {function}(*line):\n    print('half', flush=True)\n    raise KeyError('mine')")
    assert folder.run(status=1) == ["old"]
    assert "KeyError: 'mine'" in folder.stderr
    assert sorted(os.listdir(folder.path)) == ["in", "job.py", "out.txt"]


def test_the_output_is_replaced_in_one_step_and_keeps_its_mode(folder):
    folder.put("a")
    folder.output.write_text("old\n")
    folder.output.chmod(0o640)
    folder.job("def OUTPUT_RESULTS_FUNC():\n    sys.stdout.flush()\n    hang()\n    print('end')")
    process = folder.start()
    folder.hanging()
    with folder.output.open() as reader:
        folder.release()
        assert folder.finish(process) == ["a", "end"]
        assert reader.read() == "old\n"
    assert folder.output.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_the_workers_and_leaves_no_output(folder, number):
    folder.put("a")
    folder.job(HANGS)
    process = folder.start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    worker = folder.hanging()
    process.send_signal(number)
    assert folder.finish(process, -number if number == signal.SIGKILL else 128 + number) is None
    until(lambda: has_ended(worker))
    assert number == signal.SIGKILL or os.listdir(os.environ["TMPDIR"]) == []


def test_memory_does_not_grow_with_a_mappers_output(folder):
    """The limit holds for each process, and is less than half of what one file gives."""
    folder.put("a", "b")
    folder.job(PRINTS_200_MB)
    assert folder.run(command=[*PEAK_KB, BIN / "smr"]) == ["400000"]
    assert int(folder.stdout) < 80_000


def test_a_local_job_imports_nothing_of_aws(folder):
    folder.put("a")
    assert folder.run(env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}) == ["a"]
    assert "smr_worker" in folder.stderr
    assert "floodmark.jobs.smr.pool" in folder.stderr
    imported = [line.rpartition("|")[2].strip() for line in folder.stderr.splitlines()]
    assert "floodmark.storage.s3" in imported
    assert [name for name in imported if name.startswith(("boto", "paramiko", "requests"))] == []


@pytest.mark.parametrize(("flags", "shown"), [((), True), (("--no-output-job-progress",), False)])
def test_progress_shows_on_a_terminal(folder, flags, shown):
    folder.put("a", "b")
    screen, terminal = pty.openpty()
    assert folder.run(*flags, stderr=terminal) == ["a", "b"]
    os.write(terminal, b".")
    assert (b" of 2 files" in os.read(screen, 1 << 16)) == shown
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("del MAP_FUNC", "has no function MAP_FUNC"),
        ("REDUCE_FUNC = None", "has no function REDUCE_FUNC"),
        ("del INPUT_DATA", "has no INPUT_DATA"),
        ("INPUT_DATA = 3", "must be a string or a list"),
        ("INPUT_DATA = 'nowhere'", "There is no file or folder"),
        ("INPUT_DATA = 'ftp://x/y'", "cannot read 'ftp://x/y'"),
        ("INPUT_DATA = 'hdfs:///x'", "Give --webhdfs"),
        ("", "There are no files in in"),
        ("NUM_WORKERS = 0", "must be a whole number"),
        ("print 'old'", "If this one is for Python 2"),
        ("import absent", "No module named 'absent'"),
    ],
)
def test_a_wrong_job_file_is_explained(folder, code, message):
    folder.job(code)
    assert folder.run(status=1) is None
    assert message in folder.stderr
