"""What the batches did. A group that was withdrawn counts only as withdrawn."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from msgspec import Struct

from floodmark.common.errors import Damaged, Unreadable
from floodmark.common.remedies import Remedy
from floodmark.jobs.results import Results
from floodmark.ledger.history import History
from floodmark.log.layout import RESULTS, rejected_file
from floodmark.log.records import GroupRecord
from floodmark.run.context import Context
from floodmark.run.last_run import DAY_MS
from floodmark.storage.base import InputStorage
from floodmark.storage.blocks import whole_lines

MOST_BARS = 120
MOST_ROWS = 50
LATEST = 10
_STEPS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 7 * 86_400}
_A_MONDAY_MS = 4 * DAY_MS


class BatchTally(Struct):
    """Of one batch, or of the batches in a stretch of time."""

    time_ms: int
    first: int
    last: int
    files: int = 0
    """Those that still count."""
    size: int = 0
    late: int = 0
    """Those of `files` that were older than the watermark when they came."""
    withdrawn_files: int = 0
    withdrawn_size: int = 0
    bad_lines: int = 0
    stopped: int = 0
    """How many files were newly held or quarantined."""

    @classmethod
    def of(cls, time_ms: int, tallies: Sequence["BatchTally"]) -> "BatchTally":
        """The sum of some, which are in the order of their batches."""
        sums = (sum(map(attrgetter(name), tallies)) for name in cls.__struct_fields__[3:])
        return cls(time_ms, tallies[0].first, tallies[-1].last, *sums)


class BadReason(Struct, frozen=True):
    reason: str
    lines: int
    remedy: str
    newest: str
    """The file in the output folder that has the newest of them."""


class Timeline(Struct, frozen=True):
    step: str
    step_ms: int
    bars: list[BatchTally]


class Batches(Struct, frozen=True, kw_only=True):
    total: BatchTally
    latest: list[BatchTally]
    timeline: Timeline
    days: set[int]
    """Those with a batch, counted from 1970."""
    bad_lines: list[BadReason]
    reasons: int
    counters: list[tuple[tuple[str, str], int]]
    all_counters: int


def summarise(context: Context, history: History) -> Batches:
    reader = _Reader(history.files, context.job.results)
    tallies = reader.tallies(history)
    return Batches(
        total=BatchTally.of(tallies[-1].time_ms, tallies) if tallies else BatchTally(0, 1, 0),
        latest=tallies[: -LATEST - 1 : -1],
        timeline=timeline_of(tallies),
        days={tally.time_ms // DAY_MS for tally in tallies},
        bad_lines=[
            BadReason(reason, lines, context.remedy(reason), history.files.where(reader.newest[reason]))
            for reason, lines in reader.bad_lines.most_common(MOST_ROWS)
        ],
        reasons=len(reader.bad_lines),
        counters=heapq.nsmallest(MOST_ROWS, reader.counters.items()),
        all_counters=len(reader.counters),
    )


@dataclass
class _Reader:
    output: InputStorage
    results: Results
    bad_lines: Counter[str] = field(default_factory=Counter)
    newest: dict[str, str] = field(default_factory=dict)
    counters: Counter[tuple[str, str]] = field(default_factory=Counter)

    def tallies(self, history: History) -> list[BatchTally]:
        tallies = [
            BatchTally(
                note.written_ms,
                note.batch,
                note.batch,
                withdrawn_files=note.ranges,
                withdrawn_size=note.size,
                stopped=note.stopped,
            )
            for note in history.notes()
        ]
        for record in history.all_groups():
            self._count(record, tallies[record.group.batch - 1])
        return tallies

    def _count(self, record: GroupRecord, tally: BatchTally) -> None:
        for each in record.ranges:
            tally.files += 1
            tally.size += each.size
            tally.withdrawn_files -= 1
            tally.withdrawn_size -= each.size
            tally.late += each.late
        for group, counts in record.counters.items():
            for name, count in counts.items():
                self.counters[group, name] += count
        for reason, lines, where in self._rejects(record):
            tally.bad_lines += lines
            self.bad_lines[reason] += lines
            self.newest[reason] = where

    def _rejects(self, record: GroupRecord) -> Iterator[tuple[str, int, str]]:
        if group := self.results.rejects_counter:
            for reason, lines in record.counters.get(group, {}).items():
                del self.counters[group, reason]
                yield reason, lines, rejected_file(record.group.batch)
        elif folder := self.results.rejects_folder:
            for name, stored in record.parts.items():
                if name.startswith(f"{folder}/"):
                    for reason, lines in self._reasons_in(stored.path, record.group.batch).items():
                        yield reason, lines, f"{RESULTS}/{name}"

    def _reasons_in(self, path: str, batch: int) -> Counter[str]:
        try:
            with self.output.open(path) as stream:
                lines = (line for block in whole_lines(stream) for line in block.split(b"\n")[:-1])
                return Counter(line.split(b"\t", 2)[1].decode() for line in lines)
        except (Unreadable, IndexError, UnicodeDecodeError):
            raise Damaged(
                f"{self.output.url}/{path} is lost or damaged. "
                f"Make it again with {Remedy('redo', '--batch', batch)}."
            ) from None


def timeline_of(tallies: list[BatchTally]) -> Timeline:
    """Add the batches up by the shortest step that needs no more than MOST_BARS bars."""
    times = [tally.time_ms for tally in tallies]
    span = (max(times, default=0) - min(times, default=0)) // 1000
    weeks = span // (_STEPS["week"] * (MOST_BARS - 1)) + 1
    steps = [*_STEPS.items(), (f"{weeks} weeks", weeks * _STEPS["week"])]
    name, step = next((name, 1000 * step) for name, step in steps if span < step * (MOST_BARS - 1))
    bars = defaultdict(list)
    for tally in tallies:
        bars[tally.time_ms - (tally.time_ms - _A_MONDAY_MS) % step].append(tally)
    return Timeline(name, step, [BatchTally.of(start, bars[start]) for start in sorted(bars)])
