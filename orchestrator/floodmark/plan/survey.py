"""The evidence for the rules: what the changed files hold, and which contents have left their paths.

The survey also keeps what the rules have decided so far, which is the track of each file.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

from floodmark.log.records import Content, FileRecord, State, age_of
from floodmark.plan.comparing import Comparer
from floodmark.plan.decisions import Reader, Situation
from floodmark.plan.draft import Draft
from floodmark.plan.tracks import LIVE, Departure, Fit, Track
from floodmark.sources import names
from floodmark.sources.digests import SHORT
from floodmark.sources.inspection import FLAT_START, MOST_ALIKE, Inspection
from floodmark.sources.reader import Question, Wait
from floodmark.storage.base import FileInfo

_SMALL = 4 << 10
"""A file of at most this size is compared in memory, so its reading needs no cuts."""


class Survey:
    def __init__(self, situation: Situation, draft: Draft, reader: Reader) -> None:
        self.situation = situation
        self.listing = situation.listing
        self.draft = draft
        self.reader = reader
        self.comparer = Comparer(draft, reader, situation.listing)
        self.compare = self.comparer.compare
        self.due = {info.path: info for info in situation.due if info.path not in situation.followed}
        """The files to decide about. Any other file that was read can only be followed."""
        self.files: dict[str, Inspection] = {}
        self.tracks: dict[str, Track] = {}
        self.placed: dict[str, Track] = {}
        """By path."""
        self.strangers: Collection[str] = ()
        self._disturbed: dict[str, FileRecord] = {}
        """The records of the paths that had a content, and whose file has changed or gone."""
        self._by_id: dict[int, list[FileRecord]] = defaultdict(list)
        self._forms: dict[int | str, list[Inspection]] = defaultdict(list)
        """The files by their id and by their unpacked name."""
        self._keys: dict[str, list[str]] = {}
        self._pool: dict[str, list[Track]] = {}
        """The tracks to compare with a file that has a key, the newest last."""
        self._questions: dict[str, Question] = {}
        self._look()

    def track_of(self, key: str) -> Track:
        if key not in self.tracks:
            self.tracks[key] = Track(key, self.draft.recorded(key))
        return self.tracks[key]

    def bound(self, path: str) -> FileRecord | None:
        """The path's record, if it has a content."""
        record = self.draft.recorded_file(path)
        return record if record and record.content else None

    def shown_at(self, path: str) -> FileRecord | None:
        """The record of a changed or missing file, if the last listing that had any file showed it."""
        return self._disturbed.get(path)

    def unplaced(self) -> list[Inspection]:
        known = (file for path, file in self.files.items() if path not in self.strangers)
        return [file for file in known if file.path not in self.placed and file.end]

    def find_strangers(self, log_of: Callable[[str], str]) -> None:
        """Note the new files that share no name, id or digest with any other.

        Most are such, and the rules need not be tried on them.
        """
        if any(not self._has_only_grown(record) for record in self._disturbed.values()):
            return
        shared = Counter(key for keys in self._keys.values() for key in keys)
        met = {key for key, files in shared.items() if files > 1 or self._pool[key]}
        corrected = self.draft.past.linked([*map(names.versions_key, self._keys)])
        self.strangers = {
            path
            for path, keys in self._keys.items()
            if met.isdisjoint(keys)
            and len(self._forms.get(self.files[path].info.file_id, ())) <= 1
            and not self._has_other_form(path)
            and not (self.draft.recorded_file(path) or names.is_part(path) or log_of(path))
            and names.without_version(path) == path
            and not corrected.get(names.versions_key(path))
        }

    def alike(self, file: Inspection) -> list[Track]:
        """The tracks that have a digest in common with the file."""
        found = (self._pool[key][-MOST_ALIKE:] for key in self._keys.get(file.path, ()))
        tracks = dict.fromkeys(track for some in found for track in reversed(some))
        return [track for track in tracks if not (track.content and track.content.state is State.REPLACED)]

    def with_id(self, file: Inspection) -> list[FileRecord]:
        """The records that have the file's inode or id, that of its own path first."""
        paths = [file.path, *(path for each in self.alike(file) for path in _last_paths(each.content))]
        records = [*filter(None, map(self.bound, paths)), *self._by_id.get(file.info.file_id, ())]
        return [record for record in records if 0 != record.seen.file_id == file.info.file_id]

    def has_left(self, path: str, track: Track) -> bool:
        """Whether no rule so far has found a content at one of its recorded paths."""
        record = self._disturbed.get(path)
        if record is None or self.placed.get(path) is track:
            return False
        is_open = self.situation.waiting.get(path) is Wait.OPEN
        return not (is_open and self.listing[path].file_id == record.seen.file_id)

    def places(self, track: Track) -> list[str]:
        """The paths that hold the content now."""
        recorded = track.content.paths if track.content else ()
        return [*(path for path in recorded if not self.has_left(path, track)), *track.arrivals]

    def departures(self) -> list[Departure]:
        tracks = ((record, self.track_of(record.content)) for record in self._disturbed.values())
        return [
            Departure(track, record.path, record.seen.mtime_ms, record.seen.file_id, record.end)
            for record, track in tracks
            if self.has_left(record.path, track)
        ]

    def lost(self) -> list[Departure]:
        """The departures of the contents that were found nowhere."""
        return [each for each in self.departures() if not self.places(each.track)]

    def place(self, file: Inspection, track: Track) -> None:
        """Put the file on a track.

        Its hard links, and the same bytes with or without compression, go with it.
        """
        track.files.append(file)
        self.placed[file.path] = track
        links = self._forms.get(file.info.file_id, ())
        for other in (*links, *self._forms.get(names.unpacked(file.path), ())):
            fits = other.path not in self.placed and (other in links or self.is_other_form(other, track))
            if fits and (found := self.compare(other, track)) and found.is_proved:
                self.place(other, track)

    def is_other_form(self, file: Inspection, track: Track) -> bool:
        """Whether the file is where one of the content's files would be if it were packed or unpacked."""
        if file.verdict.blank or not any(
            names.are_packed_and_unpacked(file.path, path) for path in self.places(track)
        ):
            return False
        before = self.draft.recorded_file(file.path)
        if before and (track.id == before.former or (track.id == before.content and track.arrivals)):
            # The content has left this path, so this may be the log that followed it.
            found = self.compare(file, track)
            return found is not None and found.fit is Fit.EQUAL
        return True

    def begin(self, file: Inspection) -> Track:
        track = Track(self.draft.new_id())
        self.tracks[track.id] = track
        self.place(file, track)
        return track

    def publish(self, track: Track) -> None:
        """Let the files that are judged after this one be compared with it."""
        for key in self._keys.get(track.file.path, ()):
            self._pool[key].append(track)

    def reopen(self, tracks: Iterable[Track]) -> bool:
        """Read the held files whose holds are about these contents. Returns whether there were any."""
        keys = {track.id for track in tracks} if self.situation.has_holds else set()
        held = [each for each in self.draft.past.held() if each.state is State.HELD] if keys else []
        infos = [
            self.listing[path]
            for each in held
            if keys.intersection(each.replaces) or (each.duplicate and each.duplicate.original in keys)
            for path in each.paths
            if path in self.listing and path not in self.due
        ]
        self.due |= {info.path: info for info in infos}
        self.draft.fetch_files(info.path for info in infos)
        self._note(filter(None, (self.bound(info.path) for info in infos)))
        self._read(infos)
        return bool(infos)

    def _has_other_form(self, path: str) -> bool:
        return len(self._forms[names.unpacked(path)]) > 1 or not self.listing.keys().isdisjoint(
            names.compressed_forms(path)
        )

    def _look(self) -> None:
        situation, draft = self.situation, self.draft
        draft.fetch_files([*self.due, *(each.path for each in situation.absent)])
        left = {record.path for record in situation.left}
        own = [record for path in self.due if (record := self.bound(path))]
        # A file that merely left the listing, as by a new `exclude`, is still where it was.
        absent = [each for each in situation.absent if each.content and not self.reader.unlisted(each.path)]
        absent += [each for each in situation.left if each.content and each.path not in self.listing]
        draft.fetch_contents([record.content for record in absent])
        self._note([*(record for record in own if not record.gone or record.path in left), *absent])
        self._take_unread([*own, *absent])
        self._read([self.listing[record.path] for record in own])
        moved = [record for record in self._disturbed.values() if not self._has_only_grown(record)]
        others = [info for info in self.due.values() if moved or info.path not in situation.waiting]
        if moved:
            # A content that has left its path may be in a file that is not due yet.
            others += [info for info in situation.later if info.path not in situation.followed]
            draft.fetch_files(info.path for info in others)
        self._read(others, moved)
        self.reopen(self.track_of(record.content) for record in moved)

    def _note(self, records: Iterable[FileRecord]) -> None:
        for record in records:
            self._disturbed[record.path] = record
            self._by_id[record.seen.file_id].append(record)

    def _has_only_grown(self, record: FileRecord) -> bool:
        info, file = self.listing.get(record.path), self.files.get(record.path)
        if info == record.seen or self.placed.get(record.path) is self.track_of(record.content):
            return True
        if info is None or not 0 != info.file_id == record.seen.file_id:
            return False
        if file is None:
            return self.situation.waiting.get(record.path) is Wait.OPEN
        points = self.draft.recorded(record.content).points
        same = not record.born or record.born == self.reader.born(info)
        return same and self.comparer.holds(file, record.end, points)

    def _take_unread(self, records: Sequence[FileRecord]) -> None:
        """Follow by the listing what cannot be followed by content: open files, and those never read."""
        infos = (*self.due.values(), *self.situation.later)
        is_open = {info.file_id: info for info in infos if self._is_open(info)}
        by_mtime = defaultdict(list)
        for record in records:
            content = self.draft.recorded(record.content)
            if (info := is_open.get(record.seen.file_id)) and info.file_id and info.path != record.path:
                self._place_unread(info, record)
            elif content.state is State.ADOPTED or content.end is None:
                by_mtime[record.seen.mtime_ms].append(record)
        # A rename keeps a file's mtime, and so does gzip.
        for info in infos if by_mtime else ():
            waiting = by_mtime.get(info.mtime_ms, []) if info.path not in self.placed else []
            found = next((each for each in waiting if self._looks_like(info, each)), None)
            if found and not self.situation.request.names(info.path):
                waiting.remove(found)
                self._place_unread(info, found)

    def _looks_like(self, info: FileInfo, record: FileRecord) -> bool:
        content, same_size = self.draft.recorded(record.content), info.size == record.seen.size
        if info.path == record.path:
            return same_size and content.state is not State.HELD
        if same_size and info.file_id == record.seen.file_id:
            return True
        renamed = names.rotation_of(info.path, record.path) is not None
        return content.end is None and (renamed or names.are_packed_and_unpacked(info.path, record.path))

    def _is_open(self, info: FileInfo) -> bool:
        return self.situation.waiting.get(info.path) is Wait.OPEN

    def _place_unread(self, info: FileInfo, record: FileRecord) -> None:
        self.placed[info.path] = track = self.track_of(record.content)
        track.unread.append(info)

    def _read(self, infos: Iterable[FileInfo], moved: Sequence[FileRecord] = ()) -> None:
        """Read each file once, with a cut wherever a content that it may hold ends."""
        done = self.placed.keys() | self.files.keys()
        wanted = [info for info in infos if info.path not in done and not self._is_open(info)]
        likely = sorted(moved, key=lambda record: record.path not in self.listing)[:MOST_ALIKE]
        for info in wanted:
            own = [*filter(None, [self.bound(info.path)]), *self._with_inode(info)]
            if records := own + likely:
                ends = [end for each in records for end in (each.end, self.draft.recorded(each.content).end)]
                cuts = [end for end in ends if end] if own or info.size > _SMALL else []
                self._questions[info.path] = Question(cuts, self._continued(info, own))
        found = self.reader.read(wanted, self._questions, with_gaps=True)
        self._look_up(found.values())
        if doubtful := self._doubtful(found):
            for info in doubtful:
                del found[info.path]
            found |= (whole := self.reader.read(doubtful, self._questions))
            self._look_up(whole.values())
        self.files |= found
        for file in found.values():
            self._forms[names.unpacked(file.path)].append(file)
            if file.info.file_id:
                self._forms[file.info.file_id].append(file)

    def _with_inode(self, info: FileInfo) -> list[FileRecord]:
        return self._by_id.get(info.file_id, []) if info.file_id else []

    def _continued(self, info: FileInfo, records: Sequence[FileRecord]) -> Content | None:
        if not self.situation.policy.ranges or self.situation.request.selects:
            return None
        contents = (self.draft.recorded(record.content) for record in records)
        growing = (each for each in contents if each.state in LIVE and not each.hold)
        return next((each for each in growing if each.file_id == info.file_id), None)

    def _look_up(self, files: Iterable[Inspection]) -> None:
        """Fetch the contents that may match each file, unless it is plainly a known one that has grown."""
        wanted = set()
        for file in files:
            if file.end and not self._is_settled(file):
                self._keys[file.path] = keys = self._keys_of(file)
                wanted.update(keys)
        wanted -= self._pool.keys()
        found = {
            key: sorted(set(ids), key=age_of)[-MOST_ALIKE:]
            for key, ids in self.draft.past.linked(wanted).items()
        }
        self.draft.fetch_contents([each for ids in found.values() for each in ids])
        self._pool |= {key: [*map(self.track_of, found.get(key, ()))] for key in wanted}

    def _is_settled(self, file: Inspection) -> bool:
        record = self._disturbed.get(file.path)
        if not (record and record.end and 0 != record.seen.file_id == file.info.file_id):
            return False
        content = self.draft.recorded(record.content)
        if content.state is not State.COUNTED or not content.end or content.end.offset < file.long_from:
            return False
        same = not record.born or record.born == self.reader.born(file.info)
        return same and self.comparer.holds(file, content.end, content.points)

    def _keys_of(self, file: Inspection) -> list[str]:
        keys = file.keys
        if self.situation.flat and file.length > FLAT_START:
            start = self.reader.mark(file.info, FLAT_START).point.digest[:SHORT]
            keys += [start, f"{start} {file.length}"]
        return keys

    def _doubtful(self, found: dict[str, Inspection]) -> list[FileInfo]:
        """The files with a gap that start as another file or a known content does, and need comparing."""
        guesses = [file for file in found.values() if file.gap]
        starts = Counter(file.start for file in (*self.files.values(), *found.values())) if guesses else {}

        def is_doubtful(file: Inspection) -> bool:
            own = self.bound(file.path)
            # Whether an unsound file can be read to its end matters only where it has taken another's place.
            if starts[file.start] > 1 or (own and file.verdict.fault):
                return True
            records = [*filter(None, [own]), *self._with_inode(file.info)]
            tracks = [*self.alike(file), *(self.track_of(record.content) for record in records)]
            return any(each.content and self.comparer.may_hold(file, each.content) for each in tracks)

        return [file.info for file in guesses if is_doubtful(file)]


def _last_paths(content: Content | None) -> Sequence[str]:
    return (content.paths or [content.path]) if content else ()
