"""Run a job on new files only, counting each exactly once. See docs/api.md.

from floodmark import Pipeline

result = Pipeline("interactions", "landing", "out").run()
"""

from importlib import import_module
from typing import TYPE_CHECKING

from floodmark.core.outcomes import BadLines, FileOutcome, RunResult
from floodmark.core.plan.decisions import Action
from floodmark.errors import Busy, FloodmarkError, JobFailed, SettingsError, TimedOut
from floodmark.findings import Finding
from floodmark.pipeline import Pipeline, load, write_report
from floodmark.results.export.outcomes import Exported, ExportFailed
from floodmark.runner import HookFailed

if TYPE_CHECKING:
    from floodmark.core.operations.files import FileState, InputFile
    from floodmark.core.operations.prune import Pruned
    from floodmark.core.operations.recent import HistoryEntry
    from floodmark.core.operations.status import Status
    from floodmark.core.operations.trial import Trial
    from floodmark.core.operations.verify import Verification
    from floodmark.core.operations.why import Explanation, PassedOver
    from floodmark.jobs.reviews.best_buys import BestBuys, Buy

__all__ = [
    "Action",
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
    "write_report",
]

_ON_FIRST_USE = {
    "BestBuys": "jobs.reviews.best_buys",
    "Buy": "jobs.reviews.best_buys",
    "Explanation": "core.operations.why",
    "FileState": "core.operations.files",
    "HistoryEntry": "core.operations.recent",
    "InputFile": "core.operations.files",
    "PassedOver": "core.operations.why",
    "Pruned": "core.operations.prune",
    "Status": "core.operations.status",
    "Trial": "core.operations.trial",
    "Verification": "core.operations.verify",
}
"""The module of each type that a run does not need, and so should not spend time importing."""


def __getattr__(name: str) -> object:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'floodmark' has no attribute {name!r}")
    return getattr(import_module(f"floodmark.{_ON_FIRST_USE[name]}"), name)
