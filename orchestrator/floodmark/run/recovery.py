"""Open an output for writing: finish what a dead run left, and upgrade an earlier format."""

from floodmark.common import logs
from floodmark.ledger.history import History
from floodmark.run.context import Context
from floodmark.run.strays import find_strays


def recovered(context: Context) -> History:
    """The history with its newest batch applied, unless batches are lost. The next batch mends that."""
    history = History(context.output, context.ledger, writes=True)
    while history.older:
        with logs.stage("upgrading the output"):
            _upgrade(context)
        history = History(context.output, context.ledger, writes=True)
    if not (history.applied or history.lost_batches):
        history.catch_up()
    return history


def _upgrade(context: Context) -> None:
    from floodmark.log.upgrade.batch import upgrade
    from floodmark.log.upgrade.chains import mend_chains
    from floodmark.log.upgrade.state import WholeState

    history, upstreams = History(context.output, context.ledger), context.upstreams

    def mend(state: WholeState) -> bool:
        if history.summary.flat:
            # Only a walk finds the upstream pipelines that lie within the input.
            upstreams.refresh()
            context.scope.files(context.input, [])
            mend_chains(state, lambda path: upstreams.link_of(path) is not None, upstreams.has_result)
        return history.lost_batches or bool(find_strays(context.output, history))

    if history.older:
        upgrade(context.output, history, mend)
