"""The one protocol between floodmark and a node: call a named function, and report what came of it.

Such a function takes a `Task` and its argument, and returns a value. Both values are JSON. The function runs
in the folder of the job's shipped files, with the job's environment. If it raises `Failed`, the job fails
with that message. After any other exception Hadoop tries again, and at last floodmark does the work itself.
"""

from __future__ import annotations

import tempfile
import zlib
from importlib import import_module
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, NamedTuple, Sequence

from floodmark_tasks import BLOCK, HdfsFailed, Unsound, unpackers
from floodmark_tasks.pieces import PieceReader, PieceToRead
from floodmark_tasks.webhdfs import TaskHdfs

CODE = "_floodmark"
"""The shipped folder of modules. It is apart, so that no file of the user's can take a module's place."""
PACK = "pack/pack"
REPORTS = "reports"
FILES = "files"
"""These three are in the job's folder in HDFS."""


class Failed(Exception):
    """The job is at fault, so another attempt would not help. The message is for the user."""


class Input(NamedTuple):
    """A file in HDFS that a job wrote."""

    path: str
    size: int
    crc32: int | None


class Portion(NamedTuple):
    """Some of the pipeline's input."""

    file: int
    """An index into `Work.files`."""
    piece: PieceToRead | None
    """None if the task cannot open the file itself."""
    packed: Sequence[int] = ()
    """In that case, the start and the stop of a gzip stream in PACK."""


class AssignedCall(NamedTuple):
    function: str
    """As `module:function`."""
    argument: Any
    inputs: Sequence[Input]
    portions: Sequence[Portion]


class TaskAttempt:
    """One attempt at an assignment. Hadoop may run several at once, so each writes under its own name."""

    def __init__(self, assignment: dict[str, Any], hdfs: TaskHdfs, stage: str, name: str) -> None:
        self.assignment = assignment
        self.hdfs = hdfs
        self.stage = stage
        self.name = name
        self.report: dict[str, Any] = {"marks": [], "faults": [], "answers": []}

    def run(self, scratch: str) -> dict[str, Any]:
        """Make the assignment's calls in turn, and return the report."""
        try:
            for number, call in enumerate(self.assignment["calls"]):
                with tempfile.TemporaryDirectory(dir=scratch) as own:
                    self.report["answers"].append(self._answer(AssignedCall(*call), number, Path(own)))
        except Failed as error:
            self.report["failure"] = str(error)
        return self.report

    def _answer(self, call: AssignedCall, number: int, scratch: Path) -> dict[str, Any]:
        module, _, name = call.function.partition(":")
        task = Task(self, call, f"{self.stage}/{FILES}/{self.name}/{number}", scratch)
        value = getattr(import_module(module), name)(task, call.argument)
        for file in filter(Path.is_file, task.out.rglob("*")):
            with file.open("rb") as stream:
                task.write(file.relative_to(task.out).as_posix(), iter(lambda: stream.read(BLOCK), b""))
        return {"value": value, "files": task.written}


class Task:
    """What a called function reads from and writes to."""

    def __init__(self, attempt: TaskAttempt, call: AssignedCall, folder: str, scratch: Path) -> None:
        self._attempt = attempt
        self._folder = folder
        self.inputs = [Input(*each) for each in call.inputs]
        self.portions = [
            Portion(file, read and PieceToRead(*read), packed) for file, read, packed in call.portions
        ]
        self.scratch = scratch
        """A folder on the node's disk, deleted after the call."""
        self.out = scratch / "out"
        """The files that the function leaves in this folder go back to HDFS, as if given to `write`."""
        self.out.mkdir()
        self.written: dict[str, list[int]] = {}
        """The size and the CRC-32 of each file."""

    @property
    def met_unsound_file(self) -> bool:
        """If so, floodmark will throw away whatever the job makes."""
        return bool(self._attempt.report["faults"])

    def read(self, stored: Input) -> Iterator[bytes]:
        """Stream one of `inputs`, and check it against its checksum."""
        checksum = [0, 0]
        yield from _summed(self._attempt.hdfs.blocks(stored.path, 0, stored.size), checksum)
        if stored.crc32 not in (None, checksum[1]):
            raise HdfsFailed(f"{stored.path!r} is damaged")

    def read_from(self, stored: Input, start: int) -> Iterator[bytes]:
        """Stream as many bytes as the size of one of `inputs` says, from an offset in its file."""
        return self._attempt.hdfs.blocks(stored.path, start, start + stored.size)

    def fetch(self) -> list[Path]:
        """Copy all `inputs` to the node's disk."""
        files = [self.scratch / f"input-{place}" for place in range(len(self.inputs))]
        for file, stored in zip(files, self.inputs):
            with file.open("wb") as stream:
                stream.writelines(self.read(stored))
        return files

    def write(self, name: str, blocks: Iterable[bytes]) -> None:
        """Stream a file of the answer to HDFS."""
        self.written[name] = [0, 0]
        self._attempt.hdfs.write(f"{self._folder}/{name}", _summed(blocks, self.written[name]))

    def lines(self, portion: Portion, keep: Callable[[bytes], object] = len) -> Iterator[bytes]:
        """Read one of `portions` to its end, which measures its gap. `keep` is as in `PieceReader.lines`."""
        attempt = self._attempt
        if portion.piece is None:
            with attempt.hdfs.open(f"{attempt.stage}/{PACK}", *portion.packed) as packed:
                yield from filter(keep, unpackers.gzip(packed))
            return
        encoding, quoted = attempt.assignment["encoding"], attempt.assignment["quoted"]
        reader = PieceReader(attempt.hdfs, portion.piece, encoding, quoted=quoted)
        try:
            yield from reader.lines(keep)
        except Unsound as fault:
            # The other files are still read, so that one job finds all that are unsound.
            attempt.report["faults"].append([portion.file, str(fault)])
            yield b"\n"
        else:
            if portion.piece.gap is not None:
                attempt.report["marks"].append([portion.file, reader.marks()])


def copy(task: Task, name: str) -> None:
    """Join the inputs into one file of this name."""
    task.write(name, (block for each in task.inputs for block in task.read(each)))


def _summed(blocks: Iterable[bytes], checksum: list[int]) -> Iterator[bytes]:
    for block in blocks:
        checksum[:] = checksum[0] + len(block), zlib.crc32(block, checksum[1])
        yield block
