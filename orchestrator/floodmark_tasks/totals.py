"""Take a job's `Steps` on a node, for a large output. `floodmark/run/batch/nodes.py` makes these calls."""

from __future__ import annotations

import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, Iterable, Iterator, Sequence

from floodmark_streaming.lines import normalise
from floodmark_tasks import BLOCK
from floodmark_tasks.partitions import BadKeys
from floodmark_tasks.records import WrittenFields
from floodmark_tasks.steps import PARTIALS, REJECTS, RESULTS, TOTAL, Shell, Steps, save
from floodmark_tasks.task import Failed, Task

_SHOWN_BYTES = 4000


def partial(task: Task, order: dict[str, Any]) -> None:
    (folder := task.out / PARTIALS).mkdir()
    parts = [task.read(each) for each in task.inputs]
    with _steps_of(task, order["steps"]) as (steps, shell):
        save(steps.partial(shell, parts, folder, order["by_range"]), task.out / REJECTS)


def merge_and_final(task: Task, order: dict[str, Any]) -> None:
    total, *others = partials = task.fetch()
    with _steps_of(task, order["steps"]) as (steps, shell):
        if others:
            (task.out / TOTAL).mkdir()
            steps.merge(shell, partials, total := task.out / TOTAL / order["partition"])
        (results := task.out / RESULTS).mkdir()
        steps.final(shell, order["partition"], total, results)


@contextmanager
def _steps_of(task: Task, described: dict[str, Any]) -> Iterator[tuple[Steps, Shell]]:
    steps = getattr(import_module(described["module"]), described["class"])(**described["fields"])
    try:
        yield steps, _NodeShell(task.scratch, described["shell"])
    except BadKeys as error:
        raise Failed(str(error)) from None


class _NodeShell(Shell):
    def __init__(self, scratch: Path, shell: Sequence[str]) -> None:
        """`shell` is the arguments that run a command, which takes the place of the empty one."""
        self._scratch, self._shell = scratch, shell
        self._sort = ["env", "LC_ALL=C", "sort", "-T", str(scratch), "-t", "\t", "-k1,1"]

    @property
    def scratch(self) -> Path:
        return self._scratch

    def shipped(self, name: str) -> Path:
        return Path(name)

    def sort(self, blocks: Iterable[bytes], out: Path) -> None:
        sort = [*self._sort, "-S", "256M", "-o", str(out)]
        # If sort stops reading, its exit status says why.
        with self._running(sort, subprocess.PIPE, None) as child, suppress(BrokenPipeError):
            assert child.stdin
            with child.stdin as pipe:
                pipe.writelines(blocks)

    def merged(self, files: Sequence[Path], command: str) -> Iterator[bytes]:
        if not (names := [str(file) for file in files if file.stat().st_size]):
            return
        merge, arguments = [*self._sort, "-S", "16M", "-m", *names], [each or command for each in self._shell]
        # The command may leave input unread, which is no failure of sort.
        with self._running(merge, subprocess.DEVNULL, subprocess.PIPE, -signal.SIGPIPE) as sort:
            assert sort.stdout
            with self._running(arguments, sort.stdout, subprocess.PIPE) as child:
                sort.stdout.close()
                assert child.stdout
                read = child.stdout.read
                yield from normalise(
                    written := WrittenFields(iter(lambda: read(BLOCK), b"")), strip_bom=False
                )
        if written.is_binary:
            raise Failed("The merge command wrote binary data. Have it write text, such as Base64.")

    @contextmanager
    def _running(
        self, arguments: Sequence[str], stdin: Any, stdout: int | None, harmless: int = 0
    ) -> Iterator[subprocess.Popen[bytes]]:
        environment = {**os.environ, "TMPDIR": str(self._scratch)}
        with self.new_file().open("w+b") as stderr:
            with subprocess.Popen(
                arguments, stdin=stdin, stdout=stdout, stderr=stderr, env=environment
            ) as child:
                yield child
            if child.returncode not in (0, harmless):
                stderr.seek(max(0, stderr.seek(0, os.SEEK_END) - _SHOWN_BYTES))
                said = stderr.read().decode(errors="replace").strip()
                cause = f"exit status {child.returncode}" + (f":\n{said}" if said else "")
                raise Failed(f"A command on the cluster's nodes failed with {cause}")
