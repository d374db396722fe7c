"""What floodmark needs from something that runs jobs."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from floodmark.common.errors import EngineError, FloodmarkError, TimedOut
from floodmark.common.findings import Finding
from floodmark.engines.archives import Archive
from floodmark.log.records import Checksum
from floodmark.sources.digests import Gap, Mark
from floodmark.sources.headings import Headings
from floodmark.storage.base import InputStorage, Storage
from floodmark_tasks.pieces import Frame

Counters = dict[str, dict[str, int]]
"""Group, then name."""
Shipped = Mapping[str, Path | Archive]
"""Local files, folders and archives, by their name in a task's folder."""
Learn = Callable[[str, Collection[Sequence[Mark]]], None]
"""Takes a file's path, and the marks that tasks made in each piece of its gap."""


@dataclass(frozen=True, slots=True)
class Source:
    """Whole lines of an input file that is sound as far as it has been read: all of it, or a range."""

    path: str
    size: int
    """The stored bytes that count. The file may have grown since."""
    length: int
    """Where the range ends, in decompressed bytes."""
    layout: str = ""
    """What the job learnt from the start of the file, for mappers that get only a piece of it."""
    splittable: bool = True
    """Whether the job allows a cut at any line end."""
    content: bytes | None = None
    """The range of a small file, decompressed, to save reading it again."""
    start: int = 0
    """Where the range starts, in decompressed bytes. One file can give a job several ranges."""
    plain: bool = True
    """The content is the stored bytes as they lie, so a reader can start anywhere."""
    gap: Gap | None = None
    """What the tasks are to measure. If it has no stop, `length` is only an estimate."""
    origin: str = ""
    """The id of its content."""
    kept_as: str = ""
    """If `path` leads to kept input, the path at which that was counted."""
    frames: tuple[Frame, ...] = ()
    """Where that lies in the output, if any node can read it."""

    @property
    def name(self) -> str:
        """The path that results and messages show."""
        return self.kept_as or self.path

    @property
    def span(self) -> int:
        return self.length - self.start

    @property
    def stored_span(self) -> int:
        """The same in stored bytes, as far as a compressed file lets that be known."""
        return self.span if self.plain else self.size * self.span // self.length


@dataclass(frozen=True)
class Work:
    """One run of a job: what to read, and where it may write."""

    input: InputStorage
    files: Sequence[Source]
    output: Storage
    folder: str
    """In `output`, for this work alone. It does not exist yet, and is deleted afterwards."""
    scratch: Path
    """An empty local folder, also deleted afterwards."""
    name: str = "floodmark"
    deadline: float | None = None
    """By `time.monotonic`."""
    progress: Callable[[float, str], None] = lambda fraction, note: None
    """Takes the fraction done, 0 to 1, and a note such as the application's id. Any thread may call it."""
    row_limit: int | None = None
    """In a trial, how many rows to take of a file that is not made of lines."""
    learn: Learn | None = None
    """Without it, tasks open no file themselves."""
    max_copy: int | None = None
    """More output than this is left to calls on the nodes. None where the engine makes none."""

    def stays_in_cluster(self, parts: Sequence["Part"]) -> bool:
        sizes = [part.size for part in parts if part.storage is self.output and part.size is not None]
        return self.max_copy is not None and len(sizes) == len(parts) and sum(sizes) > self.max_copy

    def check_deadline(self) -> None:
        if self.deadline is not None and time.monotonic() > self.deadline:
            raise TimedOut


@dataclass(frozen=True)
class StreamingJob:
    mapper: str
    """A shell command, run in a folder that holds `ship`."""
    reducer: str | None = None
    ship: Shipped = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)
    reducers: int = 1
    scales: bool = field(default=False, kw_only=True)
    """The job takes any number of parts, so an engine may run as many reducers as the input is worth."""
    quoted: bool = field(default=False, kw_only=True)
    """The marks of a gap are to count double quotes."""
    encoding: str = "utf-8"
    """The input's encoding. Mappers get UTF-8."""
    framed: bool = False
    """Whether the mapper is told where each piece starts; a frame's `file` is an index into `Work.files`."""
    pack: bool = True
    """Whether files may share a mapper. Its `map_input_file` then names only the first."""
    combiner: str | None = None
    """With one, Hadoop may add a separator to a line of the reducer's that has no value."""
    aggregates: bool = False
    """On Hadoop, its own reducer `aggregate` takes the place of `reducer`."""
    properties: Mapping[str, str] = field(default_factory=dict)
    """Hadoop's, under their current names. An engine gives the lines as the last command wrote them."""


@dataclass(frozen=True)
class PigJob:
    script: Path
    """Gets the files as `$input` and the folder to store into as `$output`."""
    parameters: Mapping[str, str] = field(default_factory=dict)
    ship: Mapping[str, Path] = field(default_factory=dict)
    """Local files that the script names, placed in the folder where Pig starts."""
    encoding: str = "utf-8"


@dataclass(frozen=True)
class Part:
    """A file that a job wrote. The caller may move it."""

    storage: Storage
    path: str
    subfolder: str = ""
    """Where under `$output` a Pig script stored it."""
    size: int | None = None
    """If it is known."""
    checksum: Checksum | None = None
    follows: bool = False
    """It goes on where the part before it ends, so the two need no merge."""


@dataclass(frozen=True)
class Call:
    """A function for a task to run on a node. `floodmark_tasks/task.py` is the function's side of this."""

    function: str
    """As `module:function`, in `floodmark_tasks`, `floodmark_streaming` or one of the job's `modules`."""
    argument: object = None
    """Whatever msgspec can write as JSON."""
    inputs: Sequence[Part] = ()
    """Files in the cluster, each with its size. The function has them as `Task.inputs`."""
    files: Sequence[int] = ()
    """Indexes into `Work.files`. The function must read each of these `Task.portions`, to measure its gap."""


@dataclass(frozen=True)
class CallsJob:
    calls: Sequence[Call]
    ship: Shipped = field(default_factory=dict)
    """Put into the folder where the functions run, which is also first in PATH."""
    environment: Mapping[str, str] = field(default_factory=dict)
    modules: Sequence[Path] = ()
    """Further packages and modules that the functions can import."""
    encoding: str = "utf-8"
    quoted: bool = False
    """These two are as in a `StreamingJob`."""


@dataclass(frozen=True)
class Answer:
    value: Any
    """What the function returned, read from JSON."""
    files: Mapping[str, Part]
    """What it wrote, by name. Each has a size and checksum, and lies in `Work.folder` if that is in HDFS."""


@dataclass(frozen=True)
class Called:
    answers: Sequence[Answer]
    """One for each call, in their order."""
    applications: Sequence[str] = ()


class UnfitFiles(FloodmarkError):
    """Running the job showed that it cannot take some files. A run plans again without them."""

    def __init__(self, faults: Mapping[str, str], mismatches: Collection[str] = ()) -> None:
        super().__init__("\n".join(f"{path}: {fault}" for path, fault in faults.items()))
        self.faults = faults
        self.mismatches = mismatches
        """Those of the paths that are to be held. The others are quarantined."""


class TasksCannotRead(EngineError):
    """The tasks could not open files themselves. The message is the cause. A run goes on without that."""


@dataclass(frozen=True, slots=True)
class Reject:
    """A line that the job could not use."""

    file: int | None
    """An index into `Work.files`, or None if the line is in none of them as it stands."""
    reason: str
    line: bytes
    """Escaped: UTF-8 with no tab or line end."""


@dataclass(frozen=True)
class Outcome:
    parts: Sequence[Part]
    """In the order of their tasks."""
    counters: Counters = field(default_factory=dict)
    """The scripts' own."""
    passed_over: Mapping[int, Headings] = field(default_factory=dict, kw_only=True)
    """By index into `Work.files`, for a job that reads its input itself."""
    set_aside: Mapping[int, Mapping[str, int]] = field(default_factory=dict, kw_only=True)
    """By that index and then by reason, how many bad lines such a job has put into parts of their own."""
    applications: Sequence[str] = ()
    """YARN's ids."""
    rejects: Iterable[Reject] = ()
    """Those that the scripts reported on stderr. It can be read more than once."""
    stderr: Callable[[], str] = str
    """The last lines that a script wrote there. A cluster takes some seconds to give them."""
    warnings: Sequence[str] = ()


class Engine(Protocol):
    """Raises JobFailed for a script's fault, EngineError for any other, and TimedOut.

    Whatever is raised while a job runs, KeyboardInterrupt included, the job is stopped first.
    """

    @property
    def is_local(self) -> bool:
        """Whether tasks run on this machine, and so find the programs that it has."""

    def reaches(self, storage: InputStorage, path: str) -> bool:
        """Whether a job can measure the file as it reads it, so that planning need not read it all."""

    def streaming(self, job: StreamingJob, work: Work) -> Outcome: ...

    def can_call(self, output: Storage | None = None) -> bool:
        """Whether `call` works at all, or else on the files in this output."""

    def call(self, job: CallsJob, work: Work) -> Called:
        """Run the calls on the cluster's nodes, in one job. Small calls share a task.

        Raises JobFailed if a function raises `Failed`, UnfitFiles for an unsound one of `Work.files`, and
        TasksCannotRead if the nodes lack Python or a way to HDFS, or a function raises anything else.
        """

    def pig(self, job: PigJob, work: Work) -> Outcome: ...

    def sweep(self, output: Storage, folder: str) -> None:
        """Stop what a dead run left running for a `Work.folder`. Cheap on a repeat, or if nothing is."""

    def check(self, *, pig: bool) -> Iterator[Finding]:
        """Try the programs that Streaming jobs, or else Pig jobs, rely on. Does not raise."""
