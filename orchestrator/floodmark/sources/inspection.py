"""Read a file: to identify its content, and to find out whether a job can take it."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

from msgspec import Struct

from floodmark.common.errors import Missing, Unreadable, Withheld
from floodmark.log.records import Point
from floodmark.sources.digests import SHORT, FlatMeter, Gap, Mark, Meter, first_digest, short_point
from floodmark.sources.verdict import HEAD_BYTES, Verdict
from floodmark.storage.base import FileInfo
from floodmark_streaming.lines import LINE_END, normalise, to_utf8
from floodmark_tasks import Unsound
from floodmark_tasks.digests import BLOCK_BYTES, FAR_OFFSETS, WholeLines, tail_start
from floodmark_tasks.pieces import Frame

KEEP_BYTES = 256 << 10
LONG = 1 << 10
"""A match is long if this many bytes agree after the first line and any header."""
MOST_ALIKE = 32
"""A file is compared with so many of the newest contents that have one of its digests. Without a limit,
files with a common preamble would each be compared with all the others."""
FLAT_START = 256
"""A content that has only a flat digest is found by that of its first so many bytes."""

_KEY_OFFSETS = (4 << 10, 16 << 10, BLOCK_BYTES)
_REMARKS = re.compile(rb"(?:\xef\xbb\xbf)?(?:(?:#[^\r\n]*)?(?:\r\n?|\n))*")


@dataclass(frozen=True, slots=True)
class Examiner:
    """What reading a file needs to know of the job."""

    examine: Callable[[bytes, bool], Verdict]
    encoding: str = "utf-8"
    quoted: bool = False
    job: str = ""
    """Its kind."""


class Inspection(Struct, frozen=True, gc=False):
    info: FileInfo
    verdict: Verdict
    end: Mark | None = None
    """None if the file cannot be read to its end."""
    whole_lines: Mark | None = None
    """The mark after its last line break."""
    header: int = 0
    """The bytes before its first row, as far as they can be told from rows."""
    first_line: int = 0
    points: tuple[Point, ...] = ()
    """Those to record for its content, in order."""
    opening: int = 0
    """Where the text of its third line ends, if that is within 1 KiB. A repeat that long is no chance."""
    marks: dict[int, Mark] = {}
    flat: dict[int, Point] = {}
    kept: bytes | None = None
    """All of a small file."""
    skipped: bool = False
    """Only its two ends were read."""
    plain: bool = True
    """Its content is its stored bytes as they lie."""
    gap: Gap | None = None
    """While it has one, `end`, `whole_lines` and the marks past the gap's start are guesses."""
    by_tasks: bool = False
    """It has or had a gap."""
    kept_as: str = ""
    """If it is kept input and no file, the path at which that was counted."""
    frames: tuple[Frame, ...] = ()
    """Where that lies in the output, if any node can read it."""

    @property
    def path(self) -> str:
        return self.info.path

    @property
    def length(self) -> int:
        return self.end.offset if self.end else 0

    @property
    def end_point(self) -> Point | None:
        return self.end.point if self.end else None

    @property
    def long_from(self) -> int:
        return max(self.header, self.first_line) + LONG

    @property
    def start(self) -> str:
        """The digest of as much of its first block as has a point."""
        return next((each.digest for each in reversed(self.points) if each.offset <= BLOCK_BYTES), "")

    @property
    def keys(self) -> list[str]:
        """The digests under which the contents that it may repeat are indexed."""
        assert self.end
        points = (each for each in self.points if each.offset == self.opening or is_indexed(each))
        return [*dict.fromkeys([*(each.digest for each in points), self.end.point.digest[:SHORT]])]

    def key_up_to(self, end: Point) -> str:
        """The key that is stored with a content that has the file's bytes up to a point."""
        opening = next((each for each in self.points if each.offset == self.opening <= end.offset), end)
        return opening.digest[:SHORT] or self.start

    def mark_at(self, offset: int) -> Mark | None:
        return None if self.gap and offset > self.gap.start else self.marks.get(offset)

    def known(self, point: Point) -> Point | None:
        """Its own point to compare with this one, if the reading made one."""
        if point.flat:
            return self.flat.get(point.offset)
        if mark := self.mark_at(point.offset):
            return mark.point
        return (
            next((own for own in self.points if own.offset == point.offset), None) if point.digest else None
        )


def is_indexed(point: Point) -> bool:
    """Whether the ledger finds a content by this one of its points."""
    return LONG < point.offset <= BLOCK_BYTES


def inspect(
    info: FileInfo,
    blocks: Callable[[int], Iterator[bytes]],
    examiner: Examiner,
    cuts: Collection[Point] = (),
    skip_to: Point | None = None,
) -> Inspection:
    """`blocks` gives the content from an offset on. With `skip_to`, only the file's top is read before it.

    Raises Missing; any other trouble with the file is in the verdict.
    """
    try:
        rest = blocks(0)
        top = next(rest, b"")
        if not (cuts or skip_to) and _is_small_and_tidy(top, examiner):
            if (more := next(rest, None)) is None:
                return _inspect_small(info, top, examiner)
            rest = chain([more], rest)
        reading = Reading(cuts, examiner.quoted, far=len(top) > BLOCK_BYTES)
        if skip_to:
            verdict = examine(iter([top[: top.rfind(b"\n") + 1] or top]), examiner)
            reading.meter.skip_to_tail(skip_to.offset, skip_to.digest, skip_to.tail)
            measured = map(reading.add, blocks(tail_start(skip_to.offset)))
        else:
            measured = map(reading.add, chain([top], rest))
            verdict = examine(measured, examiner)
        for _ in measured:
            pass
    except Missing:
        raise
    except Unreadable as error:
        return Inspection(info, Verdict(fault=str(error), passing=isinstance(error, Withheld)))
    whole_lines, end = reading.finish()
    marks = reading.meter.marks | {whole_lines.offset: whole_lines, end.offset: end}
    header, first_line, points, opening = start_of(top, verdict)
    return Inspection(
        info,
        verdict,
        end,
        whole_lines,
        header,
        first_line,
        (*points, *far_points(marks)),
        opening,
        marks,
        reading.flat.points if reading.flat else {},
        kept=top if len(top) == end.offset <= KEEP_BYTES else None,
        skipped=skip_to is not None,
    )


def _is_small_and_tidy(top: bytes, examiner: Examiner) -> bool:
    small = len(top) < BLOCK_BYTES and top.endswith(b"\n") and b"\r" not in top
    return small and examiner.encoding == "utf-8" and not top.startswith(BOM_UTF8)


def _inspect_small(info: FileInfo, content: bytes, examiner: Examiner) -> Inspection:
    """The fast path of `inspect`. A property test holds the two equal."""
    verdict = examiner.examine(content, True)
    point = Point(len(content), first_digest(content))
    end = Mark(point, content.count(b"\n"), content.count(b'"') if examiner.quoted else 0, b"\n")
    header, first_line, points, opening = start_of(content, verdict)
    marks = {point.offset: end}
    return Inspection(info, verdict, end, end, header, first_line, (*points,), opening, marks, {}, content)


def far_points(marks: Mapping[int, Mark]) -> list[Point]:
    found = (marks[at].point for at in FAR_OFFSETS if at in marks)
    return [Point(point.offset, point.digest[:SHORT]) for point in found if point.digest]


def examine_top(top: bytes, examiner: Examiner) -> Verdict | None:
    """The verdict on a file that goes on after `top`. None if that is too little to tell."""

    def blocks() -> Iterator[bytes]:
        yield top
        raise EOFError

    try:
        return examine(blocks(), examiner, decode_all=False)
    except EOFError:
        return None


def start_of(top: bytes, verdict: Verdict) -> tuple[int, int, list[Point], int]:
    """The lengths of the header and the first line, the points in the first block, and the opening."""
    first_line, header = _line_after(top, 0), 0
    for _ in range(verdict.header_lines):
        header = _line_after(top, header)
    if not verdict.knows_headers and (remarks := _REMARKS.match(top)):
        header = remarks.end()
    if first_line == len(top) and first_line < BLOCK_BYTES:
        return header, first_line, [], 0
    third = _line_after(top, _line_after(top, first_line))
    opening = len(top[:third].rstrip(b"\r\n")) if third <= LONG + 1 else 0
    opening = opening if opening > _line_after(top, first_line) else 0
    # Most of the points must not depend on the job, which can change.
    fixed = [first_line, first_line + LONG, *(at for at in _KEY_OFFSETS if at > first_line + LONG)]
    fixed.append(opening or (LONG + 1 if first_line <= LONG else first_line))
    offsets = {*fixed, _line_after(top, max(header, first_line)), max(header, first_line) + LONG}
    points = [short_point(top, at) for at in sorted(offsets) if at <= min(len(top), BLOCK_BYTES)]
    return header, first_line, points, opening


def _line_after(top: bytes, offset: int) -> int:
    found = LINE_END.search(top, offset)
    return found.end() if found else len(top)


def examine(blocks: Iterator[bytes], examiner: Examiner, *, decode_all: bool = True) -> Verdict:
    head, whole = b"", True
    try:
        text = to_utf8(blocks, examiner.encoding)
        for block in normalise(text):
            head += block[: HEAD_BYTES + 1]
            if len(head) > HEAD_BYTES:
                head, whole = head[: head.rfind(b"\n", 0, HEAD_BYTES) + 1], False
                break
        for _ in text if decode_all else ():
            pass
    except UnicodeError as error:
        return Verdict(
            fault=f"it is not {examiner.encoding} text ({error}); set `encoding` to what it was saved in"
        )
    return examiner.examine(head, whole)


class Reading(WholeLines[Mark]):
    """Marks the offsets of some points, in the way that each of them was made."""

    def __init__(self, cuts: Collection[Point], quoted: bool, *, far: bool) -> None:
        offsets = {cut.offset for cut in cuts}
        super().__init__(Meter(offsets.union(FAR_OFFSETS) if far else offsets, quoted=quoted))
        flat = {cut.offset for cut in cuts if cut.flat}
        self.flat = FlatMeter(flat) if flat else None

    def add(self, block: bytes) -> bytes:
        if self.flat:
            self.flat.add(block)
        try:
            return super().add(block)
        except Unsound as fault:
            raise Unreadable(str(fault)) from fault
