"""Which file is which. These are the rules of docs/architecture.md, one function for each.

Each rule is tried on the whole listing before the next, and the first that fits decides. The first three find
the files that continue a known content. The others judge what is left, and the files that are held.
"""

from floodmark.log.records import Cause, FileRecord, State
from floodmark.plan.comparing import is_long, repeats
from floodmark.plan.decisions import QUIET_MS
from floodmark.plan.logs import Logs
from floodmark.plan.moves import Moves, Sign
from floodmark.plan.parts import Parts
from floodmark.plan.successions import Successions
from floodmark.plan.survey import Survey
from floodmark.plan.tracks import Fit, Likeness, Track
from floodmark.plan.versions import Versions
from floodmark.sources import names
from floodmark.sources.inspection import Inspection
from floodmark_tasks.content import is_compressed


class Rules:
    def __init__(self, survey: Survey, parts: Parts) -> None:
        self._survey = survey
        self._situation = survey.situation
        self._parts = parts
        self._logs = Logs(survey)
        self._versions = Versions(survey)
        self._successions = Successions(survey, self._logs)

    def apply(self) -> None:
        """A held file is followed last, so that its hold ends if it fits a counted content after all."""
        survey = self._survey
        survey.find_strangers(self._logs.log_of)
        self._follow(held=False)
        while survey.reopen([each for each in survey.tracks.values() if each.content and each.arrivals]):
            self._follow(held=False)
        self._follow(held=True)
        tracks = self._to_judge()
        for track in tracks:
            track.is_judged = True
        tracks = [track for track in tracks if track.file.path not in survey.strangers]
        for rule in (self.copy_of_a_log, self.rotated_in, self.overwritten, self.duplicate):
            tracks = [track for track in tracks if not rule(track)]
        for track in tracks:
            self.anything_else(track)
        self._successions.mark_gaps()

    def same_file(self, held: bool) -> None:
        """Rule 1. The file holds a content and has its id, or lies beside it with other compression."""
        survey = self._survey
        for file in sorted(survey.unplaced(), key=lambda each: not self._has_its_own_id(each)):
            for record in survey.with_id(file):
                track = survey.track_of(record.content)
                if track.is_held == held and self._has_id(file, record) and self._continues(file, record):
                    survey.place(file, track)
                    is_sure = survey.reader.born(file.info) or file.info.mtime_ms == record.seen.mtime_ms
                    track.guessed = not is_sure and bool(record.end and record.end.offset < file.long_from)
                    break
        for file in survey.unplaced():
            beside = (path for path in names.compressed_forms(file.path) if path in survey.listing)
            tracks = [survey.track_of(record.content) for record in filter(None, map(survey.bound, beside))]
            for track in (*tracks, *survey.alike(file)):
                if (
                    file.path in survey.placed
                    or track.is_held != held
                    or not survey.is_other_form(file, track)
                ):
                    continue
                if (found := survey.compare(file, track)) and found.is_proved:
                    survey.place(file, track)

    def moved(self, held: bool) -> None:
        """Rule 2. The file holds, or is inside, a content that has just left its path for no other file."""
        survey, moves = self._survey, Moves(self._survey, self._logs)
        possible, placed = moves.possible(survey.unplaced(), held=held), -1
        # One move can make way for another, as when each archive takes the next one's name.
        while placed < (placed := len(survey.placed)):
            for move in filter(moves.still_fits, possible):
                track = move.departure.track
                survey.place(move.file, track)
                track.guessed = move.sign is not Sign.MTIME and not is_long(move.file, move.likeness)

    def same_path(self, held: bool) -> None:
        """Rule 3. The file holds the content that the last listing showed at its path."""
        survey = self._survey
        for file in survey.unplaced():
            record = survey.shown_at(file.path) or self._restored(file)
            if record is None or file.path in survey.placed or self._parts.is_rewritten(file.path):
                continue
            shown = survey.track_of(record.content)
            put_back = self._successions.overwritten_by(shown) if file.end_point != record.end else ()
            for track in (shown, *put_back):
                if track.is_held == held and self._is_put_again(file, record, track):
                    survey.place(file, track)
                    track.guessed = track.length < file.long_from and file.info != record.seen
                    break

    def copy_of_a_log(self, track: Track) -> bool:
        """Rule 4. The file is a copy of a live log, or of an archive under its next name."""
        file = track.file
        if not track.is_new or file.verdict.blank or not file.end:
            return False
        track.original = self._copied_log(track) or self._copied_archive(track)
        if track.original is None:
            return False
        young = abs(self._situation.now_ms - file.info.mtime_ms) < QUIET_MS
        if self._is_idle_day(file, track.original, young):
            track.original = None
            return False
        track.doubt = Cause.COPY
        track.waits = young and not track.is_held and not self._situation.request.names(file.path)
        return True

    def rotated_in(self, track: Track) -> bool:
        """Rule 5. The file is at a path of a log, and a rotation has taken away what was there."""
        successions = self._successions
        if not track.is_new or successions.overwritten(track) or self._stands(track):
            return False
        log = successions.log_for(track)
        if not log or any(self._is_no_banner(track, log, each) for each in self._originals(track)):
            return False
        successions.note_rotation(track, log)
        self._survey.publish(track)
        return True

    def overwritten(self, track: Track) -> bool:
        """Rule 6. The file has other content at a known path, or is a part of a folder that was rewritten."""
        if not track.is_new:
            return False
        file, old, policy = track.file, self._successions.overwritten(track), self._situation.policy
        track.sweeps = self._parts.swept(file.path)
        if not (old or track.sweeps):
            return False
        found = self._survey.compare(file, old[0]) if old else None
        repeats_it = found and found.holds and not names.is_part(file.path) and policy.on_change == "hold"
        if repeats_it and (self._survey.shown_at(file.path) is None or self._stands(track)):
            # The same bytes are back after an absence, which the next rule is about.
            return False
        track.replaces = (
            *(each.id for each in old),
            *([] if track.sweeps else self._parts.take_gone(file.path)),
        )
        track.doubt = Cause.REWRITTEN if track.sweeps else self._successions.cause_for(old[0])
        copies = (each for each in self._originals(track) if each.is_proved and each.track.path != file.path)
        track.original = next((each for each in copies if each.track not in old), None)
        self._survey.publish(track)
        return True

    def duplicate(self, track: Track) -> bool:
        """Rule 7. The file repeats over two lines or over 1 KiB of another content, or is named after it."""
        survey, file = self._survey, track.file
        # Its owner may have unpacked an archive that could not be read before, whatever its size.
        retried = self._situation.retried.names(file.path)
        equal = (each for each in self._likenesses(track) if each.fit is Fit.EQUAL) if retried else ()
        found = next(iter([*self._originals(track), *equal]), None) or self._named_after(track)
        if found is None:
            survey.publish(track)
            return False
        unpacked = retried and found.fit in (Fit.EQUAL, Fit.INSIDE)
        skips = self._situation.policy.on_duplicate == "skip" and not self._situation.request.names(file.path)
        if (unpacked or skips) and track.is_new and found.is_proved and not self._is_in_doubt(found.track):
            files, track.files = track.files, []
            found.track.skipped = skips
            for each in files:
                survey.place(each, found.track)
        else:
            track.doubt, track.original = Cause.DUPLICATE, found
            survey.publish(track)
        return True

    def anything_else(self, track: Track) -> None:
        """Rule 8. The file is new. A hold stands, though, if only its evidence has gone."""
        content = track.content
        if content and content.hold and content.duplicate and self._stands(track):
            original = self._survey.track_of(content.duplicate.original)
            track.doubt = Cause.COPY if content.hold.cause is Cause.COPY else Cause.DUPLICATE
            track.original = Likeness(original, Fit.BEGINS_ALIKE, content.duplicate.overlap)
        elif track.is_new:
            equal = (each for each in self._likenesses(track) if each.fit is Fit.EQUAL)
            track.original = next((each for each in equal if not self._logs.family_of(each.track)), None)

    def _follow(self, *, held: bool) -> None:
        for rule in (self.same_file, self.moved, self.same_path):
            rule(held)

    def _to_judge(self) -> list[Track]:
        """The oldest first, since a later file is the one that repeats an earlier."""
        survey, waiting = self._survey, self._situation.waiting
        ready = [file for path, file in survey.files.items() if path in survey.due and path not in waiting]
        ready.sort(key=lambda file: (file.info.mtime_ms, len(file.path), file.path))
        tracks = dict.fromkeys(survey.placed.get(file.path) or survey.begin(file) for file in ready)
        return [track for track in tracks if track.is_new or self._has_outgrown_chance(track)]

    def _has_outgrown_chance(self, track: Track) -> bool:
        """Whether a file was counted while it was too short to be told from a copy, and is now longer."""
        content, file = track.content, track.file
        if not (content and content.end and content.state is State.COUNTED):
            return False
        if content.duplicate and not content.hold:
            return False
        was_short = content.end.offset < min(file.long_from, file.length)
        return was_short and not content.log and not self._logs.family_of(track)

    def _has_its_own_id(self, file: Inspection) -> bool:
        record = self._survey.bound(file.path)
        return record is not None and record.seen.file_id == file.info.file_id

    def _has_id(self, file: Inspection, record: FileRecord) -> bool:
        """An inode alone is no id, since a rotation reuses inodes all the time."""
        survey, info = self._survey, file.info
        born = survey.reader.born(info)
        if born and (record.born or born == info.file_id):
            return born in (record.born, info.file_id)
        if info.mtime_ms == record.seen.mtime_ms:
            return True
        is_archive = self._logs.is_archive(survey.track_of(record.content), record.path)
        return info.path == record.path and not is_archive and survey.shown_at(info.path) is not None

    def _continues(self, file: Inspection, record: FileRecord) -> bool:
        """Whether the file holds the record's content, or all that the record's file had of it."""
        survey, track = self._survey, self._survey.track_of(record.content)
        if file.path in survey.placed or not track.content or track.content.state is State.REPLACED:
            return False
        if record.end and file.length > record.end.offset and self._parts.just_gone(file.path):
            # The parts of a folder have been compacted into its first.
            return False
        found = survey.compare(file, track, record.end)
        if not (found and found.is_proved):
            return False
        return (
            found.holds
            or survey.comparer.holds(file, record.end)
            or survey.comparer.holds(file, track.content.end)
        )

    def _restored(self, file: Inspection) -> FileRecord | None:
        """The record of a file that went, if one with the same mtime is back at its path."""
        record = self._survey.bound(file.path)
        return record if record and record.gone and record.seen.mtime_ms == file.info.mtime_ms else None

    def _is_put_again(self, file: Inspection, record: FileRecord, track: Track) -> bool:
        survey, logs, path = self._survey, self._logs, file.path
        if not all(map(names.is_backup, track.arrivals)):
            return False
        own = track.id == record.content
        if own and not self._continues(file, record):
            return False
        found = survey.compare(file, track, record.end if own else None)
        if not (found and (own or found.holds)):
            return False
        if logs.is_archive(track, path):
            same_inode = 0 != file.info.file_id == record.seen.file_id and not is_compressed(path)
            unchanged = found.fit is not Fit.LONGER or same_inode
            is_out_of_order = logs.is_surely_unseen(path) or logs.must_have_expired(track, path)
            return is_long(file, found) or (unchanged and not is_out_of_order)
        is_log = names.is_named_like_a_log(path) or logs.is_log(path)
        return (
            track.is_held or file.info == record.seen or is_log or self._situation.policy.on_change != "add"
        )

    def _copied_log(self, track: Track) -> Likeness | None:
        survey, logs, file = self._survey, self._logs, track.file
        named = logs.log_of(file.path)
        live = [each for each in survey.alike(file) if each.content and survey.places(each)]
        if named in survey.listing:
            record = survey.bound(named)
            own = survey.placed.get(named) or (survey.track_of(record.content) if record else None)
            live = [own, *live] if own and named in survey.places(own) else live
        for other in live:
            found = survey.compare(file, other) if other is not track and not other.is_held else None
            if not (found and found.is_proved and found.agreed > file.header):
                continue
            is_named = named in survey.places(other)
            if not is_named and (found.fit is Fit.LONGER or not logs.has_rotated(other.path)):
                continue
            if logs.is_archive(other) or self._successions.is_at_a_log(track):
                continue
            if other.content or is_long(file, found) or self._may_copy_new_log(file, other.file, found):
                return found
        return None

    def _is_idle_day(self, file: Inspection, found: Likeness, young: bool) -> bool:
        """Whether an archive has no more in common with its live log than a banner."""
        survey, log = self._survey, found.track.path
        if is_long(file, found) or log not in survey.listing or not self._logs.is_log(log):
            return False
        if found.holds and survey.listing[log].mtime_ms > file.info.mtime_ms:
            # The log was written after the archive and yet has no more, so it has begun afresh.
            return True
        shared = survey.reader.mark(file.info, found.agreed).point
        return not young and self._logs.begins_with(
            log, shared, other_than=(found.track, survey.placed[file.path])
        )

    def _may_copy_new_log(self, file: Inspection, log: Inspection, found: Likeness) -> bool:
        """For a short file beside a log that is new too, where an idle day would look the same."""
        survey, logs = self._survey, self._logs
        if found.fit is Fit.LONGER or is_compressed(file.path):
            return False
        if any(logs.is_newer(other, file.path) for other in logs.archives(log.path)):
            return False
        born, before = survey.reader.born(log.info), survey.draft.recorded_file(log.path)
        if born:
            return survey.reader.born(file.info) >= born
        return before is None or before.seen.file_id == log.info.file_id

    def _copied_archive(self, track: Track) -> Likeness | None:
        survey, logs, file = self._survey, self._logs, track.file
        log = logs.log_of(file.path)
        if not log or logs.may_be_unseen(file.path):
            return None
        earlier = (path for path in logs.archives(log) if (logs.steps(path, file.path) or 0) > 0)
        for record in filter(None, map(survey.bound, earlier)):
            other = survey.track_of(record.content)
            found = survey.compare(file, other) if record.path in survey.places(other) else None
            if not (found and found.is_proved and other is not track and found.agreed > file.header):
                continue
            if found.fit is not Fit.LONGER or file.info.mtime_ms != record.seen.mtime_ms:
                return found
        return None

    def _is_no_banner(self, track: Track, log: str, found: Likeness) -> bool:
        """Whether a file at one of a log's paths repeats more than the logs of a program have in common."""
        logs, file, other = self._logs, track.file, found.track
        family = logs.family_of(other)
        if not (logs.has_rotated(log) or logs.previous(log) or self._successions.rotated_away(track, log)):
            return family != log or is_long(file, found)
        if is_long(file, found) and file.path != log and other is logs.previous(log):
            # It may be a copy that was made before the log's last lines were written.
            return not self._survey.places(other)
        if not (found.is_proved and is_long(file, found)):
            return False
        if file.path == log or family not in ("", log):
            return not family
        return not (other.content and logs.is_archive(other) and self._survey.places(other))

    def _stands(self, track: Track) -> bool:
        """Whether the file is held for repeating a content that still counts, and has not grown since."""
        content = track.content
        if not (content and content.hold and content.duplicate and content.end and track.is_held):
            return False
        original = self._survey.track_of(content.duplicate.original)
        repeated = content.hold.cause in (Cause.DUPLICATE, Cause.COPY)
        return repeated and track.file.length == content.end.offset and _would_count(original)

    def _originals(self, track: Track) -> list[Likeness]:
        """The contents that the file repeats, the likeliest first."""
        survey, file = self._survey, track.file
        found = []
        for each in self._likenesses(track):
            content = each.track.content
            is_back = bool(content and each.holds and content.path == file.path and not content.paths)
            is_sibling = survey.places(each.track) and self._logs.family_of(track)
            may_be_banner = each.fit is not Fit.EQUAL and (is_sibling or not is_long(file, each))
            if may_be_banner and self._logs.is_archive(each.track):
                continue
            counted = (
                track.content.end.offset if track.content and track.content.end and not track.is_new else 0
            )
            if (is_back or repeats(file, each)) and not (counted and self._was_judged(file, each, counted)):
                found.append(each)
        return found

    def _named_after(self, track: Track) -> Likeness | None:
        earlier = (each for each in self._versions.before(track) if self._counts_before(each, track))
        return next((Likeness(each, Fit.BEGINS_ALIKE, 0) for each in earlier), None)

    @staticmethod
    def _was_judged(file: Inspection, found: Likeness, counted: int) -> bool:
        """Whether the part of a file that is counted already showed this likeness."""
        return found.is_proved and repeats(file, Likeness(found.track, found.fit, min(counted, found.agreed)))

    def _likenesses(self, track: Track) -> list[Likeness]:
        survey, file = self._survey, track.file
        if file.verdict.blank or not file.end:
            return []
        others = [*survey.alike(file), *self._successions.displaced(track)]
        found = (
            survey.compare(file, each) for each in dict.fromkeys(others) if self._counts_before(each, track)
        )
        return sorted(
            filter(None, found),
            key=lambda each: (not self._is_in_doubt(each.track), each.is_proved, each.agreed, each.fit),
            reverse=True,
        )

    def _counts_before(self, other: Track, track: Track) -> bool:
        if other is track or not _would_count(other) or not (other.content or other.files):
            return False
        repeated = other.content.duplicate if other.content else None
        if (repeated and repeated.original == track.id) or (other.original and other.original.track is track):
            return False
        # A file that was counted is no copy of one that came after it.
        return track.is_new or not other.is_new

    @staticmethod
    def _is_in_doubt(track: Track) -> bool:
        return track.is_held or track.doubt is not None


def _would_count(track: Track) -> bool:
    """Whether a second copy of the content would count something twice, now or when its hold ends."""
    if track.content is None:
        return not any(file.verdict.fault for file in track.files)
    return track.content.state in (State.COUNTED, State.ADOPTED, State.HELD)
