"""How a pipeline stands. It lists the input, but reads no file and writes nothing."""

import time

from msgspec import Struct

from floodmark.core.context import Context
from floodmark.core.history import History
from floodmark.core.plan.decisions import is_vacant
from floodmark.errors import StorageError
from floodmark.records import LastRun, Row, State


class Trouble(Struct, frozen=True):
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
    """New or changed since the last batch."""
    backlog_bytes: int
    held: list[Trouble]
    quarantined: list[Trouble]
    input_error: str = ""
    """Why the backlog is unknown."""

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
        return 1 if self.failures(max_age) else 3 if self.held or self.quarantined else 0


def status(context: Context) -> Status:
    history = History(context.output, context.ledger, repair=False)
    rows = history.rows()
    try:
        listing, error = context.scope.listing(context.input), ""
    except StorageError as failure:
        listing, error = {}, str(failure)
    backlog = [
        file
        for path, file in listing.items()
        if is_vacant(row := rows.get(path)) or (row and row.seen != file)
    ]
    return Status(
        pipeline=context.name,
        input=context.input.url,
        output=context.output.url,
        last_run=context.ledger.last_run(),
        batches=history.batch,
        watermark_ms=history.summary.watermark_ms,
        counted_files=sum(row.state is State.COUNTED or row.group is not None for row in rows.values()),
        backlog_files=len(backlog),
        backlog_bytes=sum(file.size for file in backlog),
        held=_troubles(rows, State.HELD),
        quarantined=_troubles(rows, State.QUARANTINED),
        input_error=error,
    )


def _troubles(rows: dict[str, Row], state: State) -> list[Trouble]:
    found = sorted(
        (row for row in rows.values() if row.state is state and not row.gone), key=lambda row: row.path
    )
    return [Trouble(row.path, row.batch, row.reason) for row in found]
