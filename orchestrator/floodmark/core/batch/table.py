"""Keep all result files of a job with TableTotals in one schema, and never leave the table without a file."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from floodmark.core.batch.groups import GroupRunner
from floodmark.core.batch.partitions import PartitionMerger
from floodmark.core.history import History
from floodmark.jobs.base import TableTotals
from floodmark.records import GroupRecord, Partition

NOTHING = "_nothing"
"""The partition that holds the table's file while no other partition or group has one."""


@dataclass(frozen=True)
class TableWriter:
    totals: TableTotals
    history: History
    runner: GroupRunner
    merger: PartitionMerger

    def with_parts(
        self, groups: Sequence[GroupRecord], replaced: Sequence[GroupRecord]
    ) -> tuple[list[GroupRecord], list[GroupRecord]]:
        """The batch's groups with their parts, and the records that they replace."""
        outdated = self._others_with_parts(replaced) if self.totals.outdated() else []
        written = [
            self.runner.with_parts(each, self.totals, self.history.files) for each in (*groups, *outdated)
        ]
        return written, [*replaced, *outdated]

    def partitions(
        self,
        groups: Sequence[GroupRecord],
        replaced: Sequence[GroupRecord],
        stale: Collection[str],
        strays: Collection[str],
    ) -> dict[str, Partition]:
        """Those that change."""
        before = self.history.summary.partitions
        stale = before.keys() if self.totals.outdated() else stale
        types = self.totals.types()
        changed = self.merger.update(self.runner.partials, replaced, stale, strays)
        # A type can widen while a result is written, and the files before that one must then follow.
        while types != self.totals.types():
            stale, types = before.keys(), self.totals.types()
            changed = self.merger.update(self.runner.partials, replaced, stale, strays)
        if any(each.parts for each in groups) or any(
            each.results for name, each in (before | changed).items() if name != NOTHING
        ):
            return changed | {NOTHING: Partition(None, {})}
        if NOTHING in before and NOTHING not in stale:
            return changed
        # A batch that replaces nothing cannot empty a table that had a file.
        if (self.history.summary.job_state and not (replaced or changed)) or self._others_with_parts(
            replaced
        ):
            return changed
        return changed | {NOTHING: self.merger.nothing(self.totals)}

    def _others_with_parts(self, replaced: Sequence[GroupRecord]) -> list[GroupRecord]:
        gone = {each.group for each in replaced}
        return [each for each in self.history.all_groups() if each.parts and each.group not in gone]
