"""What planning takes and what it returns."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum, StrEnum
from typing import Literal, Protocol

from msgspec import Struct

from floodmark.engines.base import Source
from floodmark.log.records import Content, FileRecord, Group, GroupRecord, Pack, Piece, Point, Range
from floodmark.sources.digests import Mark
from floodmark.sources.inspection import Inspection
from floodmark.sources.reader import Line, Question, Wait
from floodmark.storage.base import FileInfo

OnChange = Literal["hold", "replace", "add"]
OnDuplicate = Literal["count", "skip", "hold"]
OnError = Literal["fail", "isolate"]

QUIET_MS = 60_000
"""After this long, an unfinished last line is taken to be whole, and a copy of a log to be no rotation."""


class Action(StrEnum):
    COUNT = "count"
    GROW = "grow"
    """The file has grown, and its new lines go through the job."""
    REDO = "redo"
    """What was counted of the file is withdrawn, and the file goes through the job again."""
    FOLLOW = "follow"
    KEEP = "keep"
    GONE = "gone"
    HOLD = "hold"
    QUARANTINE = "quarantine"
    FORGET = "forget"
    WITHDRAW = "withdraw"
    """An upstream pipeline has taken the file out of its results, or emptied it."""
    ADOPT = "adopt"
    DISMISS = "dismiss"
    WAIT = "wait"


@dataclass(frozen=True)
class Selection:
    """The files that an operator names."""

    paths: frozenset[str] = frozenset()
    """Files or folders."""
    batches: frozenset[int] = frozenset()
    everything: bool = False
    matches: Callable[[str], bool] | None = None
    """Chooses further paths by a rule, such as those of some days."""

    def __bool__(self) -> bool:
        return bool(self.paths or self.batches or self.everything or self.matches)

    def names(self, path: str) -> bool:
        if self.matches and self.matches(path):
            return True
        while path and self.paths:
            if path in self.paths:
                return True
            path = path.rpartition("/")[0]
        return False

    def covers(self, batch: int) -> bool:
        return self.everything or batch in self.batches

    def after(self, renamed: Mapping[str, str]) -> "Selection":
        return replace(self, paths=self.paths | {new for old, new in renamed.items() if old in self.paths})


@dataclass(frozen=True, kw_only=True)
class Request:
    """What an operator asks for beyond a plain run."""

    redo: Selection = Selection()
    forget: Selection = Selection()
    dismiss: Selection = Selection()
    keep_old: bool = False
    """Count the held files in `redo` as new data, and not as corrections."""
    drop_missing: bool = False
    """Withdraw a group even if some of its files cannot be processed again."""
    accept_change: bool = False
    adopt_until_ms: int | None = None
    republish: frozenset[str] | None = None
    """Result files to write again. Even if there are none, a batch is committed."""
    repack: Sequence[Sequence[str]] = ()
    """The ids of packs of kept input. Each list becomes one pack, without any damaged pieces."""

    @property
    def selects(self) -> bool:
        return bool(self.redo or self.forget or self.dismiss)

    @property
    def plain(self) -> bool:
        """Whether new files are to be processed."""
        return not self.selects and self.adopt_until_ms is None and self.republish is None

    def names(self, path: str) -> bool:
        return self.redo.names(path) or self.forget.names(path) or self.dismiss.names(path)

    def after(self, renamed: Mapping[str, str]) -> "Request":
        """The same request once files have been followed to their new names."""
        return replace(
            self,
            redo=self.redo.after(renamed),
            forget=self.forget.after(renamed),
            dismiss=self.dismiss.after(renamed),
        )


@dataclass(frozen=True, kw_only=True)
class Policy:
    """What the settings and the job allow."""

    on_change: OnChange = "hold"
    on_duplicate: OnDuplicate = "hold"
    ranges: bool = True
    """Whether the job can count a file's growth alone."""


@dataclass(frozen=True, kw_only=True)
class Situation:
    batch: int
    now_ms: int
    listing: Mapping[str, FileInfo]
    due: Sequence[FileInfo] = ()
    """The files to decide about: those that changed, and the new ones that fit in this batch."""
    later: Sequence[FileInfo] = ()
    """Further new files. One is taken now only if it holds content that has left another name."""
    absent: Sequence[FileRecord] = ()
    """The records of the files that have left the listing."""
    left: Sequence[FileRecord] = ()
    """Those of the files that left while the listing was empty."""
    withdrawn: Sequence[FileRecord] = ()
    """Those of the files that an upstream pipeline has taken out of its results."""
    followed: Collection[str] = ()
    """The listed paths that are results of upstream pipelines."""
    waiting: Mapping[str, Wait] = field(default_factory=dict)
    policy: Policy = Policy()
    request: Request = Request()
    watermark_ms: int = 0
    flat: bool = False
    """Some contents have only flat points."""
    has_holds: bool = False
    has_kept: bool = False
    retried: Selection = Selection()
    """Files and archives that could not be read before, so their owner may have put a copy beside them."""

    @property
    def is_idle(self) -> bool:
        """Whether there is nothing to decide."""
        departures = self.absent or self.left or self.withdrawn
        return self.request.plain and not departures and all(info.path in self.waiting for info in self.due)


class Lane(IntEnum):
    """Ranges share a group only within a lane, so that those likely to be withdrawn take few others along."""

    PLAIN = 0
    DUPLICATE = 1
    """It repeats another file, so an operator may well forget it."""
    FOLLOWED = 2
    """Its pipeline may withdraw it long after the plain files of its batch are deleted."""
    REPLACED = 3
    """Its pipeline has just replaced it, as it will again if that is the total of the current month."""


class Count(Struct, frozen=True, gc=False):
    """A range that is to go through the job."""

    content: str
    source: Source
    end: Point
    lines: int
    apart: bool = False
    """It gets a group of its own."""
    late: bool = False
    lane: Lane = Lane.PLAIN


@dataclass(frozen=True, kw_only=True)
class Plan:
    """One batch. Its parts depend on each other, so they are committed together."""

    files: Mapping[str, FileRecord] = field(default_factory=dict)
    contents: Mapping[str, Content] = field(default_factory=dict)
    actions: Mapping[str, Action] = field(default_factory=dict)
    """By path, what to tell the user."""
    counts: Sequence[Count] = ()
    withdraws: Sequence[GroupRecord] = ()
    trims: Mapping[Group, Collection[int]] = field(default_factory=dict)
    """The slots to withdraw from groups that keep a partial for each range."""
    waiting: Mapping[str, Wait] = field(default_factory=dict)
    half_lines: Sequence[tuple[str, str, bytes]] = ()
    """The path, reason and text of each line that cannot be counted."""
    warnings: Sequence[str] = ()
    postponed: bool = False
    """Only new files were decided about, since it is not yet clear where some content went."""
    lets_go: bool = False
    """Some content was found nowhere."""
    counted: int = 0
    """How many more files count afterwards."""
    held: int = 0
    """How many more contents are held afterwards."""

    @property
    def changes(self) -> bool:
        return bool(self.files or self.contents)

    @property
    def stopped(self) -> int:
        return sum(action in (Action.HOLD, Action.QUARANTINE) for action in self.actions.values())


class Past(Protocol):
    """Planning's only view of what was committed."""

    def files_at(self, paths: Collection[str]) -> dict[str, FileRecord]: ...

    def contents(self, ids: Collection[str]) -> dict[str, Content]: ...

    def linked(self, keys: Collection[str]) -> dict[str, list[str]]: ...

    def ranges_of(self, content: Content) -> list[tuple[GroupRecord, Range]]: ...

    def groups_of(self, content: Content) -> list[GroupRecord]: ...

    def groups_in(self, batch: int) -> Iterable[GroupRecord]: ...

    def pieces(self, contents: Collection[str]) -> dict[str, list[tuple[Pack, Piece]]]: ...

    def held(self) -> Collection[Content]: ...

    def all_contents(self) -> Iterable[Content]:
        """Only an operator's request may ask for these, since they grow with the past."""

    def all_groups(self) -> Iterable[GroupRecord]:
        """Likewise."""


class Reader(Protocol):
    """Planning's only view of the files. `InputReader` documents the methods."""

    def read(
        self, files: Sequence[FileInfo], questions: Mapping[str, Question], *, with_gaps: bool = False
    ) -> dict[str, Inspection]: ...

    def read_kept(self, pieces: Sequence[tuple[Pack, Piece]]) -> Inspection | None: ...

    def keeps(self, file: Inspection, start: int, stop: int) -> bool: ...

    def kept_rest(self, file: Inspection, start: int, stop: int) -> tuple[int, int] | None: ...

    def ends(self, files: Sequence[FileInfo]) -> list[Inspection | None]: ...

    def agrees(self, file: FileInfo, point: Point) -> bool: ...

    def mark(self, file: FileInfo, offset: int) -> Mark: ...

    def line_at(self, file: FileInfo, offset: int) -> Line: ...

    def born(self, file: FileInfo) -> int: ...

    def unlisted(self, path: str) -> FileInfo | None: ...
