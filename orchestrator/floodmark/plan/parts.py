"""Folders of part files, which Spark, Hive and MapReduce overwrite or compact as a whole."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate, groupby

from floodmark.log.records import Cause, Content, Hold, State
from floodmark.plan import reasons
from floodmark.plan.decisions import Action
from floodmark.plan.survey import Survey
from floodmark.plan.tracks import LIVE, Fit
from floodmark.sources import names

_COUNTING = (State.COUNTED, State.ADOPTED)
_Place = Callable[[str], str]
"""Gives a part file's folder, or its table."""


class Parts:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._swept: dict[tuple[_Place, str], tuple[str, ...]] = {}
        self._unchanged: dict[str, bool] = {}
        self._taken: set[str] = set()

    def swept(self, path: str) -> tuple[str, ...]:
        """For a part file, the counted parts of its table if they have all gone, or else of its folder.

        An overwrite of a whole table also takes the partitions that it does not write again.
        """
        if not names.is_part(path):
            return ()
        return self._swept_from(names.table_of, path) or self._swept_from(names.folder_of, path)

    def _swept_from(self, place_of: _Place, path: str) -> tuple[str, ...]:
        place = place_of(path)
        if (place_of, place) not in self._swept:
            listed = (self._tables if place_of is names.table_of else self._listed)[place]
            gone = [] if self._keeps_a_part(listed) else self._recorded(place, place_of)
            self._swept[place_of, place] = tuple(each.id for each in gone if not self._is_somewhere(each))
        return self._swept[place_of, place]

    def just_gone(self, path: str) -> list[str]:
        """For a part file, the counted parts that have just left its folder with no file in their place."""
        return self._gone.get(names.folder_of(path), []) if names.is_part(path) else []

    def take_gone(self, path: str) -> list[str]:
        """Like `just_gone`, but only the first file of a folder to ask gets them, so they are stored once."""
        if not names.is_part(path) or (folder := names.folder_of(path)) in self._taken:
            return []
        self._taken.add(folder)
        return self.just_gone(path)

    def is_rewritten(self, path: str) -> bool:
        """Whether a part file's folder has changed by more than a new copy of each of its parts."""
        if not names.is_part(path):
            return False
        if (folder := names.folder_of(path)) not in self._unchanged:
            same = all(map(self._is_as_before, self._listed[folder]))
            self._unchanged[folder] = same and folder not in self._gone
        return not self._unchanged[folder]

    def end_overwritten_holds(self) -> None:
        """Parts that were overwritten while they were held are not lost once the parts before them go."""
        survey, draft = self._survey, self._survey.draft
        if not (survey.situation.has_holds and any(self._swept.values())):
            return
        for content in [draft.content(each.id) for each in draft.past.held()]:
            if content.hold and content.hold.cause is Cause.REWRITTEN and not content.paths:
                old = self.swept(content.path)
                if old and draft.content(old[0]).state is State.REPLACED:
                    draft.retire(content.id)

    def hold_compactions(self) -> None:
        """Notice old parts that go after the parts that replace them were counted."""
        survey, draft = self._survey, self._survey.draft
        if survey.situation.policy.on_change == "add":
            return
        absent = (record.path for record in survey.situation.absent if record.content)
        for folder in {names.folder_of(path) for path in absent if names.is_part(path)}:
            keys = {each.id for each in self._recorded(folder)}
            keys |= {each.content for each in draft.counts if _is_part_in(each.source.path, folder)}
            counted = [each for each in map(draft.content, sorted(keys)) if each.state is State.COUNTED]
            gone = [each for each in counted if not (each.paths or each.hold)]
            if old := self._compacted(gone, [each for each in counted if each.paths]):
                first, *others = old
                hold = Hold(Cause.COMPACTED, draft.batch, str(len(old)))
                held = draft.amend(first.id, hold=hold, replaces=tuple(each.id for each in others))
                draft.tell(held.path, Action.HOLD, reasons.held(held))

    def _compacted(self, gone: list[Content], staying: list[Content]) -> list[Content]:
        """The parts that went last, if they have as many rows as the oldest of those that stay."""
        if not (gone and staying) or max(each.mtime_ms for each in gone) > min(c.mtime_ms for c in staying):
            return []
        if {names.job_of(each.path) for each in gone} & {names.job_of(each.path) for each in staying}:
            return []
        draft, lines = self._survey.draft, self._lines([*gone, *staying])

        def went(content: Content) -> int:
            record = draft.file(content.path)
            return record.batch if record and record.content == content.id else 0

        gone = sorted(gone, key=went, reverse=True)
        staying = sorted(staying, key=lambda each: each.mtime_ms)
        # Each part may begin with a header, which the job need not have told from its rows.
        for header in (0, 1):
            new_rows = set(accumulate(lines[each.id] - header for each in staying))
            old: list[Content] = []
            for _, some in groupby(gone, key=went):
                old += some
                if 0 < sum(lines[each.id] - header for each in old) in new_rows:
                    return old if went(old[0]) == draft.batch else []
        return []

    def _lines(self, contents: Sequence[Content]) -> Counter[str]:
        draft, lines = self._survey.draft, Counter[str]()
        groups = {group.group: group for each in contents for group in draft.past.groups_of(each)}
        for counted in (each for group in groups.values() for each in group.ranges):
            lines[counted.content] += counted.lines
        for count in draft.counts:
            lines[count.content] += count.lines
        return lines

    def _is_as_before(self, path: str) -> bool:
        survey, record = self._survey, self._survey.draft.recorded_file(path)
        if record and record.seen == survey.listing[path]:
            return True
        file = survey.files.get(path)
        if not (file and record and record.content):
            return bool(file and file.verdict.blank)
        found = survey.compare(file, survey.track_of(record.content))
        return found is not None and found.fit is Fit.EQUAL

    def _keeps_a_part(self, listed: Sequence[str]) -> bool:
        survey = self._survey
        for path in listed:
            track = survey.placed.get(path)
            if track is None and path not in self._new and (record := survey.bound(path)):
                track = survey.track_of(record.content)
            if track and track.content and track.content.state in LIVE and path in survey.places(track):
                return True
        return False

    def _recorded(self, folder: str, place_of: _Place = names.folder_of) -> list[Content]:
        draft, key = self._survey.draft, names.parts_key(folder)
        ids = sorted(set(draft.past.linked([key]).get(key, ())))
        draft.fetch_contents(ids)
        counting = (each for each in map(draft.recorded, ids) if each.state in _COUNTING)
        return [each for each in counting if _is_part_in(each.path, folder, place_of)]

    def _is_somewhere(self, content: Content) -> bool:
        return bool(self._survey.places(self._survey.track_of(content.id)))

    @cached_property
    def _new(self) -> set[str]:
        return {info.path for info in self._survey.situation.later}

    @cached_property
    def _listed(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in filter(names.is_part, self._survey.listing):
            found[names.folder_of(path)].append(path)
        return found

    @cached_property
    def _tables(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = defaultdict(list)
        for paths in filter(None, self._listed.values()):
            found[names.table_of(paths[0])] += paths
        return found

    @cached_property
    def _gone(self) -> dict[str, list[str]]:
        survey, found = self._survey, defaultdict(list)
        for each in survey.lost():
            counted = each.track.content and each.track.content.state in LIVE
            if counted and names.is_part(each.path) and each.path not in survey.listing:
                found[names.folder_of(each.path)].append(each.track.id)
        return dict(found)


def _is_part_in(path: str, folder: str, place_of: _Place = names.folder_of) -> bool:
    return names.is_part(path) and place_of(path) == folder
