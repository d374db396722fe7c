"""Run the job on the start of a few files, in a scratch folder, and collect all that it says."""

import gzip
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from floodmark.common.errors import JobFailed, StorageError, Unreadable
from floodmark.engines.base import Counters, Outcome, Part, Reject, Source, UnfitFiles, Work
from floodmark.jobs.base import Job, Total
from floodmark.log.checksums import blocks_in
from floodmark.log.records import Summary
from floodmark.operations import merge_check
from floodmark.run.context import Context
from floodmark.sources.compression import StoredContent, content_blocks
from floodmark.sources.inspection import Examiner, inspect
from floodmark.sources.samples import first_lines
from floodmark.sources.verdict import HEAD_BYTES
from floodmark.storage.base import FileInfo, InputStorage, Storage
from floodmark.storage.blocks import stored_blocks
from floodmark_streaming.lines import normalise, to_utf8
from floodmark_streaming.rejects import HEADER, TITLE
from floodmark_tasks.content import is_compressed


@dataclass(frozen=True)
class TriedFile:
    path: str
    lines: int | None = None
    """How many the job got. None for a file that is not made of lines, or that it did not get."""
    whole: bool = False
    fault: str = ""
    """Why a run would not count the file."""


@dataclass(frozen=True)
class BadLine:
    path: str
    reason: str
    line: str


@dataclass(frozen=True)
class Trial:
    pipeline: str
    files: list[TriedFile]
    notes: list[str] = field(default_factory=list)
    """What the job says of itself, such as the columns that it found."""
    results: dict[str, list[str]] = field(default_factory=dict)
    """The lines of each file that the job would write."""
    counters: Counters = field(default_factory=dict)
    bad_lines: list[BadLine] = field(default_factory=list)
    stderr: str = ""
    """The last lines that a script wrote there."""
    warnings: list[str] = field(default_factory=list)
    merge_fails: bool = False
    """The job's `merge` gave other results on the sample in two batches than on all of it."""

    @property
    def exit_code(self) -> int:
        return 3 if self.merge_fails or any(file.fault for file in self.files) else 0


Original = tuple[InputStorage, FileInfo]


def trial(
    context: Context, files: Mapping[str, Original], lines: int, local: Callable[[Path], Storage]
) -> Trial:
    """`files` are by the path under which the job gets them. With no `lines`, it gets them whole."""
    try:
        with (
            tempfile.TemporaryDirectory(prefix="floodmark-", ignore_cleanup_errors=True) as scratch,
            closing(context.job.for_trial().resume(Summary())) as job,
        ):
            deadline = time.monotonic() + context.timeout if context.timeout else None
            return _Bench(context, job, Path(scratch), local, lines, deadline).run(files)
    except OSError as error:
        where = f"{tempfile.gettempdir()} (set TMPDIR to use another folder)"
        raise StorageError(f"Cannot work in {where}: {error.strerror or error}.") from error


@dataclass
class _Bench:
    context: Context
    job: Job
    scratch: Path
    local: Callable[[Path], Storage]
    lines: int
    deadline: float | None

    def run(self, originals: Mapping[str, Original]) -> Trial:
        samples = self.local(self._new_folder())
        files, sources = {}, []
        for path, original in originals.items():
            try:
                files[path], source = self._sample(original, samples, path)
            except Unreadable as error:
                files[path], source = TriedFile(path, fault=str(error)), None
            sources += [source] if source else []
        while sources:
            try:
                outcome = self.job.run(self.context.engine, self._work(samples, sources))
            except UnfitFiles as error:
                files |= {path: TriedFile(path, fault=fault) for path, fault in error.faults.items()}
                sources = [source for source in sources if source.path not in error.faults]
            except JobFailed as error:
                if self.job.growth.ranges or all(files[source.path].whole for source in sources):
                    raise
                raise JobFailed(f"{error}\nIf the job needs whole files, give --lines 0.") from error
            else:
                tried = self._collect(outcome, samples, sources, files.values())
                if doubt := self._test_merge(outcome, samples, sources):
                    return replace(tried, warnings=[*tried.warnings, doubt], merge_fails=True)
                return tried
        blank = (
            []
            if any(file.fault for file in files.values())
            else ["the files hold no rows, so the job was not run"]
        )
        return Trial(self.context.name, list(files.values()), warnings=blank)

    def _sample(self, original: Original, samples: Storage, path: str) -> tuple[TriedFile, Source | None]:
        """Put the start of a file among the samples, and judge it as a run would."""
        (storage, info), job = original, self.job
        examiner = Examiner(job.examine, job.encoding, job.growth.quoted)
        stored = StoredContent(storage, info.path, info.size)
        verdict = inspect(info, lambda start: stored.blocks(start, 2 * HEAD_BYTES), examiner).verdict
        if verdict.whole_only and not verdict.fault:
            _bring(original, samples, path)
            length = info.size if stored.plain else sum(map(len, stored.blocks()))
            source = Source(path, info.size, length, verdict.layout, splittable=False, plain=stored.plain)
            return TriedFile(path, whole=not self.lines), source

        blocks = stored.blocks()
        start = (
            first_lines(blocks, self.lines, job.encoding, quoted=job.growth.quoted) if self.lines else None
        )
        if start is None:
            _bring(original, samples, path)
            size = info.size
        else:
            # Whatever a compressed file's ending, floodmark tells its kind from its first bytes.
            sample = gzip.compress(start, 1) if is_compressed(path) else start
            samples.write(path, [sample])
            size = len(sample)
        content = StoredContent(samples, path, size)
        found = inspect(FileInfo(path, size, 0, 0, ""), content.blocks, examiner)
        if found.verdict.fault or not found.end:
            return TriedFile(path, fault=found.verdict.fault), None
        lines = sum(block.count(b"\n") for block in normalise(to_utf8(content.blocks(), job.encoding)))
        tried = TriedFile(path, lines, whole=start is None)
        # With no layout, a task follows each header in the file itself.
        layout = "" if found.verdict.changes_layout else found.verdict.layout
        source = Source(path, size, found.length, layout, splittable=False, plain=content.plain)
        return tried, None if found.verdict.blank else source

    def _test_merge(self, whole: Outcome, samples: Storage, sources: Sequence[Source]) -> str:
        totals, steps = self.job.totals, defaultdict[str, list[Path]](list)
        if not (totals and self.job.has_own_merge and all(halves := self._cut_in_two(samples, sources))):
            return ""

        def partials(outcome: Outcome) -> dict[str, Path]:
            list(totals.partial(outcome.parts, folder := self._new_folder(), False, self.deadline))
            return {file.name: file for file in folder.iterdir()}

        for half in halves:
            for name, file in partials(self.job.run(self.context.engine, self._work(samples, half))).items():
                steps[name].append(file)
        found = merge_check.difference(totals, steps, partials(whole), self._new_folder)
        return found and f"on this sample, cut in two, {found}. {merge_check.REMEDY}"

    def _cut_in_two(self, samples: Storage, sources: Sequence[Source]) -> tuple[list[Source], list[Source]]:
        """The halves differ in size, since the mean of the means of two equal ones is right."""
        if not self.context.policy(Summary()).ranges:
            cut = -(-len(sources) // 3)
            return list(sources[:cut]), list(sources[cut:])
        starts, ends = [], []
        for source in sources:
            text = next(content_blocks(samples, source.path, source.size), b"")
            cut = text.rfind(b"\n", 0, len(text) // 3) + 1 or text.find(b"\n") + 1 or source.length
            starts.append(replace(source, length=cut))
            ends += [replace(source, start=cut)] if cut < source.length else []
        return (starts, ends) if ends else (starts[:1], starts[1:])

    def _work(self, samples: Storage, sources: Sequence[Source]) -> Work:
        return Work(
            input=samples,
            files=sources,
            output=self.local(self._new_folder()),
            folder="work",
            scratch=self._new_folder(),
            name=f"floodmark {self.context.name} trial",
            deadline=self.deadline,
            row_limit=self.lines or None,
        )

    def _collect(
        self, outcome: Outcome, samples: Storage, sources: Sequence[Source], files: Iterable[TriedFile]
    ) -> Trial:
        results, rejects = self._results(outcome, samples)
        bad = [
            BadLine("" if each.file is None else sources[each.file].path, each.reason, _text(each.line))
            for each in (*rejects, *outcome.rejects)
            if each.reason not in (TITLE, HEADER)
        ]
        # A job with a folder for bad lines writes them there as path, reason and line.
        for name in [name for name in results if name.startswith(f"{self.job.results.rejects_folder}/")]:
            bad += [BadLine(*line.split("\t", 2)) for line in results.pop(name)]
        return Trial(
            self.context.name,
            [self._judged(file, bad) for file in files],
            self.job.describe(),
            results,
            outcome.counters,
            bad,
            outcome.stderr(),
            list(outcome.warnings),
        )

    def _results(self, outcome: Outcome, samples: Storage) -> tuple[dict[str, list[str]], list[Reject]]:
        """Also the bad lines that came through the shuffle."""
        if (preview := self.job.preview(outcome, self._new_folder())) is not None:
            return {"result": [_text(line.removesuffix(b"\n")) for line in preview]}, []
        if not (totals := self.job.totals):
            return dict(filter(None, map(_part, range(len(outcome.parts)), outcome.parts))), []
        rejects = list(totals.partial(outcome.parts, partials := self._new_folder(), False, self.deadline))
        results: dict[str, list[str]] = {}
        for partial in sorted(partials.iterdir()):
            final = totals.final(Total(partial.name, partial), self.context.engine, self._work(samples, ()))
            results |= {name: _lines(blocks_in(file)) for name, file in final.files.items()}
        return {name: lines for name, lines in results.items() if lines}, rejects

    def _judged(self, file: TriedFile, bad: Sequence[BadLine]) -> TriedFile:
        """A run quarantines a file of mostly bad lines."""
        reasons = Counter(each.reason for each in bad if each.path == file.path)
        if not file.lines or reasons.total() * 2 <= file.lines:
            return file
        reason = reasons.most_common(1)[0][0]
        fault = (
            f"{reasons.total():,} of these {file.lines:,} lines are bad ({reason}). {self.job.remedy(reason)}"
        )
        return replace(file, fault=fault.strip())

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))


def _bring(original: Original, samples: Storage, path: str) -> None:
    """Put a whole file among the samples: as a link if it is on this machine, or else as a copy."""
    storage, info = original
    here, link = storage.local_path(info.path), samples.local_path(path)
    if here and link and here.is_file():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(here)
    else:
        samples.write(path, stored_blocks(storage, info.path))


def _part(number: int, part: Part) -> tuple[str, list[str]] | None:
    info = part.storage.stat(part.path)
    lines = _lines(content_blocks(part.storage, part.path, info.size)) if info and info.size else []
    return (f"{part.subfolder}/part-{number:05d}".lstrip("/"), lines) if lines else None


def _lines(blocks: Iterator[bytes]) -> list[str]:
    text = _text(b"".join(blocks))
    return text.removesuffix("\n").split("\n") if text else []


def _text(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")
