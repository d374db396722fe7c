"""What a new content has taken the place of, and whether a rotation explains that."""

from collections import defaultdict

from floodmark.log.records import Cause, Point, State
from floodmark.plan.comparing import is_long
from floodmark.plan.logs import Logs
from floodmark.plan.survey import Survey
from floodmark.plan.tracks import LIVE, Track
from floodmark.sources import names
from floodmark.sources.inspection import LONG


class Successions:
    def __init__(self, survey: Survey, logs: Logs) -> None:
        self._survey = survey
        self._logs = logs

    def overwritten_by(self, track: Track) -> list[Track]:
        """The contents that a held or dismissed one overwrote, as recorded."""
        return [self._survey.track_of(key) for key in track.content.replaces] if track.content else []

    def displaced(self, track: Track) -> list[Track]:
        """The contents that were at the track's paths before it."""
        return list(dict.fromkeys(old for old, _ in self._displaced(track)))

    def overwritten(self, track: Track) -> list[Track]:
        """The counted contents that it displaced, and that no rotation took away."""
        found = (old for old, path in self._displaced(track) if self._is_overwritten(track, old, path))
        return list(dict.fromkeys(found))

    def is_at_a_log(self, track: Track) -> bool:
        """Whether the track is the live file of a log, or of a path that a rotation has just made one."""
        path = track.file.path
        return bool(self.rotated_away(track, path)) or self._logs.is_log(path)

    def log_for(self, track: Track) -> str:
        """The log at one of whose paths the track is, if a rotation can have brought it there."""
        logs, file = self._logs, track.file
        if names.is_part(file.path):
            return ""
        displaced = self._displaced(track)
        if log := logs.log_of(file.path):
            return log if file.verdict.blank or logs.may_be_unseen(file.path) else ""
        for old, path in displaced:
            if self._has_moved(old, path) and not logs.is_archive(old, path):
                return path
            if logs.is_archive(old, path):
                return logs.family_of(old)
        is_known = displaced or self._survey.alike(file)
        return file.path if is_known and logs.is_log(file.path) else ""

    def rotated_away(self, track: Track, log: str) -> list[Track]:
        """The contents that were live at the log's path before the track, and went to other names."""
        displaced = (old for old, path in self._displaced(track) if path == log)
        return [old for old in displaced if self._has_moved(old, log) and not self._logs.is_archive(old, log)]

    def note_rotation(self, track: Track, log: str) -> None:
        track.log = log
        for old in self.rotated_away(track, log):
            old.log, track.rotated_in = log, True

    def cause_for(self, old: Track) -> Cause:
        assert old.content
        if old.content.state is State.ADOPTED and old.content.end is None:
            return Cause.ADOPTED
        if self._logs.is_log(old.path) and not self._survey.places(old):
            return Cause.GAP
        return Cause.ADOPTED if old.content.state is State.ADOPTED else Cause.OVERWRITTEN

    def mark_gaps(self) -> None:
        """Hold the newest unseen archive of a log if nothing links it to the lines that runs have seen."""
        survey, unseen = self._survey, defaultdict(list)
        for track in dict.fromkeys(survey.placed.values()):
            if (content := track.content) and content.hold and content.hold.cause is Cause.GAP:
                if track.is_held and not content.replaces:
                    track.doubt = Cause.GAP
            elif content is None and track.log not in ("", track.path):
                unseen[track.log].append(track)
        for log, tracks in unseen.items():
            live = survey.placed.get(log)
            if not (live and live.doubt) and self._has_gap(log):
                newest = max(tracks, key=lambda each: (not each.file.verdict.blank, each.file.info.mtime_ms))
                newest.doubt = Cause.GAP

    def _has_gap(self, log: str) -> bool:
        survey, logs, record = self._survey, self._logs, self._survey.draft.recorded_file(log)
        previous = logs.previous(log)
        if previous and not survey.places(previous):
            return bool(previous.content and previous.content.state in LIVE)
        if record is None or not any(logs.log_of(each.path) == log for each in survey.lost()):
            return False
        # Archives expire oldest first, so none is missing if one that runs have surely seen is still there.
        unseen = 0
        for path in logs.archives(log):
            track, info = survey.placed.get(path), survey.listing[path]
            if track is None or (track.content and not track.guessed):
                return False
            if info.mtime_ms <= record.seen.mtime_ms:
                return False
            if track.content:
                unseen += track is previous or track.length > (track.content.end or Point(0, "")).offset
            else:
                unseen += bool(info.file_id) or not track.file.verdict.blank
        return unseen > 1

    def _displaced(self, track: Track) -> list[tuple[Track, str]]:
        """The contents whose place the track's files have taken, each with the path where that happened."""
        survey, found = self._survey, []
        for old in self.overwritten_by(track) if track.is_held else ():
            found.append((old, self._path_lost(track, old)))
        for file in track.files:
            record = survey.draft.recorded_file(file.path)
            key = record and (record.content or record.former)
            if key and key != track.id:
                old = survey.track_of(key)
                found.append((old, file.path))
                for each in self.overwritten_by(old):
                    if not self._took_its_gap_along(old, each, track):
                        found.append((each, self._path_lost(old, each)))
        return [(old, path) for old, path in found if old.content and old.content.state is not State.REPLACED]

    def _took_its_gap_along(self, held: Track, lost: Track, track: Track) -> bool:
        """Whether `held` came after a gap in its log, and a rotation has since taken it away.

        The gap then does not concern `track`, which follows it. Otherwise every later day would be held too.
        """
        assert held.content
        if self.cause_for(lost) is not Cause.GAP or not self._has_moved(held, self._path_lost(held, lost)):
            return False
        hold = held.content.hold
        return bool(hold and hold.cause is Cause.GAP) or not self._begins_alike(track, held)

    @staticmethod
    def _path_lost(track: Track, old: Track) -> str:
        """The path that a held content took from an older one."""
        assert track.content
        assert old.content
        had = {*old.content.paths, *old.content.names}
        shared = (path for path in (*track.content.names, *track.content.paths) if path in had)
        return next(shared, old.content.path)

    def _has_moved(self, old: Track, path: str) -> bool:
        """Whether the content went to another name that is not a backup's, even if that is gone by now."""
        assert old.content
        places, record = self._survey.places(old), self._survey.draft.recorded_file(path)
        if not places and not (record and record.content == old.id and not record.gone):
            places = [old.content.path]
        return any(each != path and not names.is_backup(each) for each in places)

    def _is_overwritten(self, track: Track, old: Track, path: str) -> bool:
        assert old.content
        survey, logs, file = self._survey, self._logs, track.file
        record = survey.draft.recorded_file(path)
        if old.content.state not in LIVE:
            return False
        # A blank file has already taken its place without a hold.
        is_former = record is not None and not record.content and record.former == old.id
        if logs.is_archive(old, path):
            if is_former or file.verdict.blank or self._has_moved(old, path):
                return False
            if track.is_held and old not in self.overwritten_by(track):
                return False
            return not self._may_have_expired(track, old, path)
        if not self._has_moved(old, path):
            return not (is_former and not names.is_backup(old.path))
        # At a path's first rotation, this may be a correction beside its backup.
        return not old.content.rotated_in and self._begins_alike(track, old)

    def _may_have_expired(self, track: Track, old: Track, path: str) -> bool:
        survey, logs = self._survey, self._logs
        log = logs.log_of(path) or logs.family_of(old)
        if logs.previous(log):
            return True
        live = survey.bound(log)
        is_unknown = live is None or live.gone or survey.track_of(live.content).is_held
        # A fresh log that begins with all of a short one cannot be told from it.
        is_unknown |= bool(live and live.end and live.end.offset <= LONG and survey.shown_at(log))
        return is_unknown and not self._begins_alike(track, old)

    def _begins_alike(self, track: Track, old: Track) -> bool:
        found = self._survey.compare(track.file, old)
        return found is not None and is_long(track.file, found)
