"""A run that a signal stops ends its children, and is on record as a failed run."""

import json
import os
import signal
import time

import pytest

from tests.support.command import Running
from tests.support.landing import log

pytestmark = pytest.mark.slow

HANG = "echo $$ > pid.new; mv pid.new {0}; exec sleep 600"


def wait_for(file, process):
    while not file.exists():
        assert process.poll() is None, process.stderr_text()
        time.sleep(0.02)


def assert_stopped(landing, flags, name):
    (entry,) = map(json.loads, landing.command("history", "--failed", "--json", *flags).stdout.splitlines())
    assert (entry["exit_code"], f"stopped by {name}" in entry["error"]) == (1, True)
    assert f"stopped by {name}" in landing.command("status", "--check", *flags, status=1).stdout


@pytest.mark.parametrize(
    ("command", "number", "exit_code"),
    [
        ("run", signal.SIGTERM, 1),
        ("run", signal.SIGHUP, 1),
        ("run", signal.SIGINT, 1),
        ("watch", signal.SIGTERM, 0),
    ],
)
def test_a_signal_during_the_job(landing, command, number, exit_code):
    landing.put("a.log", "x\n")
    pid = landing.folder / "pid"
    flags = ["--mapper", HANG.format(pid), *landing.flags[2:], "--on-attention", "cat >> troubles"]

    def heed_signals():
        """A shell's background jobs ignore SIGINT, and nohup ignores SIGHUP."""
        signal.signal(number, signal.SIG_DFL)

    with Running(command, *flags, cwd=landing.folder, preexec_fn=heed_signals) as process:
        wait_for(pid, process)
        process.send_signal(number)
        assert process.wait() == exit_code
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid.read_text()), 0)
    assert_stopped(landing, flags, number.name)
    (told,) = map(json.loads, (landing.folder / "troubles").read_text().splitlines())
    assert number.name in told["failures"][0]["error"]


@pytest.mark.parametrize("hook", ["--after-commit", "--on-attention"])
def test_a_signal_during_a_hook_keeps_the_batch_and_the_next_run_tells_of_it(landing, hook):
    landing.put("a.log", log("ann"))
    landing.put("notes.txt", "not a log\n")
    with Running("run", *landing.flags, hook, HANG.format("pid"), cwd=landing.folder) as process:
        wait_for(landing.folder / "pid", process)
        process.terminate()
        assert process.wait() == 1
    assert_stopped(landing, landing.flags, "SIGTERM")
    assert sum(landing.counts().values()) == 1
    landing.command("run", *landing.flags, hook, "cat > heard", status=0)
    assert ("SIGTERM" if hook == "--on-attention" else '"batches":[1]') in (
        landing.folder / "heard"
    ).read_text()


def test_a_second_sigterm_does_not_cut_the_ending_short(landing):
    """The command `timeout` sends two: one to its child, and one to the whole group."""
    landing.put("a.log", "x\n")
    pid, hook = landing.folder / "pid", "touch called; until [ -e go ]; do sleep 0.05; done; touch finished"
    flags = ["--mapper", HANG.format(pid), *landing.flags[2:], "--on-attention", hook]
    with Running("run", *flags, cwd=landing.folder) as process:
        wait_for(pid, process)
        process.terminate()
        wait_for(landing.folder / "called", process)
        process.terminate()
        (landing.folder / "go").touch()
        assert process.wait() == 1
    assert (landing.folder / "finished").exists()
    assert_stopped(landing, flags, "SIGTERM")
