"""Bring the running totals up to date, on the partitions that a batch touches."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from floodmark import waiting
from floodmark.core.batch.attempt import Attempt
from floodmark.core.batch.groups import Partial
from floodmark.core.batch.subtotals import make_subtotals
from floodmark.core.checksums import checksum_of
from floodmark.core.history import History
from floodmark.core.layout import RESULTS, TOTALS, numbered
from floodmark.core.totals import Merger
from floodmark.jobs.base import TableTotals, Totals, files_in
from floodmark.records import Checksum, GroupRecord, Partition, Stored, Subtotal
from floodmark.storage.blocks import file_blocks


def files_by_name(folder: Path) -> dict[str, Path]:
    return {file.relative_to(folder).as_posix(): file for file in files_in(folder)}


@dataclass
class PartitionMerger:
    totals: Totals | None
    history: History
    attempt: Attempt
    deadline: float | None

    def update(
        self,
        added: Mapping[str, Sequence[Partial]],
        replaced: Collection[GroupRecord],
        stale: Collection[str],
        strays: Collection[str],
    ) -> dict[str, Partition]:
        """The partitions that change. Their result files and totals are then in the attempt.

        `strays` are partitions whose result files may have been written by batches that are lost.
        """
        merger = self._merger
        counted = merger.counted([*added, *stale, *strays], replaced)

        def update(name: str) -> Partition:
            new = [(partial.file, partial.stored) for partial in added.get(name, ())]
            return self._partition(merger, name, counted[name] + new)

        def stop() -> None:
            if isinstance(self.totals, TableTotals):
                self.totals.stop()

        return dict(zip(counted, waiting.in_threads(update, counted, os.cpu_count(), stop), strict=True))

    def nothing(self, totals: TableTotals) -> Partition:
        totals.render_nothing(rendered := self.attempt.new_folder())
        return Partition(None, self._publish(rendered))

    def subtotals(self, replaced: Collection[GroupRecord]) -> list[Subtotal]:
        return make_subtotals(self._merger, self.attempt, replaced) if self.totals else []

    @property
    def _merger(self) -> Merger:
        return Merger(self.totals, self.history, self.attempt.new_folder, self.deadline)

    def _partition(self, merger: Merger, name: str, inputs: list[tuple[Path, Stored]]) -> Partition:
        attempt, before = self.attempt, self.history.summary.partitions.get(name)
        rendered = attempt.new_folder()
        if isinstance(self.totals, TableTotals):
            before = None
            if not inputs:
                return Partition(None, {})
        # A result that has become empty is published as an empty file, since its name can recur.
        for result in before.results if before else ():
            (rendered / result).parent.mkdir(exist_ok=True)
            (rendered / result).touch()
        if not inputs:
            if self.totals and not before:
                (empty := attempt.new_folder() / name).touch()
                self.totals.render(name, empty, rendered)
            return Partition(None, self._publish(rendered))

        assert self.totals
        file, total = merger.merge(name, inputs), inputs[0][1]
        self.totals.render(name, file, rendered)
        if len(inputs) > 1:
            total = Stored(f"{TOTALS}/{numbered(attempt.batch)}-{name}", checksum_of(file_blocks(file)))
            attempt.take(file, f"{attempt.staged}/{total.path}")
        return Partition(total, self._publish(rendered))

    def _publish(self, folder: Path) -> dict[str, Checksum]:
        results = {}
        for name, file in files_by_name(folder).items():
            results[name] = checksum_of(file_blocks(file))
            self.attempt.take(file, f"{self.attempt.staged}/{RESULTS}/{name}")
        return results
