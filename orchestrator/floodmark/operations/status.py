"""How a pipeline stands. It lists the input, but reads no file and writes nothing."""

import time
from collections.abc import Iterable

from msgspec import Struct

from floodmark.common.errors import StorageError
from floodmark.ledger.history import History
from floodmark.log.records import Content, FileRecord, LastRun, State
from floodmark.plan import reasons
from floodmark.run import bad_lines
from floodmark.run.changes import find_backlog
from floodmark.run.context import Context
from floodmark.run.last_run import latest_runs
from floodmark.run.outcomes import BadLines
from floodmark.sources.tables import TableInInput


class Trouble(Struct, frozen=True, order=True):
    path: str
    batch: int
    reason: str


class Status(Struct, frozen=True, kw_only=True):
    pipeline: str
    input: str
    output: str
    last_run: LastRun | None
    batches: int
    watermark_ms: int
    counted_files: int
    backlog_files: int
    """New or changed since the last batch, or withdrawn by the pipeline whose results they were."""
    backlog_bytes: int
    held: list[Trouble]
    """With those that vanished while they were held."""
    quarantined: list[Trouble]
    duplicates: list[Trouble] = []
    """Counted, though they repeat another file. They do not fail a check."""
    input_error: str = ""
    """Why the backlog is unknown."""
    job_notes: list[str] = []
    """What the job says of how it works, in whole sentences."""
    bad_lines: list[BadLines] = []
    """For each counted file that has any. Only those that need attention fail a check."""
    kept_bytes: int = 0
    """The size of the kept input, as it is stored."""
    kept_since_ms: int = 0
    """When the oldest of it was kept, or 0 if there is none."""
    running_since_ms: int | None = None
    """When the run that is under way started."""

    @property
    def too_many_bad_lines(self) -> list[BadLines]:
        return [each for each in self.bad_lines if each.needs_attention]

    def failures(self, max_age: float | None = None) -> list[str]:
        """Why runs are not keeping up. `max_age` is in seconds."""
        last, found = self.last_run, [self.input_error] if self.input_error else []
        if last is None:
            return [*found, "no run is on record"]
        if last.error:
            found.append(f"the last run failed: {last.error.splitlines()[0]}")
        if max_age is not None and time.time() - (last.succeeded_ms or 0) / 1000 > max_age:
            found.append(f"no run has succeeded in the last {max_age:,g} s")
        return found

    def exit_code(self, max_age: float | None = None) -> int:
        if self.failures(max_age):
            return 1
        return 3 if self.held or self.quarantined or self.too_many_bad_lines else 0


def status(context: Context) -> Status:
    history = History(context.output, context.ledger)
    try:
        backlog, withdrawn = find_backlog(context, history)
        error = ""
    except (StorageError, TableInInput) as failure:
        backlog, withdrawn, error = [], 0, str(failure)
    flawed = history.flawed()
    last_run, running_since_ms = latest_runs(context)
    return Status(
        pipeline=context.name,
        input=context.input.url,
        output=context.output.url,
        last_run=last_run,
        running_since_ms=running_since_ms,
        batches=history.batch,
        watermark_ms=history.summary.watermark_ms,
        counted_files=history.summary.counted,
        backlog_files=len(backlog) + withdrawn,
        backlog_bytes=sum(file.size for file in backlog),
        held=held_among(history.held()),
        quarantined=quarantined_among(history.quarantined()),
        duplicates=sorted(
            Trouble(each.path, each.counted_in, reasons.counted_twice(each))
            for each in flawed
            if each.duplicate and each.counted_in
        ),
        input_error=error,
        job_notes=context.job.resume(history.summary).describe(),
        bad_lines=bad_lines.among(flawed, context.remedy),
        kept_bytes=history.summary.kept_bytes,
        kept_since_ms=history.summary.kept_since_ms,
    )


def held_among(contents: Iterable[Content]) -> list[Trouble]:
    return sorted(Trouble(each.path, each.hold.batch, reasons.held(each)) for each in contents if each.hold)


def quarantined_among(records: Iterable[FileRecord]) -> list[Trouble]:
    return sorted(
        Trouble(record.path, record.batch, reasons.quarantined(record.path, record.reason))
        for record in records
        if record.state is State.QUARANTINED and not record.gone
    )
