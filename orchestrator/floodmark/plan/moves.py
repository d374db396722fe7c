"""Which file continues a content that has left its path. This is the second rule's search."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice

from floodmark.plan.comparing import is_long, repeats
from floodmark.plan.logs import Logs
from floodmark.plan.survey import Survey
from floodmark.plan.tracks import Departure, Fit, Likeness, Track
from floodmark.sources import names
from floodmark.sources.digests import SHORT
from floodmark.sources.inspection import MOST_ALIKE, Inspection
from floodmark_tasks.content import is_compressed


class Sign(IntEnum):
    """What shows that a content was moved and not delivered again. The later ones are stronger."""

    PATH_TAKEN = 1
    SAME_NAME = 2
    ROTATED_NAME = 3
    MTIME = 4


@dataclass(frozen=True)
class Move:
    file: Inspection
    departure: Departure
    likeness: Likeness
    sign: Sign


class Moves:
    def __init__(self, survey: Survey, logs: Logs) -> None:
        self._survey = survey
        self._logs = logs
        self._departures = survey.lost()
        self._by_key: dict[object, list[Departure]] = defaultdict(list)
        for each in self._departures:
            digest, name = each.end.digest[:SHORT] if each.end else "", names.base_of(each.path)
            keys = [each.track, (digest, each.mtime_ms), each.mtime_ms, name]
            for key in (*keys, names.base_of(logs.log_of(each.path)) or None):
                self._by_key[key].append(each)
        taken = (each for each in self._departures if each.path in survey.listing)
        self._taken = list(islice(taken, MOST_ALIKE))

    def possible(self, files: list[Inspection], *, held: bool) -> list[Move]:
        """The moves that the files may have made, with the longest match first.

        A longer match leaves less to chance, as where logs begin with one banner.
        """
        found = [
            move
            for file in files
            if not file.verdict.blank
            for departure in self._candidates(file)
            if departure.track.is_held == held and (move := self._move(file, departure))
        ]
        return sorted(found, key=self._strength, reverse=True)

    def still_fits(self, move: Move) -> bool:
        """Whether the move agrees with those that have been accepted so far."""
        survey, file, departure = self._survey, move.file, move.departure
        if file.path in survey.placed or survey.places(departure.track):
            return False
        if move.sign is Sign.MTIME:
            return True
        if not is_long(file, move.likeness) and self._is_out_of_order(move):
            return False
        stays, own = self._stays(departure), self._holds_its_own(file)
        if own and (own.agreed > move.likeness.agreed or (stays and own.agreed == move.likeness.agreed)):
            return False
        # The old path still has all that this file has, so this is only a copy of it.
        newly_packed = is_compressed(file.path) and not is_compressed(departure.path)
        if (newly_packed and file.end_point == departure.end) or self._is_next_name(move):
            return True
        return not (stays and survey.comparer.holds(stays, file.end_point))

    def _strength(self, move: Move) -> tuple[int, ...]:
        likeness, departure = move.likeness, move.departure
        return (
            likeness.holds,
            likeness.agreed,
            departure.recent,
            move.sign is Sign.MTIME,
            self._is_next_name(move) or not self._is_archive(departure),
            self._is_next_name(move),
            move.sign,
            likeness.fit is Fit.EQUAL and self._is_archive(departure),
            # The live log is older than any day that runs have missed.
            self._logs.age(move.file.path),
            likeness.fit is Fit.EQUAL,
            self._holds_its_own(move.file) is None,
        )

    def _is_out_of_order(self, move: Move) -> bool:
        """Whether the move would upset the order of a log's files.

        A rotation keeps that order, so such a match is only a shared banner.
        """
        logs, path = self._logs, move.file.path
        if names.are_packed_and_unpacked(path, move.departure.path):
            return False
        if self._is_archive(move.departure):
            return logs.is_surely_unseen(path) or logs.must_have_expired(
                move.departure.track, move.departure.path
            )
        return not logs.may_be_unseen(path)

    def _is_next_name(self, move: Move) -> bool:
        """Whether an archive is, unchanged, just where one rotation or its compression would put it."""
        old, new = move.departure.path, move.file.path
        is_next = self._logs.steps(old, new) == 1 or names.are_packed_and_unpacked(old, new)
        return is_next and move.likeness.fit is Fit.EQUAL and self._is_archive(move.departure)

    def _stays(self, departure: Departure) -> Inspection | None:
        """The file that has replaced the content at its path, if it holds the content too."""
        survey, there = self._survey, self._survey.files.get(departure.path)
        is_free = there and departure.path not in survey.placed
        return there if there and is_free and survey.comparer.holds(there, departure.end) else None

    def _holds_its_own(self, file: Inspection) -> Likeness | None:
        """How the file matches the content that was at its path, while no other file has taken that."""
        survey, record = self._survey, self._survey.shown_at(file.path)
        if record is None or survey.places(track := survey.track_of(record.content)):
            return None
        if track.is_held or self._logs.must_have_expired(track, file.path):
            return None
        found = survey.compare(file, track)
        if found and found.fit is Fit.LONGER and self._logs.is_archive(track, file.path):
            # An archive does not grow, so a short one is more likely the banner of another.
            return found if is_long(file, found) else None
        return found if found and found.holds else None

    def _is_archive(self, departure: Departure) -> bool:
        return self._logs.is_archive(departure.track, departure.path)

    def _candidates(self, file: Inspection) -> list[Departure]:
        assert file.end
        survey, mtime_ms = self._survey, file.info.mtime_ms
        tracks, found = survey.alike(file), list(self._taken)
        if self._departures:
            keys: list[object] = [*tracks, (file.end.point.digest[:SHORT], mtime_ms), mtime_ms]
            keys += [names.base_of(file.path), *(each.log for each in names.rotations(file.path))]
            found += [each for key in keys for each in self._by_key.get(key, ())[-MOST_ALIKE:]]
        if log := survey.bound(self._logs.log_of(file.path) or file.path):
            tracks += map(survey.track_of, (log.content, *survey.draft.recorded(log.content).replaces))
        found += self._earlier(each for each in dict.fromkeys(tracks) if each not in self._by_key)
        return [each for each in dict.fromkeys(found) if each.path != file.path]

    def _earlier(self, tracks: Iterator[Track]) -> Iterator[Departure]:
        """The contents that left the input before the last listing."""
        survey = self._survey
        for track in tracks:
            if (content := track.content) and not survey.places(track):
                there = survey.bound(content.path)
                successor = survey.draft.recorded(there.content) if there else None
                is_open = bool(successor and successor.hold and content.id in successor.replaces)
                yield Departure(track, content.path, content.mtime_ms, content.file_id, content.end, is_open)

    def _move(self, file: Inspection, departure: Departure) -> Move | None:
        likeness = self._survey.compare(file, departure.track, departure.end)
        if not (likeness and likeness.is_proved and likeness.agreed):
            return None
        packed = names.are_packed_and_unpacked(file.path, departure.path)
        if self._logs.is_log(file.path) and not packed:
            return None
        is_equal = likeness.fit is Fit.EQUAL or (departure.end and departure.end.offset == file.length)
        is_expected = departure.recent or self._is_archive(departure)
        if is_expected and is_equal and file.info.mtime_ms == departure.mtime_ms:
            sign: Sign | None = Sign.MTIME
        elif self._is_archive(departure):
            sign = self._sign_for_archive(file, departure, likeness, packed)
        else:
            sign = Sign.ROTATED_NAME if packed else self._sign(file, departure, likeness)
        return Move(file, departure, likeness, sign) if sign else None

    def _sign(self, file: Inspection, departure: Departure, likeness: Likeness) -> Sign | None:
        survey, path, old = self._survey, file.path, departure.path
        rotation, there = names.rotation_of(path, old), survey.draft.recorded_file(old)
        # A log that was taken away is still expected, for as long as no other file has come to its path.
        expected = departure.recent or (there is not None and there.content == departure.track.id)
        if rotation and expected and (rotation.sure or (departure.recent and is_compressed(path))):
            return Sign.ROTATED_NAME
        if not departure.recent:
            return None
        if self._has_changed_folder(file, departure):
            return Sign.SAME_NAME
        if names.is_part(old) or not (old in survey.listing or self._logs.has_rotated(old)):
            return None
        if rotation:
            return Sign.ROTATED_NAME
        return Sign.PATH_TAKEN if likeness.holds or repeats(file, likeness) else None

    def _sign_for_archive(
        self, file: Inspection, departure: Departure, likeness: Likeness, packed: bool
    ) -> Sign | None:
        """The sign that an archive has moved, if there is one.

        An archive may be no more than a banner, so a short one is followed only to its next name.
        """
        survey, logs, path, old = self._survey, self._logs, file.path, departure.path
        steps, taken = logs.steps(old, path), old in survey.listing
        long, equal = is_long(file, likeness), likeness.fit is Fit.EQUAL
        if not departure.recent:
            # A mirror may delete the old name some time before it copies the new one.
            if steps is None:
                fits = packed and (equal or long)
            else:
                shifted = steps == 1 or (steps > 1 and not logs.may_be_unseen(path))
                fits = (shifted and (equal or long)) or (packed and long)
            return Sign.ROTATED_NAME if fits else None
        # Only the newest archive can have grown, through a writer that had not yet reopened its log.
        if not (long or equal or (likeness.holds and not logs.newer_departures(old))):
            return None
        if packed or (names.base_of(path) == names.base_of(old) and steps in (None, 0) and not taken):
            return Sign.ROTATED_NAME
        if steps is not None and (steps == 1 or (steps > 1 and (taken or long))):
            return Sign.ROTATED_NAME
        ordered = logs.is_newer(path, old) or logs.is_newer(old, path)
        renamed = not ordered and names.rotation_of(path, logs.family_of(departure.track)) is not None
        if renamed and (equal or (is_compressed(path) and not is_compressed(old))):
            return Sign.SAME_NAME
        return Sign.PATH_TAKEN if taken and (long or (equal and not ordered)) else None

    @staticmethod
    def _has_changed_folder(file: Inspection, departure: Departure) -> bool:
        """Whether the file is the old one in another folder.

        Where the storage has no ids, a move looks like a copy with a new mtime.
        """
        same_name = names.base_of(file.path) == names.base_of(departure.path)
        folders = names.folder_of(file.path), names.folder_of(departure.path)
        return (
            same_name and not (file.info.file_id and departure.file_id) and not names.differ_by_date(*folders)
        )
