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
        """The versions of a new file that came before it, the latest first."""
        file, plain = track.file, names.without_version(track.file.path)
        if not track.is_new or file.verdict.blank or not file.end:
            return []
        if plain == file.path:
            # An original may come after its correction. A name that recurs is judged by `on_change`.
            is_known = self._survey.draft.recorded_file(plain)
            return [] if is_known else sorted(self._recorded(plain), key=_order, reverse=True)
        others = self._recorded(plain) + self._read[plain]
        return sorted((each for each in others if _order(each) < _order(track)), key=_order, reverse=True)

    def _recorded(self, plain: str) -> list[Track]:
        survey, ids = self._survey, [*self._linked.get(names.versions_key(plain), ())]
        if record := survey.bound(plain):
            ids.append(record.content)
        return [*map(survey.track_of, ids)]

    @cached_property
    def _linked(self) -> dict[str, list[str]]:
        """One look-up serves all the files."""
        draft = self._survey.draft
        plain = {names.without_version(path) for path in self._survey.placed.keys() - self._survey.strangers}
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
