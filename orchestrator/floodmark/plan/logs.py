"""What the records and the names tell of logs and their archives.

A content that a rotation took from a path is an archive, and that path is a log.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property

from floodmark.log.records import Point
from floodmark.plan.survey import Survey
from floodmark.plan.tracks import Departure, Track
from floodmark.sources import names
from floodmark.sources.inspection import MOST_ALIKE
from floodmark.sources.names import Rotation


class Logs:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._by_path: dict[str, tuple[str, Rotation] | None] = {}
        self._archives: dict[str, list[str]] = {}
        self._searched: set[str] = set()
        unlisted = (
            log
            for path in survey.files
            for log, rotation in _readings(path)
            if rotation.sure and log not in survey.listing
        )
        survey.draft.fetch_files(unlisted)

    def log_of(self, path: str) -> str:
        """The known log of which this is a rotated name, in this folder or one above it."""
        return found[0] if (found := self._reading(path)) else ""

    def is_log(self, path: str) -> bool:
        """Whether it has been rotated, or a listed file has one of its rotated names."""
        return self.has_rotated(path) or bool(self.archives(path))

    def has_rotated(self, path: str) -> bool:
        """Whether a run has seen a rotation take a content from the path."""
        record = self._survey.draft.recorded_file(path)
        keys = filter(None, (record.content, record.former) if record else ())
        return any(self._marked(self._survey.track_of(key)) == path for key in keys)

    def family_of(self, track: Track) -> str:
        """The log whose live file or archive the content is."""
        found = self._marked(track) or self.log_of(track.path)
        return found or (track.path if self.is_log(track.path) else "")

    def is_archive(self, track: Track, path: str = "") -> bool:
        """Whether the content is an archive where it is, or was one at `path`."""
        path = path or track.path
        return (self._marked(track) or self.log_of(path) or path) != path

    def archives(self, log: str) -> list[str]:
        """The listed files that have a rotated name of the log."""
        if (start := names.start_of_archives(log)) not in self._searched:
            # The first search is for all the changed files, which spares a request for each.
            others = () if self._searched else self._survey.due
            self._find_archives({start, *map(names.start_of_archives, others)})
        return self._archives.get(log, [])

    def previous(self, log: str) -> Track | None:
        """The content that the last listing showed at the log's path, if it is no longer there."""
        survey, record = self._survey, self._survey.shown_at(log)
        track = survey.track_of(record.content) if record else None
        return track if track and survey.has_left(log, track) else None

    def is_newer(self, path: str, other: str) -> bool:
        """Whether two rotated names are of one log, and the first is given to the later lines."""
        one, two = self._reading(path), self._reading(other)
        return bool(one and two and one[0] == two[0] and one[1].is_newer_than(two[1]))

    def age(self, path: str) -> int:
        """How many listed archives of its log are newer."""
        log = self.log_of(path)
        return sum(self.is_newer(other, path) for other in self.archives(log)) if log else 0

    def newer_departures(self, path: str) -> list[Departure]:
        return [
            each for each in self._departures.get(self.log_of(path), ()) if self.is_newer(each.path, path)
        ]

    def must_have_expired(self, track: Track, path: str) -> bool:
        """Whether an archive is only a banner, and a newer one is in no file. The oldest expire first."""
        survey, end = self._survey, track.content.end if track.content else None
        live = survey.files.get(self.log_of(path))
        if not (live and end and end.offset < live.long_from and survey.comparer.holds(live, end)):
            return False
        longer = (each.track for each in self.newer_departures(path) if each.track.length > end.offset)
        return any(not survey.places(each) for each in longer)

    def steps(self, path: str, to: str) -> int | None:
        """How many rotations raise one counter to the other. None unless both are counters of one log."""
        one, two = self._reading(path), self._reading(to)
        if not (one and two and one[0] == two[0]) or one[1].counter is None or two[1].counter is None:
            return None
        return two[1].counter - one[1].counter

    def may_be_unseen(self, path: str) -> bool:
        """Whether a file with a rotated name can hold a day that no run has seen.

        It cannot if a known file has a newer name. It is then more likely a copy that a mirror is making.
        """
        survey = self._survey
        for other in self.archives(self.log_of(path)):
            if other != path and self.is_newer(other, path):
                track, record = survey.placed.get(other), survey.draft.recorded_file(other)
                if track and track.guessed and track is self.previous(self.log_of(path)):
                    continue
                if (track and track.content) or (record and record.seen == survey.listing[other]):
                    return False
        return True

    def is_surely_unseen(self, path: str) -> bool:
        """Whether the file is newer than all that the last listing showed, the log itself included."""
        survey, log = self._survey, self.log_of(path)
        previous = self.previous(log)
        if not (previous and previous.content and self.may_be_unseen(path)):
            return False
        read = filter(None, map(survey.files.get, (log, *self.archives(log))))
        end = previous.content.end
        places = survey.places(previous) or [file.path for file in read if survey.comparer.holds(file, end)]
        return all(self.is_newer(path, place) for place in places)

    def begins_with(self, log: str, banner: Point, other_than: Collection[Track]) -> bool:
        """Whether a further archive of the log starts with these bytes too, which makes them a banner."""
        survey = self._survey
        for path in self.archives(log)[:MOST_ALIKE]:
            track, record = survey.placed.get(path), survey.bound(path)
            if track is None and record and record.seen == survey.listing[path]:
                track = survey.track_of(record.content)
            if track and track not in other_than and survey.reader.agrees(survey.listing[path], banner):
                return True
        return False

    @staticmethod
    def _marked(track: Track) -> str:
        return track.log or (track.content.log if track.content else "")

    def _reading(self, path: str) -> tuple[str, Rotation] | None:
        if path not in self._by_path:
            self._by_path[path] = next((each for each in _readings(path) if self._is_known(*each)), None)
        return self._by_path[path]

    def _is_known(self, log: str, rotation: Rotation) -> bool:
        survey = self._survey
        if rotation.sure:
            return log in survey.listing or survey.draft.recorded_file(log) is not None
        return log in survey.listing and self.has_rotated(log)

    @cached_property
    def _departures(self) -> dict[str, list[Departure]]:
        """By log, the archives that have just left their paths."""
        found = defaultdict(list)
        for each in self._survey.departures():
            if log := self.log_of(each.path):
                found[log].append(each)
        return dict(found)

    def _find_archives(self, starts: Collection[str]) -> None:
        """Find the archives among the listed files whose names have these starts, since parsing every name
        would take far longer.
        """
        survey, (listed, by_name), places = self._survey, self._by_name, set[int]()
        for start in starts:
            first, stop = (
                bisect_left(by_name, bound, key=lambda at: _name_of(listed[at]))
                for bound in (start, f"{start}\U0010ffff")
            )
            places.update(by_name[first:stop])
        paths = [listed[at] for at in sorted(places)]
        survey.draft.fetch_files(log for path in paths for log, rotation in _readings(path) if rotation.sure)
        found = defaultdict(list)
        for path in paths:
            if (log := self.log_of(path)) and names.start_of_archives(log) in starts:
                found[log].append(path)
        survey.draft.fetch_files(path for some in found.values() for path in some)
        self._archives |= found
        self._searched.update(starts)

    @cached_property
    def _by_name(self) -> tuple[list[str], list[int]]:
        """The listed paths, and their places in the order of their files' names."""
        listed = list(self._survey.listing)
        return listed, sorted(range(len(listed)), key=list(map(_name_of, listed)).__getitem__)


def _name_of(path: str) -> str:
    """`current` is the log of the names that start with an at sign."""
    name = path.rpartition("/")[2]
    return "current" if name[:1] == "@" and names.rotation_of(name, "current") else name


def _readings(path: str) -> Iterator[tuple[str, Rotation]]:
    """The paths of which this one could be a rotated name, the nearest first."""
    folder, rotations = path, names.rotations(path)
    if not rotations or names.is_part(path):
        return
    while folder:
        folder = names.folder_of(folder)
        for rotation in reversed(rotations):
            yield (f"{folder}/{rotation.log}" if folder else rotation.log), rotation
