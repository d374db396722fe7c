"""One content and the files that hold it, and how much of it another file repeats."""

from dataclasses import dataclass, field
from enum import IntEnum

from floodmark.log.records import Cause, Content, Point, State
from floodmark.sources.inspection import Inspection
from floodmark.storage.base import FileInfo

LIVE = (State.COUNTED, State.ADOPTED, State.DISMISSED)
"""The states of a content whose growth counts, and which another file can overwrite."""


@dataclass(eq=False, slots=True)
class Track:
    """One content, the files of this listing that hold it, and what the rules have found."""

    id: str
    content: Content | None = None
    """As recorded. None if the content is new."""
    files: list[Inspection] = field(default_factory=list)
    unread: list[FileInfo] = field(default_factory=list)
    """Files that are taken for it from the listing alone."""
    doubt: Cause | None = None
    """Why it is not simply counted. The settings then decide."""
    replaces: tuple[str, ...] = ()
    """The contents that it overwrote."""
    sweeps: tuple[str, ...] = ()
    """The part files that its folder had before. They are many, so they are found anew and not stored."""
    original: "Likeness | None" = None
    """The other content that it repeats."""
    log: str = ""
    """The log whose live file or archive it has turned out to be."""
    rotated_in: bool = False
    """It took the place of a content that was rotated away."""
    is_judged: bool = False
    """The rules after the third were tried on it."""
    waits: bool = False
    skipped: bool = False
    """A duplicate was joined to it."""
    guessed: bool = False
    """It was followed to a file by bytes with which other files begin too."""

    @property
    def lead(self) -> Inspection | None:
        """Its longest file."""
        return self.file if self.files else None

    @property
    def file(self) -> Inspection:
        """The lead of a track that is known to have one."""
        return self.files[0] if len(self.files) == 1 else max(self.files, key=lambda file: file.length)

    @property
    def path(self) -> str:
        """Where it is now, or was last seen."""
        if self.files or not self.content:
            return self.file.path
        return self.unread[0].path if self.unread else self.content.path

    @property
    def length(self) -> int:
        """The content's length, as far as it is recorded or any of its files goes."""
        recorded = self.content.end.offset if self.content and self.content.end else 0
        return max([recorded, *(file.length for file in self.files)])

    @property
    def overwrote(self) -> tuple[str, ...]:
        """The contents that this one would withdraw as a correction.

        The parts of one folder all give the same answer.
        """
        return self.sweeps or self.replaces

    @property
    def is_held(self) -> bool:
        """Whether all of it waits for an operator. The rules are then tried on it again."""
        return self.content is not None and self.content.state is State.HELD

    @property
    def is_new(self) -> bool:
        """Whether nothing of it has been counted, adopted or left out."""
        return self.content is None or self.is_held

    @property
    def arrivals(self) -> list[str]:
        """Its paths that are not on record."""
        paths = [*(file.path for file in self.files), *(info.path for info in self.unread)]
        return [path for path in paths if not (self.content and path in self.content.paths)]


class Fit(IntEnum):
    BEGINS_ALIKE = 1
    """The two share their first 1 KiB of rows. That proves nothing about the rest."""
    INSIDE = 2
    LONGER = 3
    EQUAL = 4


@dataclass(frozen=True, slots=True)
class Likeness:
    track: Track
    fit: Fit
    agreed: int
    """How many bytes are the same."""

    @property
    def holds(self) -> bool:
        return self.fit >= Fit.LONGER

    @property
    def is_proved(self) -> bool:
        """Whether one of the two is known to be a prefix of the other."""
        return self.fit >= Fit.INSIDE


@dataclass(frozen=True, slots=True)
class Departure:
    """A content that is no longer at a path."""

    track: Track
    path: str
    mtime_ms: int
    file_id: int
    end: Point | None
    """Where the file at that path ended."""
    recent: bool = True
    """It has just left: the last listing had it, or a hold on its path is still open."""
