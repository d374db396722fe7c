"""Try everything that a run relies on."""

from collections.abc import Iterator

from floodmark.common.errors import FloodmarkError
from floodmark.common.findings import Finding
from floodmark.ledger.history import History
from floodmark.plan.decisions import Request
from floodmark.run.changed_job import retried_states
from floodmark.run.context import Context


def doctor(context: Context) -> Iterator[Finding]:
    yield Finding(
        "settings", True, f"job {context.job_kind}, from {context.input.url} to {context.output.url}"
    )
    yield from context.input.check(writing=False)
    stores = [*context.output.check(writing=True), *context.ledger.check()]
    yield from stores
    yield from context.job.check(context.engine)
    if all(finding.ok for finding in stores):
        yield _history(context)


def _history(context: Context) -> Finding:
    try:
        history = History(context.output, context.ledger)
        retried_states(context, history, Request())
    except FloodmarkError as error:
        return Finding("batches", False, str(error))
    return Finding("batches", True, f"{history.batch:,} committed")
