"""Decide what a content's files add to the results: all, their growth, or nothing for now."""

from msgspec.structs import replace

from floodmark.log.records import Cause, Content, Hold, State
from floodmark.plan import reasons
from floodmark.plan.decisions import QUIET_MS, Action, Reader, Situation
from floodmark.plan.draft import Draft
from floodmark.plan.tracks import Track
from floodmark.plan.withdrawal import Withdrawal
from floodmark.sources import names
from floodmark.sources.digests import Mark
from floodmark.sources.inspection import Inspection
from floodmark.sources.reader import Wait


class Counting:
    def __init__(self, situation: Situation, draft: Draft, reader: Reader, withdrawal: Withdrawal) -> None:
        self._situation = situation
        self._policy = situation.policy
        self._draft = draft
        self._reader = reader
        self._withdrawal = withdrawal
        self._corrections: dict[tuple[str, ...], list[tuple[str, Inspection, str]]] = {}
        """By the contents that they replace. The parts of a folder replace the old ones all together."""

    def decide(self, track: Track, lead: Inspection) -> None:
        content = self._draft.content(track.id)
        if content.state is State.HELD:
            self._draft.identify(track.id, lead, lead.end)
            if track.is_judged:
                self._admit(track, self._draft.content(track.id), lead)
        elif track.doubt and self._policy.on_duplicate != "count":
            self.hold(track.id, lead, Cause.DUPLICATE, f"it {reasons.likeness(content, lead.length)}")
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
        own = self._withdrawal.ranges_of(key)
        if old in self._corrections and not own:
            self._corrections[old].append((key, file, reason))
            return
        ranges, files = own + self._withdrawal.ranges_of(*old), [(key, file, reason)]
        if old:
            self._corrections[old] = files

        def grant() -> None:
            for each in old:
                self._draft.supersede(each)
            for key, file, reason in files:
                self.count_whole(key, file, Action.REDO if ranges else Action.COUNT, reason if ranges else "")

        def refuse(cause: str) -> None:
            for key, file, reason in files:
                self.hold(key, file, Cause.BLOCKED, f"{reason}, but {cause}")

        self._withdrawal.ask(ranges, grant, None if asked else refuse)

    def hold(
        self, key: str, file: Inspection, cause: Cause, detail: str = "", *, asked: bool = False
    ) -> None:
        """Hold a content.

        The user hears of it only if the cause is new, so that a held log that keeps growing does not fail
        every run.
        """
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

    def _admit(self, track: Track, content: Content, file: Inspection) -> None:
        """Count, skip or hold a content of which nothing is counted yet.

        The settings decide where the rules left a doubt.
        """
        draft, key, doubt, policy = self._draft, content.id, track.doubt, self._policy
        old = track.overwrote
        changed = doubt not in (None, Cause.COPY, Cause.DUPLICATE)
        if file.verdict.fault and doubt is not Cause.COPY:
            self.hold(key, file, Cause.UNSOUND, file.verdict.fault)
        elif doubt is Cause.COPY or (
            doubt
            and changed
            and policy.on_change != "add"
            and (policy.on_change == "hold" or doubt is Cause.GAP)
        ):
            self.hold(key, file, doubt)
        elif content.duplicate and policy.on_duplicate != "count" and doubt is not Cause.REWRITTEN:
            self.hold(key, file, Cause.DUPLICATE, f"it {reasons.likeness(content, file.length)}")
        elif old and policy.on_change == "replace":
            draft.amend(key, apart=any(draft.content(each).apart for each in track.replaces), duplicate=None)
            self.replace(key, file, "it was corrected", old)
        else:
            if doubt is Cause.GAP:
                draft.warnings.append(f"{file.path}: {reasons.GAP}")
            self._count_new(content, file, "it is new data under an old name" if track.replaces else "")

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
            draft.tell(file.path, Action.GROW, "")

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
            self._withdrawal.ask(last, lambda: count(first, earlier + lines, in_quotes), go_on)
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
        if names.rotation_of(file.path, was) or names.are_packed_and_unpacked(file.path, was):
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
