"""Which input files are behind which result files, as far as the groups tell."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from floodmark.ledger.history import History
from floodmark.log.records import Group, GroupOutput


class Lineage:
    """A group's result files hold rows of any of its files, so a file need not have a row in each."""

    def __init__(self, history: History) -> None:
        self._history = history

    def results_of(self, groups: Iterable[GroupOutput]) -> list[str]:
        """Names in `results/`."""
        partitions, names = self._history.partitions(), set[str]()
        for group in groups:
            names.update(
                group.parts, *(partitions[key].results for key in group.partials if key in partitions)
            )
        return sorted(names)

    def sources_of(self, name: str) -> list[str]:
        """Paths in the input."""
        groups = self._history.groups(self._by_result[name]).values()
        contents = self._history.contents({each.content for group in groups for each in group.ranges})
        return sorted({content.path for content in contents.values()})

    @cached_property
    def _by_result(self) -> defaultdict[str, list[Group]]:
        found = defaultdict(list)
        for output in self._history.all_outputs():
            for name in self.results_of([output]):
                found[name].append(output.group)
        return found
