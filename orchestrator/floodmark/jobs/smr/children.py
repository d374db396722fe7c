"""Start the processes that run a job's code, and talk to them. `smr_worker` is the other end."""

import marshal
import os
import select
import signal
import socket
import sys
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, TimeoutExpired
from typing import IO, Any, NamedTuple

from floodmark.common.errors import JobFailed
from floodmark.engines.processes import ProcessGroup, Stream, in_background
from floodmark.jobs.smr.tasks import BLOCK, Log, MapFailed, SmrTask, saved
from floodmark.storage.blocks import blocks_of

# The worker is imported as a package of its own, since importing floodmark would slow each one's start.
_START = (
    f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r}); "
    "from smr_worker import main; del sys.path[0]; main()"
)
_EXIT_SECONDS = 5


class Declared(NamedTuple):
    """What a job file sets."""

    inputs: list[str]
    requirements: list[str]
    workers: int | None
    instances: int | None


@dataclass(frozen=True)
class JobFile:
    """A job file, and where its processes run."""

    file: Path
    group: ProcessGroup
    scratch: Path
    log: Log
    """Takes each line that the job writes to stderr."""
    cwd: Path | None = None

    def declared(self, *functions: str) -> Declared:
        worker = _Worker(self, "describe", DEVNULL, *functions)
        answer = worker.answer()
        worker.close()
        if "error" in answer:
            raise JobFailed(f"{self.file.name} cannot be used:\n{answer['error']}")
        return Declared(**answer)


class _Worker:
    def __init__(self, job: JobFile, role: str, stdout: Stream, *more: str) -> None:
        self._group = job.group
        self.control, theirs = socket.socketpair()
        with theirs:
            try:
                self.child = job.group.start(
                    [sys.executable, "-P", "-X", "utf8", "-c", _START, role, str(job.file), *more],
                    cwd=job.cwd,
                    # The job's own temporary files are then deleted with the run's.
                    environment=os.environ | {"TMPDIR": str(job.scratch)},
                    stdin=theirs.fileno(),
                    stdout=stdout,
                    on_line=job.log,
                )
            except BaseException:
                self.control.close()
                raise

    def answer(self) -> dict[str, Any]:
        with suppress(ConnectionError, EOFError), self.control.makefile("rb") as answers:
            return dict(marshal.load(answers))
        self.close()
        self._group.check()
        status = self.child.process.returncode
        how = f"of {signal.strsignal(-status)} (signal {-status})" if status < 0 else f"with status {status}"
        return {"error": f"{self.child.stderr}\nIts process died {how}.".lstrip()}

    def close(self) -> None:
        process = self.child.process
        self.control.close()
        if process.stdout:
            process.stdout.close()
        # Wait for the last of its stderr, but not for ever: a program that it started may hold that open.
        wait([in_background(self.child.wait)], timeout=1)
        try:
            process.wait(_EXIT_SECONDS)
        except TimeoutExpired:
            process.kill()
            process.wait()


class LocalMapper:
    """One process, which is replaced after any failure."""

    def __init__(self, job: JobFile) -> None:
        self._job = job
        self._worker: _Worker | None = None

    def prepare(self) -> None:
        """There is nothing to wait for: the process starts when the first file comes."""

    def map(self, task: SmrTask, output: IO[bytes]) -> None:
        if not task.exact and (file := task.storage.local_path(task.path)):
            self.map_file(str(file), task.uri, output)
            return
        with saved(self._until_stopped(task), task.name, self._job.scratch) as copy:
            self.map_file(copy, task.uri, output)

    def map_file(self, file: str, uri: str, output: IO[bytes]) -> None:
        worker = self._worker = self._worker or _Worker(self._job, "map", PIPE)
        with suppress(ConnectionError):
            worker.control.sendall(marshal.dumps((file, uri)))
        _collect(worker, output)
        if error := worker.answer().get("error"):
            self.close()
            raise MapFailed(error)

    def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.close()

    def _until_stopped(self, task: SmrTask) -> Iterator[bytes]:
        for block in task.blocks():
            self._job.group.check()
            yield block


def _collect(worker: _Worker, output: IO[bytes]) -> None:
    """Copy the worker's stdout until it has answered and nothing more waits there."""
    assert worker.child.process.stdout
    pipe = worker.child.process.stdout.fileno()
    both, alone = select.poll(), select.poll()
    both.register(worker.control, select.POLLIN)
    both.register(pipe, select.POLLIN)
    alone.register(pipe, select.POLLIN)
    last = b"\n"
    # After the answer, only a program that the job left running could write more than a pipe holds.
    after = 1 << 20
    while after > 0:
        answered = any(ready != pipe for ready, _ in both.poll())
        if not (alone.poll(0) and (block := os.read(pipe, BLOCK))):
            break
        output.write(block)
        last = block
        after -= len(block) * answered
    if not last.endswith(b"\n"):
        output.write(b"\n")


class Reducer:
    def __init__(self, job: JobFile, output: IO[bytes]) -> None:
        self._worker = _Worker(job, "reduce", output)

    def reduce(self, lines: IO[bytes]) -> None:
        """Feed it these lines alone, and finish."""
        try:
            self.feed(lines)
        except BaseException:
            self.abandon()
            raise
        self.finish()

    def feed(self, lines: IO[bytes]) -> None:
        try:
            for block in blocks_of(lines):
                self._worker.control.sendall(block)
        except ConnectionError:
            self.finish()

    def finish(self) -> None:
        with suppress(OSError):
            self._worker.control.shutdown(socket.SHUT_WR)
        error = self._worker.answer().get("error")
        self._worker.close()
        if error:
            raise JobFailed(f"The reducer failed:\n{error}")

    def abandon(self) -> None:
        """Kill the reducer before closing its input, or it would write results as if the job were done."""
        self._worker.child.process.kill()
        self._worker.control.close()
