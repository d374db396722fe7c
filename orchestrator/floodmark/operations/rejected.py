"""Which contents had lines rejected. Only the bad lines that each batch keeps can tell."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from floodmark.common.errors import Missing, Unreadable
from floodmark.ledger.history import History
from floodmark.log.records import Content, Group, GroupRecord
from floodmark.log.rejected_lines import UNTRACED, rejected_in
from floodmark.plan import reasons
from floodmark_streaming.rejects import escape

# Whether half a line counts by now is known from the ranges.
_HALF_LINES = (reasons.UNFINISHED.encode(), reasons.CONTINUED.encode())


@dataclass
class Rejected:
    history: History
    folder: str
    """The subfolder of `results/` for bad lines, if the job writes them there."""
    _contents: dict[Group, set[str]] = field(default_factory=dict)

    def has_lines_of(self, content: Content, group: GroupRecord) -> bool:
        if group.group not in self._contents:
            self._contents[group.group] = self._contents_in(group)
        return content.id in self._contents[group.group]

    def _contents_in(self, group: GroupRecord) -> set[str]:
        """A line that cannot be traced to one file may be that of any."""
        paths, everything = set(self._paths_in(group)), {each.content for each in group.ranges}
        if not paths:
            return set()
        # The lines have the paths that the files had then.
        held_then = defaultdict(set)
        for record in self.history.manifest(group.group.batch).files:
            if record.content:
                held_then[escape(record.path.encode())].add(record.content)
        return {key for path in paths for key in held_then.get(path, everything)}

    def _paths_in(self, group: GroupRecord) -> Iterator[bytes]:
        files = self.history.files
        shared = self.history.bad_lines_file(group.group.batch)
        own = [part.path for name, part in group.parts.items() if name.startswith(f"{self.folder}/")]
        for file in (shared, *own):
            try:
                rows = rejected_in(files, file)
                yield from (row[0] for row in rows if not (row[1:] and row[1] in _HALF_LINES))
            except Unreadable as error:
                if not (file == shared and isinstance(error, Missing)):
                    yield UNTRACED
