"""Everything that a run is given about a pipeline."""

from dataclasses import dataclass
from functools import partial

from floodmark.engines.base import Engine
from floodmark.jobs.base import Job, Measuring
from floodmark.ledger.base import Ledger
from floodmark.log.records import Summary
from floodmark.plan.decisions import OnChange, OnDuplicate, OnError, Policy
from floodmark.sources.inspection import Examiner
from floodmark.sources.reader import GapTasks, InputReader, Progress, silent
from floodmark.sources.scope import Scope
from floodmark.sources.upstreams import Upstreams
from floodmark.storage.base import Folder, InputStorage, Storage


@dataclass(frozen=True, kw_only=True)
class Context:
    name: str
    job: Job
    job_kind: str
    """Jobs of different kinds cannot add to each other's results."""
    input: InputStorage
    source: Folder
    """The input as its file system has it. `input` adds the members of zips, and follows upstreams."""
    upstreams: Upstreams
    """The part of `input` that other pipelines write."""
    output: Storage
    ledger: Ledger
    engine: Engine
    scope: Scope
    settle: float
    on_change: OnChange
    on_duplicate: OnDuplicate
    on_error: OnError
    max_bad_lines: float
    """In percent."""
    max_files: int
    max_bytes: int
    timeout: float | None
    keep_in_cluster: bool = False
    max_copy: int = 0
    keep: float | None = None
    """For how many seconds input is kept. With None, no more is kept, and nothing expires."""

    @property
    def in_cluster_above(self) -> int | None:
        """The size above which output is left to the cluster, if it can be."""
        return self.max_copy if self.keep_in_cluster and self.engine.can_call(self.output) else None

    @property
    def tasks(self) -> GapTasks | None:
        measuring, reach = self.job.measuring, partial(self.engine.reaches, self.input)
        if not self.keep_in_cluster or measuring is Measuring.NEVER:
            return None
        return GapTasks(reach, self.max_copy if measuring is Measuring.IN_AN_EXTRA_JOB else 0)

    def remedy(self, reason: str) -> str:
        """What to do about the lines that were rejected for a reason, which a batch may have stored."""
        try:
            return self.job.remedy(reason)
        except KeyError:  # Another job or another version of floodmark gave this reason.
            return ""

    def policy(self, summary: Summary) -> Policy:
        growth = self.job.for_output(summary).growth
        # In an encoding such as UTF-16, a range could not be decoded without the bytes before it.
        has_line_breaks = "\n\n".encode(self.job.encoding).endswith(b"\n\n")
        ranges = growth.ranges and has_line_breaks
        return Policy(on_change=self.on_change, on_duplicate=self.on_duplicate, ranges=ranges)

    def reader(self, progress: Progress = silent, tasks: GapTasks | None = None) -> InputReader:
        examiner = Examiner(self.job.examine, self.job.encoding, self.job.growth.quoted, self.job_kind)
        return InputReader(
            self.input,
            self.scope,
            examiner,
            settle=self.settle,
            timeout=self.timeout,
            progress=progress,
            tasks=tasks,
            output=self.output,
        )
