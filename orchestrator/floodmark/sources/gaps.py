"""Read only the ends of a large file, and fill in the rest from what the job's tasks measure.

An inspection with a gap is a guess, which only says what to give the job. Once the gap is filled, it equals
the inspection of the whole file, and only a plan that is made from such inspections is committed.
"""

import hashlib
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing
from itertools import chain

from msgspec.structs import replace

from floodmark.common.errors import Missing, Unreadable
from floodmark.log.records import Point
from floodmark.sources.compression import StoredContent
from floodmark.sources.digests import Gap, Mark
from floodmark.sources.inspection import (
    KEEP_BYTES,
    Examiner,
    Inspection,
    Reading,
    examine_top,
    far_points,
    start_of,
)
from floodmark.storage.base import FileInfo, InputStorage
from floodmark.storage.blocks import stored_range
from floodmark_tasks.content import is_compressed
from floodmark_tasks.digests import BLOCK_BYTES, as_digest, tail_start

SMALLEST = 1 << 20
"""A gap of fewer stored bytes saves nothing."""
_STORED_TOP = 2 << 20
"""Enough for the first block of any compressed file."""
_USUAL_RATIO = 5
_SUSPECT_RATIO = 64
_SAMPLE = 16 << 10

Watch = Callable[[Iterator[bytes]], Iterator[bytes]]


def inspect_ends(
    storage: InputStorage,
    info: FileInfo,
    examiner: Examiner,
    watch: Watch,
    counted: Point | None = None,
    *,
    shortcut: bool = False,
) -> Inspection | None:
    """None if the file has to be read whole. `watch` is given each stream of blocks to pass on.

    The part up to `counted` is read too, or with `shortcut` only that part's tail.
    """
    try:
        top, plain = _top(storage, info)
        verdict = examine_top(top, examiner)
        if verdict is None:
            return None
        header, first_line, points, opening = start_of(top, verdict)
        file = Inspection(info, verdict, None, None, header, first_line, (*points,), opening, plain=plain)
        if file.long_from > min(len(top), BLOCK_BYTES):
            return None
        if not plain:
            return None if counted or may_be_bomb(top) else _without_end(file)

        def blocks(start: int, stop: int) -> Iterator[bytes]:
            return watch(stored_range(storage, info.path, start, stop)) if start < stop else iter(())

        return _by_its_ends(file, top, blocks, examiner.quoted, counted, shortcut)
    except Missing:
        raise
    except Unreadable:
        return None


def may_be_bomb(block: bytes) -> bool:
    """Whether a block of a compressed file looks like a decompression bomb.

    Reading such a file whole refuses it far sooner than a job would.
    """
    return len(block[:_SAMPLE]) > _SUSPECT_RATIO * len(zlib.compress(block[:_SAMPLE], 1))


def filled(file: Inspection, pieces: Collection[Sequence[Mark]]) -> Inspection | None:
    """The inspection with its gap filled from the marks that each task made in its piece.

    None if they do not cover the gap.
    """
    assert file.gap
    if file.gap.stop is None:
        ((*far, whole_lines, end),) = pieces
        marks = {mark.offset: mark for mark in (*far, whole_lines, end)}
    else:
        assert file.whole_lines
        assert file.end
        marks = {at: mark for at, mark in file.marks.items() if at <= file.gap.start}
        last = marks[file.gap.start]
        for first, *later in sorted(pieces, key=lambda each: each[0].offset):
            if first.offset != last.offset:
                return None
            marks |= {mark.offset: _after(last, first, mark) for mark in later}
            last = marks[later[-1].offset]
        if last.offset != file.gap.stop:
            return None
        # The reading went on behind the gap with the sums that it had before it.
        before = file.marks[file.gap.start]
        marks |= {at: _after(last, before, mark) for at, mark in file.marks.items() if at > last.offset}
        whole_lines, end = marks[file.whole_lines.offset], marks[file.end.offset]
    points = (*(point for point in file.points if point.offset <= BLOCK_BYTES), *far_points(marks))
    return replace(file, end=end, whole_lines=whole_lines, points=points, marks=marks, gap=None)


def _top(storage: InputStorage, info: FileInfo) -> tuple[bytes, bool]:
    """The content's first bytes, and whether it is plain."""
    if not is_compressed(info.path):
        top = b"".join(stored_range(storage, info.path, 0, min(info.size, KEEP_BYTES)))
        if StoredContent(storage, info.path, info.size).is_plain(top):
            return top, True
    content = StoredContent(storage, info.path, min(info.size, _STORED_TOP))
    with closing(content.blocks(0, KEEP_BYTES)) as blocks:
        return next(blocks, b""), False


def _without_end(file: Inspection) -> Inspection:
    """The inspection of a compressed file whose end was not read.

    Its length is an estimate, by which tasks are planned, and its digest is no other file's.
    """
    digest = hashlib.sha256(repr(file.info).encode()).hexdigest()[:32]
    end = Mark(Point(file.info.size * _USUAL_RATIO, digest), 1, 0, b"\n")
    return replace(file, end=end, whole_lines=end, gap=Gap(0, None), by_tasks=True)


def _by_its_ends(
    file: Inspection,
    top: bytes,
    blocks: Callable[[int, int], Iterator[bytes]],
    quoted: bool,
    counted: Point | None,
    shortcut: bool,
) -> Inspection | None:
    size = file.info.size
    start = max(len(top), -(-counted.offset // BLOCK_BYTES) * BLOCK_BYTES if counted else 0)
    # One block more than the end's own tail, so that the last line break most likely gets its tail too.
    stop = tail_start(size) - BLOCK_BYTES
    if stop - start < SMALLEST // 2:
        return None
    reading = Reading([*filter(None, [counted]), Point(start, "")], quoted, far=True)
    if counted and shortcut:
        reading.meter.skip_to_tail(counted.offset, counted.digest, counted.tail)
        before = blocks(tail_start(counted.offset), start)
    else:
        before = chain([top], blocks(len(top), start))
    for block in before:
        reading.add(block)
    reading.flush()
    reading.meter.skip(stop)
    for block in blocks(stop, size):
        reading.add(block)
    whole_lines, end = reading.finish()
    if tail_start(whole_lines.offset) < stop:
        return None
    marks = reading.meter.marks | {whole_lines.offset: whole_lines, end.offset: end}
    gap = Gap(start, stop, has_quotes=b'"' in top or bool(end.quotes))
    return replace(
        file, end=end, whole_lines=whole_lines, marks=marks, skipped=shortcut, gap=gap, by_tasks=True
    )


def _after(base: Mark, first: Mark, mark: Mark) -> Mark:
    """`mark` as it would be if its reading had stood at `base` where it stood at `first`."""
    # Where the counted part was adopted, no digest is known before the gap, and so none after it.
    digest = base.point.digest and as_digest(
        int(base.point.digest, 16) + int(mark.point.digest, 16) - int(first.point.digest, 16)
    )
    return Mark(
        replace(mark.point, digest=digest),
        base.lines + mark.lines - first.lines,
        base.quotes + mark.quotes - first.quotes,
        mark.last_byte,
    )
