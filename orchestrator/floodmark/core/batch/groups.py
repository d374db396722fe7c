"""Run the job on one group, and keep what it made in the attempt."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import TypeVar

from floodmark.core.batch.attempt import Attempt
from floodmark.core.checksums import checksum_of
from floodmark.core.context import Context
from floodmark.core.layout import PARTIALS, RESULTS, numbered, work_folder
from floodmark.core.reading import Progress
from floodmark.engines.base import Outcome, Part, Source, Work
from floodmark.records import GroupRecord, Stored
from floodmark.storage.content import COMPRESSED, stored_blocks
from floodmark_streaming.rejects import escape

T = TypeVar("T")


@dataclass(frozen=True)
class Partial:
    """A partial result that is still a local file."""

    file: Path
    name: str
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


@dataclass
class GroupRunner:
    context: Context
    attempt: Attempt
    deadline: float | None
    progress: Progress
    partials: defaultdict[str, list[Partial]] = field(default_factory=lambda: defaultdict(list))
    bad_lines: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """By path, then reason."""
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

    def run(self, index: int, sources: Sequence[Source]) -> GroupRecord:
        outcome = self.execute(sources)
        has_totals = self.context.job.totals is not None
        return GroupRecord(
            files=len(sources),
            size=sum(source.size for source in sources),
            partials=self._split(index, sources, outcome.parts),
            parts={} if has_totals else dict(filter(None, map(self._keep, outcome.parts))),
            counters=outcome.counters,
            applications=list(outcome.applications),
        )

    def _split(self, index: int, sources: Sequence[Source], parts: Sequence[Part]) -> dict[str, Stored]:
        totals = self.context.job.totals
        if totals is None:
            return {}
        folder = self.attempt.new_folder()
        with self.rejected.open("ab") as rejected:
            for reject in totals.split(parts, folder):
                path = sources[reject.file].path
                self.bad_lines[path][reject.reason] += 1
                rejected.write(b"%s\t%s\t%s\n" % (escape(path.encode()), reject.reason.encode(), reject.line))
        partitions = {}
        for file in sorted(folder.iterdir()):
            name = f"{PARTIALS}/{index}-{file.name}"
            partitions[file.name] = self.attempt.describe(file, name)
            self.partials[file.name].append(Partial(file, name, partitions[file.name]))
        return partitions

    def _keep(self, part: Part) -> tuple[str, Stored] | None:
        """The batch keeps its own copy of a part, so that `results/` can be made again."""
        checksum = checksum_of(stored_blocks(part.storage, part.path))
        if not checksum.size:
            return None
        ending = next((ending for ending in COMPRESSED if part.path.endswith(ending)), "")
        name = f"part-{numbered(self.attempt.batch)}-{next(self._parts):05d}{ending}"
        result = f"{part.subfolder}/{name}".lstrip("/")
        self.attempt.write(f"{RESULTS}/{result}", stored_blocks(part.storage, part.path))
        kept = f"{PARTIALS}/{name}"
        if local := part.storage.local_path(part.path):
            self.attempt.take(local, kept)
        elif part.storage is self.attempt.output:
            part.storage.move(part.path, f"{self.attempt.folder}/{kept}")
        else:
            self.attempt.write(kept, stored_blocks(part.storage, part.path))
        return result, Stored(self.attempt.committed_path(kept), checksum)
