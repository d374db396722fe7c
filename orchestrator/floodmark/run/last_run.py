"""How the latest run ended, and whether one is under way. A bucket gets these notes too, since each run's
machine may keep nothing.

A run that is killed can note nothing. So each run notes its start, and takes that note away when it ends.
The ledger's lock tells whether the writer of such a note still lives. A bucket has no lock, so there the run
writes its note again every minute.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime

import msgspec
from msgspec import Struct

from floodmark.common.errors import FloodmarkError, LedgerError, StorageError
from floodmark.common.waiting import start_thread
from floodmark.ledger.base import Unfinished
from floodmark.log.layout import LAST_RUN_FILE, RUNNING_FILE
from floodmark.log.records import LastRun
from floodmark.log.small_files import read_note, replace_small
from floodmark.run.context import Context
from floodmark.storage.base import Storage

DAY_MS = 86_400_000
RHYTHM_DAYS = 16
"""This many days with a run span two weekends, so a pipeline that rests on those shows that it does."""
_RENEWAL_SECONDS = 60
_SILENCE_MS = 300_000
"""A run whose note in a bucket is older than this is dead."""


class _Renewed(Struct, frozen=True):
    started_ms: int
    written_ms: int


def last_run(context: Context) -> LastRun | None:
    """The latest that noted its own end."""
    noted = [context.ledger.last_run()]
    if context.output.is_bucket:
        with suppress(StorageError):
            noted.append(read_note(context.output, LAST_RUN_FILE, LastRun))
    return max(filter(None, noted), key=lambda run: run.ended_ms, default=None)


def note_run(context: Context, exit_code: int, error: str = "", ended_ms: int | None = None) -> None:
    """For monitoring, so a failure here must not hide how the run itself ended."""
    ended_ms = ended_ms or now_ms()
    with suppress(LedgerError, StorageError):
        # A run that succeeds is spared the request to a bucket.
        last = last_run(context) if error else context.ledger.last_run()
        run = following(last, ended_ms, exit_code, error)
        context.ledger.note_run(run)
        if context.output.is_bucket:
            replace_small(context.output, LAST_RUN_FILE, msgspec.json.encode(run))


def following(last: LastRun | None, ended_ms: int, exit_code: int, error: str) -> LastRun:
    """The note of the run after `last`."""
    succeeded_ms = ended_ms if not error else last.succeeded_ms if last else None
    days = sorted({*(last.days if last else ()), ended_ms // DAY_MS})
    return LastRun(ended_ms, exit_code, succeeded_ms, error, tuple(days[-RHYTHM_DAYS:]))


def latest_end(context: Context) -> LastRun | None:
    """As `last_run`, but with a run that could not reach the ledger, which only the failure log knows."""
    from floodmark.run.failures import FailureLog

    last = last_run(context)
    for run in FailureLog(context).all()[-1:]:
        # A failure that a wrong clock put in the future must not outweigh every run until then.
        if last is None or last.ended_ms < run.ended_ms <= now_ms():
            return following(last, run.ended_ms, run.exit_code, run.error)
    return last


def latest_runs(context: Context) -> tuple[LastRun | None, int | None]:
    """How the latest run ended, even if it was killed, and when the run that is under way started."""
    # The ends are read last, so that a run which ends meanwhile is not missed.
    notes = [context.ledger.unfinished_run(), _unfinished_in(context.output)]
    last, running_since = latest_end(context), None
    for run in filter(None, notes):
        if not _is_after(run, last):
            continue
        if not run.is_alive:
            return following(last, run.started_ms, FloodmarkError.exit_code, death_of(run)), None
        running_since = running_since or run.started_ms
    return last, running_since


def death_of(run: Unfinished) -> str:
    return (
        f"The run that started at {datetime.fromtimestamp(run.started_ms / 1000, UTC):%Y-%m-%d %H:%M:%S} UTC "
        "was killed or crashed, as by SIGKILL, a lack of memory or a restart. The next run carries on."
    )


@contextmanager
def under_way(
    context: Context, started_ms: int, found_dead: Callable[[Unfinished], None]
) -> Iterator[Callable[[], None]]:
    """Surrounds a run that holds the lock. `found_dead` is told of an earlier run that never ended.

    It gives a function to call when the run has found work. Only then does a bucket get the note, so that an
    idle run makes no request for it.
    """
    earlier = context.ledger.unfinished_run()
    if earlier and _is_after(earlier, latest_end(context)):
        found_dead(earlier)
    # The note serves only monitoring, so a run goes on without it, as on a full disk.
    with suppress(LedgerError):
        context.ledger.note_start(started_ms)
    in_bucket = False

    def has_work() -> None:
        nonlocal in_bucket
        if not context.output.is_bucket or in_bucket:
            return
        in_bucket, since_ms = True, started_ms
        with suppress(StorageError):
            if (other := _unfinished_in(context.output)) and _is_after(other, latest_end(context)):
                if other.is_alive:
                    # Otherwise runs that are each killed soon after they start would never seem overdue.
                    since_ms = other.started_ms
                else:
                    found_dead(other)
        renewal.enter_context(_renewing(context.output, since_ms))

    def take_away(*, ledger_works: bool = True) -> None:
        if ledger_works:
            with suppress(LedgerError):
                context.ledger.note_start(None)
        if in_bucket:
            with suppress(StorageError):
                context.output.delete(RUNNING_FILE)

    # After any other exception the notes stay, since nothing else records a crash.
    try:
        with ExitStack() as renewal:
            yield has_work
    except (FloodmarkError, KeyboardInterrupt) as error:
        take_away(ledger_works=not isinstance(error, LedgerError))
        raise
    take_away()


def now_ms() -> int:
    return int(time.time() * 1000)


def _is_after(run: Unfinished, last: LastRun | None) -> bool:
    return last is None or run.started_ms > last.ended_ms


def _unfinished_in(output: Storage) -> Unfinished | None:
    if not output.is_bucket:
        return None
    note = read_note(output, RUNNING_FILE, _Renewed)
    return Unfinished(note.started_ms, now_ms() - note.written_ms < _SILENCE_MS) if note else None


@contextmanager
def _renewing(output: Storage, started_ms: int) -> Iterator[None]:
    done = threading.Event()

    def write() -> None:
        with suppress(StorageError):
            replace_small(output, RUNNING_FILE, msgspec.json.encode(_Renewed(started_ms, now_ms())))

    def renew() -> None:
        while not done.wait(_RENEWAL_SECONDS):
            write()

    write()
    thread = start_thread(renew)
    try:
        yield
    finally:
        done.set()
        thread.join()
