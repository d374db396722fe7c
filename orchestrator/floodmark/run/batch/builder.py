"""Turn a plan into a whole batch: run the job, update the totals, and make the manifest."""

import dataclasses
import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from msgspec.structs import replace

from floodmark.common import logs
from floodmark.common.errors import Damaged, EngineError, FloodmarkError, JobFailed, SettingsError, Unreadable
from floodmark.common.remedies import Remedy
from floodmark.engines.base import Source, UnfitFiles
from floodmark.jobs.base import LayoutChanged
from floodmark.ledger.history import History
from floodmark.log import inventory
from floodmark.log.attempt import Attempt
from floodmark.log.checksums import is_intact
from floodmark.log.layout import RESULTS, rejected_file
from floodmark.log.records import FORMAT, Audience, FileRecord, GroupRecord, Manifest, Partition
from floodmark.plan import planner
from floodmark.plan.decisions import Count, Lane, Plan, Situation
from floodmark.run.bad_lines import with_rejections
from floodmark.run.batch.caps import capped
from floodmark.run.batch.culprits import culprits
from floodmark.run.batch.groups import GroupRunner, with_counts
from floodmark.run.batch.keeping import Keeper
from floodmark.run.batch.partitions import PartitionMerger, without_totals
from floodmark.run.batch.reporting import with_outcome
from floodmark.run.batch.subtotals import ended_subtotals
from floodmark.run.batch.summary import caches_of, checkpoint, digest_of_results, listing_rows, summarise
from floodmark.run.context import Context
from floodmark.run.listing import Listing
from floodmark.run.strays import Strays
from floodmark.sources.reader import FaultsFound, InputChanged, InputReader, Progress
from floodmark.storage.blocks import stored_blocks
from floodmark_streaming.rejects import CHANGED_HEADER


@dataclass(frozen=True, kw_only=True)
class BatchOrder:
    situation: Situation
    plan: Plan
    listing: Listing | None
    unfinished: list[str]
    emptied: int
    dismissed: Collection[str] = ()
    """The ids of the contents whose bad lines an operator accepts."""
    republish: Collection[str] = ()
    strays: Strays = field(default_factory=Strays)
    audience: Audience | None = None


@dataclass(frozen=True)
class Builder:
    context: Context
    history: History
    reader: InputReader
    progress: Progress
    warnings: list[str] = field(default_factory=list)
    """The job's own, once the batch is built."""
    notes: list[str] = field(default_factory=list)
    """How the job did its work, likewise."""
    listing_rows: dict[int, bytes] = field(default_factory=dict)
    """The buckets of the inventory that the batch changes, likewise."""

    def build(self, attempt: Attempt, batch: BatchOrder) -> Manifest:
        history, plan, job = self.history, batch.plan, self.context.job
        # What the job has learnt binds it only while something stored depends on it.
        afresh = history.summary.groups == len(plan.withdraws) and (
            self._job_has_changed or bool(plan.counts and plan.withdraws)
        )
        with closing(job.resume(history.summary, attempt.batch, afresh=afresh)) as resumed:
            if (doubt := resumed.doubt()) and not batch.situation.request.accept_change:
                raise SettingsError(doubt)
            context = dataclasses.replace(self.context, job=resumed, input=self.reader.input)
            manifest = dataclasses.replace(self, context=context)._build(attempt, batch)
            self.notes.extend(resumed.describe()[:1])
            return manifest

    @property
    def _job_has_changed(self) -> bool:
        newest = self.history.newest
        return bool(newest and not self.context.job.is_known_by(newest.fingerprint))

    def _tell_job_of_withdrawals(self, plan: Plan, batch: BatchOrder) -> None:
        """An operator is refused where a run is only warned, since a run has to go on."""
        if not (plan.withdraws or plan.trims) or self.history.summary.groups == len(plan.withdraws):
            return
        gone = {key for key, content in plan.contents.items() if not content.counted_in}
        if doubt := self.context.job.withdraw(gone):
            if batch.situation.request.selects:
                raise FloodmarkError(f"Nothing was changed: {doubt}")
            self.warnings.append(doubt)

    def _build(self, attempt: Attempt, batch: BatchOrder) -> Manifest:
        history, context, plan = self.history, self.context, batch.plan
        before, started_ms = history.summary, int(time.time() * 1000)
        first_part = max([before.first_part, *(index + 1 for index in batch.strays.parts.values())])
        learn = self.reader.learn if context.tasks else None
        runner = GroupRunner(context, attempt, self.reader.deadline, self.progress, first_part, learn)
        with logs.stage("running the job"):
            plan, new = self._run_plan(runner, batch)
            trimmed = list(history.groups(plan.trims).values())
            groups = [*new, *(runner.trim(each, plan.trims[each.group], history.files) for each in trimmed)]
        context.job.check_batch()
        self._tell_job_of_withdrawals(plan, batch)
        files = self._with_bad_lines(plan, runner)
        runner.reject(plan.half_lines)
        keeper = Keeper(history, self.reader, runner, plan, batch.situation.request)
        keeper.run()

        self.progress(1, "updating the results")
        republish = {*batch.republish, *batch.strays.missing}
        stale = {*batch.strays.totals.values()}
        if republish:
            stale.update(
                name for name, each in history.partitions().items() if not republish.isdisjoint(each.results)
            )
        if self._job_has_changed and context.job.totals and context.job.totals.has_own_final:
            stale.update(history.partitions())
        replaced, own = [*plan.withdraws, *trimmed], len(groups)
        merger = PartitionMerger(history, runner) if context.job.totals else None
        with logs.stage("merging the totals"):
            if merger:
                groups, replaced = merger.with_parts(groups, replaced)
                partitions = self._merge(merger, plan, groups, replaced, stale)
            else:
                partitions = without_totals(
                    history, runner, stale.union(*(each.partials for each in replaced))
                )
        for outcome in merger.outcomes if merger else ():
            runner.warnings += outcome.warnings
            if groups:
                groups[-1] = with_outcome(groups[-1], outcome, runner, history, replaced)
        contents = with_rejections(history, plan, groups[:own], batch.dismissed, context.max_bad_lines)
        self.warnings.extend(runner.warnings)
        runner.keep_partials()
        places = []
        if runner.rejected.exists() and runner.rejected.stat().st_size:
            places.append(rejected_file(attempt.batch))
            attempt.take(runner.rejected, f"{attempt.staged}/{places[0]}")

        totals = sorted(name for partition in partitions.values() for name in partition.results)
        publishes = [*totals, *(name for record in groups for name in record.parts)]
        publishes += self._copy_parts(attempt, republish.difference(publishes), replaced)
        were = [each for name, each in history.partitions().items() if name in partitions]
        had = set[str]().union(*(each.results for each in were), *(record.parts for record in replaced))
        retracts = sorted(had.difference(publishes))
        changed = {name: each if each.total or each.results else None for name, each in partitions.items()}

        self.listing_rows.update(listing_rows(history, plan))
        listed = inventory.digest_of(inventory.with_rows(history.listing_digests(), self.listing_rows))
        summary = replace(
            keeper.summarised(summarise(history, plan, groups, replaced, changed)),
            listing=listed,
            cursor=batch.listing.cursor
            if batch.listing is not None and batch.listing.digest == listed
            else "",
            results=digest_of_results(attempt.output, publishes, [*retracts, *batch.strays.parts]),
            job_state=context.job.state,
            job_parts=context.job.part_digests(),
            checkpoint=checkpoint(history, attempt),
            unfinished=batch.unfinished,
            emptied=batch.emptied,
            first_part=first_part,
        )
        subtotals = ended_subtotals(history, replaced)
        if merger and summary.checkpoint != before.checkpoint:
            subtotals += merger.subtotals(replaced)
        cached, were_cached = (
            caches_of(changed.values(), summary.checkpoint),
            caches_of(were, before.checkpoint),
        )
        # A total that has several result files may deal its rows out among them differently each time.
        is_dealt_anew = were and any(len(each.results) > 1 for each in partitions.values())
        moves_rows = replaced or retracts or is_dealt_anew or (merger and merger.changes_columns)
        written_ms, audience = int(time.time() * 1000), batch.audience
        if audience and audience.narrowed_in == attempt.batch:
            audience = replace(audience, narrowed_ms=written_ms)
        return Manifest(
            format=FORMAT,
            output_id=history.newest.output_id if history.newest else secrets.token_hex(8),
            batch=attempt.batch,
            token=attempt.token,
            written_ms=written_ms,
            started_ms=started_ms,
            job=context.job_kind,
            fingerprint=context.job.fingerprint,
            on_change=context.on_change,
            on_duplicate=context.on_duplicate,
            summary=replace(summary, audience=audience),
            files=files,
            contents=contents,
            groups=groups,
            withdraws=[record.group for record in plan.withdraws],
            partitions=changed,
            subtotals=subtotals,
            packs=keeper.packs,
            stopped=plan.stopped,
            staged=attempt.path_of(attempt.staged),
            publishes=publishes,
            retracts=retracts,
            strays=list(batch.strays.parts),
            switches=bool(moves_rows and publishes and len(publishes) + len(retracts) > 1),
            places=[*places, *keeper.places, *sorted(cached - were_cached)],
            evicts=sorted(were_cached.union(batch.strays.totals, keeper.evicts) - cached),
        )

    def _merge(
        self,
        merger: PartitionMerger,
        plan: Plan,
        groups: Sequence[GroupRecord],
        replaced: Collection[GroupRecord],
        stale: Collection[str],
    ) -> dict[str, Partition]:
        try:
            return merger.update(groups, replaced, stale)
        except JobFailed as error:
            if self.context.on_error == "isolate" and plan.counts:
                sources = [each.source for each in plan.counts]
                self._set_aside(culprits(sources, error, (), merger.runner.execute_alone))
            raise

    def _run_plan(self, runner: GroupRunner, batch: BatchOrder) -> tuple[Plan, list[GroupRecord]]:
        """A plan that rests on files with gaps is a guess. It is made again once the job has filled them."""
        plan, reader = batch.plan, self.reader
        guessed = reader.with_gaps(path for path, record in plan.files.items() if record.content)
        self._give_up_on({*guessed} - {each.source.path for each in plan.counts})
        records = self._run(runner, self._groups(plan.counts))
        if not guessed:
            return plan, records
        self._give_up_on(reader.with_gaps(guessed))
        known = planner.plan(batch.situation, self.history, reader)
        if self._work_of(known) != self._work_of(plan):
            self._give_up_on(guessed)
        groups = zip(records, self._groups(known.counts), strict=True)
        return known, [with_counts(record, counts) for record, counts in groups]

    def _give_up_on(self, guessed: Collection[str]) -> None:
        if guessed:
            self.reader.leave_no_gaps(guessed)
            raise FaultsFound(guessed)

    def _work_of(self, plan: Plan) -> object:
        """All that a plan asks for, apart from what it records of the contents."""

        def lines_of(count: Count) -> Source:
            source = count.source
            file_end = None if source.kept_as else plan.files[source.path].end
            # The length of a compressed file may have been an estimate.
            whole = not source.plain and count.end == file_end
            return dataclasses.replace(source, gap=None, length=-1 if whole else source.length)

        groups = [list(map(lines_of, counts)) for counts in self._groups(plan.counts)]
        files = [(each.seen, each.gone, bool(each.content)) for _, each in sorted(plan.files.items())]
        return groups, files, dataclasses.replace(plan, files={}, contents={}, counts=())

    def _groups(self, counts: Sequence[Count]) -> list[list[Count]]:
        ordered = sorted(counts, key=lambda each: (each.source.name, each.source.path, each.source.start))
        shared = [each for each in ordered if not each.apart]
        caps = self.context.max_files, self.context.max_bytes
        lanes = ([each for each in shared if each.lane is lane] for lane in Lane)
        return [
            *(group for lane in lanes for group in capped(lane, lambda each: each.source.stored_span, *caps)),
            *([each] for each in ordered if each.apart),
        ]

    def _run(self, runner: GroupRunner, groups: list[list[Count]]) -> list[GroupRecord]:
        records = []
        for index, counts in enumerate(groups):
            paths = [each.source.path for each in counts]
            try:
                records.append(runner.run(index, counts))
            except LayoutChanged as error:
                self._read_whole(error.paths)
            except (JobFailed, EngineError, Unreadable, UnfitFiles) as error:
                if self.reader.swapped(paths, or_missing=True):
                    raise InputChanged from error
                if isinstance(error, UnfitFiles):
                    self._set_aside(error.faults, error.mismatches)
                if isinstance(error, JobFailed) and self.context.on_error == "isolate":
                    others = [group[0].source for group in groups if group is not counts]
                    self._isolate(runner, [each.source for each in counts], error, others)
                raise
            if self.reader.swapped(paths):
                raise InputChanged
        return records

    def _isolate(
        self, runner: GroupRunner, failed: list[Source], error: JobFailed, others: list[Source]
    ) -> None:
        try:
            self._set_aside(culprits(failed, error, others, runner.execute))
        except UnfitFiles as unfit:
            self._set_aside(unfit.faults, unfit.mismatches)

    def _with_bad_lines(self, plan: Plan, runner: GroupRunner) -> list[FileRecord]:
        """The plan's records, with what the job found."""
        counts = defaultdict(list)
        for each in plan.counts if runner.bad_lines else ():
            counts[each.source.path].append(each)
        changed = [path for path, bad in runner.bad_lines.items() if CHANGED_HEADER in bad]
        self._read_whole([path for path in changed if any(each.source.layout for each in counts[path])])
        files, faults = dict(plan.files), {}
        for path, bad in runner.bad_lines.items():
            lines = sum(each.lines for each in counts[path])
            start = min(each.source.start for each in counts[path])
            note = self._describe(bad, f"{lines:,} {'new ' * bool(start)}lines")
            if record := files.get(path):  # Kept input has none.
                files[path] = replace(record, reason="; ".join(filter(None, [record.reason, note])))
            # A few bad lines at the end of a sound log must not stop it.
            if bad.total() * 2 > lines and sum(each.source.span for each in counts[path]) > start:
                faults[path] = note
        self._set_aside(faults)
        return list(files.values())

    def _describe(self, bad: Counter[str], lines: str) -> str:
        reason = bad.most_common(1)[0][0]
        return f"{bad.total():,} of its {lines} are bad ({reason}). {self.context.job.remedy(reason)}"

    def _read_whole(self, paths: Collection[str]) -> None:
        """These files were read by the layout of their top, which a later header does not have."""
        if paths:
            fault = f"a header in it moves the columns. {self.context.job.remedy(CHANGED_HEADER)}"
            self._set_aside(dict.fromkeys(self.reader.keep_whole(paths), fault))
            raise FaultsFound(paths)

    def _set_aside(self, faults: Mapping[str, str], mismatches: Collection[str] = ()) -> None:
        if faults:
            self.reader.note_faults(faults, mismatches)
            raise FaultsFound(faults)

    def _copy_parts(self, attempt: Attempt, names: set[str], withdraws: Collection[GroupRecord]) -> list[str]:
        """Publish earlier batches' parts again, from the copies that those batches keep."""
        copied, withdrawn = [], {record.group for record in withdraws}
        for record in self.history.all_outputs() if names else ():
            for name in sorted(names & record.parts.keys()) if record.group not in withdrawn else ():
                if not is_intact(self.history.files, record.parts[name]):
                    raise Damaged(
                        f"{RESULTS}/{name} and the batch's copy of it are both lost. "
                        f"Make it again from the input with {Remedy('redo', '--batch', record.group.batch)}."
                    )
                blocks = stored_blocks(self.history.files, record.parts[name].path)
                attempt.write(f"{attempt.staged}/{RESULTS}/{name}", blocks)
                copied.append(name)
        return copied
