import json
import shutil
import signal

import pytest

from floodmark import Busy, FloodmarkError, HookFailed, JobFailed, SettingsError
from floodmark.common.errors import LedgerError
from floodmark.plan.decisions import Request
from floodmark.results.export.outcomes import ExportFailed
from tests.support.landing import log, one_off
from tests.support.tripwire import Tripwire, crash

HOOK = "if [ -e down ]; then echo 'the server is down' >&2; exit 7; fi; cat >> heard"
JANUARY, FEBRUARY = "interactions-2014-01.csv", "interactions-2014-02.csv"


def heard(landing):
    """The messages since it was last asked."""
    file = landing.folder / "heard"
    lines = file.read_text().splitlines() if file.exists() else []
    file.unlink(missing_ok=True)
    return [json.loads(line) for line in lines]


def test_after_commit_hears_once_of_all_the_batches_of_a_run(landing, in_process):
    landing.put("a", log("a"))
    landing.put("b", log("b", day="2014-02-01"))
    calls = landing.pipeline(after_commit=HOOK, max_files=1, name="calls")
    calls.run()
    assert heard(landing) == [
        {
            "event": "commit",
            "pipeline": "calls",
            "output": str(landing.output),
            "batches": [1, 2],
            "results": str(landing.results()),
            "published": [JANUARY, FEBRUARY],
            "withdrawn": [],
        }
    ]
    calls.run()
    landing.put("c", log("c"))
    calls.run(dry_run=True)
    assert heard(landing) == []
    calls.forget("b")
    assert [(each["batches"], each["published"]) for each in heard(landing)] == [([3], [FEBRUARY])]


def test_a_failed_hook_is_made_up_by_an_idle_run_and_then_not_again(landing, in_process):
    calls = landing.pipeline(after_commit=HOOK)
    (landing.folder / "down").touch()
    for name in "ab":
        landing.put(name, log(name))
        with pytest.raises(HookFailed, match="status 7:\nthe server is down") as failure:
            calls.run()
        assert failure.value.result.processed == [name]
    assert landing.counts() == one_off(log("a", "b"))
    assert calls.status().exit_code() == 1

    (landing.folder / "down").unlink()
    assert calls.run().batches == []
    calls.run()
    assert [each["batches"] for each in heard(landing)] == [[1, 2]]
    assert calls.status().exit_code() == 0


def test_what_the_hooks_missed_is_kept_by_each_storage_and_ledger(anywhere):
    calls = anywhere.pipeline(after_commit=HOOK, on_attention=HOOK)
    anywhere.put("a", log("a"))
    (anywhere.folder / "down").touch()
    for _ in range(2):
        with pytest.raises(HookFailed):
            calls.run()
    (anywhere.folder / "down").unlink()
    calls.run()
    calls.run()
    commit, attention = heard(anywhere)
    assert (commit["batches"], len(attention["failures"])) == ([1], 2)
    assert len(calls.history(failed=True)) == 2
    assert [file.location.endswith("/in/a") for file in calls.files("counted")] == [True]


def test_a_part_that_came_and_went_unheard_is_told_as_withdrawn(landing, in_process):
    landing.put("a", "one\n")
    landing.pipeline({"mapper": "cat"}).run()
    landing.pipeline({"mapper": "cat"}, after_commit=HOOK).redo("a")
    (message,) = heard(landing)
    assert (message["published"], message["withdrawn"]) == (["part-000002-00000"], ["part-000001-00000"])


@pytest.mark.slow
def test_the_hooks_miss_nothing_wherever_a_run_crashes(landing, in_process):
    landing.put("a", log("a"))
    landing.put("junk.gz", "junk")
    in_place = f"test -s out/results/{JANUARY} && {HOOK}"
    calls = landing.pipeline(after_commit=in_place, on_attention=HOOK)
    for step in range(100):
        shutil.rmtree(landing.output, ignore_errors=True)
        finished = Tripwire(step, crash).run(calls, Request())
        calls.run()
        calls.run()
        commit, attention = heard(landing)
        assert commit["batches"] == [1]
        assert [each["path"] for each in attention["quarantined"]] == ["junk.gz"]
        if finished:
            break
    assert finished
    assert step > 5


@pytest.mark.slow
def test_a_run_that_is_killed_during_its_hook_leaves_it_to_the_next(landing, in_process):
    landing.put("a", log("a"))
    killed = landing.command("run", *landing.flags, "--after-commit", "kill -KILL $PPID", process=True)
    assert killed.returncode == -signal.SIGKILL
    landing.run(after_commit=HOOK)
    assert [each["batches"] for each in heard(landing)] == [[1]]


def test_batches_that_a_restore_replaced_are_told_again(landing, in_process):
    calls = landing.pipeline(after_commit=HOOK)
    for name in "ab":
        landing.put(name, log(name))
        calls.run()
    heard(landing)
    landing.lose("batches/000002")
    calls.run()
    assert [each["batches"] for each in heard(landing)] == [[1, 2]]


def test_a_lost_ledger_repeats_nothing_and_a_damaged_note_loses_nothing(landing, in_process):
    landing.put("a", log("a"))
    landing.run(after_commit=HOOK)
    heard(landing)
    landing.lose_ledger()
    landing.run(after_commit=HOOK)
    assert heard(landing) == []
    (landing.output / "hooks.json").write_text("{")
    landing.run(after_commit=HOOK)
    assert [each["batches"] for each in heard(landing)] == [[1]]


def test_on_attention_hears_once_of_each_file_and_runs_no_name(landing, in_process):
    name = "$(touch ran); `touch ran` '\"\n.gz"
    calls = landing.pipeline(on_attention=HOOK)
    landing.put("a", log("a"))
    calls.run()
    assert heard(landing) == []

    landing.put("a", log("other"))
    landing.put(name, "junk")
    assert calls.run().exit_code == 3
    (message,) = heard(landing)
    assert (message["event"], message["failures"]) == ("attention", [])
    assert [each["path"] for each in (*message["held"], *message["quarantined"])] == ["a", name]
    assert "floodmark redo" in message["held"][0]["reason"]
    assert not (landing.folder / "ran").exists()

    landing.put("later.gz", "junk")
    calls.run()
    calls.run()
    assert [(each["held"], len(each["quarantined"])) for each in heard(landing)] == [([], 1)]


def test_a_failure_that_the_hook_missed_is_told_by_a_later_run_that_succeeds(landing, in_process):
    calls = landing.pipeline(on_attention=HOOK)
    landing.input.rmdir()
    (landing.folder / "down").touch()
    with pytest.raises(FloodmarkError, match=r"(?s)does not exist.*`on_attention` exited with status 7"):
        calls.run()
    landing.input.mkdir()
    with pytest.raises(HookFailed):
        calls.run()

    (landing.folder / "down").unlink()
    calls.run()
    calls.run()
    ((failure,),) = [each["failures"] for each in heard(landing)]
    assert failure["exit_code"] == 1
    assert "does not exist" in failure["error"]


def test_on_attention_hears_of_a_damaged_ledger_even_if_it_is_down_at_first(landing, in_process):
    calls = landing.pipeline(on_attention=HOOK)
    calls.run()
    (landing.output / "ledger.sqlite").write_text("damaged" * 100)
    (landing.folder / "down").touch()
    with pytest.raises(LedgerError):
        calls.run()
    (landing.folder / "down").unlink()
    with pytest.raises(LedgerError):
        calls.run()
    assert [len(each["failures"]) for each in heard(landing)] == [2]
    landing.lose_ledger()
    calls.run()
    assert heard(landing) == []


def test_on_attention_hears_of_a_failure_that_nothing_can_record(landing, in_process):
    landing.output.write_text("a file in the folder's place")
    with pytest.raises(FloodmarkError) as failure:
        landing.run(on_attention=HOOK)
    assert [each["failures"][0]["error"] for each in heard(landing)] == [str(failure.value)]


def test_on_attention_hears_of_refused_settings_and_of_the_other_hook_but_not_of_a_busy_lock(
    landing, in_process
):
    landing.put("a", log("a"))
    calls = landing.pipeline(on_attention=HOOK, after_commit="exit 9")
    with calls._context.ledger.lock(), pytest.raises(Busy):
        calls.run()
    assert heard(landing) == []
    with pytest.raises(HookFailed):
        calls.run()
    with pytest.raises(SettingsError):
        landing.run(on_attention=HOOK, options={"undirected": True})
    first, second = [each["failures"][0] for each in heard(landing)]
    assert "`after_commit` exited with status 9" in first["error"]
    assert second["exit_code"] == 2


@pytest.mark.slow
def test_the_batches_before_a_failed_one_are_told(landing):
    landing.put("a", "good\n", age=60)
    landing.put("b", "bad\n")
    with pytest.raises(JobFailed):
        landing.pipeline({"mapper": "grep good"}, max_files=1, after_commit=HOOK).run()
    assert [each["batches"] for each in heard(landing)] == [[1]]


def test_after_commit_waits_for_the_export(landing, in_process):
    landing.put("a", log("a"))
    (landing.folder / "exports").write_text("a file in the folder's place")
    calls = landing.pipeline(export="exports/calls.csv", after_commit=f"test -s exports/calls.csv && {HOOK}")
    with pytest.raises(ExportFailed):
        calls.run()
    assert heard(landing) == []
    (landing.folder / "exports").unlink()
    calls.run()
    assert [each["batches"] for each in heard(landing)] == [[1]]


@pytest.mark.slow
def test_a_hook_that_hangs_is_stopped_at_the_timeout(landing, in_process):
    landing.put("a", log("a"))
    landing.run()
    with pytest.raises(HookFailed, match="stopped at `timeout`"):
        landing.run(after_commit="sleep 600", timeout=1)


def test_the_command_runs_the_hook_beside_the_settings_and_keeps_its_own_output_clean(landing, in_process):
    (landing.folder / "floodmark.toml").write_text(
        '[pipelines.calls]\njob = "interactions"\ninput = "in"\noutput = "out"\n'
        f'after_commit = "echo noise; {HOOK} # secret"\n'
    )
    (landing.folder / "down").touch()
    landing.put("a", log("a"))
    done = landing.command("run", "--json", "-c", landing.folder / "floodmark.toml", cwd=landing.input)
    line = json.loads(done.stdout)
    assert (done.returncode, line["exit_code"], line["processed"]) == (1, 1, ["a"])
    assert "the server is down" in done.stderr
    assert "secret" not in done.stdout + done.stderr
