"""Run a job on new files only, counting each exactly once. See docs/api.md.

from floodmark import Pipeline

result = Pipeline("interactions", "landing", "out").run()
"""

from importlib import import_module
from typing import TYPE_CHECKING

from floodmark.common.errors import Busy, FloodmarkError, JobFailed, SettingsError, TimedOut
from floodmark.common.findings import Finding
from floodmark.pipeline import Pipeline, load, query, write_report
from floodmark.plan.decisions import Action
from floodmark.results.export.outcomes import Exported, ExportFailed
from floodmark.run.outcomes import BadLines, FileOutcome, RunResult
from floodmark.run.runner import HookFailed

if TYPE_CHECKING:
    from floodmark.jobs.reviews.best_buys import BestBuys, Buy
    from floodmark.operations.files import FileState, InputFile
    from floodmark.operations.prune import Pruned
    from floodmark.operations.recent import HistoryEntry
    from floodmark.operations.status import Status
    from floodmark.operations.trial import Trial
    from floodmark.operations.verify import Verification
    from floodmark.operations.why import Explanation, PassedOver
    from floodmark.results.query.outcomes import Answer

__all__ = [
    "Action",
    "Answer",
    "BadLines",
    "BestBuys",
    "Busy",
    "Buy",
    "Explanation",
    "ExportFailed",
    "Exported",
    "FileOutcome",
    "FileState",
    "Finding",
    "FloodmarkError",
    "HistoryEntry",
    "HookFailed",
    "InputFile",
    "JobFailed",
    "PassedOver",
    "Pipeline",
    "Pruned",
    "RunResult",
    "SettingsError",
    "Status",
    "TimedOut",
    "Trial",
    "Verification",
    "load",
    "query",
    "write_report",
]

_ON_FIRST_USE = {
    "Answer": "results.query.outcomes",
    "BestBuys": "jobs.reviews.best_buys",
    "Buy": "jobs.reviews.best_buys",
    "Explanation": "operations.why",
    "FileState": "operations.files",
    "HistoryEntry": "operations.recent",
    "InputFile": "operations.files",
    "PassedOver": "operations.why",
    "Pruned": "operations.prune",
    "Status": "operations.status",
    "Trial": "operations.trial",
    "Verification": "operations.verify",
}
"""The module of each type that a run does not need, and so should not spend time importing."""


def __getattr__(name: str) -> object:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'floodmark' has no attribute {name!r}")
    return getattr(import_module(f"floodmark.{_ON_FIRST_USE[name]}"), name)
