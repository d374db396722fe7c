"""Open an output for writing: finish what a dead run left, and upgrade an earlier format."""

from contextlib import suppress

from floodmark.common import logs
from floodmark.common.errors import NoFolder
from floodmark.ledger.history import History
from floodmark.run.context import Context
from floodmark.run.strays import find_strays


def recovered(context: Context) -> History:
    """The history with its newest batch applied, unless batches are lost. The next batch mends that."""
    history = History(context.output, context.ledger, writes=True)
    while history.older:
        with logs.stage("upgrading the output"):
            _upgrade(context, history)
        history = History(context.output, context.ledger, writes=True)
    if not history.lost_batches:
        history.catch_up()
    return history


def mend_old_chains(context: Context, history: History) -> None:
    """Let an output that is not upgraded yet answer as the upgrade will leave it. Nothing is written."""
    state, upstreams = history.older, context.upstreams
    if not state or state.chains_mended or not history.summary.flat:
        return
    from floodmark.log.upgrade.chains import mend_chains

    upstreams.refresh()
    # Only a walk finds the upstream pipelines that lie within the input. A folder that is gone has none.
    with suppress(NoFolder):
        context.scope.files(context.input, [])
    mend_chains(state, lambda path: upstreams.link_of(path) is not None, upstreams.has_result)
    history.restate()


def _upgrade(context: Context, history: History) -> None:
    from floodmark.log.upgrade.batch import upgrade

    output = context.output
    mend_old_chains(context, history)
    upgrade(output, history, lambda: history.lost_batches or bool(find_strays(output, history)))
