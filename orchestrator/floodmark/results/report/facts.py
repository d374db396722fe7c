"""All that the page says of one pipeline, read from one snapshot."""

from dataclasses import dataclass, field

from floodmark.common.errors import Damaged, FloodmarkError, StorageError
from floodmark.jobs.results import PageOptions
from floodmark.operations.status import Status, status
from floodmark.results.report import batches, table
from floodmark.results.report.verdict import Health, judge
from floodmark.results.snapshot import Snapshot, read_unlocked
from floodmark.run.context import Context
from floodmark.run.failures import FailedRun, FailureLog
from floodmark.settings.address import Address

FAILED_RUNS = 5


@dataclass(frozen=True)
class Facts:
    name: str
    address: Address
    context: Context | None
    """None if its settings cannot be read."""
    verdict: Health
    status: Status | None = None
    """None if the pipeline cannot be read. The fields below are then empty too."""
    history: batches.Batches | None = None
    failed: list[FailedRun] = field(default_factory=list)
    """The newest first."""
    figures: object = None
    """For the job's own section."""
    excerpt: table.Excerpt | None = None
    """For a job that has a table but no section."""
    unshown: str = ""
    """Why such a job's table cannot be read."""
    narrowed_ms: int = 0
    """When a batch after the first last closed the output."""


def gather(context: Context, address: Address, options: PageOptions, now_ms: int) -> Facts:
    results = context.job.results

    def read(snapshot: Snapshot) -> Facts:
        figures, excerpt, unshown = results.figures(snapshot, options), None, ""
        if not results.assets and (tables := results.tables()):
            try:
                excerpt = table.excerpt(snapshot, tables[0], options, context.job.timezone)
            except (Damaged, StorageError):
                raise
            except FloodmarkError as error:  # A row that does not fit `columns` must not hide the verdict.
                unshown = str(error)
        now, failed = status(context), FailureLog(context).all()
        history = batches.summarise(context, snapshot.history)
        return Facts(
            context.name,
            address,
            context,
            judge(now, history.days, unshown, now_ms),
            now,
            history,
            failed[: -FAILED_RUNS - 1 : -1],
            figures,
            excerpt,
            unshown,
            snapshot.audience.narrowed_ms,
        )

    try:
        return read_unlocked(context, read)
    except OSError as error:
        raise FloodmarkError(
            f"Cannot keep a copy of the results: {error.strerror}. Set TMPDIR to a disk with room."
        ) from error
