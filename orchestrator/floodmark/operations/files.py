"""The state of each file that is in the input now.

The counted files may be handed to `rm`. So a file is called counted only on proof: it is as a run last saw
it, the ranges in the results cover all of its content, and the job rejected none of their lines. A file is
kept back, though, if later runs need it to tell which file is which.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

from msgspec import Struct

from floodmark.common.errors import Unreadable
from floodmark.engines.base import Source
from floodmark.jobs.base import Counted
from floodmark.ledger.history import History
from floodmark.log.records import Content, FileRecord, Point, State
from floodmark.operations.rejected import Rejected
from floodmark.plan import reasons
from floodmark.run.context import Context
from floodmark.run.listing import Listing, list_input, waiting
from floodmark.sources import names, reader, zips
from floodmark.sources.compression import content_blocks
from floodmark.sources.days import without_window
from floodmark.sources.digests import agree
from floodmark.sources.inspection import LONG
from floodmark.sources.kept import LINE_BREAK
from floodmark.sources.reader import Wait
from floodmark.storage.base import FileInfo
from floodmark.storage.blocks import stored_range
from floodmark_tasks.content import is_compressed, most_content

_END_OF_ZIP = b"PK\x05\x06"


class FileState(StrEnum):
    """Each is graver than those before it, and a zip archive has the gravest of its members'."""

    COUNTED = "counted"
    BAD_LINES = "bad-lines"
    """All of it went through the job, which rejected some lines."""
    NEEDED = "needed"
    """All of it went through the job, but a later run could go wrong without it."""
    LEFT_OUT = "left-out"
    """Some or all of it does not count, and no run will change that."""
    WAITING = "waiting"
    QUARANTINED = "quarantined"
    HELD = "held"


class InputFile(Struct, frozen=True, kw_only=True):
    pipeline: str
    path: str
    """Relative to the input, as other commands show it."""
    location: str
    """For other programs: an absolute path as `os.fsdecode` would give it, or a URL."""
    state: FileState
    reason: str
    size: int
    mtime_ms: int


DONE = (FileState.COUNTED, FileState.BAD_LINES)
"""The states of the files that no run needs any more."""
_Verdict = tuple[FileState, str]


def files(context: Context, older_than: float | None) -> list[InputFile]:
    """Days that have left a window are listed too, since those are the files that one wants to clear away."""
    history = History(context.output, context.ledger)
    listing = list_input(replace(context, scope=without_window(context.scope)), history)
    # The listing repeats what a closed folder held when it was last seen, which proves nothing now.
    closed = tuple(path for path in listing if path.endswith("/"))
    newest_ms = None if older_than is None else (time.time() - older_than) * 1000
    chosen = [
        info
        for path, info in listing.items()
        if (path in closed or not path.startswith(closed))
        and (newest_ms is None or info.mtime_ms < newest_ms)
    ]
    records = history.files_at(listing)
    contents = history.contents({record.content for record in records.values() if record.content})
    rejected = Rejected(history, context.job.results.rejects_folder)
    judge = _Judge(context, history, records, contents, rejected)
    verdicts = {info.path: judge.file(info) for info in chosen}
    unsettled = [info for info in chosen if verdicts[info.path][0] in (*DONE, FileState.WAITING)]
    for path, cause in waiting(context, context.reader(), listing, unsettled).items():
        # HDFS lists a file that is being written with the length that it had some time ago.
        if cause is Wait.OPEN or verdicts[path][0] is FileState.WAITING:
            verdicts[path] = FileState.WAITING, str(cause)
    done = (judge.as_counted(info) for info in chosen if verdicts[info.path][0] in DONE)
    for path, reason in context.job.left_out(history.summary, context.input, [*filter(None, done)]).items():
        verdicts[path] = FileState.LEFT_OUT, reason
    for path, reason in _needed(listing, judge).items():
        if path in verdicts and verdicts[path][0] in DONE:
            verdicts[path] = FileState.NEEDED, reason
    # Another pipeline's results are that pipeline's to remove.
    chosen = [
        info for info in chosen if not (info.path in listing.followed and verdicts[info.path][0] in DONE)
    ]
    found = []
    for info, members in sorted(_stored_files(context, chosen).items()):
        state, reason = judge.archive(info, members, verdicts) if members else verdicts[info.path]
        found.append(
            InputFile(
                pipeline=context.name,
                path=info.path,
                location=str(context.input.local_path(info.path) or f"{context.input.url}/{info.path}"),
                state=state,
                reason=reason,
                size=info.size,
                mtime_ms=info.mtime_ms,
            )
        )
    return found


def _needed(listing: Listing, judge: "_Judge") -> dict[str, str]:
    """The files without which a later file would be in doubt, each with the reason."""
    history, newest_parts, found = judge.history, dict[str, FileInfo](), {}
    logs = {names.base_of(content.log) for content in history.all_contents()}
    logs |= {
        each.log for record in history.files_under() for each in names.rotations(record.path) if each.sure
    }
    for info in sorted(listing.values(), key=lambda info: (info.mtime_ms, info.path)):
        record = judge.records.get(info.path)
        if record is None or info.path in listing.followed:
            continue
        content = judge.contents.get(record.content)
        numbered = (each for each in names.rotations(info.path) if each.counter is not None)
        name_recurs = names.base_of(info.path) in logs or (
            content and any(each.log == names.base_of(content.log) for each in numbered)
        )
        if names.is_part(info.path) and content:
            newest_parts[names.folder_of(info.path)] = info
        elif name_recurs and (record.end is None or record.end.offset <= LONG):
            found[info.path] = "it is a log so short that the next one of its name may begin with all of it"
    reason = "it is its folder's newest part file, and a folder without its parts looks overwritten"
    return found | {info.path: reason for info in newest_parts.values()}


def _stored_files(context: Context, listed: Collection[FileInfo]) -> dict[FileInfo, list[FileInfo]]:
    """Each file that can be deleted or moved, with its members if it is a zip archive."""
    found: dict[FileInfo, list[FileInfo]] = {}
    members = defaultdict(list)
    archives: dict[str, FileInfo | None] = {}
    for info in listed:
        for folder in _zip_folders(info.path):
            if folder not in archives:
                archives[folder] = context.input.stat(folder)
            if archive := archives[folder]:
                members[archive].append(info)
                break
        else:
            found[info] = []
    return found | members


def _zip_folders(path: str) -> Iterator[str]:
    """The folders above a path that are named like an archive, the outermost first."""
    steps = path.split("/") if zips.may_be_member(path) else []
    return ("/".join(steps[: depth + 1]) for depth, name in enumerate(steps[:-1]) if zips.is_zip(name))


@dataclass(frozen=True)
class _Judge:
    context: Context
    history: History
    records: Mapping[str, FileRecord]
    contents: Mapping[str, Content]
    rejected: Rejected

    def as_counted(self, info: FileInfo) -> Counted | None:
        record = self.records[info.path]
        if not (record.content and record.end) or record.followed:
            return None
        source = Source(info.path, info.size, record.end.offset, plain=not is_compressed(info.path))
        return Counted(
            source, min(each.group.batch for each, _ in self.history.ranges_of(self.contents[record.content]))
        )

    def file(self, info: FileInfo) -> _Verdict:
        record = self.records.get(info.path)
        content = self.contents[record.content] if record and record.content else None
        if content and content.hold and info.path in content.paths:
            return FileState.HELD, reasons.held(content)
        if record and record.seen == info and info.path not in self.history.summary.unfinished:
            verdict = self._with_content(record, content) if content else _without_content(record)
            # A file that has come back into the listing is decided about again.
            if not record.gone or verdict[0] is FileState.COUNTED or self.context.scope.ignores(info.path):
                return verdict
        if rule := self.context.scope.ignores(info.path):
            return FileState.LEFT_OUT, rule
        if record and record.seen == info and not record.gone:
            return FileState.WAITING, str(Wait.UNFINISHED)
        return FileState.WAITING, "it has changed since the last run" if record else "no run has taken it yet"

    def archive(self, info: FileInfo, listed: list[FileInfo], verdicts: Mapping[str, _Verdict]) -> _Verdict:
        gravest = max(listed, key=lambda member: list(FileState).index(verdicts[member.path][0]))
        state, reason = verdicts[gravest.path]
        if state in DONE:
            try:
                if beyond := self._beyond_members(info, listed):
                    return beyond
            except Unreadable as error:
                return FileState.WAITING, str(error)
        return state, reason and f"{gravest.path}: {reason}"

    def _beyond_members(self, info: FileInfo, listed: list[FileInfo]) -> _Verdict | None:
        """What an archive holds apart from the members that were listed."""
        source = self.context.input
        members = zips.members_in(source, info.path, info.size, most_content(info.size))
        now = {zips.describe(info, name, member) for name, member in members.items()}
        if not now.issuperset(listed):
            return FileState.WAITING, "it has just changed"
        if others := sorted(member.path for member in now.difference(listed) if member.size):
            return FileState.LEFT_OUT, f"{others[0]} is ignored: {self.context.scope.ignores(others[0])}"
        # Of two archives joined with `cat`, only the last is read. Entries of folders may come first.
        start = min(member.header_offset for member in members.values())
        before = b"".join(stored_range(source, info.path, 0, min(start, 1 << 20))) if start else b""
        if before and (len(before) < start or _END_OF_ZIP in before or not before.startswith(b"PK")):
            return FileState.LEFT_OUT, "it holds other data before its members"
        return None

    def _with_content(self, record: FileRecord, content: Content) -> _Verdict:
        counted = self.history.ranges_of(content)
        ranges = sorted((each for _, each in counted), key=lambda each: each.start)
        if not (ranges and record.end):
            return FileState.LEFT_OUT, f"it was {content.state}"
        # A shorter copy may have been matched at a few points only, which do not vouch for its last bytes.
        if not any(end and agree(record.end, end) for end in (content.end, *(each.end for each in ranges))):
            if content.end and record.end.offset > content.end.offset:
                return FileState.LEFT_OUT, "its last bytes are not counted"
            return FileState.LEFT_OUT, f"it seems to be a part of {content.path}, but was not counted itself"
        length, reached = record.end.offset, 0
        for start, stop in [*((each.start, each.end.offset) for each in ranges), (length, length)]:
            if reached < (until := min(start, length)) and not self._is_line_break(
                record.seen, reached, until
            ):
                return FileState.LEFT_OUT, f"its bytes {reached:,} to {until:,} are not counted"
            reached = max(reached, stop)
        if length > reader.SHORTCUT_BYTES and len(ranges) > 1 and not self._reads_as(record.seen, record.end):
            return FileState.LEFT_OUT, "bytes in its middle were changed after they were counted"
        for group, _ in counted:
            if self.rejected.has_lines_of(content, group):
                return FileState.BAD_LINES, f"batch {group.group.batch} rejected some of its lines"
        return FileState.COUNTED, ""

    def _reads_as(self, info: FileInfo, end: Point) -> bool:
        """A run compares only the ends of a large file that has grown, which is too little to delete it."""
        try:
            return self.context.reader().agrees(info, end)
        except reader.InputChanged:
            return False

    def _is_line_break(self, info: FileInfo, start: int, stop: int) -> bool:
        """A line break that is written after its line was counted lies between two ranges."""
        if stop - start > LINE_BREAK:
            return False
        try:
            gap = b"".join(content_blocks(self.context.input, info.path, info.size, start, stop))
        except Unreadable:
            return False
        return gap in (b"\n", b"\r", b"\r\n")


def _without_content(record: FileRecord) -> _Verdict:
    if record.state is State.COUNTED:
        return FileState.COUNTED, "it holds no rows"
    if record.state is State.QUARANTINED:
        return FileState.QUARANTINED, record.reason
    return FileState.LEFT_OUT, f"it was {record.state}"
