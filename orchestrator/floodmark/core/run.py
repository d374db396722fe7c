"""A run: finish what the last one left, then plan and commit batches until nothing is left."""

import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from floodmark.core.batch.attempt import attempt_at, attempts, discard_beaten
from floodmark.core.batch.building import Batch, Builder, FaultsFound, InputChanged, present_after
from floodmark.core.batch.groups import capped
from floodmark.core.commit import commit
from floodmark.core.context import Context
from floodmark.core.history import History
from floodmark.core.layout import RESULTS, work_folder
from floodmark.core.manifests import newest_batch
from floodmark.core.outcomes import FileOutcome, RunResult
from floodmark.core.plan.decisions import RETIRED, Action, Decision, Plan, Request, count
from floodmark.core.plan.inspection import Cuts
from floodmark.core.plan.twins import new_digests, twins
from floodmark.core.reading import InputReader, Progress, silent
from floodmark.core.surveying import survey
from floodmark.errors import FloodmarkError, LedgerError, TimedOut
from floodmark.records import LastRun, Manifest, Row, State
from floodmark.storage.base import FileInfo

_PATIENCE = 5


class _LostRace(Exception):
    """Another run committed the batch that this one was writing."""


def run(
    context: Context, request: Request, *, dry_run: bool = False, progress: Progress = silent
) -> RunResult:
    """Safe without the pipeline's lock, which callers take to save wasted work."""
    result = RunResult(pipeline=context.name, dry_run=dry_run)
    runner = _Runner(context, request, InputReader(context, progress), progress, result)
    if dry_run:
        runner.rehearse()
    else:
        runner.run()
    return result


def note_run(context: Context, exit_code: int, error: str = "") -> None:
    """For monitoring, so a failure here must not hide how the run itself ended."""
    now = int(time.time() * 1000)
    with suppress(LedgerError):
        last = context.ledger.last_run() if error else None
        succeeded = now if not error else last.succeeded_ms if last else None
        context.ledger.note_run(LastRun(now, exit_code, succeeded, error))


@dataclass
class _Runner:
    context: Context
    request: Request
    reader: InputReader
    progress: Progress
    result: RunResult

    def rehearse(self) -> None:
        history = History(self.context.output, self.context.ledger, repair=False)
        plan = survey(self.context, history, self.reader, self.request).plan
        for batch in self._batches(plan, history):
            self._note_files(batch, [decision.row for decision in batch.decisions], None)
        self._note_end(plan, history)

    def run(self) -> None:
        context = self.context
        left = attempts(context.output)
        for token in left:
            context.engine.sweep(context.output, work_folder(token))
        upsets = 0
        while True:
            try:
                history = History(context.output, context.ledger, repair=True)
                discard_beaten(context.output, left, history.batch)
                self._commit_all(history)
            except (_LostRace, FaultsFound):
                continue
            except InputChanged:
                if (upsets := upsets + 1) < _PATIENCE:
                    continue
                raise FloodmarkError(
                    "The input files kept being replaced while the job read them. "
                    "Set `settle`, or have the writer use a name that starts with '.' until it is done."
                ) from None
            if self.result.batches:
                discard_beaten(context.output, left, history.batch)
            return

    def _commit_all(self, history: History) -> None:
        found = survey(self.context, history, self.reader, self.request)
        present = found.present
        republish = self._lost_results(history) | (self.request.republish or set())
        forced = bool(found.settings_changed or republish or self.request.republish is not None)
        for batch in self._batches(found.plan, history, republish):
            if batch.decisions or forced:
                manifest = self._commit(batch, history, present)
                present, forced = present_after(present, manifest.rows), False
        self._note_end(found.plan, history)

    def _batches(self, plan: Plan, history: History, republish: Collection[str] = ()) -> Iterator[Batch]:
        """The changes go with the first of the new files. Each batch is read only when its turn comes."""
        context, until = self.context, self.request.adopt_until_ms
        changes = list(plan.changes)
        if until is not None:
            old = [file for file in plan.fresh if file.mtime_ms <= until]
            rows = [Row(file.path, history.batch + 1, State.ADOPTED, file) for file in old]
            changes += [Decision(Action.ADOPT, row) for row in rows]
        # Oldest first, so that those still to come stay above the watermark.
        fresh = sorted(plan.fresh, key=lambda file: (file.mtime_ms, file.path)) if self.request.plain else []
        chunks = capped(fresh, lambda file: file.size, context.max_files, context.max_bytes)
        yield Batch(self._with_new(changes, next(chunks, []), history), plan.withdraws, republish)
        for chunk in chunks:
            yield Batch(self._with_new([], chunk, history))

    def _with_new(self, changes: list[Decision], files: list[FileInfo], history: History) -> list[Decision]:
        new = [count(file, history.batch + 1) for file in self.reader.read(files, Cuts()).values()]
        decisions = sorted(changes + new, key=lambda decision: decision.row.path)
        found = twins(decisions, history.with_content(set(new_digests(decisions).values())))
        return [
            replace(each, row=replace(each.row, twin=found[each.row.path]))
            if each.row.path in found
            else each
            for each in decisions
        ]

    def _lost_results(self, history: History) -> set[str]:
        names = {name for partition in history.summary.partitions.values() for name in partition.results}
        return names.difference(self.context.output.names(RESULTS)) if names else names

    def _commit(self, batch: Batch, history: History, present: dict[str, FileInfo]) -> Manifest:
        output = self.context.output
        with attempt_at(output, history.batch + 1) as attempt:
            try:
                builder = Builder(self.context, history, self.reader, self.progress)
                manifest = builder.build(attempt, batch, present)
            except (FloodmarkError, OSError) as error:
                # The winner of a race deletes the loser's files from under it.
                if not isinstance(error, TimedOut) and newest_batch(output) >= attempt.batch:
                    raise _LostRace from error
                raise
            if not commit(output, attempt.folder, manifest):
                raise _LostRace
            history.extend(manifest)
        self._note_files(batch, manifest.rows, manifest.batch)
        self._note_job(manifest)
        return manifest

    def _note_files(self, batch: Batch, rows: list[Row], number: int | None) -> None:
        self.reader.release([row.path for row in rows])
        for decision, row in zip(batch.decisions, rows, strict=True):
            if row.state is not State.MOVED and RETIRED not in row.path:
                self.result.files.append(FileOutcome(row.path, decision.action, row.reason, number))
            if row.twin and decision.action is Action.COUNT:
                self.result.warnings.append(f"{row.path} has the same content as {row.twin}; both count")

    def _note_job(self, manifest: Manifest) -> None:
        result = self.result
        result.batches.append(manifest.batch)
        result.published = sorted({*result.published, *manifest.publishes})
        for record in manifest.groups:
            result.applications += record.applications
            for group, counters in record.counters.items():
                totals = result.counters.setdefault(group, {})
                totals.update({name: totals.get(name, 0) + value for name, value in counters.items()})

    def _note_end(self, plan: Plan, history: History) -> None:
        self.result.files += [FileOutcome(path, Action.WAIT, why, None) for path, why in plan.waiting.items()]
        self.result.held = history.summary.held
        self.result.watermark_ms = history.summary.watermark_ms
