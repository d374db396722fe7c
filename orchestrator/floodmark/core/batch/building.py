"""Turn decisions into a whole batch: run the job, update the totals, and write the manifest last."""

import secrets
import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from floodmark.core.batch.attempt import Attempt
from floodmark.core.batch.groups import GroupRunner, capped
from floodmark.core.batch.isolating import culprits
from floodmark.core.batch.partitions import PartitionMerger
from floodmark.core.checksums import is_intact
from floodmark.core.context import Context
from floodmark.core.history import History
from floodmark.core.layout import MANIFEST, REJECTED, RESULTS, TOTALS
from floodmark.core.plan.decisions import Decision
from floodmark.core.plan.scope import digest_of
from floodmark.core.reading import InputReader, Progress
from floodmark.engines.base import Source
from floodmark.errors import Damaged, EngineError, JobFailed, Unreadable
from floodmark.records import FORMAT, Group, GroupRecord, Manifest, Partition, Row, State, Summary
from floodmark.storage.base import FileInfo
from floodmark.storage.content import stored_blocks


class InputChanged(Exception):
    """A file was swapped, moved or deleted under the job. The attempt is dropped and the run plans again."""


class FaultsFound(Exception):
    """The job showed files to be unsound. The reader knows them now, so planning again leaves them out."""


@dataclass(frozen=True)
class Batch:
    decisions: Sequence[Decision]
    withdraws: Collection[Group] = ()
    republish: Collection[str] = ()


@dataclass(frozen=True)
class Builder:
    context: Context
    history: History
    reader: InputReader
    progress: Progress

    def build(self, attempt: Attempt, batch: Batch, present: Mapping[str, FileInfo]) -> Manifest:
        history, context = self.history, self.context
        runner = GroupRunner(context, attempt, self.reader.deadline, self.progress)
        groups = self._groups(batch.decisions)
        records = self._run(runner, groups)
        rows = self._rows(batch.decisions, groups, runner)

        self.progress(1, "updating the results")
        old = history.summary.partitions
        stale = [
            name
            for name, partition in old.items()
            if not partition.results.keys().isdisjoint(batch.republish)
        ]
        merger = PartitionMerger(context.job.totals, history, attempt, batch.withdraws, self.reader.deadline)
        partitions = merger.update(runner.partials, stale)
        for partials in runner.partials.values():
            for partial in partials:
                attempt.take(partial.file, partial.name)
        if runner.bad_lines:
            attempt.take(runner.rejected, REJECTED)

        totals = {name for partition in partitions.values() for name in partition.results}
        parts = [name for record in records for name in record.parts]
        parts += self._copy_parts(attempt, set(batch.republish) - totals, batch.withdraws)
        cached, were_cached = (
            _caches(partitions.values()),
            _caches(old[name] for name in partitions if name in old),
        )
        manifest = Manifest(
            format=FORMAT,
            output_id=history.newest.output_id if history.newest else secrets.token_hex(8),
            batch=attempt.batch,
            token=attempt.token,
            written_ms=int(time.time() * 1000),
            job=context.job_kind,
            fingerprint=context.job.fingerprint,
            on_change=context.on_change,
            summary=self._summary(rows, present, len(groups) - len(batch.withdraws), partitions),
            groups=records,
            withdraws=sorted(batch.withdraws),
            retracts={
                name: group.batch
                for group, record in history.records(batch.withdraws)
                for name in record.parts
            },
            publishes=sorted(totals) + parts,
            caches=sorted(cached - were_cached),
            evicts=sorted(were_cached - cached),
            rows=rows,
        )
        attempt.write(MANIFEST, [msgspec.json.encode(manifest), b"\n"])
        return manifest

    def _groups(self, decisions: Sequence[Decision]) -> list[list[Source]]:
        together = [each.source for each in decisions if each.source and not each.row.apart]
        apart = [[each.source] for each in decisions if each.source and each.row.apart]
        caps = self.context.max_files, self.context.max_bytes
        return [*capped(together, lambda source: source.size, *caps), *apart]

    def _run(self, runner: GroupRunner, groups: list[list[Source]]) -> list[GroupRecord]:
        records = []
        for index, sources in enumerate(groups):
            paths = [source.path for source in sources]
            try:
                records.append(runner.run(index, sources))
            except (JobFailed, EngineError, Unreadable) as error:
                if self.reader.swapped(paths, or_missing=True):
                    raise InputChanged from error
                if isinstance(error, JobFailed) and self.context.on_error == "isolate":
                    others = [group[0] for group in groups if group is not sources]
                    self._condemn(culprits(sources, error, others, runner.execute))
                raise
            if self.reader.swapped(paths):
                raise InputChanged
        return records

    def _rows(
        self, decisions: Sequence[Decision], groups: list[list[Source]], runner: GroupRunner
    ) -> list[Row]:
        """The decisions' rows, with their groups and with what the job found."""
        labels = [Group(runner.attempt.batch, index) for index in range(len(groups))]
        group_of = {
            source.path: label for label, group in zip(labels, groups, strict=True) for source in group
        }
        rows, faults = [], {}
        for decision in decisions:
            row = decision.row
            if decision.source and row.share:
                row = replace(row, share=replace(row.share, group=group_of[row.path]))
            if row.share and (bad := runner.bad_lines.get(row.path)):
                note = self._describe(bad, row.share.content.lines)
                row = replace(row, reason=f"{row.reason}; {note}" if row.reason else note)
                if row.share and bad.total() * 2 > row.share.content.lines:
                    faults[row.path] = note
            rows.append(row)
        self._condemn(faults)
        return rows

    def _describe(self, bad: Counter[str], lines: int) -> str:
        reason = bad.most_common(1)[0][0]
        return f"{bad.total():,} of its {lines:,} lines are bad ({reason}). {self.context.job.remedy(reason)}"

    def _condemn(self, faults: Mapping[str, str]) -> None:
        if faults:
            self.reader.condemn(faults)
            raise FaultsFound

    def _copy_parts(self, attempt: Attempt, names: set[str], withdraws: Collection[Group]) -> list[str]:
        """Publish earlier batches' parts again, from the copies that those batches keep."""
        copied = []
        for group, record in self.history.records(
            self.history.live_groups() - set(withdraws) if names else ()
        ):
            for name in sorted(names & record.parts.keys()):
                if not is_intact(attempt.output, record.parts[name]):
                    raise Damaged(
                        f"{RESULTS}/{name} and the batch's copy of it are both lost. "
                        f"Make it again from the input with `floodmark redo --batch {group.batch}`."
                    )
                attempt.write(f"{RESULTS}/{name}", stored_blocks(attempt.output, record.parts[name].path))
                copied.append(name)
        return copied

    def _summary(
        self,
        rows: list[Row],
        present: Mapping[str, FileInfo],
        more_groups: int,
        partitions: dict[str, Partition],
    ) -> Summary:
        before, now = self.history.summary, time.time() * 1000
        # A future mtime would lift the watermark above every file that is still to come.
        times = [row.seen.mtime_ms for row in rows if row.state in (State.COUNTED, State.ADOPTED)]
        replaced = self.history.lookup([row.path for row in rows]).values() if before.held else ()
        return Summary(
            watermark_ms=max([before.watermark_ms, *(time for time in times if time <= now)]),
            digest=digest_of(present_after(present, rows).values()),
            rows=before.rows + len(rows),
            held=before.held + _held(rows) - _held(replaced),
            groups=before.groups + more_groups,
            partitions=dict(sorted((before.partitions | partitions).items())),
        )


def present_after(present: Mapping[str, FileInfo], rows: Iterable[Row]) -> dict[str, FileInfo]:
    after = dict(present)
    for row in rows:
        if row.gone:
            after.pop(row.path, None)
        else:
            after[row.path] = row.seen
    return after


def _held(rows: Iterable[Row]) -> int:
    return sum(row.state is State.HELD for row in rows)


def _caches(partitions: Iterable[Partition]) -> set[str]:
    """A partition with one partial result needs no cache: that is its total."""
    paths = [partition.total.path.partition("/") for partition in partitions if partition.total]
    return {name for folder, _, name in paths if folder == TOTALS}
