"""Assign calls of `floodmark_tasks` to a job's map tasks, and read what they report.

Hadoop only gives each task its number. Its own input formats cannot read a range of a file, hide a file's
exact bytes from the mapper, and take some names for patterns.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec

import floodmark_streaming
import floodmark_tasks
from floodmark.common.errors import EngineError, JobFailed, StorageError
from floodmark.common.waiting import in_threads
from floodmark.engines import feed
from floodmark.engines.base import (
    Answer,
    Call,
    CallsJob,
    Part,
    PigJob,
    Source,
    StreamingJob,
    UnfitFiles,
    Work,
)
from floodmark.engines.hadoop import map_tasks, wrappers
from floodmark.engines.hadoop.attempts import Stage, hdfs_path
from floodmark.engines.pig.inputs import minds_files, plain_name
from floodmark.log.records import Checksum
from floodmark.sources.digests import mark_of
from floodmark.storage.base import Storage
from floodmark.storage.blocks import stored_blocks
from floodmark_tasks import ASSIGNMENTS, task
from floodmark_tasks.pieces import PieceToRead
from floodmark_tasks.task import CODE, PACK, REPORTS, Portion

_NUMBERS = "numbers"
_THREADS = 8
_BEYOND = 64 << 20
_NO_MAPPER = "cat"


class _Answered(msgspec.Struct):
    value: Any
    files: dict[str, Checksum]


class Report(msgspec.Struct):
    marks: list[tuple[int, list[tuple[int, str, str, int, int, str]]]]
    """For each piece that was measured, its index into `Work.files` and what its `PieceReader` found."""
    faults: list[tuple[int, str]]
    answers: list[_Answered]
    failure: str = ""
    name: str = ""
    """Of the attempt's own folder."""


class Assignments:
    """What each map task of `job` is to do."""

    def __init__(self, webhdfs: Sequence[str], job: StreamingJob, work: Work, *, feeds_mapper: bool) -> None:
        self.job = job
        self.work = work
        """After the job, each of its files has its true length."""
        self.variables: list[Mapping[str, str]] = []
        """For each task's mapper."""
        self.reports: list[Report] = []
        self._calls: list[Sequence[task.AssignedCall]] = []
        self._packed: list[tuple[list[int], Iterable[bytes]]] = []
        self._common = {
            "webhdfs": webhdfs,
            "certificates": _certificates(),
            "encoding": job.encoding,
            "quoted": job.quoted,
            "feeds_mapper": feeds_mapper,
        }

    def add(self, calls: Sequence[task.AssignedCall], variables: Mapping[str, str] = {}) -> None:
        """Give one more task its assignment."""
        self._calls.append(calls)
        self.variables.append(variables)

    def opened(self, piece: feed.Piece) -> Portion:
        """A portion that the task reads where it lies."""
        source = self.work.files[piece.file]
        if source.frames:
            # The piece's last line may go on beyond its stop.
            near = (
                each
                for each in source.frames
                if each.start < piece.stop + _BEYOND and (piece.start < each.stop or not each.is_zlib)
            )
            frames = [each._replace(pack=hdfs_path(self.work.output.uri(each.pack))) for each in near]
            return Portion(piece.file, piece_to_read(source.name, source, piece)._replace(frames=frames))
        return Portion(piece.file, piece_to_read(hdfs_path(self.work.input.uri(source.path)), source, piece))

    def packed(self, file: int, blocks: Iterable[bytes]) -> Portion:
        """A portion that floodmark copies for the task. `put` fills in where it lies in the pack."""
        place: list[int] = []
        self._packed.append((place, blocks))
        return Portion(file, None, place)

    def put(self, stage: Stage, folder: Path) -> wrappers.MapperInput:
        """Write what the tasks need, into the cluster and into a local folder."""
        if self._packed:
            subfolder, name = PACK.split("/")
            stage.put(subfolder, [(name, self._pack())])
        # Hadoop numbers tasks from the longest split down, and its first split is a byte short.
        numbers = " " + "".join(f"{number:07}\n" for number in range(len(self._calls)))
        stage.put(_NUMBERS, [(_NUMBERS, [numbers.encode()])])
        lines = [self._common, *({"calls": calls} for calls in self._calls)]
        (folder / ASSIGNMENTS).write_bytes(msgspec.json.Encoder().encode_lines(lines))
        tasks, streaming = (Path(package.__path__[0]) for package in (floodmark_tasks, floodmark_streaming))
        return wrappers.MapperInput(
            arguments=[
                *("-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat"),
                *("-input", f"{stage.uri}/{_NUMBERS}"),
            ],
            variables=wrappers.by_number(self.variables),
            properties={"mapreduce.input.lineinputformat.linespermap": "1"},
            program=_as_code([tasks, streaming, tasks / "__main__.py", folder / ASSIGNMENTS]),
        )

    @contextmanager
    def reporting(self, stage: Stage) -> Iterator[None]:
        """Surrounds the job. An unsound file explains its failure, since it may feed a script anything."""
        try:
            yield
        except (JobFailed, EngineError):
            with suppress(EngineError, StorageError):
                self._read_reports(stage)
            raise
        self._read_reports(stage)
        if len(self.reports) < len(self._calls):
            raise EngineError(
                f"Hadoop reported success, but only {len(self.reports)} of {len(self._calls)} tasks left a "
                "report. Check that `webhdfs`, `task_webhdfs` and the `hadoop` command lead to the same "
                "cluster."
            )
        if failures := [report.failure for report in self.reports if report.failure]:
            raise JobFailed(failures[0])
        self._learn()

    def answers(self, storage: Storage, folder: str) -> list[Answer]:
        """Takes the place where floodmark can read the stage's FILES."""
        answers = []
        for report in self.reports:
            for number, answer in enumerate(report.answers):
                files = {
                    name: Part(
                        storage, f"{folder}/{report.name}/{number}/{name}", size=each.size, checksum=each
                    )
                    for name, each in sorted(answer.files.items())
                }
                answers.append(Answer(answer.value, files))
        return answers

    def _pack(self) -> Iterator[bytes]:
        size = 0
        for place, blocks in self._packed:
            place.append(size)
            for block in map_tasks.gzipped(blocks):
                size += len(block)
                yield block
            place.append(size)

    def _read_reports(self, stage: Stage) -> None:
        """Keep one for each task, preferring an attempt that found trouble. Raises UnfitFiles."""
        storage, folder = stage.fetch(REPORTS)

        def read(name: str) -> Report | None:
            # An attempt that was killed may have left half a report.
            with suppress(msgspec.DecodeError):
                text = b"".join(stored_blocks(storage, f"{folder}/{name}"))
                return msgspec.structs.replace(msgspec.json.decode(text, type=Report), name=name)
            return None

        found = filter(None, in_threads(read, storage.names(folder), _THREADS))
        trouble_last = sorted(found, key=lambda report: bool(report.faults or report.failure))
        by_task = {int(report.name.partition("-")[0]): report for report in trouble_last}
        self.reports = [by_task[number] for number in sorted(by_task)]
        if faults := {self.work.files[i].path: fault for each in self.reports for i, fault in each.faults}:
            raise UnfitFiles(faults)

    def _learn(self) -> None:
        """Pass the marks on to the run, and note the true length of each compressed file."""
        pieces, sources = defaultdict(list), list(self.work.files)
        for index, marks in (each for report in self.reports for each in report.marks):
            pieces[index].append([mark_of(*mark[:5], bytes.fromhex(mark[5])) for mark in marks])
        for index, own in pieces.items():
            assert self.work.learn
            self.work.learn(sources[index].path, own)
            if not sources[index].plain:
                sources[index] = replace(sources[index], length=own[0][-1].offset, gap=None)
        self.work = replace(self.work, files=sources)


def for_mappers(
    webhdfs: Sequence[str], job: StreamingJob, work: Work, opened: Collection[int]
) -> Assignments:
    """Each task feeds its mapper. It opens the files with these indexes, and gets the others packed."""
    assigned, opened = Assignments(webhdfs, job, work, feeds_mapper=True), frozenset(opened)
    boundary = feed.new_boundary() if job.framed else ""
    for pieces in map_tasks.plan(job, work, range(len(work.files)), cut_anywhere=opened):
        frames, portions = list[str](), list[Portion]()
        for is_opened, neighbours in groupby(pieces, lambda piece: piece.file in opened):
            stretch = list(neighbours)
            if is_opened:
                frames += [f"{boundary}{feed.frame(work, each)}\n" if boundary else "" for each in stretch]
                portions += map(assigned.opened, stretch)
            else:
                frames.append("")
                portions.append(
                    assigned.packed(stretch[0].file, feed.task_blocks(job, work, stretch, boundary))
                )
        call = task.AssignedCall("floodmark_tasks.feed:to_mapper", frames, (), portions)
        assigned.add([call], map_tasks.variables(work, pieces, boundary))
    return assigned


def for_pig(
    webhdfs: Sequence[str], job: PigJob, work: Work, files: Sequence[int], direct: Collection[int]
) -> Assignments:
    """The tasks write plain copies of the files. They only measure the direct ones, which Pig reads."""
    assigned = Assignments(webhdfs, StreamingJob(_NO_MAPPER, encoding=job.encoding), work, feeds_mapper=False)
    by_file = minds_files(job)

    def copy(index: int) -> str:
        if index in direct:
            return ""
        return f"{index:06}/{plain_name(work.files[index].path)}" if by_file else "rows"

    to_cut = replace(work, files=[replace(each, splittable=not by_file) for each in work.files])
    for pieces in map_tasks.plan(assigned.job, to_cut, files, cut_anywhere=frozenset(files)):
        names, portions = [copy(each.file) for each in pieces], list(map(assigned.opened, pieces))
        assigned.add([task.AssignedCall("floodmark_tasks.feed:to_files", names, (), portions)])
    return assigned


def for_calls(webhdfs: Sequence[str], job: CallsJob, work: Work, opened: Collection[int]) -> Assignments:
    tasks, opened = _shared_out(job.calls), frozenset(opened)
    idle = StreamingJob(
        _NO_MAPPER,
        ship={**job.ship, **_as_code(job.modules)},
        environment=job.environment,
        encoding=job.encoding,
        quoted=job.quoted,
        framed=True,
        # In uber mode, the tasks would take turns.
        properties={"mapreduce.job.ubertask.enable": "false"} if len(tasks) > 1 else {},
    )
    assigned = Assignments(webhdfs, idle, work, feeds_mapper=False)

    def portion(index: int) -> Portion:
        piece = feed.whole(work, index)
        return (
            assigned.opened(piece) if index in opened else assigned.packed(index, feed.content(work, piece))
        )

    for calls in tasks:
        assigned.add(
            [
                task.AssignedCall(
                    each.function, each.argument, [*map(_input, each.inputs)], [*map(portion, each.files)]
                )
                for each in calls
            ]
        )
    return assigned


def piece_to_read(path: str, source: Source, piece: feed.Piece) -> PieceToRead:
    """For a piece that may have been cut within a line. `path` is the file's name for its reader."""
    cut_before, cut_after = piece.start > source.start, piece.stop < source.length
    read = PieceToRead(path, source.size, source.plain, piece.start, piece.stop, cut_before, cut_after)
    if not source.gap:
        return read
    if source.gap.stop is None:
        return read._replace(stop=None, gap=())
    start, stop = max(source.gap.start, piece.start), min(source.gap.stop, piece.stop)
    return read._replace(gap=(start, stop) if start < stop else None)


def _shared_out(calls: Sequence[Call]) -> list[list[Call]]:
    """In order. Small calls share a task."""
    tasks: list[list[Call]] = []
    size = feed.HADOOP_SPLIT
    for call in calls:
        if size >= feed.HADOOP_SPLIT or call.files:
            tasks.append([])
            size = 0
        tasks[-1].append(call)
        size += sum(each.size or 0 for each in call.inputs)
    return tasks


def _input(part: Part) -> task.Input:
    assert part.size is not None
    crc32 = part.checksum.crc32 if part.checksum else None
    return task.Input(hdfs_path(part.storage.uri(part.path)), part.size, crc32)


def _as_code(files: Iterable[Path]) -> dict[str, Path]:
    return {f"{CODE}/{file.name}": file for file in files}


def _certificates() -> str:
    """The tasks trust whom floodmark does."""
    bundle = Path(os.environ.get("REQUESTS_CA_BUNDLE", ""))
    return bundle.read_text("ascii", "ignore") if bundle.is_file() else ""
