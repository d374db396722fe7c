"""List the input and find what has changed, asking the ledger as little as the listing allows."""

import dataclasses
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from floodmark.common import logs
from floodmark.common.errors import SettingsError, StorageError
from floodmark.common.remedies import Remedy
from floodmark.ledger.history import History
from floodmark.log import inventory
from floodmark.log.records import FileRecord, State
from floodmark.plan.decisions import Plan, Request, Selection, Situation
from floodmark.run.changed_job import retried_states
from floodmark.run.context import Context
from floodmark.run.listing import Listing, list_input, list_plain_files, waiting, with_results
from floodmark.run.recovery import mend_old_chains
from floodmark.sources import names
from floodmark.sources.reader import InputReader, Wait
from floodmark.storage.base import FileInfo

_LISTINGS = 4
_FEW_FILES = 10_000
"""Listing fewer files again costs so little that it is always done."""
_RECORDS_AT_ONCE = 10_000


@dataclass(frozen=True)
class Changes:
    situation: Situation
    plan: Plan
    """For the first batch."""
    listing: Listing | None = None
    """None if the input was not listed."""
    new_settings: bool = False
    """A batch must record them or a changed lookup, even if it does nothing else."""

    def situation_for(self, files: Sequence[FileInfo], history: History) -> Situation:
        """A later batch of the same run, which has only new files."""
        changes = {
            "batch": history.batch + 1,
            "due": files,
            "later": (),
            "absent": (),
            "left": (),
            "withdrawn": (),
            "waiting": {},
        }
        return dataclasses.replace(self.situation, **changes)  # type: ignore[arg-type]


def find_backlog(context: Context, history: History) -> tuple[list[FileInfo], int]:
    """The files that are new or have changed, and how many an upstream pipeline has withdrawn."""
    listing = list_input(context, history)
    differing, missing = differences(listing, history)
    paths = {*differing, *listing.keys() & history.summary.unfinished}
    withdrawn = sum(map(context.upstreams.has_withdrawn, history.files_at(missing).values()))
    return [listing[path] for path in paths], withdrawn


def find_changes(
    context: Context,
    history: History,
    reader: InputReader,
    request: Request,
    first: Callable[[list[FileInfo], Listing], Sequence[FileInfo]],
) -> Changes:
    """`first` chooses the new files for the first batch, from all of them with the oldest first."""
    mend_old_chains(context, history)
    retry = retried_states(context, history, request)
    request = _with_whole_tables(request, history)
    situation = Situation(
        batch=history.batch + 1,
        now_ms=int(time.time() * 1000),
        listing={},
        policy=context.policy(history.summary),
        request=request,
        flat=history.summary.flat,
        watermark_ms=history.summary.watermark_ms,
        has_holds=bool(history.summary.held),
        has_kept=bool(history.summary.kept_bytes),
    )
    if request.republish is not None and not retry:
        return Changes(situation, Plan())
    summary = history.summary
    is_behind = context.job.is_behind(summary)
    with logs.stage("listing the input"):
        listing = list_plain_files(context, history)
        has_doubts = retry or is_behind or summary.unfinished or summary.retried or summary.emptied
        if request.plain and not has_doubts and listing.cursor and listing.cursor == summary.cursor:
            return Changes(situation, Plan())
        listing = with_results(listing, context, history)
    for selection in (request.redo, request.forget, request.dismiss):
        _check_known(selection, listing, history)
    retried = history.retried()
    for tries_left in reversed(range(_LISTINGS)):
        differing, missing = differences(listing, history)
        doubted = [*summary.unfinished, *retried, *_asked_about(listing, request, retry)]
        changed, new = _due({*differing, *listing.keys() & doubted}, listing, history, request, retry)
        unnamed = [info for info in (*changed, *new) if not request.names(info.path)]
        waits = _of_other_days(request, listing, unnamed, retry) | waiting(context, reader, listing, unnamed)
        ready = sorted(
            (info for info in new if info.path not in waits), key=lambda info: (info.mtime_ms, info.path)
        )
        taken = {info.path for info in (first(ready, listing) if request.plain else ())}
        taken |= {info.path for info in new if request.names(info.path)} if request.selects else set()
        absent = sorted(history.files_at(missing).values(), key=lambda record: record.path)
        withdrawn = _withdrawn_upstream(context, absent)
        gone = [record for record in absent if record.path not in withdrawn]
        taken |= _with_the_changes(
            request, listing, new, bool(withdrawn) or _replaces(listing, changed, history)
        )
        situation = dataclasses.replace(
            situation,
            listing=listing,
            due=[*changed, *(info for info in ready if info.path in taken)],
            later=[
                *(info for info in ready if info.path not in taken),
                *(i for i in new if i.path in waits),
            ],
            followed=listing.followed,
            absent=gone,
            left=_left_while_empty(history) if listing else (),
            withdrawn=list(withdrawn.values()),
            waiting=waits,
            retried=Selection(frozenset(retried)),
        )
        with logs.stage("planning"):
            made = plan_for(situation, history, reader)
        if not (tries_left and made.changes and (gone or made.lets_go)) or _only_lost_files(
            situation, listing
        ):
            break
        with logs.stage("listing the input"):
            later = list_input(context, history, again=True)
        if _steady(situation, later, made):
            break
        listing = later
    return Changes(situation, made, listing, bool(retry) or is_behind)


def plan_for(situation: Situation, history: History, reader: InputReader) -> Plan:
    """An idle run is spared importing the planner."""
    if situation.is_idle:
        return Plan(waiting=situation.waiting)
    from floodmark.plan.planner import plan

    return plan(situation, history, reader)


def is_vacant(record: FileRecord | None) -> bool:
    """Whether a file at this record's path is simply new."""
    return record is None or (record.gone and not record.content)


def differences(listing: Listing, history: History) -> tuple[list[str], list[str]]:
    """The paths that are not listed as they are on record, and those on record that are not listed."""
    if listing.digest == history.summary.listing:
        return [], []
    now, before = listing.digests, history.listing_digests()
    buckets = [each for each in now.keys() | before.keys() if now.get(each) != before.get(each)]
    rows, differing, outdated = history.listing_rows(buckets), list[str](), list[str]()
    for bucket in buckets:
        recorded = set(inventory.files_in(rows[bucket]) if bucket in rows else ())
        listed = listing.buckets.get(bucket, ())
        differing += [file.path for file in listed if file not in recorded]
        outdated += [file.path for file in recorded.difference(listed)]
    history.check_files(outdated)
    return differing, [path for path in outdated if path not in listing]


def _with_whole_tables(request: Request, history: History) -> Request:
    """The parts that an overwrite has put into a table are one delivery, so a `redo` of one is for all."""
    held = history.held() if request.redo.paths else ()
    parts = [path for each in held for path in each.rewritten_paths]
    tables = {names.table_of(path) for path in parts if path in request.redo.paths}
    paths = request.redo.paths | {path for path in parts if names.table_of(path) in tables}
    return dataclasses.replace(request, redo=dataclasses.replace(request.redo, paths=paths))


def _asked_about(listing: Listing, request: Request, retry: frozenset[State]) -> Iterable[str]:
    """The listed paths that a request or a change of settings may concern, although they have not changed."""
    if retry or request.redo.batches or request.redo.everything:
        return listing
    return filter(request.names, listing) if request.selects else ()


def _due(
    paths: Collection[str], listing: Listing, history: History, request: Request, retry: frozenset[State]
) -> tuple[list[FileInfo], list[FileInfo]]:
    """Of some listed files, those that have changed or are to be judged again, and the new ones."""
    unfinished = set(history.summary.unfinished)
    held = {each.id for each in history.held() if each.hold} if State.HELD in retry else set()

    def is_due(info: FileInfo, record: FileRecord) -> bool:
        if record.gone or record.seen != info or record.state in retry or record.retry:
            return True
        if info.path in unfinished or record.content in held:
            return True
        # A file that has no range gets another try when its batch is redone.
        uncounted = record.state in (State.QUARANTINED, State.COUNTED)
        return request.selects and (
            request.names(info.path) or (uncounted and request.redo.covers(record.batch))
        )

    changed, new, ordered = [], [], sorted(paths)
    for start in range(0, len(ordered), _RECORDS_AT_ONCE):
        records = history.files_at(some := ordered[start : start + _RECORDS_AT_ONCE])
        for path in some:
            record = records.get(path)
            if record is None or is_vacant(record):
                new.append(listing[path])
            elif is_due(listing[path], record):
                changed.append(listing[path])
    return changed, new


def _of_other_days(
    request: Request, listing: Listing, unnamed: Sequence[FileInfo], retry: frozenset[State]
) -> dict[str, Wait]:
    """The files that --from and --to leave alone. They wait, so content that moves is still followed.

    An upstream's batch cannot be taken in part. Nor may files wait when the job or `on_change` has changed:
    this batch records the new settings, so no later one would judge those files again.
    """
    if retry or not (request.redo.matches or request.forget.matches):
        return {}
    return {info.path: Wait.OTHER_DAY for info in unnamed if info.path not in listing.followed}


def _withdrawn_upstream(context: Context, absent: Sequence[FileRecord]) -> dict[str, FileRecord]:
    """By path, the records of the files that have just left an upstream's results."""
    upstreams = context.upstreams
    withdrawn = {record.path: record for record in absent if upstreams.has_withdrawn(record)}
    for path in withdrawn:
        if (link := upstreams.link_of(path)) and not link.upstream.log.batch:
            raise StorageError(
                f"{link.upstream.output.url} has no batch, although this pipeline has counted its results. "
                "Mount or restore that folder, or run its pipeline first."
            )
    return withdrawn


def _replaces(listing: Listing, changed: Sequence[FileInfo], history: History) -> bool:
    """Whether an upstream pipeline has replaced one of these files."""
    records = history.files_at([info.path for info in changed if info.path in listing.followed])
    return any(record.gone or record.seen != listing[path] for path, record in records.items())


def _with_the_changes(request: Request, listing: Listing, new: list[FileInfo], withdraws: bool) -> set[str]:
    """The new results that cannot wait for a later batch, since this one would show half of an upstream's."""
    if request.forget.everything or request.adopt_until_ms is not None:
        return set()
    results = {file.path for file in new if file.path in listing.followed}
    return results if withdraws or (request.plain and results & listing.totals) else set()


def _left_while_empty(history: History) -> list[FileRecord]:
    """A folder that looks empty may only lack its mount, so the files that left it have not left for good."""
    first = history.summary.emptied
    records = (
        {each.path: each for manifest in history.manifests(first) for each in manifest.files} if first else {}
    )
    return [record for record in records.values() if record.gone and not record.followed]


def _only_lost_files(situation: Situation, listing: Listing) -> bool:
    """Whether the missing files left before the listing began, and no other file is new or has changed."""
    if len(listing) < _FEW_FILES or situation.due or situation.later:
        return False
    return bool(listing.times and listing.times.stood_still())


def _steady(situation: Situation, after: Mapping[str, FileInfo], made: Plan) -> bool:
    """A listing is no snapshot: a file that moves while it is made can be in it twice, or not at all."""
    for path, file in situation.listing.items():
        now = after.get(path)
        if now is None or now.file_id != file.file_id or now.size < file.size:
            return False
    if not made.lets_go:
        return True
    # Content that was found nowhere may have been copied to a file just after that was listed.
    counted = {each.source.path for each in made.counts}
    return all(situation.listing.get(path) == now or path in counted for path, now in after.items())


def _check_known(selection: Selection, listing: Mapping[str, FileInfo], history: History) -> None:
    for batch in selection.batches:
        if not 1 <= batch <= history.batch:
            raise SettingsError(f"There is no batch {batch}; the newest is {history.batch}.")
    records = history.files_at(unlisted := [path for path in selection.paths if path not in listing])
    for path in unlisted:
        record = records.get(path)
        if record and record.state is not State.MOVED:
            continue
        if any(other.startswith(f"{path}/") for other in listing) or any(history.files_under(f"{path}/")):
            continue
        if not any(
            each.needs_attention and each.path == path for each in (*history.held(), *history.flawed())
        ):
            ask = f"{Remedy.for_file('why', path)} tells what became of it."
            hint = f"It was {record.reason}." if record else ask
            raise SettingsError(f"{path} is not one of the pipeline's files. {hint}")
