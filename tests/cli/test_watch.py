import gzip
import json
import math
import os
import queue
import shutil
import signal
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest
from watchfiles._rust_notify import WatchfilesRustInternalError

from floodmark import Action, Busy, FloodmarkError, Pipeline, RunResult, SettingsError
from floodmark.run import watcher
from floodmark.run.watcher import GROWTH_PAUSE, GROWTH_RUNS, LONGEST_BACKOFF, Schedule
from floodmark.storage import local_events
from tests.support.command import Running
from tests.support.landing import log, one_off

NEVER = 86_400
"""An interval that no test lives to see, so that only an event can start a run."""
PATIENCE = 120


def wait_until(condition):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


@contextmanager
def watching(pipeline, interval=NEVER):
    """Gives a function that waits for an outcome that passes a test."""
    outcomes, stop = queue.Queue(), threading.Event()
    thread = threading.Thread(
        target=lambda: list(map(outcomes.put, pipeline.watch(interval=interval, stop=stop)))
    )

    def until(test):
        while not test(outcome := outcomes.get(timeout=PATIENCE)):
            pass
        return outcome

    thread.start()
    try:
        yield until
    finally:
        stop.set()
        thread.join()


def counts(path):
    return lambda outcome: isinstance(outcome, RunResult) and path in outcome.processed


def fails(outcome):
    return isinstance(outcome, FloodmarkError)


def test_failures_back_off_up_to_a_limit_whatever_arrives_and_a_success_ends_that():
    schedule, pauses = Schedule(60), []
    for _ in range(2000):
        schedule.begin()
        schedule.failed(0)
        schedule.want(0)
        pauses.append(schedule.due)
    assert pauses[:4] == [2, 4, 8, 16]
    assert max(pauses) == pauses[-1] == LONGEST_BACKOFF
    schedule.begin()
    schedule.succeeded(1000)
    assert schedule.due == 1060
    schedule.failed(1060)
    assert schedule.due == 1062


def test_a_change_during_a_run_asks_for_another():
    schedule = Schedule(60)
    schedule.begin()
    assert schedule.due == math.inf
    schedule.want(5)
    schedule.succeeded(6)
    assert schedule.due == 5


def test_a_log_that_never_rests_is_paced_but_a_new_file_is_not():
    schedule, runs = Schedule(60), []
    for now in range(1000):
        schedule.grew(now)
        if schedule.due <= now:
            schedule.begin()
            schedule.succeeded(now)
            runs.append(now)
    assert runs[1:GROWTH_RUNS] == list(range(1, GROWTH_RUNS))
    assert runs[-1] - runs[-2] == GROWTH_PAUSE
    schedule.want(999)
    assert schedule.due <= 999


def test_only_the_pipelines_own_files_its_marker_and_folders_start_a_run(landing):
    (landing.input / "folder").mkdir()
    context = landing.pipeline(include="*.log", marker="_SUCCESS")._context
    paths = ["a.log", "day/_SUCCESS", "folder", "a.txt", ".a.log", "a.log.tmp", "_temporary/a.log"]
    assert [path for path in paths if watcher._matters(context, path)] == paths[:3]


@pytest.mark.slow
def test_the_command_counts_what_arrives_lets_redo_in_and_exits_0_on_sigterm(landing):
    landing.put("before", log("before"))
    with Running("watch", "--json", "--interval", NEVER, *landing.flags, stdout=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["processed"] == ["before"]
        landing.put(".staged/deep/a", log("a"))
        landing.put(".staged/b", log("b"))
        landing.move(".staged", "burst")
        assert json.loads(process.stdout.readline())["processed"] == ["burst/b", "burst/deep/a"]
        wait_until(lambda: landing.command("redo", "before", *landing.flags).returncode == 0)
        process.send_signal(signal.SIGTERM)
        assert (process.wait(PATIENCE), process.stderr_text()) == (0, "")
    assert landing.counts() == one_off(log("before", "a", "b"))


@pytest.mark.slow
def test_sigterm_during_a_job_stops_it_and_exits_0(landing):
    landing.put("a", "one\n")
    started = landing.folder / "started"
    flags = ["--mapper", f"touch {started}; sleep 600", "--input", landing.input, "--output", landing.output]
    with Running("watch", *flags) as process:
        wait_until(started.exists)
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE) == 0
    assert landing.lines() == []


@pytest.mark.slow
def test_it_outlives_a_missing_and_a_replaced_folder_and_a_name_that_is_not_utf_8(landing, in_process):
    landing.input.rmdir()
    with watching(landing.pipeline()) as until:
        assert "does not exist" in str(until(fails))
        landing.put("a", log("a"))
        until(counts("a"))
        shutil.rmtree(landing.input)
        landing.put("b", log("b"))
        until(counts("b"))
        landing.put(os.fsdecode(b"caf\xe9"), log("c"))
        until(counts("caf\0e9"))
        landing.append("b", log("d"))
        until(counts("b"))
    assert landing.counts() == one_off(log(*"abcd"))


@pytest.mark.slow
def test_a_young_file_is_taken_when_it_has_settled_though_nothing_else_happens(landing, in_process):
    landing.put("a", log("a"))
    with watching(landing.pipeline(settle=2)) as until:
        assert until(counts("a")).batches == [1]


@pytest.mark.slow
def test_half_an_archive_waits_and_is_not_quarantined(landing, in_process, monkeypatch):
    monkeypatch.setattr(watcher, "_ARCHIVE_QUIET", NEVER)
    packed = gzip.compress(log("a").encode())
    landing.put("a.gz", packed[:20])
    with watching(landing.pipeline()) as until:
        assert until(bool).paths(Action.WAIT) == ["a.gz"]
        landing.put(".whole", packed, age=2 * NEVER)
        landing.move(".whole", "a.gz")
        until(counts("a.gz"))


@pytest.mark.slow
def test_it_waits_for_the_lock_without_calling_that_a_failure(landing, in_process, monkeypatch):
    landing.put("a", log("a"))
    refusals, retry = [], Schedule.retry
    monkeypatch.setattr(Schedule, "retry", lambda *arguments: refusals.append(retry(*arguments)))
    lock = landing.pipeline()._context.ledger.lock()
    lock.__enter__()
    with watching(landing.pipeline()) as until:
        wait_until(lambda: refusals)
        lock.__exit__(None, None, None)
        assert until(lambda outcome: True).processed == ["a"]
    assert landing.pipeline().history(failed=True) == []


@pytest.mark.slow
def test_a_script_that_is_edited_under_it_is_not_mixed_into_the_results(landing):
    script = landing.folder / "map.sh"
    script.write_text("sed s/^/old-/\n")
    landing.put("a", "a\n")
    job = {"mapper": "sh map.sh"}
    with watching(landing.pipeline(job)) as until:
        until(counts("a"))
        script.write_text("sed s/^/new-/\n")
        landing.put("b", "b\n")
        assert isinstance(until(fails), SettingsError)

        def redone():
            try:
                return landing.pipeline(job).redo(everything=True)
            except Busy:
                return None

        wait_until(redone)
        until(counts("b"))
    assert landing.lines() == ["new-a", "new-b"]


def test_settings_that_no_run_can_accept_end_it_at_once(landing, in_process):
    landing.put("a", log("a"))
    landing.run()
    done = landing.command("watch", *landing.flags, "--option", "undirected=true", status=2)
    assert "The job has changed" in done.stderr
    assert "--interval" in landing.command("watch", *landing.flags, "--interval", "0", status=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("error", "limit"),
    [
        (OSError("OS file watch limit reached"), "max_user_watches"),
        (
            WatchfilesRustInternalError(
                "Error creating recommended watcher: Too many open files (os error 24)"
            ),
            "max_user_instances",
        ),
    ],
)
def test_the_interval_finds_what_no_event_reports(landing, in_process, monkeypatch, caplog, error, limit):
    def refuse(*_, **__):
        raise error

    monkeypatch.setattr(local_events, "watch", refuse)
    with watching(landing.pipeline(), interval=0.1) as until:
        until(lambda outcome: True)
        landing.put("a", log("a"))
        until(counts("a"))
    assert caplog.text.count("cannot hear of changes") == 1
    assert limit in caplog.text


def test_a_name_that_is_not_utf8_asks_for_a_run_and_is_no_failure_to_listen(tmp_path):
    said = queue.Queue()
    with local_events.hearing(tmp_path, bool, said.put, said.put):
        assert said.get(timeout=PATIENCE) is False
        (tmp_path / os.fsdecode(b"\xff")).touch()
        assert said.get(timeout=PATIENCE) is False


def test_a_listener_that_cannot_start_asks_for_no_run(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise WatchfilesRustInternalError("Error creating recommended watcher: of any other cause")

    monkeypatch.setattr(local_events, "watch", refuse)
    said = queue.Queue()
    with local_events.hearing(tmp_path, bool, said.put, said.put):
        assert "any other cause" in str(said.get(timeout=PATIENCE))
    assert said.empty()


@pytest.mark.slow
def test_a_chain_is_run_from_its_start_when_a_marker_arrives(landing):
    (landing.folder / "floodmark.toml").write_text(
        '[pipelines.second]\njob = "interactions"\ninput = { pipeline = "first" }\noutput = "out"\n'
        '[pipelines.first]\njob = { mapper = "cat" }\ninput = "in"\noutput = "clean"\nmarker = "_SUCCESS"\n'
    )
    landing.put("day/a", log("a"))
    arguments = ["watch", "--json", "-v", "--interval", NEVER]
    with Running(*arguments, cwd=landing.folder, stdout=subprocess.PIPE) as process:
        lines = map(json.loads, process.stdout)
        assert [next(lines)["pipeline"] for _ in range(2)] == ["first", "second"]
        landing.put("day/_SUCCESS", "")
        commits = (line["pipeline"] for line in lines if line["batches"])
        assert [next(commits), next(commits)] == ["first", "second"]
    assert landing.counts() == one_off(log("a"))


@pytest.mark.slow
def test_a_job_that_can_no_longer_be_made_is_a_failed_run_that_the_hook_hears_of(landing):
    (landing.folder / "map.sh").write_text("cat\n")
    lines = landing.pipeline({"mapper": "sh map.sh", "files": ["map.sh"]}, on_attention="cat >> heard")
    with watching(lines, interval=0.1) as until:
        until(lambda outcome: True)
        (landing.folder / "map.sh").unlink()
        failure = until(fails)
    assert lines.history()[-1].error == str(failure)
    assert "map.sh" in (landing.folder / "heard").read_text()


def test_s3_is_listed_at_each_interval(landing, bucket):
    bucket.put_object(Key="in/a", Body=log("a").encode())
    with watching(Pipeline("interactions", f"s3://{bucket.name}/in", landing.output), interval=0.1) as until:
        until(counts("a"))
        bucket.put_object(Key="in/b", Body=log("b").encode())
        until(counts("b"))
    assert landing.counts() == one_off(log("a", "b"))


@pytest.mark.slow
def test_a_fresh_archive_with_the_inode_of_a_deleted_file_is_not_taken_for_it(
    landing, in_process, monkeypatch
):
    monkeypatch.setattr(watcher, "_ARCHIVE_QUIET", NEVER)
    calls = landing.pipeline(on_change="replace")
    landing.put("a", log("a"))
    calls.run()
    landing.move("a", "b.gz")
    landing.put("b.gz", gzip.compress(log("b").encode()))
    with watching(calls) as until:
        assert until(bool).paths(Action.WAIT) == ["b.gz"]
    calls.run()
    assert landing.counts() == one_off(log("a", "b"))
