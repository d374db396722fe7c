"""Decide what a change of the job or of its settings means for the results so far."""

from contextlib import closing

from floodmark.common.errors import SettingsError
from floodmark.common.remedies import ACCEPT_CHANGE, REDO_ALL
from floodmark.jobs.base import Job
from floodmark.ledger.history import History
from floodmark.log.records import Outline, State
from floodmark.plan.decisions import Request
from floodmark.run.context import Context

_MOST_SHOWN = 8
_KEEP = "A file that has gone can be processed again only if the setting `keep` has stored it."


def retried_states(context: Context, history: History, request: Request) -> frozenset[State]:
    """What a change of settings puts in doubt. Refuses a change that would mix two jobs' results."""
    newest, states = history.newest, set()
    if newest and newest.summary.held:
        policy = newest.on_change, newest.on_duplicate
        if policy != (context.on_change, context.on_duplicate):
            states.add(State.HELD)
    if newest and context.job.takes_more_than(newest.summary):
        states |= {State.QUARANTINED, State.HELD}
    if newest and not (newest.job == context.job_kind and context.job.is_known_by(newest.fingerprint)):
        states |= {State.QUARANTINED, State.HELD}
        if newest.summary.groups and not (request.redo.everything or request.forget.everything):
            history.check_job(context.job_kind)
            if not request.accept_change:
                raise SettingsError(
                    f"The job has changed since batch {newest.batch}. {_what_changed(context.job, newest)}"
                    f"{_remedy_for_change(context, history)} {_KEEP}"
                )
    return frozenset(states)


def _what_changed(job: Job, newest: Outline) -> str:
    recorded = newest.summary.job_parts
    changed = job.changed_parts(newest.summary) or [*filter(None, [job.guess_change(newest.fingerprint)])]
    if not changed:
        return "" if recorded else "That batch has no record that could show which option or script differs. "
    if len(changed) > _MOST_SHOWN:
        changed[_MOST_SHOWN - 1 :] = [f"{len(changed) - _MOST_SHOWN + 1:,} more"]
    *others, last = changed
    return f"It differs in {', '.join(others)} and {last}. " if others else f"It differs in {last}. "


def _remedy_for_change(context: Context, history: History) -> str:
    """Only the job knows whether it can go on from what is stored, and its refusal has its own remedy."""
    try:
        with closing(context.job.resume(history.summary, history.batch + 1)) as job:
            effect = job.effect_of_change()
    except SettingsError as refusal:
        return str(refusal)
    accept = f"{ACCEPT_CHANGE} to keep the results so far. {effect}"
    return f"Run {REDO_ALL} to process every file again, or {accept}"
