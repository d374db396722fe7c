"""`job = { smr = … }`."""

import gzip
import hashlib
import random

import pytest

from floodmark import Action
from floodmark.common.errors import JobFailed, SettingsError, TimedOut
from tests.support.smr_jobs import ECHO, HANGS

FUSSY = """
def MAP_FUNC(name):
    text = open(name).read()
    print(text, end="", flush=True)
    if "poison" in text:
        raise ValueError("cannot digest")
"""


def job_in(landing, code="", **keys):
    (landing.folder / "job.py").write_text(ECHO.format(inputs="unused", here=str(landing.folder)) + code)
    return {"smr": "job.py", "retries": 0} | keys


def test_only_new_files_are_mapped(anywhere):
    job = job_in(anywhere, "def MAP_FUNC(name, uri): print(uri.rpartition('/in/')[2], first_time(name))")
    anywhere.put("a", "1\n")
    anywhere.run(job=job)
    anywhere.put("late/b", "2\n", age=86400)
    anywhere.run(job=job)
    anywhere.run(job=job)
    assert anywhere.lines() == ["a True", "late/b True"]


@pytest.mark.slow
def test_a_file_that_grows_or_moves_counts_once(landing):
    job = job_in(landing)
    landing.put("a", "1\n")
    landing.put("b", "2\n")
    landing.run(job=job)
    landing.append("a", "3\n")
    landing.move("b", "c")
    landing.run(job=job)
    assert landing.lines() == ["1", "2", "3"]


@pytest.mark.slow
def test_a_failure_shows_the_traceback_and_commits_nothing_until_it_is_isolated(landing):
    job = job_in(landing, FUSSY)
    for name in ["a", "poison", "z"]:
        landing.put(name, f"{name}\n")
    (landing.folder / "floodmark.toml").write_text(
        '[pipelines.p]\njob = { smr = "job.py" }\ninput = "in"\noutput = "out"'
    )
    done = landing.command("run")
    assert done.returncode == JobFailed.exit_code
    for expected in ["in/poison", 'job.py", line', "ValueError: cannot digest"]:
        assert expected in done.stderr
    assert landing.lines() == []

    landing.run(job=job, on_error="isolate")
    assert landing.lines() == ["a", "z"]
    assert "cannot digest" in landing.command("why", "poison").stdout


def test_a_retried_file_counts_once(landing):
    code = "def MAP_FUNC(name):\n    print('x', flush=True)\n    first_time(name) and os._exit(1)"
    landing.put("a", "1\n")
    landing.run(job=job_in(landing, code, retries=1))
    assert landing.lines() == ["x"]


def test_binary_and_compressed_files_arrive_as_they_are_stored(anywhere):
    noise = random.Random(7).randbytes(300_000)
    files = {
        "a.bin": b"\0" + noise,
        "b.gz": gzip.compress(noise),
        "c.txt": "é\r\n".encode("utf-16"),
        "d": b" ",
    }
    for name, content in files.items():
        anywhere.put(name, content)
    code = """
import hashlib
def MAP_FUNC(name):
    print(os.path.basename(name), hashlib.sha256(open(name, "rb").read()).hexdigest())
"""
    anywhere.run(job=job_in(anywhere, code))
    assert anywhere.lines() == [f"{name} {hashlib.sha256(data).hexdigest()}" for name, data in files.items()]


def test_hidden_and_empty_files_and_other_archives_are_not_mapped(landing):
    for name, content in {".hidden": "1\n", "empty": "", "a.zip": b"PK\3\4", "b": "2\n"}.items():
        landing.put(name, content)
    result = landing.run(job=job_in(landing, "def MAP_FUNC(name): print(os.path.basename(name))"))
    assert landing.lines() == ["b"]
    assert result.paths(Action.QUARANTINE) == ["a.zip"]


def test_a_change_to_an_imported_module_stops_runs(landing):
    job, module = job_in(landing, "from mine import MAP_FUNC"), landing.folder / "mine.py"
    module.write_text("def MAP_FUNC(name): print('old')")
    landing.put("a", "1\n")
    landing.run(job=job)
    module.write_text("def MAP_FUNC(name): print('newer')")
    with pytest.raises(SettingsError, match="redo --all"):
        landing.run(job=job)
    landing.pipeline(job).redo(everything=True)
    assert landing.lines() == ["newer"]


@pytest.mark.slow
def test_the_timeout_stops_a_map_that_hangs(landing):
    landing.put("a", "1\n")
    with pytest.raises(TimedOut):
        landing.run(job=job_in(landing, HANGS), timeout="2s")
    assert landing.lines() == []


def test_doctor_loads_the_job_file(landing):
    job_in(landing, "del REDUCE_FUNC")
    (landing.folder / "floodmark.toml").write_text(
        '[pipelines.p]\njob = { smr = "job.py" }\ninput = "in"\noutput = "out"'
    )
    done = landing.command("doctor")
    assert done.returncode
    assert "has no function REDUCE_FUNC" in " ".join(done.stdout.split())


@pytest.mark.slow
def test_its_total_can_be_partitioned_and_exported(landing):
    landing.put("a", "mon\t1\ntue\t2\n")
    keys = {"merge": "cat", "partition_by": "day"}
    landing.run(job=job_in(landing, **keys))
    landing.run(job=job_in(landing, **keys, columns={"day": "text", "n": "integer"}), export="r.csv")
    assert (landing.results() / "day=tue/part-total").read_text() == "tue\t2\n"
    assert (landing.folder / "r.csv").read_text() == 'day,n\n"mon",1\n"tue",2\n'


MEAN = """
numbers = []
def REDUCE_FUNC(line): numbers.append(int(line))
def OUTPUT_RESULTS_FUNC(): print(sum(numbers) / len(numbers) if numbers else "none")
"""


@pytest.mark.slow
def test_the_reducer_sees_the_lines_of_all_batches_even_after_their_files_have_gone(anywhere):
    job = job_in(anywhere, MEAN)
    anywhere.put("a", "10\n10\n10\n")
    assert "per_batch" in anywhere.run(job=job).notes[0]
    anywhere.remove("a")
    anywhere.put("b", "50\n")
    anywhere.run(job=job)
    assert anywhere.lines() == ["20.0"]
    assert anywhere.pipeline(job).verify(deep=True).ok
    assert list(anywhere.pipeline(job).try_out("b").results.values()) == [["50.0"]]
    anywhere.pipeline(job).forget("a")
    assert anywhere.lines() == ["50.0"]


@pytest.mark.slow
def test_the_reducer_gets_each_files_lines_in_the_order_that_they_were_printed(landing):
    job = job_in(landing)
    for name, text in {"a": "\ufeffz\n\ny\t\n", "b": "x\nw\n"}.items():
        landing.put(name, text)
        landing.run(job=job)
    assert (landing.results() / "part-00000").read_text() == "\ufeffz\n\ny\nx\nw\n"


@pytest.mark.slow
def test_mappers_that_print_nothing_still_give_the_reducers_result(landing):
    landing.put("a", "1\n")
    landing.run(job=job_in(landing, MEAN + "def MAP_FUNC(name): pass"))
    assert landing.lines() == ["none"]


@pytest.mark.slow
def test_per_batch_gives_a_file_for_each_batch_and_takes_a_redo_to_leave(landing):
    for name, text in {"a": "10\n", "b": "50\n"}.items():
        landing.put(name, text)
        landing.run(job=job_in(landing, MEAN, per_batch=True))
    assert landing.lines() == ["10.0", "50.0"]
    landing.put("c", "60\n")
    with pytest.raises(SettingsError, match="redo --all"):
        landing.run(job=job_in(landing, MEAN))
    with pytest.raises(SettingsError, match="redo --all"):
        landing.pipeline(job_in(landing, MEAN)).verify(deep=True)
    landing.pipeline(job_in(landing, MEAN)).redo(everything=True)
    landing.run(job=job_in(landing, MEAN))
    assert landing.lines() == ["40.0"]


@pytest.mark.slow
def test_a_file_that_fails_the_reducer_can_be_isolated(landing):
    for name, text in {"a": "10\n", "b": "ten\n", "c": "30\n"}.items():
        landing.put(name, text)
    result = landing.run(job=job_in(landing, MEAN), on_error="isolate")
    assert (result.paths(Action.QUARANTINE), landing.lines()) == (["b"], ["20.0"])


@pytest.mark.slow
def test_an_accepted_change_of_the_reducer_shows_at_once(landing):
    landing.put("a", "10\n30\n")
    landing.run(job=job_in(landing, MEAN))
    pipeline = landing.pipeline(job_in(landing, MEAN + "def OUTPUT_RESULTS_FUNC(): print(max(numbers))"))
    pipeline.run(accept_change=True)
    assert landing.lines() == ["30"]
    assert pipeline.verify(deep=True).ok
