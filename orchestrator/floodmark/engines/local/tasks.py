"""Run a job's commands as Hadoop Streaming does: in a folder of shipped files, with its variables."""

import fcntl
import os
import select
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import floodmark_streaming
from floodmark.common import waiting
from floodmark.common.errors import EngineError, FloodmarkError, JobFailed, not_text
from floodmark.engines import rejects
from floodmark.engines.archives import Archive
from floodmark.engines.base import Counters, Shipped
from floodmark.engines.feed import BOUNDARY_VARIABLE
from floodmark.engines.processes import Child, ProcessGroup, in_background, printable, shell
from floodmark_streaming.lines import normalise
from floodmark_tasks.records import WrittenFields

REJECTS_VARIABLE = "FLOODMARK_REJECTS"
"""Names the local file that keeps the lines which a task rejects."""

_BLOCK = 1 << 18
_PIPE_BYTES = 1 << 20
_DISK_FULL = ("No space left on device", "Disk quota exceeded")
# Many Docker images set PYTHONUNBUFFERED, with which a script would make a system call for each line.
_NOT_INHERITED = (BOUNDARY_VARIABLE, "FLOODMARK_OPTION_", "PYTHONUNBUFFERED")


@contextmanager
def scratch_errors(folder: Path) -> Iterator[None]:
    """Trouble with working files is the machine's, and must not count against a script or its input."""
    try:
        yield
    except OSError as error:
        raise EngineError(
            f"Cannot keep the job's working files in {folder}: {error}. Check its free space and permissions."
        ) from error


class Tasks:
    """Runs commands from any thread, and adds up their counters. It keeps its files in `folder`."""

    def __init__(
        self,
        group: ProcessGroup,
        folder: Path,
        ship: Shipped,
        environment: Mapping[str, str],
        on_status: Callable[[str], None] = lambda status: None,
    ) -> None:
        self.counters: Counters = {}
        self.stderr = ""
        """The last lines of the latest command that wrote any."""
        self.group = group
        self.folder = folder.absolute()
        self._on_status = on_status
        self._lock = threading.Lock()
        self._environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)},
            **environment,
            "FLOODMARK_PYTHON": sys.executable,
        }
        _copy_shipped(ship, self.folder / "shipped")
        _write_python_commands(self.folder / "bin")

    def output(
        self,
        command: str,
        stdin: Iterable[bytes] | int,
        variables: Mapping[str, str],
        role: str,
        reading: str = "",
    ) -> Generator[bytes]:
        """What the command writes, with "\\n" line ends; its failure is raised at the end.

        `stdin` is blocks, or a descriptor that this closes.
        """
        with (
            tempfile.TemporaryDirectory(dir=self.folder, ignore_cleanup_errors=True) as home,
            open(variables.get(REJECTS_VARIABLE) or os.devnull, "wb") as rejected,
        ):
            try:
                child = self._start(command, stdin, variables, Path(home), rejected)
            finally:
                if isinstance(stdin, int):
                    os.close(stdin)
            feeder = None if isinstance(stdin, int) else in_background(lambda: _feed(child, stdin))
            assert child.process.stdout
            with child.process.stdout as stdout:
                written = WrittenFields(_read(stdout))
                yield from normalise(written, strip_bom=False)
            status = child.wait()
            if feeder:
                feeder.result()
            if status:
                raise _failure(f"The {role} `{command}`", status, reading, child.stderr)
            if written.is_binary:
                raise not_text(role, command)
            self.stderr = child.stderr or self.stderr

    def _start(
        self,
        command: str,
        stdin: Iterable[bytes] | int,
        variables: Mapping[str, str],
        home: Path,
        rejected: IO[bytes],
    ) -> Child:
        cwd, tmp = home / "task", home / "tmp"
        cwd.mkdir()
        tmp.mkdir()
        for shipped in (self.folder / "shipped").iterdir():
            (cwd / shipped.name).symlink_to(shipped)
        path = [str(cwd), str(self.folder / "bin"), self._environment.get("PATH") or os.defpath]
        return self.group.start(
            shell(command),
            cwd=cwd,
            environment={**self._environment, **variables, "PATH": os.pathsep.join(path), "TMPDIR": str(tmp)},
            stdin=stdin if isinstance(stdin, int) else subprocess.PIPE,
            stdout=subprocess.PIPE,
            on_line=lambda line: self._report(line, rejected),
        )

    def _report(self, line: str, rejected: IO[bytes]) -> None:
        if line.startswith(rejects.PREFIX):
            rejected.write(line.encode(errors="surrogateescape") + b"\n")
        elif line.startswith("reporter:status:"):
            self._on_status(printable(line).removeprefix("reporter:status:").strip())
        elif line.startswith("reporter:counter:"):
            # Hadoop, too, passes over a malformed counter line.
            with suppress(ValueError), self._lock:
                group, name, text = printable(line).removeprefix("reporter:counter:").strip().split(",")
                if (amount := int(text)) == _as_java_long(amount):
                    counters = self.counters.setdefault(group, {})
                    counters[name] = _as_java_long(counters.get(name, 0) + amount)


def _as_java_long(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


def _read(pipe: IO[bytes]) -> Iterator[bytes]:
    readable = select.poll()
    readable.register(pipe, select.POLLIN)
    while True:
        if readable.poll(waiting.STEP * 1000):
            if not (block := os.read(pipe.fileno(), _BLOCK)):
                return
            yield block


def _feed(child: Child, blocks: Iterable[bytes]) -> None:
    assert child.process.stdin
    # In a pipe of the usual 64 KiB, the command would wait for each block. Only Linux lets it grow.
    with suppress(AttributeError, OSError):
        fcntl.fcntl(child.process.stdin, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    try:
        pour(blocks, child.process.stdin)
    except Exception:
        child.process.kill()
        raise


def pour(blocks: Iterable[bytes], pipe: IO[bytes]) -> None:
    """Write to a child and close the pipe. If it stops reading, its exit status tells whether that is bad."""
    try:
        for block in blocks:
            try:
                pipe.write(block)
            except BrokenPipeError:
                return
    finally:
        with suppress(BrokenPipeError):
            pipe.close()


def _failure(subject: str, status: int, reading: str, stderr: str) -> FloodmarkError:
    if any(sign in stderr for sign in _DISK_FULL):
        return EngineError(f"{subject} found the disk full. Free some space.\n{stderr}")
    how = f"failed with exit status {status}"
    if status in (-signal.SIGKILL, 128 + signal.SIGKILL):
        how = "was killed, perhaps for want of memory,"
    elif status < 0:
        how = f"died of signal {-status}"
    where = f" while reading {reading}" if reading else ""
    said = f":\n{stderr}" if stderr.strip() else ". It wrote nothing to stderr."
    return JobFailed(f"{subject} {how}{where}".rstrip(",") + said)


def _copy_shipped(ship: Shipped, folder: Path) -> None:
    """Copy rather than link: Python would follow a link, and import neighbours that Hadoop never gets."""
    folder.mkdir()
    for name, source in ship.items():
        target = folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            if isinstance(source, Archive):
                source.unpack(target)
            elif name == floodmark_streaming.__name__:
                # It needs nothing from around it, and a copy would take as long as a small job.
                target.symlink_to(source)
            elif source.is_dir():
                # A file of this pattern is a cache that another Python is just writing, and may vanish.
                shutil.copytree(source, target, ignore=shutil.ignore_patterns("*.pyc.*"))
            else:
                shutil.copy2(source, target)
        except OSError as error:
            # copytree goes on after a failure, and then lists every one.
            cause = error.args[0][0][2] if isinstance(error, shutil.Error) else error
            raise EngineError(f"Cannot give {source} to the job's tasks: {cause}.") from error
    # As on YARN, whatever is shipped may be executed.
    for parent, _, files in os.walk(folder):
        for path in (parent, *(os.path.join(parent, file) for file in files)):
            if not os.path.islink(path):
                os.chmod(path, 0o700)


def _write_python_commands(folder: Path) -> None:
    """Write scripts rather than links: Python started through a link would miss its virtual environment."""
    folder.mkdir()
    for name in ("python", "python3"):
        script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n'
        (folder / name).write_bytes(os.fsencode(script))
        (folder / name).chmod(0o700)
