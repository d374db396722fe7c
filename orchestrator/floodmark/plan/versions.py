"""Files that are named like a correction of another, as `sales_v2.csv` is beside `sales.csv`.

A correction in one of the first rows leaves no digest in common, so only its name gives it away.
"""

from collections import defaultdict
from functools import cached_property

from floodmark.plan.survey import Survey
from floodmark.plan.tracks import Track
from floodmark.sources import names


class Versions:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey

    def before(self, track: Track) -> list[Track]:
        """The earlier versions, the latest first, if a new file has a version in its name."""
        file, plain = track.file, names.without_version(track.file.path)
        if plain == file.path or not track.is_new or file.verdict.blank or not file.end:
            return []
        others = self._recorded(plain) + self._read[plain]
        return sorted((each for each in others if _order(each) < _order(track)), key=_order, reverse=True)

    def _recorded(self, plain: str) -> list[Track]:
        survey, ids = self._survey, [*self._linked.get(names.versions_key(plain), ())]
        if record := survey.bound(plain):
            ids.append(record.content)
        return [*map(survey.track_of, ids)]

    @cached_property
    def _linked(self) -> dict[str, list[str]]:
        """One look-up serves all the files, since a sender may put a version into every name."""
        draft = self._survey.draft
        plain = {name for path in self._survey.placed if (name := names.without_version(path)) != path}
        draft.fetch_files(plain)
        return draft.past.linked([*map(names.versions_key, plain)])

    @cached_property
    def _read(self) -> dict[str, list[Track]]:
        found = defaultdict(list)
        for path, track in self._survey.placed.items():
            if track.files and not track.file.verdict.blank:
                found[names.without_version(path)].append(track)
        return found


def _order(track: Track) -> tuple[bool, bool, int, str]:
    """What counts comes first, and then the file with no version in its name."""
    mtime_ms = track.content.mtime_ms if track.content else track.file.info.mtime_ms
    return track.is_new, names.without_version(track.path) != track.path, mtime_ms, track.path
