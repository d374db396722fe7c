"""Bring the running totals up to date, on the partitions that a batch touches."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from floodmark.core.batch.attempt import Attempt
from floodmark.core.batch.groups import Partial
from floodmark.core.checksums import checksum_of, file_blocks
from floodmark.core.history import History
from floodmark.core.layout import RESULTS, TOTALS, numbered
from floodmark.core.totals import Merger
from floodmark.jobs.base import Totals
from floodmark.records import Checksum, Group, Partition, Stored


@dataclass
class PartitionMerger:
    totals: Totals | None
    history: History
    attempt: Attempt
    withdraws: Collection[Group]
    deadline: float | None

    def update(self, added: Mapping[str, Sequence[Partial]], stale: Collection[str]) -> dict[str, Partition]:
        """The partitions that change. Their result files and totals are then in the attempt."""
        attempt = self.attempt
        merger = Merger(self.totals, self.history, attempt.output, attempt.new_folder, self.deadline)
        counted = merger.counted([*added, *stale], self.withdraws)

        def update(name: str) -> Partition:
            new = [(partial.file, partial.stored) for partial in added.get(name, ())]
            return self._partition(merger, name, counted[name] + new)

        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return dict(zip(counted, pool.map(update, counted), strict=True))

    def _partition(self, merger: Merger, name: str, inputs: list[tuple[Path, Stored]]) -> Partition:
        attempt, before = self.attempt, self.history.summary.partitions.get(name)
        since = before.since if before and before.total else attempt.batch
        rendered = attempt.new_folder()
        # A result that has become empty is published as an empty file, since its name can recur.
        for result in before.results if before else ():
            (rendered / result).touch()
        if not inputs:
            return Partition(since, None, self._publish(rendered))

        assert self.totals
        file, total = merger.merge(name, inputs), inputs[0][1]
        self.totals.render(name, file, rendered)
        if len(inputs) > 1:
            total = Stored(f"{TOTALS}/{numbered(attempt.batch)}-{name}", checksum_of(file_blocks(file)))
            attempt.take(file, total.path)
        return Partition(since, total, self._publish(rendered))

    def _publish(self, folder: Path) -> dict[str, Checksum]:
        results = {}
        for file in sorted(folder.iterdir()):
            results[file.name] = checksum_of(file_blocks(file))
            self.attempt.take(file, f"{RESULTS}/{file.name}")
        return results
