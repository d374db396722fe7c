"""Which input files are behind which result files, as far as the groups tell."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from floodmark.core.committed import Committed
from floodmark.records import GroupRecord


class Lineage:
    """A group's result files hold rows of any of its files, so a file need not have a row in each."""

    def __init__(self, committed: Committed) -> None:
        self._committed = committed

    def results_of(self, groups: Iterable[GroupRecord]) -> list[str]:
        """Names in `results/`."""
        partitions, names = self._committed.summary.partitions, set[str]()
        for group in groups:
            names.update(
                group.parts, *(partitions[key].results for key in group.partials if key in partitions)
            )
        return sorted(names)

    def sources_of(self, name: str) -> list[str]:
        """Paths in the input."""
        contents = self._committed.inputs().contents
        return sorted(
            {contents[each.content].path for group in self._by_result[name] for each in group.ranges}
        )

    @cached_property
    def _by_result(self) -> defaultdict[str, list[GroupRecord]]:
        found = defaultdict(list)
        for group in self._committed.groups().live.values():
            for name in self.results_of([group]):
                found[name].append(group)
        return found
