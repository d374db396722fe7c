"""Time whole processes, and watch their memory."""

import resource
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent


@dataclass(frozen=True)
class Contender:
    command: Sequence[object]
    reset: Callable[[], object] = lambda: None
    """Puts things back before each try. It is not timed."""
    exit_code: int = 0


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    cpu_seconds: float
    """Of all processes. It tells more than the time does where the machine has other work."""


def race(*contenders: Contender, tries: int) -> list[Cost]:
    """Median times, taking turns. Memory comes from one more try, since watching takes processor time.

    That try comes first and warms the caches. With `tries=0`, for long runs, it is also the one timed.
    """
    watched = [_once(each, watch=True) for each in contenders]
    times = [[_once(each, watch=False) for each in contenders] for _ in range(tries)] or [watched]
    return [
        Cost(
            statistics.median(turn[index].seconds for turn in times),
            cost.megabytes,
            statistics.median(turn[index].cpu_seconds for turn in times),
        )
        for index, cost in enumerate(watched)
    ]


def _once(contender: Contender, *, watch: bool) -> Cost:
    contender.reset()
    command, peak, done = list(map(str, contender.command)), 0, threading.Event()

    def sample() -> None:
        nonlocal peak
        while watch and not done.wait(0.005 if time.perf_counter() - start < 5 else 0.1):
            peak = max(peak, _memory(process.pid))

    start, used = time.perf_counter(), _children_cpu()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    watcher = threading.Thread(target=sample)
    watcher.start()
    errors = process.communicate()[1]
    seconds = time.perf_counter() - start
    done.set()
    watcher.join()
    if process.returncode != contender.exit_code:
        raise SystemExit(f"{' '.join(command)} exited with {process.returncode}:\n{errors}")
    return Cost(seconds, peak / 1e6, _children_cpu() - used)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _memory(pid: int) -> int:
    """Of a process and all below it, with shared pages counted once."""
    total = 0
    with suppress(psutil.Error):
        top = psutil.Process(pid)
        for process in [top, *top.children(recursive=True)]:
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total
