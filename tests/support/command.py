"""Run the `floodmark` command, in the test's own process or in a new one. A traceback fails the test."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading

from click.testing import CliRunner

FLOODMARK = [sys.executable, "-m", "floodmark"]
OWN_FRAME = re.compile(r'^[ |]*File "[^"]*/(orchestrator|site-packages)/(floodmark|smr)/', re.MULTILINE)
"""A line of a traceback that passes through floodmark or smr."""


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


class Running(subprocess.Popen):
    """The command in the background: `with Running("run") as process:`. It is stopped when the block ends."""

    def __init__(self, *arguments, **how):
        # Not a pipe, because the children of a killed command would keep that open.
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        how = {"stdin": subprocess.DEVNULL, "stderr": self._errors} | how
        super().__init__([*FLOODMARK, *map(str, arguments)], **how)

    def stderr_text(self):
        """What it has written to stderr so far."""
        descriptor = self._errors.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def __exit__(self, *exception):
        self.terminate()
        self.send_signal(signal.SIGCONT)
        super().__exit__(*exception)
        with self._errors:
            assert_no_traceback(self.stderr_text())


def assert_no_traceback(stderr):
    """The one exception is the traceback of a user's script, which an error message may quote."""
    before_message = stderr.partition("floodmark: ")[0]
    assert "Traceback" not in before_message, stderr
    assert not OWN_FRAME.search(stderr), stderr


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
