"""Run a job on new files only, counting each exactly once. See docs/api.md.

from floodmark import Pipeline

result = Pipeline("interactions", "landing", "out").run()
"""

from typing import TYPE_CHECKING

from floodmark.core.operations.prune import Pruned
from floodmark.core.operations.status import Status
from floodmark.core.operations.verify import Verification
from floodmark.core.operations.why import Explanation, PassedOver
from floodmark.core.outcomes import FileOutcome, RunResult
from floodmark.core.plan.decisions import Action
from floodmark.errors import Busy, FloodmarkError, JobFailed, SettingsError, TimedOut
from floodmark.findings import Finding
from floodmark.pipeline import Pipeline, load
from floodmark.results.export.outcomes import Exported, ExportFailed

if TYPE_CHECKING:
    from floodmark.jobs.reviews.best_buys import BestBuys, Buy

__all__ = [
    "Action",
    "BestBuys",
    "Busy",
    "Buy",
    "Explanation",
    "ExportFailed",
    "Exported",
    "FileOutcome",
    "Finding",
    "FloodmarkError",
    "JobFailed",
    "PassedOver",
    "Pipeline",
    "Pruned",
    "RunResult",
    "SettingsError",
    "Status",
    "TimedOut",
    "Verification",
    "load",
]


def __getattr__(name: str) -> type:
    """Import the reviews job's types on first use, so that other jobs' runs do not load that job."""
    if name not in ("BestBuys", "Buy"):
        raise AttributeError(f"module 'floodmark' has no attribute {name!r}")
    from floodmark.jobs.reviews import best_buys

    return best_buys.Buy if name == "Buy" else best_buys.BestBuys
