"""Bring the running totals up to date, on the partitions that a batch touches."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from floodmark import waiting
from floodmark.core.batch import additions
from floodmark.core.batch.attempt import Attempt
from floodmark.core.batch.chores import Chores, Merged
from floodmark.core.batch.groups import Partial
from floodmark.core.batch.subtotals import make_subtotals
from floodmark.core.checksums import checksum_of, fetch
from floodmark.core.context import Context
from floodmark.core.history import History
from floodmark.core.layout import RESULTS, TOTALS, numbered
from floodmark.core.totals import Merger
from floodmark.engines.base import Part
from floodmark.jobs.base import LineTotals, TableTotals, Totals, files_in
from floodmark.records import Checksum, GroupRecord, Partition, Stored, Subtotal
from floodmark.storage.blocks import file_blocks, stored_blocks


def files_by_name(folder: Path) -> dict[str, Path]:
    return {file.relative_to(folder).as_posix(): file for file in files_in(folder)}


@dataclass
class PartitionMerger:
    context: Context
    history: History
    attempt: Attempt
    deadline: float | None
    chores: Chores
    unchanged: set[str] = field(default_factory=set)
    """The result files of the updated partitions that stay as they are, and so are not in the attempt."""
    merged: dict[str, Path | Part] = field(default_factory=dict)
    """Where the total of each updated partition lies, for a job that has a last step to run on it."""

    @property
    def totals(self) -> Totals | None:
        return self.context.job.totals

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
        disturbed = {*stale, *strays, *(name for record in replaced for name in record.partials)}
        names = {*added, *disturbed}
        done = self._on_cluster(names, added, replaced)
        for name in sorted(names - disturbed - done.keys()):
            if partition := self._with_addition(name, added[name]):
                done[name] = partition
        counted = merger.counted(names - done.keys(), replaced)

        def update(name: str) -> Partition:
            new = [(self._local(partial.file), partial.stored) for partial in added.get(name, ())]
            return self._partition(merger, name, counted[name] + new)

        def stop() -> None:
            if isinstance(self.totals, TableTotals):
                self.totals.stop()

        updated = waiting.in_threads(update, counted, waiting.workers(), stop)
        return done | dict(zip(counted, updated, strict=True))

    def nothing(self, totals: TableTotals) -> Partition:
        totals.render_nothing(rendered := self.attempt.new_folder())
        return Partition(None, self._publish(rendered))

    def subtotals(self, replaced: Collection[GroupRecord]) -> list[Subtotal]:
        return make_subtotals(self._merger, self.attempt, replaced, self._most_local) if self.totals else []

    @property
    def _most_local(self) -> int | None:
        return self.context.chores_above if self.context.job.pipelines else None

    def _on_cluster(
        self,
        names: Collection[str],
        added: Mapping[str, Sequence[Partial]],
        replaced: Collection[GroupRecord],
    ) -> dict[str, Partition]:
        """Nothing, unless they are large. One with a lost input is left to the merge that can mend that."""
        if self._most_local is None:
            return {}
        counted = self._merger.stored(names, replaced)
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
        merged = self.chores.merge(inputs) if inputs else {}
        self.merged.update((name, files[0]) for name, files in inputs.items())
        return {name: self._adopt(name, each, stored[name][0]) for name, each in merged.items()}

    def _with_addition(self, name: str, new: Sequence[Partial]) -> Partition | None:
        """None if the total has to be merged whole."""
        before = self.history.summary.partitions.get(name)
        if not (before and isinstance(self.totals, LineTotals)):
            return None
        made = additions.add(self.totals, self.history, self.attempt, before, new, self._total_path(name))
        if made is None:
            return None
        changed = self._publish(made.rendered)
        self.unchanged.update(before.results.keys() - changed.keys())
        return Partition(made.total, before.results | changed, made.pieces)

    def _reachable(self, stored: Stored) -> Part | Path | None:
        """A task can read neither a fold nor Zstandard, so such a file comes through this machine."""
        output = self.attempt.output
        if (
            stored.plain is None
            and (found := output.stat(stored.path))
            and found.size == stored.checksum.size
        ):
            return Part(output, stored.path, size=found.size, checksum=stored.checksum)
        return fetch(self.history.files, stored, self.attempt.new_folder() / "stored")

    def _adopt(self, name: str, merged: Merged, total: Stored) -> Partition:
        attempt = self.attempt
        if merged.total:
            path = self._total_path(name)
            total = Stored(path, attempt.adopt(merged.total, f"{attempt.staged}/{path}"))
            self.merged[name] = self._staged(total)
        folder = f"{attempt.staged}/{RESULTS}"
        return Partition(
            total, {each: attempt.adopt(part, f"{folder}/{each}") for each, part in merged.results.items()}
        )

    def _staged(self, total: Stored) -> Part:
        attempt = self.attempt
        return Part(
            attempt.output, f"{attempt.folder}/{attempt.staged}/{total.path}", size=total.content.size
        )

    def _local(self, file: Path | Part) -> Path:
        if isinstance(file, Path):
            return file
        with (local := self.attempt.new_folder() / "partial").open("wb") as stream:
            stream.writelines(stored_blocks(file.storage, file.path))
        return local

    def _total_path(self, name: str) -> str:
        return f"{TOTALS}/{numbered(self.attempt.batch)}-{name}"

    @property
    def _merger(self) -> Merger:
        return Merger(self.totals, self.history, self.attempt.new_folder, self.deadline)

    def _partition(self, merger: Merger, name: str, inputs: list[tuple[Path, Stored]]) -> Partition:
        attempt, before = self.attempt, self.history.summary.partitions.get(name)
        rendered = attempt.new_folder()
        if isinstance(self.totals, TableTotals) or self.context.job.final:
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
        self.merged[name] = file
        if len(inputs) > 1:
            total = Stored(self._total_path(name), checksum_of(file_blocks(file)))
            attempt.take(file, f"{attempt.staged}/{total.path}")
            self.merged[name] = self._staged(total)
        return Partition(total, self._publish(rendered))

    def _publish(self, folder: Path) -> dict[str, Checksum]:
        results = {}
        for name, file in files_by_name(folder).items():
            results[name] = checksum_of(file_blocks(file))
            self.attempt.take(file, f"{self.attempt.staged}/{RESULTS}/{name}")
        return results
