"""Read what `keep` has stored as if it were input. `run/batch/keeping.py` writes it.

The kept pieces of a content appear as one file, under a path that starts with "/" and so is in no listing.
"""

import io
import zlib
from bisect import bisect_right
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import IO, cast

from floodmark.common.errors import Unreadable
from floodmark.common.findings import Finding
from floodmark.log.records import Codec, Piece
from floodmark.sources.compression import StoredContent
from floodmark.sources.inspection import Examiner, Inspection, examine
from floodmark.sources.verdict import Verdict
from floodmark.storage.base import FileInfo, InputStorage
from floodmark.storage.blocks import BLOCK, stored_range
from floodmark_tasks import Readable, Unsound
from floodmark_tasks.content import MAGIC_BYTES, Rest, content_of, is_compressed
from floodmark_tasks.pieces import Frame
from floodmark_tasks.unpackers import zstd_module

Kept = tuple[str, Piece]
"""A piece, with the path of its pack in the output."""

LINE_BREAK = 2
"""Two ranges that are at most this far apart have nothing but a line break between them."""


def is_kept(path: str) -> bool:
    return path.startswith("/")


def stored_bytes(output: InputStorage, kept: Kept) -> Iterator[bytes]:
    """A piece as it lies in its pack. If it is damaged, Unreadable is raised in place of its last block."""
    (path, piece), crc32, left = kept, 0, kept[1].size
    for block in stored_range(output, path, piece.offset, piece.offset + piece.size):
        crc32, left = zlib.crc32(block, crc32), left - len(block)
        if not left and crc32 != piece.crc32:
            raise Unreadable(f"{path} is damaged")
        yield block


def is_sound(output: InputStorage, kept: Kept) -> bool:
    try:
        return sum(map(len, stored_bytes(output, kept))) == kept[1].size
    except Unreadable:
        return False


class KeptFile:
    """The kept pieces of one content, each at its own offset."""

    def __init__(self, output: InputStorage, pieces: Iterable[Kept]) -> None:
        self._output = output
        self._pieces = sorted(pieces, key=lambda each: each[1].start)
        self._starts = [piece.start for _, piece in self._pieces]
        self.first, last = self._pieces[0][1], self._pieces[-1][1]
        self.as_it_came = self.first is last and last.codec is Codec.FILE
        """Its bytes are those of the input file, compressed as that was. Otherwise they are the content."""
        name = self.first.name
        while is_compressed(name) and not self.as_it_came:
            name = name.rpartition(".")[0]
        self.info = FileInfo(f"/{last.content}/{name}", last.size if self.as_it_came else last.stop, 0, 0, 0)

    def covers(self, start: int, stop: int) -> bool:
        reached, gap = start, 0
        for index in range(max(0, bisect_right(self._starts, start) - 1), len(self._pieces)):
            piece = self._pieces[index][1]
            if reached >= stop or piece.start > reached + gap:
                break
            reached, gap = max(reached, piece.stop), LINE_BREAK if piece.stop > start else 0
        return reached >= stop

    def rest_of(self, start: int, stop: int) -> tuple[int, int] | None:
        """Of a range whose top has expired: where a job can begin in it, and how many lines follow."""
        openings = (piece.start for _, piece in self._pieces if piece.opens and start < piece.start < stop)
        if (begin := next((at for at in openings if self.covers(at, stop)), None)) is None:
            return None
        at, lines = begin, 0
        with closing(self.blocks(begin)) as blocks:
            while at < stop and (block := next(blocks, b"")):
                at, lines = at + len(block), lines + block.count(b"\n", 0, stop - at)
        return begin, max(1, lines)

    def blocks(self, offset: int) -> Generator[bytes]:
        """The file's bytes from an offset on, as far as they are kept without a break."""
        if self.as_it_came:
            path, piece = self._pieces[0]
            yield from stored_range(self._output, path, piece.offset + offset, piece.offset + piece.size)
            return
        for kept in self._pieces[max(0, bisect_right(self._starts, offset) - 1) :]:
            if kept[1].stop <= offset:
                continue
            if (gap := kept[1].start - offset) > LINE_BREAK:
                return
            if gap > 0:
                yield b"\r\n"[-gap:]
            yield from self._content(kept, max(offset, kept[1].start))
            offset = kept[1].stop

    def frames(self) -> tuple[Frame, ...]:
        """Empty unless a node that has only Python's standard library can read all of it."""
        if self.as_it_came:
            return (Frame(0, self.first.size, self._pieces[0][0], self.first.offset, self.first.size, False),)
        pieces = [piece for _, piece in self._pieces]
        if any(each.codec is not Codec.ZLIB for each in pieces) or any(
            a.stop != b.start for a, b in pairwise(pieces)
        ):
            return ()
        return tuple(
            Frame(each.start, each.stop, path, each.offset, each.size, True) for path, each in self._pieces
        )

    def content(self) -> Iterator[bytes]:
        """All that is kept, for the job to judge it by."""
        reached = 0
        for kept in self._pieces:
            if 0 < kept[1].start - reached <= LINE_BREAK:
                yield b"\n"
            yield from self._content(kept, kept[1].start)
            reached = kept[1].stop

    def _content(self, kept: Kept, start: int) -> Iterator[bytes]:
        piece, stored = kept[1], stored_bytes(self._output, kept)
        if piece.codec is Codec.FILE:
            stream = cast(IO[bytes], _Stream(stored))
            try:
                rest = Rest(stream.read(MAGIC_BYTES), stream, piece.size)
                yield from content_of(piece.name, rest, start, piece.stop)
            except Unsound as fault:
                raise Unreadable(str(fault)) from fault
            return
        decompress = zstd_module().decompress if piece.codec is Codec.ZSTD else zlib.decompress
        content = decompress(b"".join(stored))
        for at in range(start - piece.start, len(content), BLOCK):
            yield content[at : at + BLOCK]


class WithKept:
    """An input in which the kept files that have been added can be opened."""

    def __init__(self, storage: InputStorage, output: InputStorage) -> None:
        self._storage = storage
        self._output = output
        self.files: dict[str, KeptFile] = {}

    def add(self, pieces: Sequence[Kept], examiner: Examiner) -> Inspection | None:
        """Damaged pieces are left out. Returns None if no other remains."""
        if not (sound := [each for each in pieces if is_sound(self._output, each)]):
            return None
        file = KeptFile(self._output, sound)
        self.files[file.info.path], first = file, file.first
        stored = StoredContent(self, file.info.path, file.info.size)
        try:
            plain = not file.as_it_came or stored.is_plain(next(file.blocks(0)))
            if not first.start:
                verdict = examine(file.content(), examiner, decode_all=examiner.encoding != "utf-8")
            elif first.job == examiner.job:
                verdict = Verdict(layout=first.layout, splittable=first.splittable)
            else:
                verdict = Verdict(fault="its top is not kept, and another kind of job has read that")
        except Unreadable as error:
            plain, verdict = False, Verdict(fault=str(error))
        return Inspection(file.info, verdict, plain=plain, kept_as=first.name, frames=file.frames())

    @property
    def url(self) -> str:
        return self._storage.url

    def uri(self, path: str) -> str:
        return f"kept:{self.uri(self.files[path].first.name)}" if is_kept(path) else self._storage.uri(path)

    def local_path(self, path: str) -> Path | None:
        return None if is_kept(path) else self._storage.local_path(path)

    def walk(
        self, folder: str = "", skip: Callable[[str], bool] | None = None, denied: list[str] | None = None
    ) -> list[FileInfo]:
        return self._storage.walk(folder, skip, denied)

    def stat(self, path: str) -> FileInfo | None:
        return self.files[path].info if is_kept(path) else self._storage.stat(path)

    def is_open(self, path: str) -> bool:
        return not is_kept(path) and self._storage.is_open(path)

    def open(self, path: str, offset: int = 0, size: int = 0) -> AbstractContextManager[IO[bytes]]:
        return self._open_kept(path, offset) if is_kept(path) else self._storage.open(path, offset, size)

    def check(self, *, writing: bool) -> Iterator[Finding]:
        return self._storage.check(writing=writing)

    @contextmanager
    def _open_kept(self, path: str, offset: int) -> Iterator[IO[bytes]]:
        with closing(self.files[path].blocks(offset)) as blocks:
            yield cast(IO[bytes], _Stream(blocks))


class _Stream(Readable):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._block = io.BytesIO()

    def _read(self, size: int) -> bytes:
        found = self._block.read(size)
        while len(found) < size and (block := next(self._blocks, None)) is not None:
            self._block = io.BytesIO(block)
            found += self._block.read(size - len(found))
        return found
