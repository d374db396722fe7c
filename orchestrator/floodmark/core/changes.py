"""List the input and find what has changed, asking the ledger as little as the listing allows."""

import dataclasses
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from floodmark import logs
from floodmark.core.context import Context
from floodmark.core.history import History
from floodmark.core.listing import Listing, list_input, waiting
from floodmark.core.plan.decisions import Plan, Request, Selection, Situation, is_followed, is_part
from floodmark.errors import SettingsError, StorageError
from floodmark.input.reader import InputReader, Wait
from floodmark.input.scope import digest_of
from floodmark.records import FileRecord, State
from floodmark.remedies import ACCEPT_CHANGE, REDO_ALL, Remedy
from floodmark.storage.base import FileInfo

_LISTINGS = 4


@dataclass(frozen=True)
class Changes:
    situation: Situation
    plan: Plan
    """For the first batch."""
    present: dict[str, FileInfo]
    """What the records in force have seen of the files that are not gone."""
    new_settings: bool = False
    """A batch must record them, even if it does nothing else."""
    listed: bool = True

    def situation_for(self, files: Sequence[FileInfo], history: History) -> Situation:
        """A later batch of the same run, which has only new files."""
        changes = {
            "batch": history.batch + 1,
            "due": files,
            "later": (),
            "absent": (),
            "left": (),
            "withdrawn": (),
            "superseded": (),
            "waiting": {},
        }
        return dataclasses.replace(self.situation, **changes)  # type: ignore[arg-type]


def find_changes(
    context: Context,
    history: History,
    reader: InputReader,
    request: Request,
    first: Callable[[list[FileInfo]], Sequence[FileInfo]],
) -> Changes:
    """`first` chooses the new files for the first batch, from all of them with the oldest first."""
    retry = retried_states(context, history, request)
    situation = Situation(
        batch=history.batch + 1,
        now_ms=int(time.time() * 1000),
        listing={},
        policy=context.policy(history.summary),
        request=request,
        upgraded=history.summary.upgraded,
        watermark_ms=history.summary.watermark_ms,
        has_holds=bool(history.summary.held),
    )
    if request.republish is not None and not retry:
        return Changes(situation, Plan(), history.inputs().present(), listed=False)
    listing = _list(context, history)
    for selection in (request.redo, request.forget, request.dismiss):
        _check_known(selection, listing, history)
    retried = history.retried()
    for tries_left in reversed(range(_LISTINGS)):
        quick = _above_the_watermark(listing, history) if request.plain and not (retry or retried) else None
        quick = quick if quick and _has_followed(context, quick[0]) else None
        present, changed, new = quick or _against_all_records(listing, history, request, retry)
        unnamed = [info for info in (*changed, *new) if not request.names(info.path)]
        waits = _of_other_days(request, unnamed, retry) | waiting(context, reader, listing, unnamed)
        ready = sorted(
            (info for info in new if info.path not in waits), key=lambda info: (info.mtime_ms, info.path)
        )
        taken = {info.path for info in (first(ready) if request.plain else ())}
        taken |= {info.path for info in new if request.names(info.path)} if request.selects else set()
        withdrawn, superseded = ([], []) if quick else _withdrawn_upstream(context, history, listing)
        replaced = any(is_followed(info) and present.get(info.path) != info for info in changed)
        taken |= _with_the_changes(request, new, bool(withdrawn or superseded or replaced))
        missing = present.keys() - listing.keys() - {record.path for record in withdrawn} if not quick else ()
        gone = sorted(missing)
        situation = dataclasses.replace(
            situation,
            listing=listing,
            due=[*changed, *(info for info in ready if info.path in taken)],
            later=[
                *(info for info in ready if info.path not in taken),
                *(i for i in new if i.path in waits),
            ],
            absent=list(history.files_at(gone).values()),
            left=_left_while_empty(history) if listing else (),
            withdrawn=withdrawn,
            superseded=superseded,
            waiting=waits,
            retried=Selection(frozenset(retried)),
        )
        with logs.stage("planning"):
            made = plan_for(situation, history, reader)
        if not (tries_left and made.changes and (gone or made.lets_go)):
            break
        listing = _list(context, history, again=True)
        if _steady(situation, listing, made):
            break
    return Changes(situation, made, present, bool(retry))


def plan_for(situation: Situation, history: History, reader: InputReader) -> Plan:
    """An idle run is spared importing the planner."""
    if situation.is_idle:
        return Plan(waiting=situation.waiting)
    from floodmark.core.plan.planner import plan

    return plan(situation, history, reader)


def is_vacant(record: FileRecord | None) -> bool:
    """Whether a file at this record's path is simply new."""
    return record is None or (record.gone and not record.content)


def _list(context: Context, history: History, *, again: bool = False) -> Listing:
    with logs.stage("listing the input"):
        return list_input(context, history, again=again)


_Found = tuple[dict[str, FileInfo], list[FileInfo], list[FileInfo]]
"""What is on record as present, the files that have changed, and the new ones."""


def _above_the_watermark(listing: dict[str, FileInfo], history: History) -> _Found | None:
    """The usual case: files have arrived or grown, and one digest vouches for all the others."""
    summary = history.summary
    unfinished = {path for path in summary.unfinished if path in listing}
    watermark_ms = summary.watermark_ms
    above = {file.path for file in listing.values() if file.mtime_ms > watermark_ms} | unfinished
    records, present = history.files_at(above), dict(listing)
    changed: list[FileInfo] = []
    new: list[FileInfo] = []
    for path in above:
        record = records.get(path)
        if record is None or record.gone:
            (new if is_vacant(record) else changed).append(present.pop(path))
        elif record.seen != listing[path] or path in unfinished:
            changed.append(listing[path])
            present[path] = record.seen
    return (present, sorted(changed), new) if digest_of(present.values()) == summary.digest else None


def _against_all_records(
    listing: dict[str, FileInfo], history: History, request: Request, retry: frozenset[State]
) -> _Found:
    inputs, unfinished = history.inputs(), set(history.summary.unfinished)
    history.mend_ledger()

    def is_due(info: FileInfo, record: FileRecord) -> bool:
        if record.gone or record.seen != info or record.state in retry or record.retry:
            return True
        if info.path in unfinished:
            return True
        if State.HELD in retry and record.content and inputs.contents[record.content].hold:
            return True
        # A file that has no range gets another try when its batch is redone.
        uncounted = record.state in (State.QUARANTINED, State.COUNTED)
        return request.selects and (
            request.names(info.path) or (uncounted and request.redo.covers(record.batch))
        )

    changed, new = [], []
    for path, info in listing.items():
        record = inputs.files.get(path)
        if record is None or is_vacant(record):
            new.append(info)
        elif is_due(info, record):
            changed.append(info)
    return inputs.present(), sorted(changed), new


def _of_other_days(request: Request, unnamed: Sequence[FileInfo], retry: frozenset[State]) -> dict[str, Wait]:
    """The files that --from and --to leave alone. They wait, so content that moves is still followed.

    An upstream's batch cannot be taken in part, and changed settings get no second batch to act in.
    """
    if retry or not (request.redo.matches or request.forget.matches):
        return {}
    return {info.path: Wait.OTHER_DAY for info in unnamed if not is_followed(info)}


def _has_followed(context: Context, present: Mapping[str, FileInfo]) -> bool:
    """Whether each upstream is known to have been followed before, so that nothing it withdrew is left."""
    return all(
        any(is_followed(file) and path.startswith(link.folder) for path, file in present.items())
        for link in context.upstreams.links
    )


def _withdrawn_upstream(
    context: Context, history: History, listing: Listing
) -> tuple[list[FileRecord], list[str]]:
    """The records of the files that have just left an upstream's results, and the contents that left before.

    Earlier releases let those go on counting, as they would a deleted or an overwritten file.
    """
    upstreams = context.upstreams
    if not upstreams.links:
        return [], []
    inputs = history.inputs()
    records = upstreams.absent(inputs.files.values(), listing)
    superseded = [
        content
        for content in inputs.contents.values()
        if not content.paths and (content.counted_in or content.hold)
        if (content.path in listing and is_followed(listing[content.path]))
        or upstreams.is_withdrawn(content.path, inputs.files.get(content.path))
    ]
    for path in [*(record.path for record in records), *(content.path for content in superseded)]:
        if (link := upstreams.link_of(path)) and not link.upstream.committed.batch:
            raise StorageError(
                f"{link.upstream.output.url} has no batch, although this pipeline has counted its results. "
                "Mount or restore that folder, or run its pipeline first."
            )
    return records, [content.id for content in superseded]


def _with_the_changes(request: Request, new: list[FileInfo], withdraws: bool) -> set[str]:
    """The new results that cannot wait for a later batch, since this one would show half of an upstream's."""
    if request.forget.everything or request.adopt_until_ms is not None:
        return set()
    results = [file for file in new if is_followed(file)]
    totals = request.plain and not all(map(is_part, results))
    return {file.path for file in results} if withdraws or totals else set()


def _left_while_empty(history: History) -> list[FileRecord]:
    """A folder that looks empty may only lack its mount, so the files that left it have not left for good."""
    first = history.summary.emptied
    records = (
        {each.path: each for manifest in history.manifests(first) for each in manifest.files} if first else {}
    )
    return [record for record in records.values() if record.gone and not is_followed(record.seen)]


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


def retried_states(context: Context, history: History, request: Request) -> frozenset[State]:
    """What a change of settings puts in doubt. Refuses a change that would mix two jobs' results."""
    newest, states = history.newest, set()
    if newest and newest.summary.held:
        policy = newest.on_change, newest.on_duplicate
        if policy != (context.on_change, context.on_duplicate) or history.is_format_1:
            states.add(State.HELD)
    if newest and context.job.takes_more_than(newest.summary):
        states |= {State.QUARANTINED, State.HELD}
    if newest and not (newest.job == context.job_kind and context.job.is_known_by(newest.fingerprint)):
        states |= {State.QUARANTINED, State.HELD}
        if newest.summary.groups and not (request.redo.everything or request.forget.everything):
            history.check_job(context.job_kind)
            if not request.accept_change:
                raise SettingsError(
                    f"The job's options or scripts have changed since batch {newest.batch}. "
                    f"{_remedy_for_change(context, history)}"
                )
    return frozenset(states)


def _remedy_for_change(context: Context, history: History) -> str:
    """Only the job knows whether it can go on from what is stored, and its refusal has its own remedy."""
    try:
        context.job.resume(history.summary, history.batch + 1).close()
    except SettingsError as refusal:
        return str(refusal)
    return f"Run {REDO_ALL} to process every file again, or {ACCEPT_CHANGE} to keep the results so far."


def _check_known(selection: Selection, listing: Mapping[str, FileInfo], history: History) -> None:
    for batch in selection.batches:
        if not 1 <= batch <= history.batch:
            raise SettingsError(f"There is no batch {batch}; the newest is {history.batch}.")
    for path in [path for path in selection.paths if path not in listing]:
        inputs = history.inputs()
        record = inputs.files.get(path)
        if record and record.state is not State.MOVED:
            continue
        if any(other.startswith(f"{path}/") for other in (*listing, *inputs.files)):
            continue
        if not any(each.needs_attention and each.path == path for each in inputs.contents.values()):
            ask = f"{Remedy.for_file('why', path)} tells what became of it."
            hint = f"It was {record.reason}." if record else ask
            raise SettingsError(f"{path} is not one of the pipeline's files. {hint}")
