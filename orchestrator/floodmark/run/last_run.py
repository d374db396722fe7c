"""How the latest run ended. A bucket gets this note too, since each run's machine may keep nothing."""

import time
from contextlib import suppress

import msgspec

from floodmark.common.errors import LedgerError, StorageError
from floodmark.log.layout import LAST_RUN_FILE
from floodmark.log.records import LastRun
from floodmark.log.small_files import read_note, replace_small
from floodmark.run.context import Context


def last_run(context: Context) -> LastRun | None:
    noted = [context.ledger.last_run()]
    if context.output.is_bucket:
        with suppress(StorageError):
            noted.append(read_note(context.output, LAST_RUN_FILE, LastRun))
    return max(filter(None, noted), key=lambda run: run.ended_ms, default=None)


def note_run(context: Context, exit_code: int, error: str = "") -> None:
    """For monitoring, so a failure here must not hide how the run itself ended."""
    now = int(time.time() * 1000)
    with suppress(LedgerError, StorageError):
        last = last_run(context) if error else None
        run = LastRun(now, exit_code, now if not error else last.succeeded_ms if last else None, error)
        context.ledger.note_run(run)
        if context.output.is_bucket:
            replace_small(context.output, LAST_RUN_FILE, msgspec.json.encode(run))
