"""Cut a work's files into map tasks, and produce what each task reads on stdin."""

import codecs
import json
import secrets
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache

from floodmark.common.errors import Unreadable
from floodmark.engines.base import Source, StreamingJob, Work
from floodmark.sources.compression import content_blocks
from floodmark.storage.base import InputStorage
from floodmark.storage.blocks import stored_range
from floodmark.storage.local_names import to_os
from floodmark_streaming.lines import LINE_END, normalise, to_utf8
from floodmark_tasks.digests import BLOCK_BYTES

BOUNDARY_VARIABLE = "FLOODMARK_BOUNDARY"

SMALLEST_TASK = 1 << 20
"""Less input than this does not pay for starting a process."""
HADOOP_SPLIT = 128 << 20
SMALLEST_ON_A_CLUSTER = 16 << 20
FEW_TASKS = 8
"""On a cluster, so many tasks may each get less than a split."""

_COST_OF_A_FILE = 256
"""Starting on a file takes about as long as reading this many bytes."""


@dataclass(frozen=True, slots=True)
class Piece:
    """Whole lines of one file. `start` and `stop` count decompressed bytes."""

    file: int
    """An index into `Work.files`."""
    start: int
    stop: int


Task = Sequence[Piece]


def whole(work: Work, index: int) -> Piece:
    return Piece(index, work.files[index].start, work.files[index].length)


def plan_tasks(
    job: StreamingJob,
    work: Work,
    workers: int,
    *,
    files: Iterable[int] | None = None,
    smallest: int = SMALLEST_TASK,
    cut_anywhere: Collection[int] = (),
) -> list[Task]:
    """Tasks that hold each line of the files once, in order. With `job.pack`, at most one for each worker.

    The files in `cut_anywhere` are cut between two blocks of the digest, and their reader finds the line end.
    """
    indexes = range(len(work.files)) if files is None else list(files)
    if not job.pack:
        # Such a mapper cares where its file starts, so it gets a piece no sooner than it would on Hadoop.
        return [t for i in indexes for t in _balance(job, work, [i], workers, HADOOP_SPLIT, cut_anywhere)]
    return _balance(job, work, indexes, workers, smallest, cut_anywhere)


def _balance(
    job: StreamingJob,
    work: Work,
    indexes: Sequence[int],
    workers: int,
    smallest: int,
    cut_anywhere: Collection[int],
) -> list[Task]:
    """Lay the files end to end, and give each task an equal stretch."""
    total = sum(work.files[index].span + _COST_OF_A_FILE for index in indexes)
    count = max(1, min(workers, total // smallest))
    stretch = -(-total // count)
    tasks: list[list[Piece]] = [[] for _ in range(count)]
    position = 0
    for index in indexes:
        source = work.files[index]
        start = source.start
        # Adding `origin` to an offset in this file gives its position among all the files.
        origin = position - start
        border = start + stretch - position % stretch
        if border < source.length and can_split(job, source):
            for near in range(border, source.length, stretch):
                if index in cut_anywhere:
                    cut = near - near % BLOCK_BYTES
                else:
                    cut = _next_line(work.input, source, near) if near >= start else start
                if start < cut < source.length:
                    tasks[(origin + (start + cut) // 2) // stretch].append(Piece(index, start, cut))
                    start = cut
        tasks[(origin + (start + source.length) // 2) // stretch].append(Piece(index, start, source.length))
        position += source.span + _COST_OF_A_FILE
    return [task for task in tasks if task]


def can_split(job: StreamingJob, source: Source) -> bool:
    """Whether a reader may start at any line end of the stored bytes."""
    return (
        source.splittable
        and source.content is None
        and source.plain
        and codecs.lookup(job.encoding).name in ("utf-8", "utf-8-sig")
    )


def _next_line(storage: InputStorage, source: Source, offset: int) -> int:
    """Where the first line that starts after `offset` does."""
    after_cr = False
    with closing(stored_range(storage, source.path, offset, source.size, 1 << 16)) as blocks:
        for block in blocks:
            if after_cr:
                return offset + block.startswith(b"\n")
            end = LINE_END.search(block)
            after_cr = end is not None and end.group() == b"\r" and end.end() == len(block)
            if end and not after_cr:
                return offset + end.end()
            offset += len(block)
    return source.size


def new_boundary() -> str:
    """A start of line that no input holds."""
    return f"floodmark-{secrets.token_hex(16)}"


def frame(work: Work, piece: Piece) -> str:
    """One line of ASCII JSON that tells a framed mapper what follows."""
    first = "false" if piece.start else "true"
    return f'{{"file": {piece.file}, "first": {first}, "layout": {_json(work.files[piece.file].layout)}}}'


_json = lru_cache(maxsize=64)(json.dumps)


def task_length(task: Task) -> int:
    return sum(piece.stop - piece.start for piece in task)


def split_of(work: Work, piece: Piece) -> dict[str, str]:
    """The variables by which Hadoop tells a mapper where its input starts."""
    source, length = work.files[piece.file], piece.stop - piece.start
    split = {
        "file": to_os(work.input.uri(source.name)),
        "start": str(piece.start),
        "length": str(source.size if length == source.length else length),
    }
    return {f"{era}map_input_{name}": value for name, value in split.items() for era in ("", "mapreduce_")}


def lines(job: StreamingJob, work: Work, piece: Piece) -> Iterator[bytes]:
    try:
        yield from normalise(to_utf8(content(work, piece), job.encoding), strip_bom=not piece.start)
    except UnicodeError as error:
        raise Unreadable(f"it is not {job.encoding} text; set `encoding`") from error


def task_blocks(job: StreamingJob, work: Work, task: Task, boundary: str = "") -> Iterator[bytes]:
    """The task's stdin: UTF-8 lines that end in "\\n", with a frame before each piece if `job.framed`."""
    pending: list[bytes] = []
    size = 0
    for piece in task:
        if job.framed and boundary:
            pending.append(f"{boundary}{frame(work, piece)}\n".encode())
            size += len(pending[-1])
        for block in lines(job, work, piece):
            pending.append(block)
            size += len(block)
            # Small files go out together, to spare a write for each.
            if size >= 1 << 16:
                yield b"".join(pending)
                pending, size = [], 0
    if size:
        yield b"".join(pending)


def content(work: Work, piece: Piece) -> Iterable[bytes]:
    source = work.files[piece.file]
    if source.content is not None:
        return (source.content,)
    if not source.plain:
        return _decompressed(work.input, source)
    return stored_range(work.input, source.path, piece.start, min(piece.stop, source.size))


def _decompressed(storage: InputStorage, source: Source) -> Iterator[bytes]:
    length = source.start
    for block in content_blocks(storage, source.path, source.size, source.start, source.length):
        length += len(block)
        yield block
    if length != source.length:
        raise Unreadable("it changed while it was being read")
