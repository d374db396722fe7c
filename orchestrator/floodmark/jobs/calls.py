"""Call a job's own function in tasks, each on some of a work's files, for a job that has no mapper script."""

import json
import pkgutil
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar, get_type_hints

import msgspec

from floodmark.common.errors import EngineError, FloodmarkError, JobFailed, SettingsError
from floodmark.engines import feed
from floodmark.engines.base import Call, CallsJob, Engine, Part, Source, UnfitFiles, Work
from floodmark.jobs.base import LayoutChanged
from floodmark.storage.local import LocalStorage
from floodmark_tasks.own_code import SPARE

if TYPE_CHECKING:
    from floodmark_tasks.task import Portion, Task

A = TypeVar("A")
R = TypeVar("R")

_PLAIN_ERRORS = (SettingsError, JobFailed, EngineError)


class NodesLack(EngineError):
    """The message says what the nodes' Python lacks."""


class Failure(msgspec.Struct, frozen=True):
    """An error, on its way from a node."""

    kind: str
    message: str
    faults: dict[str, str] = {}
    paths: list[str] = []

    @classmethod
    def of(cls, error: FloodmarkError) -> "Failure":
        if isinstance(error, UnfitFiles):
            return cls(UnfitFiles.__name__, "", dict(error.faults), list(error.mismatches))
        paths = list(error.paths) if isinstance(error, LayoutChanged) else []
        return cls(type(error).__name__, str(error), paths=paths)


def raise_any(failures: Collection[Failure]) -> None:
    """What concerns single files is gathered from all tasks, so that one more job is enough."""
    if unfit := [each for each in failures if each.faults]:
        faults = {path: fault for each in unfit for path, fault in each.faults.items()}
        raise UnfitFiles(faults, [path for each in unfit for path in each.paths])
    if changed := [path for each in failures for path in each.paths]:
        raise LayoutChanged(changed)
    for failure in failures:
        kinds = (kind for kind in _PLAIN_ERRORS if kind.__name__ == failure.kind)
        raise next(kinds, EngineError)(failure.message)


@dataclass(frozen=True)
class Answered(Generic[R]):
    value: R
    files: Mapping[str, Part]
    """Those that the function left in its `out` folder."""


@dataclass
class Calls(Generic[A, R]):
    """`function` is one of a module's own. It takes an `order`, the task's work, and a folder `out`.

    The order and the result travel as JSON, and are read back as the types that the function declares.
    """

    engine: Engine
    work: Work
    function: Callable[[A, Work, Path], R]
    encoding: str
    quoted: bool = False
    packages: Sequence[str] = ()
    """Those that the nodes must have."""
    applications: Sequence[str] = ()

    def __call__(self, orders: Mapping[range, A], ship: Mapping[str, Path] = {}) -> dict[range, Answered[R]]:
        """Each range of files gets a task. `ship` is put into its current folder."""
        function, calls = f"{self.function.__module__}:{self.function.__name__}", []
        for share, order in orders.items():
            sources = [replace(self.work.files[index], content=None, frames=()) for index in share]
            argument = {"function": function, "order": order, "sources": sources, "packages": self.packages}
            calls.append(Call("floodmark_tasks.own_code:call", argument, files=share))
        job = CallsJob(
            calls,
            {**ship, f"{SPARE}/msgspec": Path(msgspec.__path__[0])},
            modules=[Path(__file__).parents[1]],
            encoding=self.encoding,
            quoted=self.quoted,
        )
        called = self.engine.call(job, self.work)
        self.applications = [*self.applications, *called.applications]
        if lacks := [each.value["lacks"] for each in called.answers if "lacks" in each.value]:
            raise NodesLack(lacks[0])
        returns = get_type_hints(self.function)["return"]
        return {
            share: Answered(msgspec.convert(each.value["value"], returns, str_keys=True), each.files)
            for share, each in zip(orders, called.answers, strict=True)
        }


def shares(work: Work) -> list[range]:
    """Whole files for each task, in order."""
    total = sum(source.span for source in work.files)
    most = min(feed.HADOOP_SPLIT, max(feed.SMALLEST_ON_A_CLUSTER, total // feed.FEW_TASKS))
    found, start, size = [], 0, 0
    for index, source in enumerate(work.files, 1):
        if (size := size + source.span) >= most or index == len(work.files):
            found.append(range(start, index))
            start, size = index, 0
    return found


def answer(task: "Task", argument: Mapping[str, Any]) -> Any:
    """On the node: fetch the files, and give them to the job's function as local ones."""
    function = pkgutil.resolve_name(argument["function"])
    order = msgspec.convert(argument["order"], get_type_hints(function)["order"], str_keys=True)
    (scratch := task.scratch / "work").mkdir()
    fetched = _Fetched(task.scratch)
    sources = [
        fetched.add(source, task, portion)
        for source, portion in zip(
            msgspec.convert(argument["sources"], list[Source]), task.portions, strict=True
        )
    ]
    if task.met_unsound_file:
        return None
    work = Work(fetched, sources, LocalStorage(scratch), "", scratch)
    return json.loads(msgspec.json.encode(function(order, work, task.out)))


class _Fetched(LocalStorage):
    """Copies of input files under their own paths, although a node's disk may not allow such names."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._names: dict[str, str] = {}

    def add(self, source: Source, task: "Task", portion: "Portion") -> Source:
        """Write a range at its own offset, decompressed. Returns the range as it is in the copy."""
        self._names.setdefault(source.path, str(len(self._names)))
        (file := self.local_path(source.path)).touch()
        with file.open("r+b") as copy:
            copy.seek(source.start)
            deque(task.lines(portion, copy.write), maxlen=0)
            length = copy.tell() if source.gap and source.gap.stop is None else source.length
        return replace(source, size=length, length=length, plain=True, gap=None)

    def _file(self, path: str) -> str:
        return super()._file(self._names.get(path, path))
