"""Run the job on one group, and keep what it made in the attempt."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import TypeVar, cast

from msgspec.structs import replace

from floodmark.core.batch.attempt import Attempt
from floodmark.core.checksums import checksum_of, compress, fetch
from floodmark.core.context import Context
from floodmark.core.folds import BatchFiles
from floodmark.core.layout import PARTIALS, RESULTS, numbered, work_folder
from floodmark.core.plan.decisions import Count
from floodmark.engines.base import Outcome, Part, Reject, Source, Work
from floodmark.errors import Damaged
from floodmark.input.compression import COMPRESSED
from floodmark.input.headings import Headings
from floodmark.input.reader import Progress
from floodmark.jobs.base import BY_RANGE, RangeTotals, TableTotals
from floodmark.records import Group, GroupRecord, Range, Stored
from floodmark.storage.blocks import file_blocks, stored_blocks
from floodmark_streaming.rejects import HEADER, TITLE, escape

T = TypeVar("T")
_ENDINGS = (*COMPRESSED, ".parquet")


@dataclass(frozen=True)
class Partial:
    """A partial result that is still a local file."""

    file: Path
    stored: Stored


def capped(items: Iterable[T], size: Callable[[T], int], max_files: int, max_bytes: int) -> Iterator[list[T]]:
    """Cut into chunks within the caps. A file that is over the cap on its own goes alone."""
    chunk: list[T] = []
    total = 0
    for item in items:
        if chunk and (len(chunk) >= max_files or total + size(item) > max_bytes):
            yield chunk
            chunk, total = [], 0
        chunk.append(item)
        total += size(item)
    if chunk:
        yield chunk


def stored_size(count: Count) -> int:
    source = count.source
    return source.span if source.plain else source.size * source.span // source.length


@dataclass
class GroupRunner:
    context: Context
    attempt: Attempt
    deadline: float | None
    progress: Progress
    first_part: int = 0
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

    def execute(self, sources: Sequence[Source]) -> Outcome:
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
        )
        work.check_deadline()
        return context.job.run(context.engine, work)

    def run(self, index: int, counts: Sequence[Count]) -> GroupRecord:
        sources, totals = [each.source for each in counts], self.context.job.totals
        outcome, folder = self.execute(sources), self.attempt.new_folder()
        headings, bad = (
            defaultdict(Headings, outcome.passed_over),
            defaultdict[int | None, Counter[str]](Counter),
        )
        with self.rejected.open("ab") as rejected:
            shuffled = _bad_ones(self._split(outcome.parts, folder, len(sources)), headings)
            for reject in chain(shuffled, outcome.rejects):
                path = "" if reject.file is None else sources[reject.file].path
                if path:
                    self.bad_lines[path][reject.reason] += 1
                if isinstance(totals, TableTotals):
                    bad[reject.file][reject.reason] += 1
                rejected.write(_rejected_line(path, reject.reason, reject.line))
        self.warnings += outcome.warnings
        partials = self._partials(folder, str(index))
        self.packs[Group(self.attempt.batch, index)] = folder / BY_RANGE
        return GroupRecord(
            group=Group(self.attempt.batch, index),
            fingerprint=self.context.job.fingerprint,
            ranges=[
                Range(
                    slot,
                    each.content,
                    each.source.start,
                    each.end,
                    each.lines,
                    stored_size(each),
                    each.late,
                    headings[slot].listed() if slot in headings else (),
                    tuple(bad[slot].items()) if slot in bad else (),
                )
                for slot, each in enumerate(counts)
            ],
            by_range=partials.pop(BY_RANGE, None),
            partials=partials,
            parts={} if totals else dict(filter(None, map(self._keep, outcome.parts))),
            counters=outcome.counters,
            applications=list(outcome.applications),
        )

    def trim(self, record: GroupRecord, slots: Collection[int], kept: BatchFiles) -> GroupRecord:
        """The group without some of its ranges, made from the partials of the others and not from input."""
        assert record.by_range
        attempt, ranges = self.attempt, [each for each in record.ranges if each.slot not in slots]
        files = record.partials | {BY_RANGE: record.by_range}

        def stored(name: str) -> Path:
            return self._fetch(files[name], record, kept)

        folder, totals = attempt.new_folder(), cast(RangeTotals, self.context.job.totals)
        counters = totals.regroup(stored, {each.slot for each in ranges}, folder, self.deadline)
        if bad := sum((Counter(dict(each.bad)) for each in ranges if each.bad), Counter[str]()):
            counters = counters | {self.context.job.results.rejects_counter: dict(bad)}
        partials = self._partials(folder, f"trimmed-{next(self._trims)}")
        by_range, self.packs[record.group] = partials.pop(BY_RANGE), folder / BY_RANGE
        return replace(record, ranges=ranges, partials=partials, by_range=by_range, counters=counters)

    def with_parts(self, record: GroupRecord, totals: TableTotals, kept: BatchFiles) -> GroupRecord:
        """Write a group's rows in the table's types, which are settled only when all groups have run."""
        if not record.by_range:
            return record
        pack = self.packs.get(record.group) or self._fetch(record.by_range, record, kept)
        parts = totals.parts(pack, self.attempt.new_folder())
        return replace(record, parts=dict(filter(None, map(self._keep, parts))))

    def reject(self, lines: Iterable[tuple[str, str, bytes]]) -> None:
        """Add lines that the job never got to those that it rejected."""
        with self.rejected.open("ab") as rejected:
            rejected.writelines(_rejected_line(path, reason, escape(text)) for path, reason, text in lines)

    def keep_partials(self) -> None:
        """Move them into the attempt, once the totals have been merged from them."""
        for name, file in self._to_keep.items():
            self.attempt.take(file, name)

    def _fetch(self, stored: Stored, record: GroupRecord, kept: BatchFiles) -> Path:
        file = fetch(kept, stored, self.attempt.new_folder() / "stored")
        if file is None:
            raise Damaged(
                f"{self.attempt.output.url}/{stored.path} is missing or damaged. Restore it, "
                f"or make it again from the input with `floodmark redo --batch {record.group.batch}`."
            )
        return file

    def _split(self, parts: Sequence[Part], folder: Path, ranges: int) -> Iterable[Reject]:
        totals = self.context.job.totals
        if isinstance(totals, RangeTotals):
            return totals.split(parts, folder, by_range=ranges > 1)
        return totals.split(parts, folder) if totals else ()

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
        if not isinstance(self.context.job.totals, TableTotals):
            compress(file, compressed)
        if not compressed.exists() or compressed.stat().st_size >= file.stat().st_size:
            self._to_keep[name] = file
            return self.attempt.describe(file, name)
        self._to_keep[f"{name}.zst"] = compressed
        return replace(self.attempt.describe(compressed, f"{name}.zst"), plain=checksum_of(file_blocks(file)))

    def _keep(self, part: Part) -> tuple[str, Stored] | None:
        """The batch keeps its own copy of a part, so that `results/` can be made again."""
        checksum = checksum_of(stored_blocks(part.storage, part.path))
        if not checksum.size:
            return None
        ending = next((ending for ending in _ENDINGS if part.path.endswith(ending)), "")
        name = f"part-{numbered(self.attempt.batch)}-{self.first_part + next(self._parts):05d}{ending}"
        result = f"{part.subfolder}/{name}".lstrip("/")
        self.attempt.write(
            f"{self.attempt.staged}/{RESULTS}/{result}", stored_blocks(part.storage, part.path)
        )
        kept = f"{PARTIALS}/{name}"
        if local := part.storage.local_path(part.path):
            self.attempt.take(local, kept)
        elif part.storage is self.attempt.output:
            part.storage.move(part.path, f"{self.attempt.folder}/{kept}")
        else:
            self.attempt.write(kept, stored_blocks(part.storage, part.path))
        return result, Stored(self.attempt.committed_path(kept), checksum)


def _bad_ones(found: Iterable[Reject], headings: defaultdict[int, Headings]) -> Iterator[Reject]:
    """Titles and headers come through the shuffle as bad lines do. They go to `headings`, by slot."""
    for each in found:
        if each.reason in (TITLE, HEADER) and each.file is not None:
            headings[each.file].add(each.reason, each.line.decode())
        else:
            yield each


def _rejected_line(path: str, reason: str, line: bytes) -> bytes:
    return b"%s\t%s\t%s\n" % (escape(path.encode()), reason.encode(), line)
