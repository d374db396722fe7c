"""Decide what a content's files add to the results: all, their growth, or nothing for now."""

from msgspec.structs import replace

from floodmark.core.plan import reasons
from floodmark.core.plan.decisions import Action, Reader, Situation
from floodmark.core.plan.draft import Draft
from floodmark.core.plan.matching import Track
from floodmark.core.plan.withdrawal import Withdrawal
from floodmark.input.digests import Mark
from floodmark.input.inspection import Inspection
from floodmark.input.names import related
from floodmark.input.reader import Wait
from floodmark.records import Cause, Content, Hold, State

QUIET_MS = 60_000
"""After this long, an unfinished last line is taken to be whole."""


class Counting:
    def __init__(self, situation: Situation, draft: Draft, reader: Reader, withdrawal: Withdrawal) -> None:
        self._situation = situation
        self._policy = situation.policy
        self._draft = draft
        self._reader = reader
        self._withdrawal = withdrawal

    def decide(self, track: Track, lead: Inspection) -> None:
        content = self._draft.content(track.id)
        if content.state is State.HELD:
            self._draft.identify(track.id, lead, lead.end, crowded=track.crowded)
            self._admit(self._draft.content(track.id), lead)
        elif content.end and lead.length > content.end.offset:
            if content.state is not State.FORGOTTEN:
                self._grow(track, content, lead)
            elif lead.verdict.fault:
                self._draft.retire(content.id)
                self._draft.put_without_content(
                    lead.info, State.QUARANTINED, Action.QUARANTINE, lead.verdict.fault
                )
            else:
                self.count_whole(content.id, lead, Action.COUNT, "it changed after it was forgotten")
        elif content.hold and self._shrank(content, lead):
            # What was counted has been put back in place of the growth that was held.
            self._draft.amend(content.id, hold=None)
            self._draft.tell(lead.path, Action.KEEP, "")

    def _shrank(self, content: Content, file: Inspection) -> bool:
        """Whether the file had more of the content before, and no other file has more now."""
        before = self._draft.recorded_file(file.path)
        others = [self._draft.file(path) for path in content.paths if path != file.path]
        if any(each and each.end and each.end.offset > file.length for each in others):
            return False
        return bool(
            before and before.content == content.id and before.end and before.end.offset > file.length
        )

    def count_whole(
        self, key: str, file: Inspection, action: Action, reason: str, stop: Mark | None = None
    ) -> None:
        draft, stop = self._draft, stop or file.end
        assert stop
        draft.amend(key, state=State.COUNTED, hold=None, replaces=(), in_quotes=bool(stop.quotes % 2))
        draft.identify(key, file, stop)
        if file.verdict.blank:
            draft.retire(key)
            draft.put_without_content(file.info, State.COUNTED, action, reason or reasons.NO_ROWS)
            draft.note_headings(file)
            return
        if stop.offset:
            draft.count(key, file, 0, stop.point, stop.lines + stop.in_line)
        draft.tell(file.path, action, reason)

    def replace(
        self, key: str, file: Inspection, reason: str, old: tuple[str, ...], *, asked: bool = False
    ) -> None:
        """Count the file whole in place of its own ranges and those of the `old` contents."""

        def grant() -> None:
            for each in old:
                self._draft.retire(each)
            self.count_whole(key, file, Action.REDO if ranges else Action.COUNT, reason if ranges else "")

        def refuse(cause: str) -> None:
            self.hold(key, file, Cause.BLOCKED, f"{reason}, but {cause}")

        ranges = self._withdrawal.ranges_of(key, *old)
        self._withdrawal.wish(ranges, grant, None if asked else refuse)

    def hold(
        self, key: str, file: Inspection, cause: Cause, detail: str = "", *, asked: bool = False
    ) -> None:
        """Only a new cause is news, so that a held log that keeps growing does not fail every run."""
        draft, record = self._draft, self._draft.recorded_file(file.path)
        cause = Cause.MISMATCH if cause is Cause.UNSOUND and file.verdict.mismatch else cause
        before = draft.content(key).hold
        if before is None and record and record.content and draft.recorded(record.content).end is None:
            before = draft.recorded(record.content).hold
        if before and before.cause is cause and not asked:
            draft.amend(key, hold=replace(before, detail=detail))
            if file.path in draft.actions and draft.content(key).paths == (file.path,) and record:
                draft.actions[file.path] = Action.KEEP
        else:
            content = draft.amend(key, hold=Hold(cause, draft.batch, detail))
            draft.tell(file.path, Action.HOLD, reasons.held(content))

    def _admit(self, content: Content, file: Inspection) -> None:
        """For a content of which nothing is counted yet."""
        draft, key = self._draft, content.id
        # If the old version has turned up under another name, it was rotated and not overwritten.
        old = () if any(draft.content(each).paths for each in content.replaces) else content.replaces
        if file.verdict.fault and (old or content.hold or file.verdict.mismatch):
            self.hold(key, file, Cause.UNSOUND, file.verdict.fault)
        elif old and self._policy.on_change == "hold":
            adopted = draft.content(old[0]).state is State.ADOPTED
            self.hold(key, file, Cause.ADOPTED if adopted else Cause.OVERWRITTEN)
        elif old and self._policy.on_change == "replace":
            draft.amend(key, apart=any(draft.content(each).apart for each in old))
            if content.duplicate and content.duplicate.original in old:
                draft.amend(key, duplicate=None)
            self.replace(key, file, "it was corrected", old)
        elif content.duplicate and self._policy.on_duplicate == "hold":
            self.hold(key, file, Cause.DUPLICATE, f"it {reasons.likeness(content)}")
        elif content.duplicate and self._policy.on_duplicate == "skip":
            overlap = self._reader.mark(file.info, content.duplicate.overlap).point
            draft.tell(file.path, Action.FOLLOW, f"it {reasons.likeness(content)}, which is counted once")
            skipped = draft.amend(key, state=State.DISMISSED, end=overlap, hold=None, duplicate=None)
            self.decide(Track(key, skipped), file)
        else:
            self._count_new(content, file, "it is new data under an old name" if old else "")

    def _count_new(self, content: Content, file: Inspection, reason: str) -> None:
        before, stop = self._draft.recorded_file(file.path), None
        if (
            self._policy.ranges
            and file.verdict.takes_ranges
            and before
            and before.state is State.COUNTED
            and not before.gone
        ):
            # It was seen while it had no rows, so this is its growth.
            stop = self._stop(Track(content.id, content, [file]), content, file)
        self.count_whole(content.id, file, Action.COUNT, reason, stop)
        if content.duplicate or content.twin:
            self._draft.warnings.append(f"{file.path} {reasons.likeness(content)}; both count")

    def _grow(self, track: Track, content: Content, file: Inspection) -> None:
        if file.verdict.changes_layout:
            content = self._draft.amend(content.id, changes_layout=True)
        if file.verdict.fault:
            self.hold(content.id, file, Cause.UNSOUND, file.verdict.fault)
        elif self._policy.ranges and file.verdict.takes_ranges and not content.changes_layout:
            self._count_growth(track, content, file)
        elif content.state is State.COUNTED or self._policy.on_change != "hold":
            self._draft.amend(content.id, apart=True)
            self.replace(content.id, file, "it has grown, and the job needs it whole", ())
        else:
            self.hold(content.id, file, Cause.ADOPTED, content.state.value)

    def _count_growth(self, track: Track, content: Content, file: Inspection) -> None:
        assert content.end
        assert file.end
        assert file.whole_lines
        draft, key, at = self._draft, content.id, self._reader.mark(file.info, content.end.offset)
        same_line = at.in_line and file.whole_lines.offset <= at.offset
        stop = file.end if same_line else self._stop(track, content, file)
        if stop.offset <= at.offset:
            return
        line = self._reader.line_at(file.info, at.offset) if at.last_byte not in b"\n" else None
        half = line if line and at.in_line and line.rest else None
        lines, quotes = stop.lines + stop.in_line - at.lines, stop.quotes - at.quotes

        def count(start: int, lines: int, in_quotes: bool) -> None:
            draft.amend(key, state=State.COUNTED, hold=None, in_quotes=in_quotes)
            draft.identify(key, file, stop)
            if start < stop.offset:
                draft.count(key, file, start, stop.point, max(1, lines))
            draft.tell(file.path, Action.REDO, reasons.GREW)

        def go_on(cause: str = "") -> None:
            start = at.offset
            if line and (at.in_line or (line.ending, line.rest) == (b"\n", 0)):
                start += line.rest + len(line.ending)
            count(start, lines - (start > at.offset), bool(quotes % 2))
            if half:
                self._report(file, reasons.CONTINUED, half.text, f", and {cause}" if cause else "")

        was_in_quotes = bool(at.quotes % 2) if content.in_quotes is None else content.in_quotes
        ranges = self._withdrawal.ranges_of(key) if half or was_in_quotes else []
        if last := [each for each in ranges if each[1].end.offset == at.offset]:
            first, earlier = last[0][1].start, last[0][1].lines - at.in_line
            in_quotes = was_in_quotes != bool(quotes % 2)
            self._withdrawal.wish(last, lambda: count(first, earlier + lines, in_quotes), go_on)
        else:
            go_on()

    def _stop(self, track: Track, content: Content, file: Inspection) -> Mark:
        """Where the growth that can be counted now ends."""
        assert file.end
        assert file.whole_lines
        if not file.end.in_line:
            return file.end
        was = track.content.path if track.content else file.path
        if content.reported == file.length:
            return file.whole_lines
        if was != file.path and related(file.path, was):
            # The content's end stays before the line, so it still counts if its writer finishes it.
            self._draft.amend(content.id, reported=file.length)
            self._report(
                file, reasons.UNFINISHED, self._reader.line_at(file.info, file.whole_lines.offset).text
            )
        elif abs(self._situation.now_ms - file.info.mtime_ms) >= QUIET_MS:
            return file.end
        else:
            same = (each.path for each in track.files if each.length == file.length)
            self._draft.waiting |= dict.fromkeys(same, Wait.UNFINISHED)
        return file.whole_lines

    def _report(self, file: Inspection, reason: str, text: bytes, more: str = "") -> None:
        self._draft.half_lines.append((file.path, reason, text))
        self._draft.notes[file.path] = note = f"one line is not counted: it was {reason}{more}"
        self._draft.warnings.append(f"{file.path}: {note}")
