"""The merge of a partition's total, for a new batch and for a reader alike."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from floodmark.common.errors import Damaged
from floodmark.common.remedies import REPAIR, Remedy
from floodmark.jobs.base import Totals
from floodmark.ledger.history import History
from floodmark.log.checksums import fetch
from floodmark.log.records import GroupRecord, Span, Stored

SPANS = (100, 2500)
"""How many batches a subtotal covers. Each length is a multiple of the one before."""


def add_up(totals: Totals, files: Sequence[Path], spare: Path, deadline: float | None = None) -> Path:
    """The total of some partials, in `spare` if need be. A single one is its own total."""
    if len(files) == 1:
        return files[0]
    if files:
        totals.merge(files, spare, deadline)
    else:
        spare.touch()
    return spare


def spans_of(partition: str, batch: int) -> list[Span]:
    """The spans that hold a batch, shortest first."""
    firsts = ((batch - (batch - 1) % length, length) for length in SPANS)
    return [Span(partition, first, first + length - 1) for first, length in firsts]


@dataclass
class Addends:
    """What one partition's total can be made from, once some groups are withdrawn."""

    partials: defaultdict[int, list[Stored]] = field(default_factory=lambda: defaultdict(list))
    """By their group's batch."""
    subtotals: dict[Span, Stored] = field(default_factory=dict)
    withdrawn: set[Span] = field(default_factory=set)
    """The spans that lose a group."""
    local: dict[Span, Path] = field(default_factory=dict)
    """The subtotals that have just been made, and are not committed yet."""

    def within(self, span: Span) -> list[Span]:
        """The next shorter spans, or none if there are only single batches."""
        step = max((length for length in SPANS if length <= span.last - span.first), default=0)
        firsts = range(span.first, span.last + 1, step) if step else ()
        return [Span(span.partition, first, first + step - 1) for first in firsts]

    def files(self, span: Span) -> list[Stored]:
        """The fewest that add up to a span."""
        if span in self.subtotals:
            return [self.subtotals[span]]
        if shorter := self.within(span):
            return [file for each in shorter for file in self.files(each)]
        return [file for batch in range(span.first, span.last + 1) for file in self.partials.get(batch, ())]


@dataclass(frozen=True)
class Merger:
    totals: Totals | None
    history: History
    new_folder: Callable[[], Path]
    deadline: float | None = None

    def counted(
        self, names: Collection[str], withdraws: Collection[GroupRecord] = ()
    ) -> dict[str, list[tuple[Path, Stored]]]:
        """The local files that add up to each partition as committed, without the groups in `withdraws`.

        That is its total alone, unless the total is lost or includes one of those groups. Then it is the
        subtotals that still hold, and the other partials.
        """
        partitions, afresh = self.history.partitions(), _touched(names, withdraws)
        found: dict[str, list[tuple[Path, Stored]]] = {name: [] for name in sorted(names)}
        for name in (found.keys() & partitions.keys()) - afresh:
            stored = partitions[name].file
            if stored and (file := fetch(self.history.files, stored, self.new_folder() / "total")):
                found[name].append((file, stored))
            elif partitions[name].total:
                afresh.add(name)
        for name, addends in self.addends(afresh, withdraws).items():
            found[name] = [each for span in self._all_spans(name) for each in self.fetch(addends, span)]
        return found

    def stored(self, names: Collection[str], withdraws: Collection[GroupRecord]) -> dict[str, list[Stored]]:
        """The same files where they are stored, if none of them is lost."""
        partitions, found = self.history.partitions(), dict[str, list[Stored]]()
        uncached = {name for name in names if name in partitions and not partitions[name].cached}
        afresh = self.addends(_touched(names, withdraws) | uncached, withdraws)
        for name in sorted(names):
            if name in afresh:
                found[name] = [file for span in self._all_spans(name) for file in afresh[name].files(span)]
            else:
                found[name] = [total] if name in partitions and (total := partitions[name].total) else []
        return found

    def addends(self, names: Collection[str], withdraws: Collection[GroupRecord]) -> dict[str, Addends]:
        found = {name: Addends() for name in names}
        if not found:
            return found
        withdrawn = {record.group for record in withdraws}
        for record in self.history.all_outputs():
            group = record.group
            for name in record.partials.keys() & found.keys():
                if group in withdrawn:
                    found[name].withdrawn.update(spans_of(name, group.batch))
                else:
                    found[name].partials[group.batch].append(record.partials[name])
        for span, stored in self.history.subtotals().items():
            if (addends := found.get(span.partition)) and span not in addends.withdrawn:
                addends.subtotals[span] = stored
        return found

    def fetch(self, addends: Addends, span: Span) -> Iterator[tuple[Path, Stored]]:
        """The fewest files that add up to a span. A subtotal that is lost gives way to what made it."""
        if stored := addends.subtotals.get(span):
            file = addends.local.get(span) or fetch(
                self.history.files, stored, self.new_folder() / "subtotal"
            )
            if file:
                yield file, stored
                return
        if shorter := addends.within(span):
            for each in shorter:
                yield from self.fetch(addends, each)
            return
        for batch in range(span.first, span.last + 1):
            yield from (self._partial(batch, each) for each in addends.partials.get(batch, ()))

    def merge(self, name: str, inputs: Sequence[tuple[Path, Stored]]) -> Path:
        assert self.totals
        return add_up(self.totals, [file for file, _ in inputs], self.new_folder() / name, self.deadline)

    def _all_spans(self, name: str) -> list[Span]:
        return [spans_of(name, first)[-1] for first in range(1, self.history.batch + 1, SPANS[-1])]

    def _partial(self, batch: int, stored: Stored) -> tuple[Path, Stored]:
        files = self.history.files
        file = fetch(files, stored, self.new_folder() / "partial")
        if file is None:
            raise Damaged(
                f"{files.url}/{stored.path} is missing or damaged. "
                f"Restore it and run {REPAIR}, "
                f"or make it again from the input with {Remedy('redo', '--batch', batch)}."
            )
        return file, stored


def _touched(names: Collection[str], withdraws: Collection[GroupRecord]) -> set[str]:
    return {name for record in withdraws for name in record.partials}.intersection(names)
