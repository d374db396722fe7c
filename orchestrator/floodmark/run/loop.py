"""A run: finish what the last one left, then plan and commit batches until nothing is left.

Most runs find nothing new, so the code that plans and builds a batch is imported on first use.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING

from floodmark.common import logs
from floodmark.common.errors import Busy, FloodmarkError, SettingsError, TimedOut
from floodmark.common.remedies import Remedy
from floodmark.engines.base import TasksCannotRead
from floodmark.ledger.history import History
from floodmark.log.attempt import attempt_at, attempts, discard_decided
from floodmark.log.layout import RESULTS, WITHDRAWN, batch_folder, work_folder
from floodmark.log.manifests import newest_batch
from floodmark.log.records import Content, FileRecord, Head, Manifest
from floodmark.plan.decisions import Action, Plan, Request, Situation
from floodmark.plan.reasons import quarantined
from floodmark.run import bad_lines, retention
from floodmark.run.batch.caps import capped
from floodmark.run.changes import Changes, find_changes, plan_for
from floodmark.run.context import Context
from floodmark.run.listing import Listing
from floodmark.run.outcomes import FileOutcome, RunResult
from floodmark.run.privacy import close_output
from floodmark.run.recovery import recovered
from floodmark.run.strays import Strays, find_strays, lost_results
from floodmark.sources.reader import FaultsFound, InputChanged, InputReader, Progress, Wait, silent
from floodmark.sources.tables import refuse_table_around
from floodmark.storage.base import FileInfo

if TYPE_CHECKING:
    from floodmark.run.batch.builder import BatchOrder

_MOST_SWAPS = 5
_MOST_FAULTS = 8
"""For one file. Its gaps, its layout and its bad lines can each take a try, and so can each doubling."""
_MOST_LOST_RACES = 100


class _LostRace(Exception):
    """Another run committed the batch that this one was writing."""


def run(
    context: Context, request: Request, *, dry_run: bool = False, progress: Progress = silent
) -> RunResult:
    """Safe without the pipeline's lock, which callers take to save wasted work."""
    return run_to_head(context, request, dry_run=dry_run, progress=progress)[0]


def run_to_head(
    context: Context,
    request: Request,
    *,
    dry_run: bool = False,
    progress: Progress = silent,
    has_work: Callable[[], None] = lambda: None,
) -> tuple[RunResult, Head | None]:
    """Also gives the newest batch, so that the export and the hooks need not seek it to find nothing due.

    `has_work` is called before new files are read and before each batch, and never by an idle run.
    """
    result = RunResult(pipeline=context.name, dry_run=dry_run)
    runner = _Loop(context, request, context.reader(progress, context.tasks), progress, result, has_work)
    try:
        history = runner.rehearse() if dry_run else runner.run()
    finally:
        context.upstreams.release()
    # A hold may have ended by itself just now.
    ended = filter(request.dismiss.names, result.paths(Action.FOLLOW))
    if request.dismiss and not (result.paths(Action.DISMISS) or any(ended)):
        raise SettingsError(
            "None of these files is held, lost, quarantined or a duplicate, or has too many bad lines. "
            f"See {Remedy('status')}."
        )
    return result, history.newest.head if history.newest else None


@dataclass
class _Loop:
    context: Context
    request: Request
    reader: InputReader
    progress: Progress
    result: RunResult
    has_work: Callable[[], None]
    listed: Collection[str] = ()
    """The paths in the latest listing."""
    taken_on: Collection[str] | None = None
    """Once a job has found faults, new files beyond these paths are left to the next run. Otherwise a steady
    stream of unsound files would keep this run from ever committing."""
    faults: Counter[str] = field(default_factory=Counter)
    """By path, how often the run has planned again because of a file."""

    def rehearse(self) -> History:
        """All new files are planned together, since no batch is committed for a later one to build on."""
        history = History(self.context.output, self.context.ledger)
        plan = find_changes(self.context, history, self.reader, self.request, lambda new, _: new).plan
        if plan.changes:
            refuse_table_around(self.context.source)
        self._note_files(plan, plan.files.values(), None)
        self._note_dismissed(bad_lines.dismissible(history, plan, self.request.dismiss).values(), None)
        self._note_end(plan.waiting, history)
        return history

    def run(self) -> History:
        context = self.context
        left = attempts(context.output)
        for token in left:
            context.engine.sweep(context.output, work_folder(token))
        swaps = lost_races = 0
        # Each cause of another try has a limit, so the loop ends whatever writers and other runs do.
        while True:
            try:
                with logs.stage("reading the history"):
                    history = recovered(context)
                discard_decided(context.output, left, history)
                self._commit_all(history)
            except _LostRace:
                if (lost_races := lost_races + 1) == _MOST_LOST_RACES:
                    raise Busy("Another run keeps committing first. Give all runs one `ledger`.") from None
            except FaultsFound as found:
                self._note_faults(found.paths)
            except TasksCannotRead as error:
                if not self.context.keep_in_cluster:
                    raise
                self._do_without_tasks(str(error))
            except InputChanged:
                if (swaps := swaps + 1) == _MOST_SWAPS:
                    raise
                # A new file may have moved to a name that the earlier listing lacks.
                self.taken_on = None
            else:
                if self.result.batches:
                    discard_decided(context.output, left, history)
                return history

    def _note_faults(self, paths: Collection[str]) -> None:
        self.faults.update(paths)
        if restless := [path for path in paths if self.faults[path] >= _MOST_FAULTS]:
            raise FloodmarkError(
                f"{restless[0]} changed each time that the job found fault with it. "
                "Name it in `exclude` if it is not the job's input, or set `settle`."
            )
        if self.taken_on is None:
            self.taken_on = self.listed

    def _do_without_tasks(self, cause: str) -> None:
        self.context = replace(self.context, keep_in_cluster=False)
        self.reader.do_without_tasks()
        self.result.warnings.append(
            f"the tasks could not open files themselves ({cause}), so the data went through this machine. "
            "Check `task_python` and `task_webhdfs`, or set `keep_in_cluster = false`"
        )

    def _commit_all(self, history: History) -> None:
        def first(new: list[FileInfo], listing: Listing) -> list[FileInfo]:
            if new:
                self.has_work()
            return next(self._capped(new, listing.followed), [])

        found = find_changes(self.context, history, self.reader, self.request, first)
        self.listed = found.situation.listing.keys()
        if not (history.batch or self.listed or self.context.upstreams.links):
            self._note_empty_prefix()
        waiting = dict(found.plan.waiting)
        republish = lost_results(self.context.output, history) | (self.request.republish or set())
        dismissed = bad_lines.dismissible(history, found.plan, self.request.dismiss)
        forced = (
            found.new_settings
            or bool(republish or dismissed or history.lost_batches)
            or self.request.republish is not None
            or (self.request.plain and retention.is_due(self.context.keep, history.summary))
        )
        strays = find_strays(self.context.output, history) if forced or found.plan.changes else Strays()
        for situation, plan in self._plans(found, history):
            waiting |= plan.waiting
            if plan.changes or forced:
                from floodmark.run.batch.builder import BatchOrder

                batch = BatchOrder(
                    situation=situation,
                    plan=plan,
                    listing=found.listing,
                    unfinished=_unfinished(history, waiting)
                    if found.listing is not None
                    else history.summary.unfinished,
                    emptied=_emptied(history, found),
                    dismissed=dismissed.keys(),
                    republish=republish,
                    strays=strays,
                )
                self._commit(batch, history)
                self._note_dismissed(dismissed.values(), history.batch)
                forced, republish, strays, dismissed = False, set(), Strays(), {}
        self._note_end(waiting, history)

    def _plans(self, found: Changes, history: History) -> Iterator[tuple[Situation, Plan]]:
        """The changes go with the oldest new files, so that those still to come stay above the watermark."""
        yield found.situation, found.plan
        later = found.situation.later if self.request.plain else ()
        done = found.plan.files.keys() | found.plan.waiting.keys()
        for files in self._capped(
            (info for info in later if info.path not in done), found.situation.followed
        ):
            with logs.stage("planning"):
                situation = found.situation_for(files, history)
                plan = plan_for(situation, history, self.reader)
            yield situation, plan

    def _capped(self, files: Iterable[FileInfo], followed: Collection[str]) -> Iterator[list[FileInfo]]:
        """The part files of one upstream batch have one mtime, and stay together whatever the caps."""
        if self.taken_on is not None:
            files = (file for file in files if file.path in self.taken_on or file.path in followed)
        batch: list[FileInfo] = []
        for chunk in capped(files, lambda file: file.size, self.context.max_files, self.context.max_bytes):
            if batch:
                rest = list(takewhile(partial(_same_upstream_batch, followed, batch[-1]), chunk))
                batch, chunk = batch + rest, chunk[len(rest) :]
            if batch and chunk:
                yield batch
            batch = chunk or batch
        if batch:
            yield batch

    def _commit(self, batch: "BatchOrder", history: History) -> None:
        from floodmark.run.batch.builder import Builder

        self.has_work()
        output, lost = self.context.output, history.lost_batches
        last_kept = history.batch - history.summary.restored
        if not self.result.batches:
            refuse_table_around(self.context.source)
        if not history.batch:
            output.require_atomic_commits()
        audience = close_output(self.context, history, batch.plan, batch.situation.listing)
        if audience.narrowed_in > history.batch:
            self._note_closing()
        builder = Builder(self.context, history, self.reader, self.progress)
        with ExitStack() as stack:
            try:
                attempt = stack.enter_context(attempt_at(output, history.batch + 1))
                manifest = builder.build(attempt, replace(batch, audience=audience))
            except (FloodmarkError, OSError) as error:
                # The winner of a race deletes the loser's files from under it.
                if not isinstance(error, TimedOut) and newest_batch(output) > history.batch:
                    raise _LostRace from error
                raise
            with logs.stage(f"committing batch {attempt.batch}"):
                if not attempt.commit(manifest):
                    raise _LostRace
                history.extend(manifest, builder.listing_rows)
        self._note_files(batch.plan, manifest.files, manifest.batch)
        self._note_job(manifest)
        self.result.warnings += builder.warnings
        self.result.notes = builder.notes
        if lost or batch.strays:
            self._note_strays(batch.strays, last_kept, manifest.batch)

    def _note_files(self, plan: Plan, records: Iterable[FileRecord], number: int | None) -> None:
        reasons = {record.path: record.reason for record in records}
        self.reader.release(reasons)
        for path, action in sorted(plan.actions.items()):
            reason = (
                quarantined(path, reasons[path]) if action is Action.QUARANTINE else reasons.get(path, "")
            )
            self.result.files.append(FileOutcome(path, action, reason, number))
        self.result.warnings += plan.warnings

    def _note_closing(self) -> None:
        """The output stays closed even if the job then refuses the file."""
        warning = (
            f"a file has come that fewer users may read than any before it, so {self.context.output.url} is "
            "now closed to the others. Exports and reports follow when they get its rows. "
            "If the others may see those, open these again with chmod"
        )
        if warning not in self.result.warnings:
            self.result.warnings.append(warning)

    def _note_empty_prefix(self) -> None:
        """A bucket lists a mistyped folder as an empty one, where a file system would refuse it."""
        if (source := self.context.source).is_bucket:
            self.result.warnings.append(
                f"{source.url} has never had a file for this pipeline. Check the path and its letter case"
            )

    def _note_dismissed(self, contents: Iterable[Content], number: int | None) -> None:
        paths = {content.path for content in contents}.difference(self.result.paths(Action.DISMISS))
        reason = "its bad lines so far are accepted"
        self.result.files += [FileOutcome(path, Action.DISMISS, reason, number) for path in sorted(paths)]

    def _note_job(self, manifest: Manifest) -> None:
        result = self.result
        result.batches.append(manifest.batch)
        result.bad_lines += bad_lines.in_batch(manifest, self.context.remedy)
        result.published = sorted({*result.published, *manifest.publishes})
        for record in manifest.own_groups:
            result.applications += record.applications
            for group, counters in record.counters.items():
                totals = result.counters.setdefault(group, {})
                totals.update({name: totals.get(name, 0) + value for name, value in counters.items()})

    def _note_strays(self, strays: Strays, last_kept: int, batch: int) -> None:
        self.result.warnings.append(
            f"The batches after {last_kept} are missing, as after a restore from a backup. "
            "Their files are counted again if they are still in the input, and otherwise leave the results"
        )
        aside = f"{self.context.output.url}/{batch_folder(batch)}/{WITHDRAWN}"
        self.result.warnings += [
            f"{RESULTS}/{name} belongs to no batch; it is now in {aside}" for name in strays.parts
        ]

    def _note_end(self, waiting: Mapping[str, Wait], history: History) -> None:
        self.result.files += [FileOutcome(path, Action.WAIT, why, None) for path, why in waiting.items()]
        self.result.held = history.summary.held
        self.result.watermark_ms = history.summary.watermark_ms


def _same_upstream_batch(followed: Collection[str], one: FileInfo, other: FileInfo) -> bool:
    return one.path in followed and other.path in followed and one.mtime_ms == other.mtime_ms


def _unfinished(history: History, waiting: Mapping[str, Wait]) -> list[str]:
    before = set(history.summary.unfinished)
    return sorted(path for path, why in waiting.items() if why is Wait.UNFINISHED or path in before)


def _emptied(history: History, found: Changes) -> int:
    if found.listing is None or found.plan.postponed:
        return history.summary.emptied
    return 0 if found.situation.listing else history.summary.emptied or history.batch + 1
