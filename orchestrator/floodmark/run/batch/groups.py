"""Run the job on one group, and keep what it made in the attempt."""

import dataclasses
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path

from msgspec.structs import replace

from floodmark.common.errors import Damaged
from floodmark.common.remedies import Remedy
from floodmark.engines.base import Learn, Outcome, Part, Reject, Source, Work
from floodmark.jobs.base import BY_RANGE, Final, Total, Totals
from floodmark.log.attempt import Attempt
from floodmark.log.checksums import checksum_of, compress, fetch
from floodmark.log.folds import BatchFiles
from floodmark.log.layout import PARTIALS, RESULTS, numbered, work_folder
from floodmark.log.records import Group, GroupRecord, Range, Stored
from floodmark.log.rejected_lines import rejected_line
from floodmark.plan.decisions import Count
from floodmark.run.batch.nodes import Nodes
from floodmark.run.context import Context
from floodmark.sources.headings import Headings
from floodmark.sources.reader import Progress
from floodmark.storage.blocks import file_blocks, stored_blocks
from floodmark_streaming.rejects import HEADER, TITLE, escape
from floodmark_tasks.content import COMPRESSED

_ENDINGS = (*COMPRESSED, ".parquet")
_MOST_REASONS = 20


@dataclass(frozen=True)
class Partial:
    """A partial result of the batch that is being made."""

    file: Path | Part
    """A part, if the cluster made it."""
    stored: Stored


def with_counts(record: GroupRecord, counts: Sequence[Count]) -> GroupRecord:
    """The record of the same lines, with what has been learnt of them since the job began."""
    ranges = [
        replace(_range(each.slot, count), passed_over=each.passed_over, bad=each.bad)
        for each, count in zip(record.ranges, counts, strict=True)
    ]
    return replace(record, ranges=ranges)


def _range(slot: int, count: Count) -> Range:
    source = count.source
    return Range(slot, count.content, source.start, count.end, count.lines, source.stored_span, count.late)


@dataclass
class GroupRunner:
    context: Context
    attempt: Attempt
    deadline: float | None
    progress: Progress
    first_part: int = 0
    learn: Learn | None = None
    partials: defaultdict[str, list[Partial]] = field(default_factory=lambda: defaultdict(list))
    bad_lines: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """By path, then reason."""
    warnings: list[str] = field(default_factory=list)
    _to_keep: dict[str, Path] = field(default_factory=dict)
    """Partials and packs as they will be stored, by their name in the batch."""
    packs: dict[Group, Path] = field(default_factory=dict)
    """The file BY_RANGE of each group that was run or trimmed."""
    _trims: Iterator[int] = field(default_factory=count)
    _runs: Iterator[int] = field(default_factory=count)
    _parts: Iterator[int] = field(default_factory=count)

    @property
    def rejected(self) -> Path:
        return self.attempt.scratch / "rejected"

    @property
    def totals(self) -> Totals:
        assert self.context.job.totals
        return self.context.job.totals

    @property
    def nodes(self) -> Nodes:
        return Nodes(self.context.engine, lambda: self._work(()))

    def execute(self, sources: Sequence[Source]) -> Outcome:
        """Run the job as far as its partials, and keep nothing."""
        outcome = self.context.job.run(self.context.engine, work := self._work(sources))
        deque(self._split(outcome.parts, work, self.attempt.new_folder())[1], maxlen=0)
        return outcome

    def execute_alone(self, sources: Sequence[Source]) -> Outcome:
        """With the job's last step too."""
        return self.context.job.for_trial().run(self.context.engine, self._work(sources))

    def final(self, total: Total) -> Final:
        """Large files come as copies that tasks have summed, so that they need not pass this machine."""
        final = self.totals.final(total, self.context.engine, work := self._work(()))
        parts = {
            name: each for name, each in final.files.items() if isinstance(each, Part) and each.size != 0
        }
        if not work.stays_in_cluster([*parts.values()]):
            return final
        copies = zip(parts, self.nodes.copies([*parts.values()]), strict=True)
        return Final({**final.files, **dict(copies)}, final.outcome)

    def run(self, index: int, counts: Sequence[Count]) -> GroupRecord:
        job, work = self.context.job, self._work([each.source for each in counts])
        outcome, folder = job.run(self.context.engine, work), self.attempt.new_folder()
        headings, bad = (
            defaultdict(Headings, outcome.passed_over),
            defaultdict[int | None, Counter[str]](Counter),
        )
        bad.update((slot, Counter(reasons)) for slot, reasons in outcome.set_aside.items())
        split, shuffled = self._split(outcome.parts, work, folder)
        with self.rejected.open("ab") as rejected:
            for reject in chain(_bad_ones(shuffled, headings), outcome.rejects):
                source = None if reject.file is None else work.files[reject.file]
                if source:
                    self.bad_lines[source.path][reject.reason] += 1
                # A line that names no file can only come from the group's file, if it has just one.
                bad[reject.file if len(counts) > 1 else 0][reject.reason] += 1
                rejected.write(rejected_line(source.name if source else "", reject.reason, reject.line))
        self.warnings += outcome.warnings
        partials = self._moved(split, str(index)) if split is not None else self._partials(folder, str(index))
        self.packs[Group(self.attempt.batch, index)] = folder / BY_RANGE
        return GroupRecord(
            group=Group(self.attempt.batch, index),
            fingerprint=job.fingerprint,
            ranges=[
                replace(
                    _range(slot, each),
                    passed_over=headings[slot].listed() if slot in headings else (),
                    bad=self.by_reason(bad[slot]) if slot in bad else (),
                )
                for slot, each in enumerate(counts)
            ],
            by_range=partials.pop(BY_RANGE, None),
            partials=partials,
            parts={} if job.totals else self._parts_of(outcome.parts, work.stays_in_cluster(outcome.parts)),
            counters=outcome.counters,
            applications=list(outcome.applications),
            untraced=self.by_reason(bad[None]),
        )

    def trim(self, record: GroupRecord, slots: Collection[int], kept: BatchFiles) -> GroupRecord:
        """The group without some of its ranges, made from the partials of the others and not from input."""
        assert record.by_range
        attempt, ranges = self.attempt, [each for each in record.ranges if each.slot not in slots]
        files = record.partials | {BY_RANGE: record.by_range}

        def stored(name: str) -> Path:
            return self._fetch(files[name], record, kept)

        folder = attempt.new_folder()
        counters = self.totals.regroup(stored, {each.slot for each in ranges}, folder, self.deadline)
        if bad := sum((Counter(dict(each.bad)) for each in ranges if each.bad), Counter[str]()):
            counters = counters | {self.context.job.results.rejects_counter: dict(bad)}
        partials = self._partials(folder, f"trimmed-{next(self._trims)}")
        by_range, self.packs[record.group] = partials.pop(BY_RANGE), folder / BY_RANGE
        return replace(record, ranges=ranges, partials=partials, by_range=by_range, counters=counters)

    def restate(self, record: GroupRecord, kept: BatchFiles) -> GroupRecord:
        """The group with its partials made again, from what it stores and not from input."""
        stored = [record.by_range] if record.by_range else record.partials.values()
        files, folder = [self._fetch(each, record, kept) for each in stored], self.attempt.new_folder()
        if files:
            self.totals.restate(files, folder, self.deadline)
        return replace(record, partials=self._partials(folder, f"restated-{next(self._trims)}"))

    def with_parts(self, record: GroupRecord, kept: BatchFiles) -> GroupRecord:
        """Write a group's rows in the table's types, which are settled only when all groups have run."""
        if not record.by_range:
            return record
        pack = self.packs.get(record.group) or self._fetch(record.by_range, record, kept)
        parts = self.totals.parts(pack, self.attempt.new_folder())
        return replace(record, parts=self._parts_of(parts, False, record.parts))

    def reject(self, lines: Iterable[tuple[str, str, bytes]]) -> None:
        """Add lines that the job never got to those that it rejected."""
        with self.rejected.open("ab") as rejected:
            rejected.writelines(rejected_line(path, reason, escape(text)) for path, reason, text in lines)

    def keep_partials(self) -> None:
        """Move them into the attempt, once the totals have been merged from them."""
        for name, file in self._to_keep.items():
            self.attempt.take(file, name)

    def by_reason(self, bad: Counter[str]) -> tuple[tuple[str, int], ...]:
        """A script may give each line a reason of its own. `trim` needs all reasons, but gets no script's."""
        if len(bad) <= _MOST_REASONS or (self.context.job.totals and self.totals.keeps_ranges):
            return tuple(bad.items())
        commonest = Counter(dict(bad.most_common(_MOST_REASONS)))
        commonest["other reasons"] += bad.total() - commonest.total()
        return tuple(commonest.items())

    def _work(self, sources: Sequence[Source]) -> Work:
        context, attempt = self.context, self.attempt
        work = Work(
            input=context.input,
            files=sources,
            output=context.output,
            folder=f"{work_folder(attempt.token)}/{next(self._runs)}",
            scratch=attempt.new_folder(),
            name=f"floodmark {context.name} batch {attempt.batch}",
            deadline=self.deadline,
            progress=self.progress,
            learn=self.learn,
            max_copy=context.in_cluster_above,
        )
        work.check_deadline()
        return work

    def _fetch(self, stored: Stored, record: GroupRecord, kept: BatchFiles) -> Path:
        file = fetch(kept, stored, self.attempt.new_folder() / "stored")
        if file is None:
            raise Damaged(
                f"{self.attempt.output.url}/{stored.path} is missing or damaged. Restore it, "
                f"or make it again from the input with {Remedy('redo', '--batch', record.group.batch)}."
            )
        return file

    def _split(
        self, parts: Sequence[Part], work: Work, folder: Path
    ) -> tuple[dict[str, Part] | None, Iterable[Reject]]:
        """The partials go into `folder`, as the bad lines are read, unless the cluster makes them."""
        totals, by_range = self.context.job.totals, len(work.files) > 1
        if totals and work.stays_in_cluster(parts) and totals.on_nodes:
            return self.nodes.partial(totals.on_nodes, parts, by_range)
        return None, totals.partial(parts, folder, by_range, self.deadline) if totals else ()

    def _moved(self, split: dict[str, Part], prefix: str) -> dict[str, Stored]:
        """Partials that the cluster made are stored as they are, since a node may lack Zstandard."""
        found = {}
        for partition, part in split.items():
            name = f"{PARTIALS}/{prefix}-{partition}"
            found[partition] = Stored(self.attempt.path_of(name), self.attempt.keep(part, name))
            if partition != BY_RANGE:
                moved = dataclasses.replace(part, path=f"{self.attempt.folder}/{name}")
                self.partials[partition].append(Partial(moved, found[partition]))
        return found

    def _partials(self, folder: Path, prefix: str) -> dict[str, Stored]:
        found = {}
        for file in sorted(folder.iterdir()):
            found[file.name] = self._store(file, f"{PARTIALS}/{prefix}-{file.name}")
            if file.name != BY_RANGE:
                self.partials[file.name].append(Partial(file, found[file.name]))
        return found

    def _store(self, file: Path, name: str) -> Stored:
        """A partial is stored compressed, unless that would make it no smaller, as with a table's files."""
        compressed = self.attempt.new_folder() / file.name
        if self.totals.is_text:
            compress(file, compressed)
        if not compressed.exists() or compressed.stat().st_size >= file.stat().st_size:
            self._to_keep[name] = file
            return self.attempt.describe(file, name)
        self._to_keep[f"{name}.zst"] = compressed
        return replace(self.attempt.describe(compressed, f"{name}.zst"), plain=checksum_of(file_blocks(file)))

    def _parts_of(
        self, parts: Sequence[Part], is_large: bool, earlier: Collection[str] = ()
    ) -> dict[str, Stored]:
        """A file takes the name of the `earlier` one in its folder, and so replaces it in one step."""
        parts = [part for part in parts if part.size != 0]
        copies = self.nodes.copies(parts) if is_large else [None] * len(parts)
        before = {folder: name for folder, _, name in (each.rpartition("/") for each in earlier)}
        names = [before.pop(part.subfolder, "") for part in parts]
        return dict(filter(None, map(self._keep, parts, copies, names)))

    def _keep(self, part: Part, copy: Part | None, name: str) -> tuple[str, Stored] | None:
        """The batch keeps its own copy of a part, so that `results/` can be made again."""
        checksum = (copy and copy.checksum) or checksum_of(stored_blocks(part.storage, part.path))
        if not checksum.size:
            return None
        ending = next((ending for ending in _ENDINGS if part.path.endswith(ending)), "")
        name = (
            name or f"part-{numbered(self.attempt.batch)}-{self.first_part + next(self._parts):05d}{ending}"
        )
        result = f"{part.subfolder}/{name}".lstrip("/")
        staged = f"{self.attempt.staged}/{RESULTS}/{result}"
        if copy:
            self.attempt.move(copy, staged)
        else:
            self.attempt.write(staged, stored_blocks(part.storage, part.path))
        kept = f"{PARTIALS}/{name}"
        self.attempt.place(part, kept)
        return result, Stored(self.attempt.path_of(kept), checksum)


def _bad_ones(found: Iterable[Reject], headings: defaultdict[int, Headings]) -> Iterator[Reject]:
    """Titles and headers come through the shuffle as bad lines do. They go to `headings`, by slot."""
    for each in found:
        if each.reason in (TITLE, HEADER) and each.file is not None:
            headings[each.file].add(each.reason, each.line.decode())
        else:
            yield each
