"""Read one piece of an input file for a mapper, and measure on the way what the ledger needs."""

from __future__ import annotations

import zlib
from itertools import chain
from typing import IO, Callable, ContextManager, Generator, Iterable, Iterator, NamedTuple, Protocol, Sequence

from floodmark_streaming.lines import LINE_END, normalise, to_utf8
from floodmark_tasks import HdfsFailed, Unsound
from floodmark_tasks.content import MAGIC_BYTES, Rest, content_of
from floodmark_tasks.digests import BLOCK_BYTES, FAR_OFFSETS, Meter, WholeLines


class Files(Protocol):
    """Gives the stored bytes of a file from `start` to `stop`."""

    def blocks(self, path: str, start: int, stop: int) -> Iterator[bytes]: ...

    def open(self, path: str, start: int, stop: int) -> ContextManager[IO[bytes]]: ...


class Frame(NamedTuple):
    """Some bytes of a file of kept input, and where they lie in a pack."""

    start: int
    stop: int
    pack: str
    offset: int
    size: int
    is_zlib: bool
    """Otherwise it is the whole file, as it came."""


class FromFrames:
    """Reads a file of kept input from its frames, whatever path is asked for."""

    def __init__(self, files: Files, frames: Iterable[Frame]) -> None:
        self._files = files
        self._frames = [Frame(*each) for each in frames]

    def blocks(self, path: str, start: int, stop: int) -> Iterator[bytes]:
        for frame in self._frames:
            if frame.start <= start < min(frame.stop, stop):
                end = min(frame.stop, stop)
                if frame.is_zlib:
                    stored = b"".join(self._files.blocks(frame.pack, frame.offset, frame.offset + frame.size))
                    yield zlib.decompress(stored)[start - frame.start : end - frame.start]
                else:
                    yield from self._files.blocks(frame.pack, frame.offset + start, frame.offset + end)
                start = end
        if start < stop:
            raise HdfsFailed(f"a line of {path!r} goes on beyond the kept input that the task was given")

    def open(self, path: str, start: int, stop: int) -> ContextManager[IO[bytes]]:
        """Only a compressed file is opened, and that is one frame."""
        (frame,) = self._frames
        return self._files.open(frame.pack, frame.offset + start, frame.offset + stop)


class PieceToRead(NamedTuple):
    path: str
    size: int
    """The stored bytes that count."""
    plain: bool
    start: int
    stop: int | None
    """Both count decompressed bytes. None stands for the end, where that is not known yet."""
    cut_before: bool = False
    """The line that `start` lies in belongs to the piece before this one."""
    cut_after: bool = False
    """The piece goes on to the end of the line that `stop` lies in."""
    gap: Sequence[int] | None = None
    """The start and the stop of what is to be measured. If it is empty, all is."""
    frames: Sequence[Frame] = ()
    """For kept input, these are read in place of `path`."""


class Mark(NamedTuple):
    offset: int
    digest: str
    tail: str
    lines: int
    quotes: int
    last_byte: str
    """In hexadecimal."""


class PieceReader:
    def __init__(self, files: Files, piece: PieceToRead, encoding: str, *, quoted: bool) -> None:
        self._files = FromFrames(files, piece.frames) if piece.frames else files
        self._piece = piece
        self._encoding = encoding
        gap = piece.gap or ()
        cuts = [at for at in FAR_OFFSETS if not gap or gap[0] < at < gap[1]]
        self._reading = WholeLines(Meter(_mark, {*gap, *cuts}, quoted=quoted))
        self._reading.meter.skip(piece.start)

    def lines(self, keep: Callable[[bytes], object] = len) -> Iterator[bytes]:
        """UTF-8 with "\\n" line ends. Raises Unsound or HdfsFailed.

        `keep` gets each block of the content as it is, and returns its length, as a file's `write` does.
        """
        piece = self._piece
        blocks = self._stored() if piece.plain else self._decompressed()
        if piece.gap is not None:
            blocks = map(self._reading.add, blocks)
        if piece.cut_before:
            blocks = _after_line_end(blocks)
        try:
            yield from normalise(to_utf8(filter(keep, blocks), self._encoding), strip_bom=not piece.start)
        except UnicodeError as error:
            raise Unsound(
                f"it is not {self._encoding} text ({error}); set `encoding` to what it was saved in"
            ) from error

    def marks(self) -> list[Mark]:
        """In order, once all is read. Those of a whole file end with its last line break's and its end's."""
        ends = self._reading.finish()
        return [*sorted(self._reading.meter.marks.values()), *(() if self._piece.gap else ends)]

    def _stored(self) -> Iterator[bytes]:
        piece = self._piece
        assert piece.stop is not None
        yield from self._files.blocks(piece.path, piece.start, piece.stop)
        if piece.cut_after:
            yield from _to_line_end(self._beyond(piece.stop))

    def _beyond(self, offset: int) -> Iterator[bytes]:
        """In small requests at first, since most lines are short."""
        step = BLOCK_BYTES
        while offset < self._piece.size:
            yield b"".join(self._files.blocks(self._piece.path, offset, min(offset + step, self._piece.size)))
            offset, step = offset + step, min(2 * step, 64 * BLOCK_BYTES)

    def _decompressed(self) -> Iterator[bytes]:
        piece = self._piece
        length = piece.start
        with self._files.open(piece.path, 0, piece.size) as stream:
            stored = Rest(stream.read(MAGIC_BYTES), stream, piece.size)
            for block in content_of(piece.path, stored, piece.start, piece.stop):
                length += len(block)
                yield block
        if piece.stop not in (None, length):
            raise HdfsFailed(f"{piece.path!r} changed while it was being read")


def _mark(offset: int, digest: str, tail: str, lines: int, quotes: int, last_byte: bytes) -> Mark:
    return Mark(offset, digest, tail, lines, quotes, last_byte.hex())


def _to_line_end(blocks: Iterable[bytes]) -> Generator[bytes, None, bytes]:
    """Up to the first line break and with it. Returns the rest of that block."""
    after_cr = False
    for block in blocks:
        end = LINE_END.search(block)
        if after_cr:
            cut = int(block.startswith(b"\n"))
        elif end and (end[0] != b"\r" or end.end() < len(block)):
            cut = end.end()
        else:
            after_cr = bool(end)
            yield block
            continue
        yield block[:cut]
        return block[cut:]
    return b""


def _after_line_end(blocks: Iterator[bytes]) -> Iterator[bytes]:
    skipped = _to_line_end(blocks)
    try:
        while True:
            next(skipped)
    except StopIteration as end:
        return chain([end.value], blocks)
