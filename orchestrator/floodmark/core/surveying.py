"""List the input and make a plan, asking the ledger as little as the listing allows."""

from collections.abc import Mapping
from dataclasses import dataclass

from floodmark.core.context import Context
from floodmark.core.history import History
from floodmark.core.plan.decisions import Plan, Reader, Request, Selection, Situation, is_vacant
from floodmark.core.plan.planner import plan
from floodmark.core.plan.scope import digest_of
from floodmark.errors import SettingsError
from floodmark.records import State
from floodmark.storage.base import FileInfo

_LISTINGS = 4


@dataclass(frozen=True)
class Survey:
    plan: Plan
    present: dict[str, FileInfo]
    """What the rows in force have seen of the files that are not gone."""
    settings_changed: bool = False
    """A batch must record the new settings, even if it does nothing else."""


def survey(context: Context, history: History, reader: Reader, request: Request) -> Survey:
    retry = retried_states(context, history, request)
    if request.republish is not None and not retry:
        return Survey(Plan(), history.present())
    listing = context.scope.listing(context.input)
    if request.plain and not retry and (quick := _only_new_files(listing, history, reader)):
        return quick

    rows = history.rows()
    for selection in (request.redo, request.forget):
        _check_known(selection, listing, history)
    for _ in range(_LISTINGS - 1):
        situation = Situation(
            batch=history.batch + 1,
            listing=listing,
            rows=rows,
            on_change=context.on_change,
            request=request,
            retry=retry,
        )
        made = plan(situation, reader)
        if not (made.changes or made.fresh) or not rows:
            break
        before, listing = listing, context.scope.listing(context.input)
        if _steady(before, listing, made):
            break
    return Survey(made, history.present(), bool(retry))


def _only_new_files(listing: dict[str, FileInfo], history: History, reader: Reader) -> Survey | None:
    """The usual case: files above the watermark have arrived, and one digest vouches for all the others."""
    summary = history.summary
    above = [path for path, file in listing.items() if file.mtime_ms > summary.watermark_ms]
    rows = history.lookup(above)
    present = dict(listing)
    new = [present.pop(path) for path in above if is_vacant(rows.get(path))]
    # A new file could be the version of a held file that was counted.
    if (new and summary.held) or digest_of(present.values()) != summary.digest:
        return None
    waiting = reader.waiting(new)
    return Survey(Plan(fresh=[file for file in new if file.path not in waiting], waiting=waiting), present)


def _steady(before: Mapping[str, FileInfo], after: Mapping[str, FileInfo], made: Plan) -> bool:
    """A listing is no snapshot: a file that moves while it is made can be in it twice, or not at all."""
    for path, file in before.items():
        now = after.get(path)
        if now is None or now.file_id != file.file_id or now.size < file.size:
            return False
    return not made.lets_go or len(after) == len(before)


def retried_states(context: Context, history: History, request: Request) -> frozenset[State]:
    """What a change of settings puts in doubt. Refuses a change that would mix two jobs' results."""
    newest, states = history.newest, set()
    if newest and newest.on_change != context.on_change and newest.summary.held:
        states.add(State.HELD)
    if newest and (newest.job, newest.fingerprint) != (context.job_kind, context.job.fingerprint):
        states.add(State.QUARANTINED)
        if newest.summary.groups and not (request.redo.everything or request.forget.everything):
            history.check_job(context.job_kind)
            if not request.accept_change:
                raise SettingsError(
                    f"The job's options or scripts have changed since batch {newest.batch}. "
                    "Run `floodmark redo --all` to process every file again, "
                    "or `floodmark run --accept-change` to keep the results so far."
                )
    return frozenset(states)


def _check_known(selection: Selection, listing: Mapping[str, FileInfo], history: History) -> None:
    rows = history.rows()
    for batch in selection.batches:
        if not 1 <= batch <= history.batch:
            raise SettingsError(f"There is no batch {batch}; the newest is {history.batch}.")
    for path in selection.paths:
        row = rows.get(path)
        if path in listing or (row and row.state is not State.MOVED):
            continue
        if not any(other.startswith(f"{path}/") for other in (*listing, *rows)):
            hint = f"It was {row.reason}." if row else "`floodmark why` tells what became of a path."
            raise SettingsError(f"{path} is not one of the pipeline's files. {hint}")
