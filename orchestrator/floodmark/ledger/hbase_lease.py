"""A pipeline's lock: one HBase cell that its holder keeps writing.

The lock only saves work. If two runs do overlap, the commit still lets just one of them count a file.
"""

import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from floodmark.common.errors import Busy, LedgerError
from floodmark.common.waiting import start_thread
from floodmark.ledger.hbase_table import Cell, HBaseTable

LEASE = b"cf:lease"
_CLOCK = b"cf:clock"
_RELEASE_SECONDS = 5
_CLOCK_SKEW_SECONDS = 240


class Holder(msgspec.Struct, frozen=True):
    token: str
    host: str
    pid: int
    pid_space: str
    seconds: float
    """How long after its last writing the lease lapses."""


@contextmanager
def hold(table: HBaseTable, key: bytes, seconds: float) -> Iterator[None]:
    busy = "Another run holds this pipeline"
    found = table.row(key).get(LEASE, Cell(b"", 0))
    if rival := _live_holder(table, key, found):
        raise Busy(f"{busy}: process {rival.pid} on {rival.host}. Try again later.")
    me = Holder(secrets.token_hex(8), socket.gethostname(), os.getpid(), _pid_space(), seconds)
    mine = msgspec.json.encode(me)
    if not table.swap(key, LEASE, found.value, mine):
        raise Busy(f"{busy}. Try again later.")
    done = threading.Event()
    own_table = HBaseTable(table.address, min(table.timeout, seconds / 3))
    start_thread(_renew, own_table, key, mine, seconds / 3, done)
    try:
        yield
    finally:
        done.set()
        # If the server has gone, the lease will lapse by itself. So releasing it waits only briefly, and a
        # failure here does not hide the run's own error.
        brief = HBaseTable(table.address, min(table.timeout, _RELEASE_SECONDS))
        with suppress(LedgerError), closing(brief):
            brief.put_if(key, LEASE, mine, LEASE, b"")


def _renew(table: HBaseTable, key: bytes, mine: bytes, pause: float, done: threading.Event) -> None:
    with closing(table):
        while not done.wait(pause):
            with suppress(LedgerError):
                # Writing the same value changes only the cell's time, so a lost reply does no harm.
                if not table.put_if(key, LEASE, mine, LEASE, mine):
                    return


def seems_held(lease: Cell | None) -> bool:
    """For a reader, who may not write to learn the server's time, and so allows for its own being wrong."""
    if not (lease and (holder := _holder(lease))):
        return False
    return time.time() - lease.written_ms / 1000 < holder.seconds + _CLOCK_SKEW_SECONDS


def _holder(lease: Cell) -> Holder | None:
    """None if the lease is free, or its process is known to be dead."""
    try:
        holder = msgspec.json.decode(lease.value, type=Holder)
    except msgspec.DecodeError:
        return None
    if holder.pid_space == _pid_space() and not _is_running(holder.pid):
        return None
    return holder


def _live_holder(table: HBaseTable, key: bytes, lease: Cell) -> Holder | None:
    if not (holder := _holder(lease)):
        return None
    # Both times come from the region server, so the machines' own clocks do not matter.
    table.put([(key, {_CLOCK: b""})])
    now_ms = table.row(key).get(_CLOCK, lease).written_ms
    return holder if now_ms - lease.written_ms < holder.seconds * 1000 else None


def _pid_space() -> str:
    """Name the processes that see each other's ids. A host name will not do: containers share it."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip() + os.readlink("/proc/self/ns/pid")
    except OSError:
        return socket.gethostname()


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
        state = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0]
    except ProcessLookupError:
        return False
    except OSError:
        # The process is another user's, or this system has no /proc.
        return True
    return state != b"Z"
