"""The input files as one run sees them: each is read once, however often the run plans."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from dataclasses import replace as amended
from enum import StrEnum
from typing import TypeVar

from msgspec.structs import replace

from floodmark.common.errors import FloodmarkError, Missing, TimedOut, Unreadable
from floodmark.common.waiting import in_threads, workers
from floodmark.log.records import Content, Pack, Piece, Point
from floodmark.sources import gaps
from floodmark.sources.compression import StoredContent, content_blocks
from floodmark.sources.digests import FlatMeter, Mark, Meter, agree
from floodmark.sources.inspection import KEEP_BYTES, Examiner, Inspection, inspect
from floodmark.sources.kept import WithKept, is_kept
from floodmark.sources.scope import Scope
from floodmark.sources.verdict import Verdict
from floodmark.storage import local_births
from floodmark.storage.base import FileInfo, InputStorage
from floodmark.storage.blocks import BLOCK
from floodmark.storage.local_names import to_os
from floodmark_streaming.lines import LINE_END
from floodmark_tasks.content import is_compressed
from floodmark_tasks.digests import tail_start

Progress = Callable[[float, str], None]
T = TypeVar("T")

SHORTCUT_BYTES = 64 << 20
"""Of a larger file that has grown and kept its id, only the ends of the counted part are compared."""
_KEPT_BYTES = 128 << 20
_REMOTE_THREADS = 8
_SHOWN_BYTES = 1000
_CLOSED_FOLDER = (
    "this folder cannot be listed, so what arrives in it is not counted; "
    "let the user that runs floodmark read it, or name it in `exclude`"
)


class Wait(StrEnum):
    OPEN = "a writer still holds it open"
    YOUNG = "it is younger than `settle`"
    UNCLEAR = "files are being moved or compressed"
    UNMARKED = "its folder has no `marker` file yet"
    OTHER_DAY = "it is not of these days, and is left to the next run"
    UNFINISHED = "its last line is unfinished"
    COPY = "it is a copy of a log, which may be truncated next"


class InputChanged(FloodmarkError):
    """A file was swapped, moved or deleted under the run. It lists the input again, a few times."""

    def __init__(self) -> None:
        super().__init__(
            "The input files kept being replaced while they were read. "
            "Set `settle`, or have the writer use a name that starts with '.' until it is done."
        )


class FaultsFound(Exception):
    """Files proved unsound, or not as the plan took them to be. The reader knows, so plan again."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = sorted(paths)


@dataclass(frozen=True, slots=True)
class Question:
    """What a reading of one file should find out on the way."""

    cuts: Collection[Point] = ()
    continues: Content | None = None
    """The content that the file is expected to continue, if its growth may be counted alone."""


@dataclass(frozen=True, slots=True)
class Line:
    """The line around an offset."""

    text: bytes
    """Cut short if it is long."""
    rest: int
    """How many of its bytes lie beyond the offset."""
    ending: bytes
    """Its line break, if it is finished."""


@dataclass(frozen=True, slots=True)
class GapTasks:
    """What the job's tasks can measure in floodmark's place."""

    reach: Callable[[str], bool]
    """Whether they can read the file at a path."""
    least: int = 0
    """Fewer stored bytes in all are read sooner by floodmark."""


def silent(fraction: float, note: str) -> None:
    """Progress that nobody watches."""


class InputReader:
    def __init__(
        self,
        storage: InputStorage,
        scope: Scope,
        examiner: Examiner,
        *,
        settle: float = 0,
        timeout: float | None = None,
        progress: Progress = silent,
        tasks: GapTasks | None = None,
        output: InputStorage | None = None,
    ) -> None:
        self._tasks = tasks
        self.deadline = time.monotonic() + timeout if timeout else None
        self._input = storage
        self.input = WithKept(storage, output or storage)
        """What a job reads: the input, and the kept input that `read_kept` was asked for."""
        self._scope = scope
        self._examiner = examiner
        self._settle = settle
        self._progress = progress
        self._root = storage.local_path("")
        self._remote = self._root is None
        self._read: dict[str, Inspection] = {}
        self._faults: dict[str, tuple[FileInfo, Verdict]] = {}
        self._changing = set[str]()
        self._to_read_whole = set[str]()
        self._kept = 0
        self._stopped = False

    def waiting(self, files: Sequence[FileInfo]) -> dict[str, Wait]:
        now = time.time() * 1000
        settled = now - self._settle * 1000
        waiting = {file.path: Wait.YOUNG for file in files if settled < file.mtime_ms <= now}
        still_open = self._each(self._is_open, files)
        return waiting | {file.path: Wait.OPEN for file, yes in zip(files, still_open, strict=True) if yes}

    def read(
        self, files: Sequence[FileInfo], questions: Mapping[str, Question], *, with_gaps: bool = False
    ) -> dict[str, Inspection]:
        """Leaves out the files that have vanished or shrunk since they were listed.

        `with_gaps` lets it leave the bulk of a large file to the job's tasks.
        """
        plain = Question()
        unread = [file for file in files if not self._has(file, questions.get(file.path, plain), with_gaps)]
        for_tasks = self._for_tasks(unread) if with_gaps else ()
        total, done, note = sum(file.size for file in unread) or 1, 0, f"checking {len(unread):,} files"

        def advance(size: int) -> None:
            nonlocal done
            done += size
            self._progress(min(done / total, 1), note)

        def read(file: FileInfo) -> Inspection | None:
            question = questions.get(file.path, plain)
            if file.path in for_tasks and (guess := self._inspect_ends(file, question)):
                advance(file.size)
                return guess
            return self._by_shortcut(file, question) or self._inspect(file, question.cuts, None, advance)

        for file, inspection in zip(unread, self._each(read, unread, heavy=True), strict=True):
            self.release([file.path])
            if inspection:
                self._read[file.path] = (
                    inspection if self._kept < _KEPT_BYTES else replace(inspection, kept=None)
                )
                self._kept += len(self._read[file.path].kept or b"")
        return {file.path: self._judged(found) for file in files if (found := self._read.get(file.path))}

    def read_kept(self, pieces: Sequence[tuple[Pack, Piece]]) -> Inspection | None:
        """What is kept of one content, as a file. Only its verdict is known, and none of its marks."""
        self.check_deadline()
        if not (found := self.input.add([(pack.path, piece) for pack, piece in pieces], self._examiner)):
            return None
        self._read[found.path] = found
        return self._judged(found)

    def keeps(self, file: Inspection, start: int, stop: int) -> bool:
        """Whether a file from `read_kept` has these bytes."""
        return self.input.files[file.path].covers(start, stop)

    def kept_rest(self, file: Inspection, start: int, stop: int) -> tuple[int, int] | None:
        """The start and the number of lines of as much of a range's end as such a file has."""
        return self.input.files[file.path].rest_of(start, stop)

    def with_gaps(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if (known := self._read.get(path)) and known.gap]

    def learn(self, path: str, pieces: Collection[Sequence[Mark]]) -> None:
        """Take what the tasks have measured in a file's gap."""
        if (known := self._read[path]).gap:
            self._read[path] = gaps.filled(known, pieces) or known

    def leave_no_gaps(self, paths: Collection[str]) -> None:
        """From now on, read these files whole."""
        self._to_read_whole.update(paths)
        self.release(self.with_gaps(paths))

    def do_without_tasks(self) -> None:
        self._tasks = None
        self.release(self.with_gaps(self._read))

    def ends(self, files: Sequence[FileInfo]) -> list[Inspection | None]:
        """Read only the start and the end of each file. A large compressed one has no end within reach."""

        def read(file: FileInfo) -> Inspection | None:
            if file.size > KEEP_BYTES and is_compressed(file.path):
                return None
            found = self._inspect(file, (), Point(file.size, "") if file.size > KEEP_BYTES else None)
            return replace(found, kept=None) if found else None

        return self._each(read, files)

    def agrees(self, file: FileInfo, point: Point) -> bool:
        """Whether the file starts with the bytes that the point stands for."""
        known = self._known(file)
        if known and known.length < point.offset and (known.plain or not known.gap):
            return False
        if known and (own := known.known(point)):
            return agree(own, point)
        if self._reads_as(file, point):
            return True
        if known and known.kept is not None:
            return False
        # A log that was truncated a moment ago would differ from its own copy, which would then count again.
        if self.swapped([file.path], or_missing=True) if known else self._input.stat(file.path) != file:
            raise InputChanged
        return False

    def mark(self, file: FileInfo, offset: int) -> Mark:
        """The file's mark at an offset that it is known to reach."""
        if mark := self._measure(file, offset):
            return mark
        raise InputChanged

    def line_at(self, file: FileInfo, offset: int) -> Line:
        start, text = max(0, offset - _SHOWN_BYTES), bytearray()
        try:
            for block in self._blocks(file, start):
                searched = max(offset - start, len(text) - 1)
                text += block
                if (end := LINE_END.search(text, searched)) and end.end() < len(text):
                    break
        except Unreadable as error:
            raise InputChanged from error
        at = offset - start
        end = LINE_END.search(text, at)
        begin, stop = (
            max(text.rfind(b"\n", 0, at), text.rfind(b"\r", 0, at)) + 1,
            end.start() if end else len(text),
        )
        return Line(bytes(text[begin:stop][: 2 * _SHOWN_BYTES]), stop - at, bytes(end[0]) if end else b"")

    def born(self, file: FileInfo) -> int:
        """What tells the file from others that had its id, and is greater for a later file. 0 if unknown."""
        if self._remote or not file.file_id:
            # HDFS counts its ids up, and never uses one twice.
            return file.file_id
        return local_births.birth_ns(f"{self._root}/{to_os(file.path)}", file.file_id)

    def unlisted(self, path: str) -> FileInfo | None:
        """A file that is there although the listing leaves it out."""
        return self._input.stat(path) if self._scope.ignores(path) else None

    def note_faults(self, faults: Mapping[str, str], mismatches: Collection[str] = ()) -> None:
        """Record the faults of files that only running the job could show."""
        for path, fault in faults.items():
            self._faults[path] = self._read[path].info, Verdict(fault=fault, mismatch=path in mismatches)

    def keep_whole(self, paths: Collection[str]) -> set[str]:
        """Note that these files change their layout. Returns those of which that was known already."""
        known = self._changing.intersection(paths)
        self._changing.update(paths)
        self.release([path for path in paths if path not in known and self._read[path].skipped])
        return known

    def swapped(self, paths: Sequence[str], *, or_missing: bool = False) -> bool:
        """Whether any file no longer starts with what was read. Growth is fine: jobs stop short of it."""

        def differs(info: FileInfo) -> bool:
            file, now = self._read[info.path], self._input.stat(info.path)
            if now is None or now == file.info:
                return now is None and or_missing
            if now.file_id != file.info.file_id or now.size < file.info.size or file.end is None:
                return True
            by_ends = file.skipped or (file.by_tasks and file.plain)
            again = self._inspect(file.info, (), file.end.point if by_ends else None)
            return not (again and again.end and agree(again.end.point, file.end.point))

        read = [self._read[path].info for path in paths if path in self._read and not is_kept(path)]
        return any(self._each(differs, read))

    def release(self, paths: Collection[str]) -> None:
        """Free the memory of files that are dealt with."""
        for path in paths:
            if inspection := self._read.pop(path, None):
                self._kept -= len(inspection.kept or b"")

    def _is_open(self, file: FileInfo) -> bool:
        try:
            return not file.path.endswith("/") and self._input.is_open(file.path)
        except Missing:
            return False

    def _known(self, file: FileInfo) -> Inspection | None:
        known = self._read.get(file.path)
        return known if known and known.info == file else None

    def _has(self, file: FileInfo, question: Question, with_gaps: bool) -> bool:
        known = self._known(file)
        if known and known.gap and not with_gaps:
            return False
        if known and known.skipped:
            end = question.continues and question.continues.end
            return bool(end and end.offset in known.marks)
        return known is not None

    def _judged(self, inspection: Inspection) -> Inspection:
        if inspection.path in self._changing:
            verdict = amended(inspection.verdict, changes_layout=True, takes_ranges=False)
            inspection = replace(inspection, verdict=verdict)
        if inspection.path not in self._faults:
            return inspection
        (then, fault), now = self._faults[inspection.path], inspection.info
        # A log that is being written has grown by the next listing. It keeps its fault until it has doubled.
        grew = now.file_id == then.file_id and then.size < now.size <= 2 * then.size
        return replace(inspection, verdict=fault) if grew or now == then else inspection

    def _for_tasks(self, files: Sequence[FileInfo]) -> set[str]:
        if not (tasks := self._tasks):
            return set()
        large = [file for file in files if file.size > gaps.SMALLEST and file.path not in self._to_read_whole]
        reached = [file for file in large if tasks.reach(file.path)]
        return {file.path for file in reached} if sum(file.size for file in reached) > tasks.least else set()

    def _inspect_ends(self, file: FileInfo, question: Question) -> Inspection | None:
        content = question.continues
        counted, shortcut = content.end if content else None, self._has_shortcut(file, content)
        if counted and (counted.flat or not (counted.digest or shortcut)):
            return None
        try:
            found = gaps.inspect_ends(
                self._input, file, self._examiner, self._in_time, counted, shortcut=shortcut
            )
        except Missing:
            return None
        return _if_continued(found, content) if content and shortcut else found

    def _by_shortcut(self, file: FileInfo, question: Question) -> Inspection | None:
        content = question.continues
        if not (content and content.end and self._has_shortcut(file, content)):
            return None
        return _if_continued(self._inspect(file, [content.end], content.end), content)

    def _has_shortcut(self, file: FileInfo, content: Content | None) -> bool:
        if not (content and content.end and content.end.tail) or is_compressed(file.path):
            return False
        if content.changes_layout or file.path in self._changing:
            return False
        return file.size > max(SHORTCUT_BYTES, content.end.offset) and 0 != file.file_id == content.file_id

    def _inspect(
        self,
        file: FileInfo,
        cuts: Collection[Point],
        skip_to: Point | None,
        advance: Callable[[int], None] = lambda size: None,
    ) -> Inspection | None:
        if file.path.endswith("/"):
            return Inspection(file, Verdict(fault=_CLOSED_FOLDER))
        whole = StoredContent(self._input, file.path, file.size)
        top = StoredContent(self._input, file.path, min(file.size, KEEP_BYTES)) if skip_to else whole

        def blocks(start: int) -> Iterator[bytes]:
            for block in (whole if start else top).blocks(start) if top.plain or not start else ():
                self.check_deadline()
                advance(len(block))
                yield block

        assert skip_to is None or tail_start(skip_to.offset)
        try:
            found = inspect(file, blocks, self._examiner, cuts, skip_to)
        except Missing:
            return None
        if not top.plain:
            # Its end is not within reach.
            return None if skip_to else replace(found, plain=False)
        if not found.end or found.length >= file.size:
            return found
        if self._input.stat(file.path) != file:
            return None
        fault = f"it is listed with {file.size:,} bytes, but only {found.length:,} can be read"
        return Inspection(file, Verdict(fault=fault))

    def _reads_as(self, file: FileInfo, point: Point) -> bool:
        if not point.flat:
            return (mark := self._measure(file, point.offset)) is not None and agree(mark.point, point)
        meter = FlatMeter([point.offset])
        self._feed(file, point.offset, meter.add)
        return meter.points.get(point.offset) == point

    def _measure(self, file: FileInfo, offset: int) -> Mark | None:
        known = self._known(file)
        if known and (mark := known.mark_at(offset)):
            return mark
        meter = Meter([offset], quoted=self._examiner.quoted)
        self._feed(file, offset, meter.add)
        return meter.marks.get(offset)

    def _feed(self, file: FileInfo, stop: int, add: Callable[[bytes], None]) -> None:
        """Give `add` the content up to `stop`, or as much of it as can be read."""
        add(b"")
        with suppress(Unreadable):
            for block in self._blocks(file, 0, stop):
                add(block)

    def _blocks(self, file: FileInfo, start: int, stop: int | None = None) -> Iterator[bytes]:
        known = self._known(file)
        if known and known.kept is not None:
            yield known.kept[start:stop]
            return
        yield from self._in_time(content_blocks(self._input, file.path, file.size, start, stop))

    def _in_time(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        for block in blocks:
            self.check_deadline()
            yield block

    def check_deadline(self) -> None:
        if self._stopped or (self.deadline is not None and time.monotonic() > self.deadline):
            raise TimedOut

    def _each(
        self, function: Callable[[FileInfo], T], files: Sequence[FileInfo], heavy: bool = False
    ) -> list[T]:
        """Apply a function to each file.

        Threads are used for remote and for large files, since on small local ones they only contend.
        """
        large = heavy and sum(file.size for file in files) > len(files) * BLOCK // 4
        if len(files) < 2 or not (self._remote or large):
            return [function(file) for file in files]
        return in_threads(function, files, _REMOTE_THREADS if self._remote else workers(), self._stop)

    def _stop(self) -> None:
        self._stopped = True


def _if_continued(found: Inspection | None, content: Content) -> Inspection | None:
    """The reading by the shortcut, if the start and the end of the counted part are as they were."""
    assert content.end
    mark = found and found.verdict.takes_ranges and found.marks.get(content.end.offset)
    if not (found and mark and mark.point.tail == content.end.tail):
        return None
    start = [(own, point) for point in content.points if (own := found.known(point))]
    return found if start and all(agree(*pair) for pair in start) else None
