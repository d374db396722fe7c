"""Bring the running totals up to date, on the partitions that a batch touches."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from floodmark.core.batch.attempt import Attempt
from floodmark.core.batch.groups import Partial
from floodmark.core.checksums import checksum_of, fetch, file_blocks
from floodmark.core.history import History
from floodmark.core.layout import RESULTS, TOTALS, numbered
from floodmark.errors import Damaged
from floodmark.jobs.base import Totals
from floodmark.records import Checksum, Group, Partition, Stored


@dataclass
class PartitionMerger:
    totals: Totals | None
    history: History
    attempt: Attempt
    withdraws: Collection[Group]
    deadline: float | None
    _counted: dict[str, list[Stored]] = field(default_factory=lambda: defaultdict(list))

    def update(self, added: Mapping[str, Sequence[Partial]], stale: Collection[str]) -> dict[str, Partition]:
        """The partitions that change. Their result files and totals are then in the attempt."""
        partitions = self.history.summary.partitions
        shrunk = {name for _, record in self.history.records(self.withdraws) for name in record.partials}
        names = sorted({*added, *shrunk, *stale})
        cached = {
            name: self._cached(partitions[name])
            for name in names
            if name in partitions and name not in shrunk
        }
        self._find_counted([name for name in names if name in partitions and cached.get(name) is None])

        def update(name: str) -> Partition:
            earlier = cached.get(name)
            inputs = [self._fetched(stored) for stored in self._counted[name]] if earlier is None else earlier
            return self._partition(name, inputs + [(new.file, new.stored) for new in added.get(name, ())])

        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return dict(zip(names, pool.map(update, names), strict=True))

    def _cached(self, partition: Partition) -> list[tuple[Path, Stored]] | None:
        if partition.total is None:
            return []
        file = fetch(self.attempt.output, partition.total, self.attempt.new_folder() / "total")
        return [(file, partition.total)] if file else None

    def _find_counted(self, names: Collection[str]) -> None:
        """Find the partial results to merge afresh, after a withdrawal or if a total is lost."""
        if not names:
            return
        since = min(self.history.summary.partitions[name].since for name in names)
        groups = [
            group
            for group in self.history.live_groups()
            if group.batch >= since and group not in self.withdraws
        ]
        for _, record in self.history.records(groups):
            for name in record.partials.keys() & names:
                self._counted[name].append(record.partials[name])

    def _fetched(self, stored: Stored) -> tuple[Path, Stored]:
        file = fetch(self.attempt.output, stored, self.attempt.new_folder() / "partial")
        if file is None:
            batch = int(stored.path.split("/")[1])
            raise Damaged(
                f"{self.attempt.output.url}/{stored.path} is missing or damaged. "
                f"Restore it, or make it again from the input with `floodmark redo --batch {batch}`."
            )
        return file, stored

    def _partition(self, name: str, inputs: list[tuple[Path, Stored]]) -> Partition:
        attempt, before = self.attempt, self.history.summary.partitions.get(name)
        since = before.since if before and before.total else attempt.batch
        rendered = attempt.new_folder()
        # A result that has become empty is published as an empty file, since its name can recur.
        for result in before.results if before else ():
            (rendered / result).touch()
        if not inputs:
            return Partition(since, None, self._publish(rendered))

        assert self.totals
        file, total = inputs[0]
        if len(inputs) > 1:
            file = attempt.new_folder() / name
            self.totals.merge([file for file, _ in inputs], file, self.deadline)
            total = Stored(f"{TOTALS}/{numbered(attempt.batch)}-{name}", checksum_of(file_blocks(file)))
        self.totals.render(name, file, rendered)
        if len(inputs) > 1:
            attempt.take(file, total.path)
        return Partition(since, total, self._publish(rendered))

    def _publish(self, folder: Path) -> dict[str, Checksum]:
        results = {}
        for file in sorted(folder.iterdir()):
            results[file.name] = checksum_of(file_blocks(file))
            self.attempt.take(file, f"{RESULTS}/{file.name}")
        return results
