"""The recent batches and failed runs, which `floodmark history` lists."""

from heapq import merge

from msgspec import Struct

from floodmark.common.errors import SettingsError
from floodmark.ledger.history import History
from floodmark.log.records import Manifest
from floodmark.operations.status import Trouble, held_among, quarantined_among
from floodmark.run import bad_lines
from floodmark.run.context import Context
from floodmark.run.failures import FailedRun, FailureLog
from floodmark.run.outcomes import BadLines


class HistoryEntry(Struct, frozen=True, kw_only=True):
    """A batch, or a run that failed."""

    pipeline: str
    batch: int | None = None
    """None for a failed run."""
    ended_ms: int
    duration_ms: int | None = None
    """None for a batch of a version that did not record it."""
    files: int = 0
    """How many went through the job, whole or in part."""
    bytes: int = 0
    """The stored size of what went through the job."""
    other_files: int = 0
    """How many more it decided about: those that were moved, deleted, forgotten, adopted or held."""
    withdrew: bool = False
    """Whether it took something out of the results."""
    held: list[Trouble] = []
    quarantined: list[Trouble] = []
    bad_lines: list[BadLines] = []
    exit_code: int | None = None
    """None for a batch."""
    error: str = ""


def recent(context: Context, limit: int, *, failed: bool) -> list[HistoryEntry]:
    """The oldest first. With `failed`, the batches are left out."""
    if limit < 1:
        raise SettingsError(f"--limit must be 1 or more; found {limit}.")
    entries = [_failure(context.name, run) for run in FailureLog(context).all()]
    batches: list[HistoryEntry] = []
    if not failed:
        history = History(context.output, context.ledger)
        for number in range(max(0, history.batch - limit) + 1, history.batch + 1):
            batches.append(_batch(context, history.manifest(number)))
    # Merging keeps the batches in the order of their numbers, even if the clock was set back.
    return list(merge(batches, entries, key=lambda entry: entry.ended_ms))[-limit:]


def _failure(pipeline: str, run: FailedRun) -> HistoryEntry:
    return HistoryEntry(
        pipeline=pipeline,
        ended_ms=run.ended_ms,
        duration_ms=max(0, run.ended_ms - run.started_ms),
        exit_code=run.exit_code,
        error=run.error,
    )


def _batch(context: Context, manifest: Manifest) -> HistoryEntry:
    own = manifest.own_groups
    contents = {each.content for record in own for each in record.ranges}
    counted = contents.intersection(record.content for record in manifest.files)
    stopped = manifest.files if manifest.stopped else ()
    return HistoryEntry(
        pipeline=context.name,
        batch=manifest.batch,
        ended_ms=manifest.written_ms,
        duration_ms=max(0, manifest.written_ms - manifest.started_ms) if manifest.started_ms else None,
        files=len(contents),
        bytes=sum(record.size for record in own),
        other_files=len(manifest.files) - len(counted),
        withdrew=bool(manifest.withdraws) or len(own) < len(manifest.groups),
        held=[each for each in held_among(manifest.contents) if each.batch == manifest.batch],
        quarantined=quarantined_among(stopped),
        bad_lines=bad_lines.in_batch(manifest, context.remedy),
    )
