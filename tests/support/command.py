"""Run the `floodmark` command, in the test's own process or in a new one. A traceback fails the test."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import threading

from click.testing import CliRunner

FLOODMARK = [sys.executable, "-m", "floodmark"]
_OWN_FRAME = re.compile(r'^[ |]*File "[^"]*/(orchestrator|site-packages)/(floodmark|smr)/', re.MULTILINE)


def floodmark(*arguments, status=0, cwd=None, process=False, through=(), **how):
    """Gives a CompletedProcess. With `status=None`, any exit status will do.

    A new Python costs more than most commands do, so it is started only where it is needed: for `process`,
    for a prefix such as `through=["prlimit", ...]`, and for any option of `subprocess.run`, such as `env`.
    """
    arguments = [str(argument) for argument in arguments]
    # The working folder and the standard streams are shared by all threads, so only one may replace them.
    if process or through or how or threading.current_thread() is not threading.main_thread():
        how = {"timeout": 600} | ({} if "input" in how else {"stdin": subprocess.DEVNULL}) | how
        line = [*through, *FLOODMARK, *arguments]
        done = subprocess.run(line, cwd=cwd, capture_output=True, text=True, **how)
    else:
        done = _in_this_process(arguments, cwd or os.getcwd())
    assert_no_traceback(done.stderr)
    assert status in (None, done.returncode), done.stdout + done.stderr
    return done


def assert_no_traceback(stderr):
    """The one exception is the traceback of a user's script, which an error message may quote."""
    before_message = stderr.partition("floodmark: ")[0]
    assert "Traceback" not in before_message, stderr
    assert not _OWN_FRAME.search(stderr), stderr


def _in_this_process(arguments, cwd):
    from floodmark.cli import main

    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
    try:
        with contextlib.chdir(cwd):
            result = CliRunner().invoke(main, arguments, prog_name="floodmark", catch_exceptions=False)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    return subprocess.CompletedProcess(arguments, result.exit_code, result.stdout, result.stderr)


def results(output):
    """The files in a local output folder's `results/`, by name."""
    return {file.name: file.read_bytes() for file in (output / "results").iterdir()}
