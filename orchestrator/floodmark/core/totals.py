"""The merge of a partition's total, for a new batch and for a reader alike."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from floodmark.core.checksums import fetch
from floodmark.core.history import History
from floodmark.errors import Damaged
from floodmark.jobs.base import Totals
from floodmark.records import Group, GroupRecord, Stored
from floodmark.storage.base import Storage


@dataclass(frozen=True)
class Merger:
    totals: Totals | None
    history: History
    output: Storage
    new_folder: Callable[[], Path]
    deadline: float | None = None

    def counted(
        self, names: Collection[str], withdraws: Collection[GroupRecord] = ()
    ) -> dict[str, list[tuple[Path, Stored]]]:
        """The local files that add up to each partition as committed, without the groups in `withdraws`.

        That is its total alone, unless the total is lost or includes one of those groups. Then it is the
        partials of the groups that still count. Partitions that a withdrawal touches are always included.
        """
        history, partitions = self.history, self.history.summary.partitions
        afresh = {name for record in withdraws for name in record.partials}
        found: dict[str, list[tuple[Path, Stored]]] = {name: [] for name in sorted({*names, *afresh})}
        for name in (found.keys() & partitions.keys()) - afresh:
            if total := partitions[name].total:
                if file := fetch(self.output, total, self.new_folder() / "total"):
                    found[name].append((file, total))
                else:
                    afresh.add(name)
        withdrawn = {record.group for record in withdraws}
        for record in history.all_groups() if afresh else ():
            for name in record.partials.keys() & afresh if record.group not in withdrawn else ():
                found[name].append(self._partial(record.group, record.partials[name]))
        return found

    def merge(self, name: str, inputs: Sequence[tuple[Path, Stored]]) -> Path:
        """A single input is its own total."""
        if len(inputs) == 1:
            return inputs[0][0]
        assert self.totals
        total = self.new_folder() / name
        self.totals.merge([file for file, _ in inputs], total, self.deadline)
        return total

    def _partial(self, group: Group, stored: Stored) -> tuple[Path, Stored]:
        file = fetch(self.output, stored, self.new_folder() / "partial")
        if file is None:
            raise Damaged(
                f"{self.output.url}/{stored.path} is missing or damaged. "
                "Restore it and run `floodmark verify --repair`, "
                f"or make it again from the input with `floodmark redo --batch {group.batch}`."
            )
        return file, stored
