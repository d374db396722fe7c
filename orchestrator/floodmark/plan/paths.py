"""Record which content each path holds now, and what became of the contents that left one."""

from collections import defaultdict
from collections.abc import Collection

from msgspec.structs import replace

from floodmark.log.records import Cause, Content, Duplicate, FileRecord, Point, State
from floodmark.plan.decisions import Action
from floodmark.plan.survey import Survey
from floodmark.plan.tracks import Likeness, Track
from floodmark.sources.digests import SHORT
from floodmark.sources.inspection import Inspection
from floodmark.sources.reader import Wait
from floodmark.storage.base import FileInfo


class Paths:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._situation = survey.situation
        self._draft = survey.draft
        self.renamed: dict[str, str] = {}
        """The new path of each file that has left the listing."""
        self.without_content: list[Inspection] = []
        """The blank and the unsound files that overwrote nothing."""

    def record(self, decided: Collection[Track]) -> list[Track]:
        """Returns the other tracks that have files. A new content is left HELD, with no hold yet."""
        survey, draft = self._survey, self._draft
        tracks = [track for track in dict.fromkeys(survey.placed.values()) if track not in decided]
        for track in tracks:
            if track.waits:
                draft.waiting |= {file.path: Wait.COPY for file in track.files}
        tracks = [track for track in tracks if not track.waits]
        leaving = self._leaving()
        for key in dict.fromkeys([*leaving, *(track.id for track in tracks if track.content)]):
            self._follow(survey.track_of(key), leaving.get(key, []))
        for record in self._situation.absent:
            if record.path not in draft.files:
                draft.put(replace(record, batch=draft.batch, gone=True), Action.GONE)
        for track in tracks:
            self._displace(track)
        for key in leaving:
            self._end_needless_hold(survey.track_of(key))
        self.without_content = [
            file for track in tracks if self._is_no_content(track) for file in track.files
        ]
        tracks = [track for track in tracks if not self._is_no_content(track)]
        for track in tracks:
            if track.content is None:
                self._begin(track)
        for track in tracks:
            self._note_findings(track)
        self._note_logs()
        return tracks

    def _note_logs(self) -> None:
        for track in self._survey.tracks.values():
            if track.log and track.content:
                self._draft.amend(track.id, log=track.log)

    def note_copies(self) -> None:
        """Keep the digest of each copy of a log, which proves it a copy once the log is truncated."""
        for track in dict.fromkeys(self._survey.placed.values()):
            original = self._original(track)
            if track.doubt is Cause.COPY and original and (end := track.file.end_point):
                log = self._draft.content(original.track.id)
                if log.end and end.offset == original.agreed < log.end.offset:
                    points = {point.offset: point for point in log.points}
                    points.setdefault(end.offset, Point(end.offset, end.digest[:SHORT]))
                    self._draft.amend(log.id, points=tuple(points[offset] for offset in sorted(points)))

    def _original(self, track: Track) -> Likeness | None:
        """What the track repeats, unless that is a file which gets no content, such as an unsound one."""
        other = track.original.track if track.original else None
        return track.original if other and (other.content or other.id in self._draft.contents) else None

    def _is_no_content(self, track: Track) -> bool:
        """Whether the track gets no content on record.

        An unsound file gets one only if it is held or forgotten, so that it stays out under any name.
        """
        if track.content or track.replaces or track.sweeps or track.doubt in (Cause.COPY, Cause.GAP):
            return False
        file = track.file
        kept = file.end and (file.verdict.mismatch or self._situation.request.forget.names(file.path))
        return bool((file.verdict.fault and not kept) or file.verdict.blank)

    def _leaving(self) -> dict[str, list[FileRecord]]:
        """By content, the records of the paths that it is now known to have left."""
        survey, found = self._survey, defaultdict(list)
        for record in self._situation.absent:
            if record.content:
                found[record.content].append(record)
        for path in survey.due:
            if (before := survey.bound(path)) and not before.gone:
                track, now = survey.track_of(before.content), survey.placed.get(path)
                if survey.has_left(path, track) and ((now and not now.waits) or track.arrivals):
                    found[before.content].append(before)
        return found

    def _follow(self, track: Track, leaving: list[FileRecord]) -> None:
        draft, content, arrivals = self._draft, track.content, track.arrivals
        assert content
        left = [record.path for record in leaving]
        paths = [*(path for path in content.paths if path not in left), *arrivals]
        if content.end and track.length > content.end.offset:
            # The file that has grown is the continuation, and messages name that one.
            grown = {file.path for file in track.files if file.length == track.length}
            paths.sort(key=lambda path: path not in grown)
        now = draft.set_paths(track.id, paths)
        if left or not content.paths:
            reason = f"moved from {left[0] if left else content.path}"
        else:
            skipped = ', which `on_duplicate = "skip"` counts once' if track.skipped else ""
            reason = f"it holds the same content as {content.path}{skipped}"
        for file in track.files:
            self._bind(file.info, now, file.end_point, reason)
        for info in track.unread:
            self._bind(info, now, next((record.end for record in leaving), now.end), reason)
        for record in leaving if arrivals else ():
            if record.path not in self._situation.listing:
                self.renamed[record.path] = arrivals[0]
            # A file that has come to the path gets its own record.
            if (taker := self._survey.placed.get(record.path)) is None or taker.waits:
                moved = f"moved to {arrivals[0]}"
                draft.put_without_content(record.seen, State.MOVED, None, moved, gone=True)
        if not now.paths and not now.hold and now.end:
            for record in leaving:
                if record.end and now.end.offset < record.end.offset != now.reported:
                    draft.warnings.append(
                        f"{record.path} went while its last line was unfinished; it is not counted"
                    )

    def _bind(self, info: FileInfo, content: Content, end: Point | None, reason: str) -> None:
        draft, before = self._draft, self._draft.recorded_file(info.path)
        own = before if before and before.content == content.id else None
        born = self._survey.reader.born(info)
        if info.path == content.path:
            draft.amend(content.id, file_id=info.file_id, mtime_ms=info.mtime_ms)
        if info.path in self._situation.waiting:
            if own and not own.gone:
                return
            # Not quite the listed file, so that it is looked at again when it has stopped waiting.
            info = replace(info, stamp="")
        if own is None:
            draft.put(FileRecord(draft.batch, info, content.id, end, reason=reason, born=born), Action.FOLLOW)
        elif (own.seen, own.gone) != (info, False):
            now = replace(own, batch=draft.batch, seen=info, end=end or own.end, gone=False, born=born)
            draft.put(now, Action.KEEP)

    def _displace(self, track: Track) -> None:
        """Deal with the contents that were at the track's paths, and are in no file now."""
        draft = self._draft
        for before in filter(None, (self._survey.bound(file.path) for file in track.files)):
            old = draft.content(before.content)
            if old.id == track.id or old.paths or old.state is State.REPLACED:
                continue
            if old.state is State.HELD and old.hold:
                unread = old.end is None or old.hold.cause in (Cause.UNSOUND, Cause.MISMATCH)
                if track.id in old.replaces or unread or not (old.end and old.end.offset):
                    draft.retire(old.id)
            if old.id not in (*track.replaces, *track.sweeps):
                draft.amend(old.id, expired=True)

    def _end_needless_hold(self, track: Track) -> None:
        """A held file has turned out to hold the content that it seemed to repeat, or to overwrite."""
        survey, content = self._survey, self._draft.content(track.id)
        if content.state is not State.HELD or content.paths:
            return
        keys = [*content.replaces, *([content.duplicate.original] if content.duplicate else [])]
        files = [file for key in keys for file in survey.track_of(key).files]
        files += [survey.files[path] for path in content.names[-1:] if path in survey.files]
        for file in files:
            taker = survey.placed.get(file.path)
            is_taken = taker and not (taker.is_new and taker.doubt) and file.path in taker.arrivals
            if is_taken and survey.comparer.holds(file, content.end, content.points):
                self._draft.retire(content.id)
                return

    def _begin(self, track: Track) -> None:
        draft, lead = self._draft, track.file
        files = [lead, *(file for file in track.files if file is not lead)]
        draft.contents[track.id] = Content(
            track.id,
            draft.batch,
            State.HELD,
            paths=tuple(file.path for file in files),
            file_id=lead.info.file_id,
            mtime_ms=lead.info.mtime_ms,
        )
        for file in files:
            reason = "" if file is lead else f"it holds the same content as {lead.path}"
            born = self._survey.reader.born(file.info)
            record = FileRecord(draft.batch, file.info, track.id, file.end_point, reason=reason, born=born)
            draft.put(record, Action.FOLLOW)

    def _note_findings(self, track: Track) -> None:
        if not track.is_judged:
            return
        original, duplicate, twin = self._original(track), None, ""
        if original and track.doubt:
            duplicate = Duplicate(original.track.id, original.track.path, original.agreed, original.is_proved)
        elif original:
            twin = original.track.path
        self._draft.amend(track.id, duplicate=duplicate, twin=twin)
        if track.is_new:
            self._draft.amend(track.id, replaces=track.replaces, log=track.log, rotated_in=track.rotated_in)
