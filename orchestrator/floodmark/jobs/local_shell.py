"""The local engine's `sort` and tasks, for the steps of a job's totals."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Self

from floodmark.engines.base import Shipped
from floodmark.engines.local import shuffle
from floodmark.engines.local.tasks import Tasks
from floodmark.engines.processes import ProcessGroup
from floodmark_tasks.steps import Shell


class LocalShell(Shell):
    """It makes its folder and its process group only if a step needs them. Both end with the `with` block."""

    def __init__(
        self, ship: Shipped, environment: Mapping[str, str], parent: Path, deadline: float | None
    ) -> None:
        self._ship, self._environment, self._parent, self._deadline = ship, environment, parent, deadline
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def scratch(self) -> Path:
        return self._workspace[1]

    def shipped(self, name: str) -> Path:
        file = self._ship[name]
        assert isinstance(file, Path)
        return file

    def sort(self, blocks: Iterable[bytes], out: Path) -> None:
        shuffle.sort_lines(self._workspace[0], blocks, out, self.scratch)

    def merged(self, files: Sequence[Path], command: str) -> Iterator[bytes]:
        return shuffle.reduced(self._tasks, files, command, {}, "merge command")

    @cached_property
    def _workspace(self) -> tuple[ProcessGroup, Path]:
        return self._stack.enter_context(shuffle.workspace(self._parent, self._deadline))

    @cached_property
    def _tasks(self) -> Tasks:
        return Tasks(*self._workspace, self._ship, self._environment)
