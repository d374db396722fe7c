"""What planning takes and what it returns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Literal, Protocol

from msgspec import Struct

from floodmark.core.plan.inspection import Cuts, Inspection
from floodmark.engines.base import Source
from floodmark.records import Group, Row, Share, State
from floodmark.storage.base import FileInfo

OnChange = Literal["hold", "replace", "add"]

RETIRED = "//"
"""Joins a path and a batch to make the path of a share whose own path now holds other content."""


class Action(StrEnum):
    COUNT = "count"
    REDO = "redo"
    FOLLOW = "follow"
    KEEP = "keep"
    GONE = "gone"
    HOLD = "hold"
    QUARANTINE = "quarantine"
    FORGET = "forget"
    ADOPT = "adopt"
    WAIT = "wait"


class Wait(StrEnum):
    OPEN = "a writer still holds it open"
    YOUNG = "it is younger than `settle`"
    UNCLEAR = "files are being moved or compressed"


class Decision(Struct, frozen=True, gc=False):
    action: Action
    row: Row
    source: Source | None = None
    """Set if the file goes through the job, after which its row's share gets a group."""


@dataclass(frozen=True)
class Selection:
    """The files that an operator names."""

    paths: frozenset[str] = frozenset()
    """Files or folders."""
    batches: frozenset[int] = frozenset()
    everything: bool = False

    def __bool__(self) -> bool:
        return bool(self.paths or self.batches or self.everything)

    def names(self, path: str) -> bool:
        while path and self.paths:
            if path in self.paths:
                return True
            path = path.rpartition("/")[0]
        return False

    def covers(self, row: Row) -> bool:
        return self.everything or (row.group.batch if row.group else row.batch) in self.batches

    def after(self, renamed: Mapping[str, str]) -> "Selection":
        return replace(self, paths=self.paths | {new for old, new in renamed.items() if old in self.paths})


@dataclass(frozen=True, kw_only=True)
class Request:
    """What an operator asks for beyond a plain run."""

    redo: Selection = Selection()
    forget: Selection = Selection()
    keep_old: bool = False
    """Treat the overwritten files in `redo` as `on_change = "add"` would."""
    drop_missing: bool = False
    """Withdraw a group even if some of its files cannot be processed again."""
    accept_change: bool = False
    adopt_until_ms: int | None = None
    republish: frozenset[str] | None = None
    """Result files to write again. Even if there are none, a batch is committed."""

    @property
    def plain(self) -> bool:
        """Whether new files are to be processed."""
        return not (self.redo or self.forget) and self.adopt_until_ms is None and self.republish is None

    def after(self, renamed: Mapping[str, str]) -> "Request":
        """The same request once files have been followed to their new names."""
        return replace(self, redo=self.redo.after(renamed), forget=self.forget.after(renamed))


@dataclass(frozen=True, kw_only=True)
class Situation:
    batch: int
    listing: Mapping[str, FileInfo]
    rows: Mapping[str, Row]
    on_change: OnChange = "hold"
    request: Request = Request()
    retry: frozenset[State] = frozenset()
    """Files in these states are decided afresh although they have not changed."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    changes: Sequence[Decision] = ()
    """They depend on each other, so one batch commits them all."""
    withdraws: Collection[Group] = ()
    fresh: Sequence[FileInfo] = ()
    """New files that have nothing to do with any other, to be read when their batch comes."""
    waiting: Mapping[str, Wait] = field(default_factory=dict)
    lets_go: bool = False
    """Some counted content was found nowhere."""


class Reader(Protocol):
    """Planning's only view of the files."""

    def waiting(self, files: Sequence[FileInfo]) -> dict[str, Wait]: ...

    def read(self, files: Sequence[FileInfo], cuts: Cuts) -> dict[str, Inspection]:
        """Leaves out the files that have vanished."""

    def unlisted(self, path: str) -> FileInfo | None:
        """A file that is there although the listing leaves it out."""


def is_vacant(row: Row | None) -> bool:
    """Whether a file at this row's path is simply new."""
    return row is None or (row.gone and row.share is None and row.state is not State.ADOPTED)


def count(
    file: Inspection, batch: int, reason: str = "", *, again: bool = False, apart: bool = False
) -> Decision:
    """Count a file from its first line, or quarantine it."""
    info, content, verdict = file.info, file.content, file.verdict
    if content is None or verdict.fault:
        return Decision(
            Action.QUARANTINE, Row(info.path, batch, State.QUARANTINED, info, reason=verdict.fault)
        )
    reason = reason or ("it holds no rows" if verdict.blank else "")
    row = Row(info.path, batch, State.COUNTED, info, Share(content, None), reason, apart=apart)
    source = Source(info.path, info.size, content.length, verdict.layout, verdict.splittable, file.kept)
    return Decision(Action.REDO if again else Action.COUNT, row, None if verdict.blank else source)
