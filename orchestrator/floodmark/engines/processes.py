"""Run child processes that end with the run: at its deadline, on any exception, or if floodmark is killed."""

import math
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self, TypeVar

from floodmark.common import logs, waiting
from floodmark.common.errors import EngineError, TimedOut

T = TypeVar("T")
Stream = IO[bytes] | int
"""A file, a descriptor, or `subprocess.PIPE` or `DEVNULL`."""
OnLine = Callable[[str], object]

_TAIL_LINES = 40
_TAIL_WIDTH = 1000
_LONGEST_LINE = 1 << 16

# This shell leads the process group. It waits on a pipe that closes when floodmark dies, even of SIGKILL,
# and then kills the group.
_GUARD = "trap '' TERM HUP; read _; kill -TERM 0; sleep \"$1\"; kill -KILL 0"

# A user's command runs in bash where there is one, since not every /bin/sh has pipefail. In `sort | head`,
# sort ends with status 141 (SIGPIPE) once head has read enough. That is no failure, so the status of the
# last command is used instead.
_VERDICT = 'set -- "$?" "${PIPESTATUS[@]}"; [ "$1" = 141 ] && exit "${@: -1}"; exit "$1"'
_SHELL = 'command -v bash >/dev/null && exec bash --posix -o pipefail -c "$1\n\n$2" sh; exec /bin/sh -c "$1"'


def shell(command: str) -> list[str]:
    """Arguments that run a user's command so that a failure in any part of its pipeline fails it."""
    return ["/bin/sh", "-c", _SHELL, "sh", command, _VERDICT]


def printable(line: str) -> str:
    """Replace the bytes that were not UTF-8, which a line of stderr keeps."""
    return line.encode(errors="surrogateescape").decode(errors="replace")


def _as_typed(arguments: Sequence[str]) -> Sequence[str]:
    """The arguments for the log, without the wrapping that `shell` puts around a user's command."""
    return arguments[4:5] if _SHELL in arguments[2:3] else arguments


class Stopped(EngineError):
    """Another thread stopped the group, and has the reason."""


class ProcessGroup:
    """A process group. Leaving the `with` block kills whatever is left of it. Any thread may use it.

    With `grace`, the children get SIGTERM and that many seconds to clean up before SIGKILL.
    """

    def __init__(self, deadline: float | None = None, *, grace: float = 0) -> None:
        self._deadline = deadline
        self._grace = grace
        self._lock = threading.Lock()
        self._children: set[subprocess.Popen[bytes]] = set()
        self._timer: threading.Timer | None = None
        self.stopped = False

    def __enter__(self) -> Self:
        self.check()
        self._guard = _spawn(
            ["/bin/sh", "-c", _GUARD, "floodmark-guard", str(math.ceil(self._grace))],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        if self._deadline is not None:
            self._timer = threading.Timer(self._deadline - time.monotonic(), self.stop)
            self._timer.daemon = True
            self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._timer:
            self._timer.cancel()
        self.stop()

    def start(
        self,
        arguments: Sequence[str],
        *,
        cwd: Path | None = None,
        environment: Mapping[str, str] | None = None,
        stdin: Stream = subprocess.DEVNULL,
        stdout: Stream = subprocess.DEVNULL,
        on_line: OnLine | None = None,
    ) -> "Child":
        """`environment` replaces floodmark's own. `on_line` gets each line of stderr, on another thread."""
        streams = {"stdin": stdin, "stdout": stdout, "stderr": subprocess.PIPE}
        with self._lock:
            self.check()
            process = _spawn(arguments, cwd=cwd, env=environment, process_group=self._guard.pid, **streams)
            logs.outside(f"process {process.pid}", *_as_typed(arguments))
            self._children = {child for child in self._children if child.returncode is None} | {process}
        return Child(self, process, on_line)

    def check(self) -> None:
        if self._deadline is not None and time.monotonic() >= self._deadline:
            raise TimedOut
        if self.stopped:
            raise Stopped("The job was stopped.")

    def stop(self) -> None:
        with self._lock:
            if self.stopped:
                return
            self.stopped = True
            try:
                if self._grace:
                    self._ask_to_end()
            finally:
                # The guard is reaped last, so until now the group's id cannot be anyone else's.
                self._signal(signal.SIGKILL)
                for child in self._children:
                    child.kill()
                    child.wait()
                self._guard.communicate()

    def _ask_to_end(self) -> None:
        self._signal(signal.SIGTERM)
        end = time.monotonic() + self._grace
        for child in self._children:
            with suppress(subprocess.TimeoutExpired):
                child.wait(max(0, end - time.monotonic()))

    def _signal(self, number: int) -> None:
        # macOS refuses to signal a group of zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._guard.pid, number)


class Child:
    def __init__(self, group: ProcessGroup, process: subprocess.Popen[bytes], on_line: OnLine | None) -> None:
        self.process = process
        self._group = group
        self._began = time.monotonic()
        self._tail: deque[str] = deque(maxlen=_TAIL_LINES)
        self._error: Exception | None = None
        self._reader = waiting.start_thread(self._read_stderr, on_line)

    @property
    def stderr(self) -> str:
        """The last lines so far, without Hadoop Streaming's counter and status lines."""
        return "\n".join(self._tail.copy())

    def wait(self) -> int:
        """The exit status, negative for a signal. Raises TimedOut, Stopped, or what `on_line` raised."""
        # Its stderr ends when it does, as a rule. `Popen.wait` with a time-out would notice that later.
        while self._reader.is_alive() and self.process.poll() is None:
            self._reader.join(waiting.STEP)
        status = self.process.wait()
        seconds = time.monotonic() - self._began
        logs.outside(f"process {self.process.pid}", f"ended with status {status} after {seconds:.3f} s")
        while self._reader.is_alive() and not self._group.stopped:
            self._reader.join(0.1)
        if self._error:
            raise self._error
        if self._group.stopped:
            self._group.check()
        return status

    def _read_stderr(self, on_line: OnLine | None) -> None:
        assert self.process.stderr
        with self.process.stderr as stream:
            while raw := stream.readline(_LONGEST_LINE):
                line = raw.decode(errors="surrogateescape").rstrip("\r\n")
                if not line.startswith(("reporter:counter:", "reporter:status:", "reporter:reject:")):
                    self._tail.append(printable(line[:_TAIL_WIDTH]))
                if on_line and not self._error:
                    try:
                        on_line(line)
                    except Exception as error:
                        self._error = error
                        # Another thread stops the group, since this one must go on reading stderr while
                        # the child cleans up.
                        waiting.start_thread(self._group.stop)


@dataclass(frozen=True)
class Finished:
    status: int
    stdout: str
    stderr: str
    """Only the last lines."""


def run(
    arguments: Sequence[str],
    *,
    cwd: Path | None = None,
    environment: Mapping[str, str] | None = None,
    deadline: float | None = None,
    grace: float = 0,
    on_line: OnLine | None = None,
) -> Finished:
    """Run one program to its end, in a group of its own. One that cannot be started is an EngineError."""
    with tempfile.TemporaryFile() as out, ProcessGroup(deadline, grace=grace) as group:
        heard = on_line and (lambda line: on_line(printable(line)))
        child = group.start(arguments, cwd=cwd, environment=environment, stdout=out, on_line=heard)
        status = child.wait()
        out.seek(max(0, out.seek(0, os.SEEK_END) - (1 << 20)))
        return Finished(status, out.read().decode(errors="replace"), child.stderr)


def in_background(work: Callable[[], T]) -> Future[T]:
    """Call it on a daemon thread. An executor's thread would keep Python from exiting if the call hung."""
    outcome: Future[T] = Future()

    def call() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    waiting.start_thread(call)
    return outcome


def _spawn(arguments: Sequence[str], **how: Any) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(arguments, **how)
    except OSError as error:
        raise EngineError(f"Cannot start `{arguments[0]}`: {error.strerror}.") from error
