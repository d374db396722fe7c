"""The ways in which a job of the user's own code adds a batch to its results."""

import copy
from abc import abstractmethod
from enum import Enum
from typing import Self

from floodmark.common.errors import SettingsError
from floodmark.common.remedies import REDO_ALL
from floodmark.jobs.base import Job, Totals
from floodmark.log.records import Summary


class ScriptWay(Enum):
    """Each value is what a batch records as the job's state, and how a message names the way."""

    ALONE = "files for each batch"
    REDUCED = "a reducer over all batches"
    MERGED = ""
    """A total records only how it is partitioned."""


class OwnJob(Job):
    """A Streaming job, a Pig script or an smr job. A subclass sets `per_batch`, and then calls `take`."""

    way: ScriptWay
    per_batch: bool | None
    """As the settings have it."""
    shape = ""
    """How the total of `merge` is partitioned."""
    is_first = False
    is_trial = False

    @abstractmethod
    def totals_for(self, way: ScriptWay) -> Totals | None: ...

    def take(self, way: ScriptWay) -> None:
        self.way, self.state, self.has_own_merge = way, way.value or self.shape, way is ScriptWay.MERGED
        self.totals = None if self.is_trial and way is ScriptWay.REDUCED else self.totals_for(way)

    @property
    def stops_halfway(self) -> bool:
        """Whether `run` leaves the job's last step to its totals."""
        return self.way is ScriptWay.REDUCED and not self.is_trial

    def for_output(self, summary: Summary) -> Self:
        job = copy.copy(self)
        job.is_first = not summary.job_state
        if self.way is ScriptWay.REDUCED and self.per_batch is None and _was_per_batch(summary):
            # The output goes on as it began, and records no way until the settings choose one.
            job.take(ScriptWay.ALONE)
            job.state = ""
        return job

    def resume(self, summary: Summary, batch: int = 0, *, afresh: bool = False) -> Self:
        job = self.for_output(summary)
        if batch and not afresh:
            _require_shape(job.way.value or job.state, summary)
        return job

    def for_trial(self) -> Self:
        job = copy.copy(self)
        job.is_trial = True
        job.take(self.way)
        return job

    def of_alone(self, step: str) -> list[str]:
        how = f"The {step} runs on each batch alone, so a key may be in several result files."
        remedy = f" For one result over all batches, set `per_batch = false` and run {REDO_ALL}."
        return [how if self.per_batch else how + remedy]

    def of_reduced(self, how: str) -> list[str]:
        if self.is_first:
            how += " For a reducer with side effects, set `per_batch = true` (--per-batch) on a new output."
        return [how, "If the reducer's own output can be added up, `merge` is quicker."]

    def of_merged(self) -> list[str]:
        cheaper = (
            [] if self.shape else ["With `partition_by`, a batch would merge only the keys that it has."]
        )
        return ["The command `merge` adds each batch's output to the total.", *cheaper]


def require_one_way(per_batch: bool | None, merge: str | None) -> None:
    if per_batch and merge is not None:
        raise SettingsError("job: `per_batch` keeps the batches apart, and `merge` adds them up. Give one.")


def _was_per_batch(summary: Summary) -> bool:
    """Whether the output has files for each batch, although its summary records no way."""
    return bool(summary.groups and not summary.job_state and not summary.partitions)


def _require_shape(shape: str, summary: Summary) -> None:
    """Partials stay as they were made, so another way or other partitions would count a key in two places."""
    stored = ScriptWay.ALONE.value if _was_per_batch(summary) else summary.job_state
    if summary.groups and stored != shape:
        before, now = (each or "`merge` and no partition_by" for each in (stored, shape))
        raise SettingsError(
            f"The results so far were made with {before}, and cannot be added to those with {now}. "
            f"Run {REDO_ALL} to process every file again, or set `job` back."
        )
