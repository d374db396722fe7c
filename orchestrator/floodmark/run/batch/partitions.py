"""Bring the partitions that a batch touches up to date: merge each total, and make its result files."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from floodmark.common import waiting
from floodmark.engines.base import Outcome, Part
from floodmark.jobs.base import Final, Total
from floodmark.ledger.history import History
from floodmark.log.checksums import blocks_in, checksum_of, fetch
from floodmark.log.layout import PART, RESULTS, TOTALS, numbered
from floodmark.log.records import Checksum, Group, GroupRecord, Partition, Stored, Subtotal
from floodmark.run.batch.groups import GroupRunner
from floodmark.run.batch.nodes import Merged
from floodmark.run.batch.subtotals import make_subtotals
from floodmark.run.totals import Merger

NOTHING = "_nothing"
"""The partition that holds a table's placeholder while no other partition or group has a file."""


_Merged = tuple[Merged, Sequence[Stored]]
"""With the files that went into it."""


@dataclass
class PartitionMerger:
    """For a job with totals. What it returns is then in the attempt."""

    history: History
    runner: GroupRunner
    outcomes: list[Outcome] = field(default_factory=list)
    """Of the engines that made result files."""
    changes_columns: bool = False

    def with_parts(
        self, groups: Sequence[GroupRecord], replaced: Sequence[GroupRecord]
    ) -> tuple[list[GroupRecord], list[GroupRecord]]:
        """The batch's groups with their own result files, and the records that they replace.

        If a table's types have changed, the earlier groups that have such files follow in both lists.
        If the job restates its results, all earlier groups do.
        """
        totals, files = self.runner.totals, self.history.files
        if totals.restates():
            others = {each.group for each in self.history.all_outputs()} - {each.group for each in replaced}
            outdated = list(self.history.groups(sorted(others)).values())
            again = [self.runner.restate(each, files) for each in outdated]
        else:
            with_parts = self._others_with_parts(replaced) if totals.outdated() else []
            again = outdated = list(self.history.groups(with_parts).values())
        written = [self.runner.with_parts(each, files) for each in (*groups, *again)]
        return written, [*replaced, *outdated]

    def update(
        self, groups: Sequence[GroupRecord], replaced: Collection[GroupRecord], stale: Collection[str]
    ) -> dict[str, Partition]:
        """The partitions that change: those that gain or lose a partial, and the `stale` ones."""
        totals = self.runner.totals
        names = {*self.runner.partials, *stale, *(name for record in replaced for name in record.partials)}
        if totals.outdated():
            names.update(self._before)
            self.changes_columns = True
        types, changed = totals.types(), self._update(names, replaced)
        # A type can widen while a result is written, and the files before that one must then follow.
        while types != totals.types():
            self.changes_columns = True
            types, changed = totals.types(), self._update(names.union(self._before), replaced)
        return changed | self._placeholder(changed, groups, replaced)

    def subtotals(self, replaced: Collection[GroupRecord]) -> list[Subtotal]:
        return make_subtotals(self._merger, self.runner.attempt, replaced, self._most_local)

    @property
    def _before(self) -> Mapping[str, Partition]:
        return self.history.partitions()

    @property
    def _merger(self) -> Merger:
        return Merger(self.runner.totals, self.history, self.runner.attempt.new_folder, self.runner.deadline)

    @property
    def _most_local(self) -> int | None:
        return self.runner.context.in_cluster_above if self.runner.totals.on_nodes else None

    def _update(self, names: set[str], replaced: Collection[GroupRecord]) -> dict[str, Partition]:
        merged = self._merge_on_nodes(names, replaced)
        merged |= self._merge_here(names - merged.keys(), replaced)

        def partition(name: str) -> Partition:
            return self._partition(name, *merged[name])

        # Ctrl-C reaches only this thread, and a lone total's `final` may be a long job on the cluster.
        if len(merged) <= 1:
            return {name: partition(name) for name in merged}
        made = waiting.in_threads(partition, merged, waiting.workers(), self.runner.totals.stop)
        return dict(zip(merged, made, strict=True))

    def _merge_here(self, names: Collection[str], replaced: Collection[GroupRecord]) -> dict[str, _Merged]:
        counted = self._merger.counted(names, replaced)

        def merge(name: str) -> _Merged:
            new = [(self._local(each.file), each.stored) for each in self.runner.partials.get(name, ())]
            inputs = counted[name] + new
            return Merged(self._merger.merge(name, inputs)), [stored for _, stored in inputs]

        merged = waiting.in_threads(merge, counted, waiting.workers(), self.runner.totals.stop)
        return dict(zip(counted, merged, strict=True))

    def _merge_on_nodes(
        self, names: Collection[str], replaced: Collection[GroupRecord]
    ) -> dict[str, _Merged]:
        """Nothing, unless they are large. One with a lost input is left to the merge that can mend that."""
        if self._most_local is None or not (how := self.runner.totals.on_nodes):
            return {}
        counted, added = self._merger.stored(names, replaced), self.runner.partials
        stored = {
            name: [*old, *(each.stored for each in added.get(name, ()))] for name, old in counted.items()
        }
        sizes = {name: sum(each.content.size for each in files) for name, files in stored.items()}
        if sum(sizes.values()) <= self._most_local:
            return {}
        inputs = {}
        for name in filter(sizes.get, counted):
            old = list(filter(None, map(self._reachable, counted[name])))
            if len(old) == len(counted[name]):
                inputs[name] = [*old, *(each.file for each in added.get(name, ()))]
        merged = self.runner.nodes.merge(how, inputs) if inputs else {}
        return {name: (each, stored[name]) for name, each in merged.items()}

    def _partition(self, name: str, merged: Merged, inputs: Sequence[Stored]) -> Partition:
        attempt, final = self.runner.attempt, merged.final
        earlier = list(before.results) if (before := self._before.get(name)) else []
        # With neither inputs nor results, `final` is for the files that a lost batch may have left.
        if final is None and (inputs or not earlier):
            final = self.runner.final(Total(name, merged.total, earlier))
        results = self._publish(final or Final({})) | emptied(
            self.runner, earlier, final.files if final else ()
        )
        total = inputs[0] if inputs else None
        if len(inputs) > 1:
            path = f"{TOTALS}/{numbered(attempt.batch)}-{name}"
            total = Stored(path, attempt.keep(merged.total, f"{attempt.staged}/{path}"))
        return Partition(total, dict(sorted(results.items())))

    def _publish(self, final: Final) -> dict[str, Checksum]:
        attempt = self.runner.attempt
        if final.outcome:
            self.outcomes.append(final.outcome)
        return {
            name: attempt.keep(file, f"{attempt.staged}/{RESULTS}/{name}")
            for name, file in final.files.items()
        }

    def _placeholder(
        self,
        changed: Mapping[str, Partition],
        groups: Sequence[GroupRecord],
        replaced: Collection[GroupRecord],
    ) -> dict[str, Partition]:
        """A table is never left without a file, since its readers would fail."""
        before = self._before
        if (
            any(each.parts for each in groups)
            or any(each.results for each in changed.values())
            or any(before[name].results for name in before if name not in changed and name != NOTHING)
        ):
            return {NOTHING: Partition(None, {})} if NOTHING in before else {}
        if NOTHING in before and NOTHING not in changed:
            return {}
        # A batch that replaces nothing cannot empty a table that had a file.
        if (self.history.summary.job_state and not (replaced or changed)) or self._others_with_parts(
            replaced
        ):
            return {}
        results = self._publish(self.runner.totals.placeholder(self.runner.attempt.new_folder()))
        return {NOTHING: Partition(None, results)} if results else {}

    def _others_with_parts(self, replaced: Collection[GroupRecord]) -> list[Group]:
        gone = {each.group for each in replaced}
        outputs = self.history.all_outputs() if self.history.summary.parts else ()
        return [each.group for each in outputs if each.parts and each.group not in gone]

    def _reachable(self, stored: Stored) -> Part | Path | None:
        """A task can read neither a fold nor Zstandard, so such a file comes through this machine."""
        attempt = self.runner.attempt
        found = attempt.output.stat(stored.path) if stored.plain is None else None
        if found and found.size == stored.checksum.size:
            return Part(attempt.output, stored.path, size=found.size, checksum=stored.checksum)
        return fetch(self.history.files, stored, attempt.new_folder() / "stored")

    def _local(self, file: Path | Part) -> Path:
        if isinstance(file, Path):
            return file
        with (local := self.runner.attempt.new_folder() / "partial").open("wb") as stream:
            stream.writelines(blocks_in(file))
        return local


def without_totals(history: History, runner: GroupRunner, names: Collection[str]) -> dict[str, Partition]:
    """These partitions are left from a job that had totals, and this one has none."""
    before = history.partitions()
    return {
        name: Partition(None, emptied(runner, before[name].results, ())) for name in names if name in before
    }


def emptied(runner: GroupRunner, earlier: Collection[str], made: Collection[str]) -> dict[str, Checksum]:
    """The result files that are no longer made, but stay as empty files.

    A name that can recur is never withdrawn, since a stalled run would then withdraw the newer file too.
    One with a batch's number cannot recur.
    """
    names = [name for name in earlier if name not in made and not PART.search(name)]
    for name in names:
        runner.attempt.write(f"{runner.attempt.staged}/{RESULTS}/{name}", [])
    return dict.fromkeys(names, checksum_of([]))
