"""Sort, partition and merge lines as Hadoop's shuffle does, in bounded memory.

A line's key is what precedes its first tab. A sorted file is in byte order of its keys, then of its lines.
"""

import os
import shutil
import signal
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from floodmark.common import waiting
from floodmark.common.errors import EngineError, JobFailed
from floodmark.engines.local.keys import Keys, RankedKeys
from floodmark.engines.local.tasks import Tasks, pour, scratch_errors
from floodmark.engines.processes import Child, ProcessGroup, Stream
from floodmark.storage.blocks import blocks_of

SORT_MEGABYTES = 32
"""For each sort, which spills the rest to disk. More is no faster."""

_BY_KEY = ("-t", "\t", "-k1,1")
_BEFORE_TAB = range(ord("\t"))


def merge_sorted(files: Sequence[Path], command: str, out: Path, *, deadline: float | None = None) -> None:
    """`sort -m files | command > out`, run as a reducer is. No lines give an empty `out`."""
    with workspace(out.parent, deadline) as (group, folder):
        tasks = Tasks(group, folder, {}, {})
        write(reduced(tasks, files, command, {}, "merge command"), out)


@contextmanager
def workspace(parent: Path, deadline: float | None) -> Iterator[tuple[ProcessGroup, Path]]:
    """A process group and a folder for its working files, both gone afterwards."""
    with (
        scratch_errors(parent),
        tempfile.TemporaryDirectory(prefix="_work-", dir=parent, ignore_cleanup_errors=True) as folder,
        ProcessGroup(deadline) as group,
    ):
        yield group, Path(folder).absolute()


def write(blocks: Iterable[bytes], out: Path) -> None:
    with out.open("wb") as stream:
        stream.writelines(blocks)


def sort_lines(group: ProcessGroup, blocks: Iterable[bytes], out: Path, spill: Path) -> None:
    """Sorting whole lines is quicker than by key, and gives the same unless a byte sorts before tab."""
    memory = ["-S", f"{SORT_MEGABYTES}M"]
    needs_key = False

    def watched() -> Iterator[bytes]:
        nonlocal needs_key
        for block in blocks:
            needs_key = needs_key or any(byte in block for byte in _BEFORE_TAB)
            yield block

    with out.open("wb") as stream:
        child = _start_sort(group, memory, spill, subprocess.PIPE, stream)
    assert child.process.stdin
    pour(watched(), child.process.stdin)
    if not child.wait() and needs_key:
        again = [*_BY_KEY, *memory, "-o", str(out.absolute()), str(out.absolute())]
        child = _start_sort(group, again, spill, subprocess.DEVNULL, subprocess.DEVNULL)
    if child.wait():
        raise _sort_failure(child, spill)


def reduced(
    tasks: Tasks,
    files: Sequence[Path],
    command: str,
    variables: Mapping[str, str],
    role: str,
    keys: Keys | None = None,
) -> Iterator[bytes]:
    """What the command writes when it reads the sorted files as one."""

    def output(descriptor: int) -> Iterator[bytes]:
        if not isinstance(keys, RankedKeys):
            yield from tasks.output(command, descriptor, variables, role)
            return
        with open(descriptor, "rb") as records:
            yield from tasks.output(command, keys.lines(blocks_of(records)), variables, role)

    files = [file for file in files if file.stat().st_size]
    if not files:
        # Hadoop throws away the output and counters of a reducer that had no input.
        return
    if len(files) == 1:
        yield from output(os.open(files[0], os.O_RDONLY))
        return
    with tempfile.TemporaryFile(dir=tasks.folder) as names:
        names.write(b"".join(os.fsencode(file.absolute()) + b"\0" for file in files))
        names.seek(0)
        child = _start_sort(
            tasks.group,
            [*_BY_KEY, "-m", "-S", "16M", "--files0-from=-"],
            tasks.folder,
            names,
            subprocess.PIPE,
        )
    assert child.process.stdout
    with child.process.stdout as merged:
        stdin = os.dup(merged.fileno())
    failure = None
    try:
        yield from output(stdin)
    except JobFailed as error:
        failure = error
    # If sort broke off in mid-line, the command is not to blame.
    if child.wait() not in (0, -signal.SIGPIPE):
        raise _sort_failure(child, tasks.folder)
    if failure:
        raise failure


def partition(group: ProcessGroup, file: Path, partitions: int, keys: Keys) -> dict[int, Path]:
    """Replace a sorted file by one for each partition that has lines."""
    if partitions == 1:
        return {0: file}
    files: dict[int, Path] = {}
    last, number = None, 0
    with file.open("rb") as stream:
        while lines := stream.readlines(1 << 20):
            group.check()
            by_partition = defaultdict(list)
            for line in lines:
                key = line[: line.index(b"\t")]
                if key != last:
                    last, number = key, keys.hash_of(key) % partitions
                by_partition[number].append(line)
            for owner, its_lines in by_partition.items():
                # The file is opened each time, since there may be more partitions than descriptors.
                with files.setdefault(owner, file.with_suffix(f".{owner}")).open("ab") as out:
                    out.writelines(its_lines)
    file.unlink()
    return files


def _start_sort(
    group: ProcessGroup, options: Sequence[str], spill: Path, stdin: Stream, stdout: Stream
) -> Child:
    sort = shutil.which("sort")
    if not sort:
        raise EngineError(
            "The local engine needs `sort`, which is not on PATH. Install coreutils, or set PATH."
        )
    return group.start(
        [sort, "-T", str(spill), *options],
        # GNU sort takes its number of threads from this variable, and other sorts have no flag for it.
        environment={**os.environ, "LC_ALL": "C", "OMP_NUM_THREADS": str(waiting.workers())},
        stdin=stdin,
        stdout=stdout,
    )


def _sort_failure(child: Child, spill: Path) -> EngineError:
    cause = child.stderr or f"exit status {child.process.returncode}"
    return EngineError(
        f"`sort` failed ({cause}). Check the free memory, and the free space in {spill.parent}."
    )
