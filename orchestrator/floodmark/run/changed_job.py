"""Decide what a change of the job or of its settings means for the results so far."""

from floodmark.common.errors import SettingsError
from floodmark.common.remedies import ACCEPT_CHANGE, REDO_ALL
from floodmark.ledger.history import History
from floodmark.log.records import State
from floodmark.plan.decisions import Request
from floodmark.run.context import Context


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
