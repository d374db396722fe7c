"""The processes that run a job's code. `children.py` is the other end.

Stdin is a socket that carries orders and answers, so nothing that the job prints can pass for either.
This package is imported by itself, and must not import floodmark.
"""

import marshal
import os
import sys
from io import BufferedReader, BufferedWriter, FileIO, TextIOWrapper
from types import ModuleType

from . import jobfile

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO

_STARTS_A_PROGRAM = frozenset(["subprocess.Popen", "os.system", "os.posix_spawn"])


def main() -> None:
    role, path, *functions = sys.argv[1:]
    sys.argv[:] = [path]
    control = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
        # A fork that outlived this process would keep the socket open, and so hide the death.
        blank = os.dup(0)
    os.register_at_fork(before=_flush, after_in_child=lambda: os.dup2(blank, control, inheritable=False))
    # Otherwise a program's output could land in the middle of a line that is half flushed.
    sys.addaudithook(lambda event, _: _flush() if event in _STARTS_A_PROGRAM else None)

    _open_stdout()
    answer: dict[str, object] = {}
    with BufferedReader(FileIO(control, closefd=False), 1 << 18) as orders:
        try:
            if role == "reduce":
                jobfile.reduce(jobfile.load(path), orders)
                _flush()
            elif role == "map":
                _map(_load_quietly(path), orders)
                return
            else:
                answer = jobfile.describe(_load_quietly(path), *functions)
        except BaseException as error:
            answer = {"error": jobfile.explain(error)}
    _send(control, answer)


def _map(job: ModuleType, orders: "BufferedReader[FileIO]") -> None:
    function = jobfile.map_function(job)
    output = os.dup(1)
    while orders.peek(1):
        file, uri = marshal.load(orders)
        function(file, uri)
        _flush()
        # The job may have closed its stdout.
        os.dup2(output, 1)
        if sys.stdout.closed:
            _open_stdout()
        _send(orders.fileno(), {})


def _load_quietly(path: str) -> ModuleType:
    """What a job prints as it is imported belongs to no input file."""
    output = os.dup(1)
    os.dup2(2, 1)
    job = jobfile.load(path)
    _flush()
    os.dup2(output, 1)
    os.close(output)
    return job


class _Stdout(TextIOWrapper):
    @property
    def buffer(self) -> "BinaryIO":
        """Once a job asks for the bytes, text is written through to keep both in order. It slows print."""
        if not self.write_through:
            self.reconfigure(write_through=True)
        return super().buffer  # type: ignore[return-value]


def _open_stdout() -> None:
    """Buffered and UTF-8, whatever PYTHONUNBUFFERED and PYTHONIOENCODING say."""
    binary = BufferedWriter(FileIO(1, "w", closefd=False), 1 << 16)
    sys.stdout = sys.__stdout__ = _Stdout(binary, "utf-8", "surrogateescape")  # type: ignore[misc]


def _flush() -> None:
    for stream in (sys.stdout, sys.__stdout__):
        try:
            if stream:
                stream.flush()
        except ValueError:
            continue  # The job closed or detached it, which flushed it.


def _send(control: int, answer: dict[str, object]) -> None:
    data = marshal.dumps(answer)
    while data:
        data = data[os.write(control, data) :]
