"""Run a job on new files only, counting each exactly once. See docs/api.md.

from floodmark import Pipeline

result = Pipeline("interactions", "landing", "out").run()
"""

from floodmark.core.operations.prune import Pruned
from floodmark.core.operations.status import Status
from floodmark.core.operations.verify import Verification
from floodmark.core.operations.why import Explanation
from floodmark.core.outcomes import FileOutcome, RunResult
from floodmark.core.plan.decisions import Action
from floodmark.errors import Busy, FloodmarkError, JobFailed, SettingsError, TimedOut
from floodmark.findings import Finding
from floodmark.pipeline import Pipeline, load
from floodmark.results.export.outcomes import Exported, ExportFailed
from floodmark.results.report.best_buys import BestBuys, Buy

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
    "Pipeline",
    "Pruned",
    "RunResult",
    "SettingsError",
    "Status",
    "TimedOut",
    "Verification",
    "load",
]
