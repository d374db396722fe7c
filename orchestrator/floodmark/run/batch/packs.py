"""Write the packs of kept input into an attempt: new ones, and earlier ones with fewer pieces."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from msgspec.structs import replace

from floodmark.common.waiting import in_threads, workers
from floodmark.engines.base import Part, Source
from floodmark.log.attempt import Attempt
from floodmark.log.layout import KEPT
from floodmark.log.records import Codec, Pack, Piece
from floodmark.run.retention import PACK_BYTES
from floodmark.sources.kept import Kept, stored_bytes
from floodmark_tasks.keep import FRAME_BYTES
from floodmark_tasks.unpackers import zstd_module

_BYTES_AT_ONCE = 8 * FRAME_BYTES


@dataclass(frozen=True)
class Wanted:
    """What is to be kept of one content."""

    source: Source
    """Its file, of which only the stretches are read."""
    stretches: Sequence[tuple[int, int]]
    """The start and the stop of each, in order. No piece spans two, so that a range can be deleted alone."""
    is_whole: bool
    """The one stretch is all of the file."""


class PackWriter:
    def __init__(self, attempt: Attempt, now_ms: int) -> None:
        self._attempt = attempt
        self._now_ms = now_ms
        self._serial = count()
        self._file = attempt.new_folder() / "pack"
        self._pieces: list[Piece] = []
        self._size = 0
        self._waiting: list[tuple[Piece, bytes]] = []
        self._waiting_bytes = 0
        self.packs: list[Pack] = []

    def add_content(self, like: Piece, stretches: Sequence[tuple[int, int]], blocks: Iterator[bytes]) -> bool:
        """`blocks` begin where the first stretch does. Returns False if they end too soon."""
        buffer, at = bytearray(), stretches[0][0]
        for first, last in stretches:
            for start in range(first, last, FRAME_BYTES):
                stop = min(start + FRAME_BYTES, last)
                while at + len(buffer) < stop:
                    if at + len(buffer) <= start:
                        at += len(buffer)
                        buffer.clear()
                    if (block := next(blocks, None)) is None:
                        return False
                    buffer += block
                content = bytes(memoryview(buffer)[start - at : stop - at])
                self._waiting.append(
                    (replace(like, start=start, stop=stop, opens=start == like.start), content)
                )
                del buffer[: stop - at]
                at, self._waiting_bytes = stop, self._waiting_bytes + len(content)
                if self._waiting_bytes >= _BYTES_AT_ONCE:
                    self._compress()
        return True

    def add_file(self, like: Piece, blocks: Iterable[bytes]) -> None:
        self._append([(replace(like, codec=Codec.FILE), blocks)])
        self._finish_if_full()

    def add_part(self, part: Part, pieces: Sequence[Piece]) -> None:
        """Take a pack that a task has written."""
        self.packs.append(pack := self._new_pack(pieces))
        self._attempt.move(part, f"{self._attempt.staged}/{pack.path}")

    def finish(self) -> None:
        """Call it after the last new piece, and before any `rewrite`."""
        self._compress()
        self._finish_pack()

    def rewrite(self, pack: Pack, pieces: Sequence[Kept]) -> None:
        """The pack keeps its id and its age, and gets a new file with these pieces."""
        self._append((each[1], stored_bytes(self._attempt.output, each)) for each in pieces)
        self._finish_pack(pack)

    def _compress(self) -> None:
        contents = [content for _, content in self._waiting]
        # Threads only contend on small files.
        is_large = self._waiting_bytes > len(contents) * (FRAME_BYTES // 32)
        frames = in_threads(_frame, contents, workers()) if is_large else map(_frame, contents)
        self._append((piece, [frame]) for (piece, _), frame in zip(self._waiting, frames, strict=True))
        self._waiting, self._waiting_bytes = [], 0
        self._finish_if_full()

    def _append(self, pieces: Iterable[tuple[Piece, Iterable[bytes]]]) -> None:
        with self._file.open("ab") as stream:
            for piece, blocks in pieces:
                offset, crc32 = self._size, 0
                for block in blocks:
                    self._size, crc32 = self._size + stream.write(block), zlib.crc32(block, crc32)
                self._pieces.append(replace(piece, offset=offset, size=self._size - offset, crc32=crc32))

    def _finish_if_full(self) -> None:
        if self._size >= PACK_BYTES:
            self._finish_pack()

    def _finish_pack(self, earlier: Pack | None = None) -> None:
        if self._pieces:
            pack = self._new_pack(self._pieces)
            self.packs.append(replace(pack, id=earlier.id, kept_ms=earlier.kept_ms) if earlier else pack)
            self._attempt.take(self._file, f"{self._attempt.staged}/{pack.path}")
            self._file.unlink(missing_ok=True)
            self._pieces, self._size = [], 0

    def _new_pack(self, pieces: Sequence[Piece]) -> Pack:
        name = f"{self._attempt.token}-{next(self._serial)}"
        key = f"{self._now_ms:013d}-{self._attempt.batch}-{len(self.packs)}"
        return Pack(key, self._now_ms, f"{KEPT}/{name}", list(pieces))


def _frame(content: bytes) -> bytes:
    """At the quickest ordinary level, because every run pays for it."""
    frame: bytes = zstd_module().compress(content, level=1)
    return frame
