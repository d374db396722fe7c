"""Bytes into lines, by Hadoop's rules. Everything works on blocks, because a loop over lines is slow."""

from __future__ import annotations

import codecs
import re
import sys
from typing import IO, BinaryIO, Iterable, Iterator

BLOCK = 64 * 1024
MAX_LINE = 1024 * 1024
"""The longest line in bytes, without its line end."""
LINE_END = re.compile(rb"\r\n?|\n")
_ALL_BUT_TAB_AND_NEWLINE = bytes(set(range(256)) - set(b"\t\n"))


class Lines(Iterator[str]):
    """Lines without their ends, in which a reader may look ahead and go back."""

    def __init__(self, lines: list[str], blocks: Iterable[bytes] = ()) -> None:
        """`blocks` hold the whole lines that come after `lines`."""
        self._lines = lines
        self._blocks = iter(blocks)
        self.position = 0
        """The index of the next line. It starts again from 0 with each block."""

    def __next__(self) -> str:
        while self.position >= len(self._lines):
            self._lines, self.position = decode(next(self._blocks)).split("\n")[:-1], 0
        self.position += 1
        return self._lines[self.position - 1]

    @property
    def is_between_blocks(self) -> bool:
        return self.position >= len(self._lines)

    def put_back(self, taken: list[str]) -> None:
        if len(taken) <= self.position:
            self.position -= len(taken)
        else:
            self._lines, self.position = taken + self._lines[self.position :], 0

    def peek(self, size: int) -> list[str]:
        """The next lines that fit in so many bytes."""
        taken = []
        for line in self:
            taken.append(line)
            size -= len(encode(line)) + 1
            if size < 0:
                break
        self.put_back(taken)
        return taken[:-1] if size < 0 else taken


def decode(data: bytes) -> str:
    """Bytes that are not UTF-8 are kept, so that only their own line is bad."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def is_garbled(text: str) -> bool:
    """The text holds bytes that were not UTF-8."""
    try:
        if not text.isascii():
            text.encode()
    except UnicodeEncodeError:
        return True
    return False


def is_too_long(text: str) -> bool:
    return len(text) > MAX_LINE // 4 and len(encode(text)) > MAX_LINE


def read_blocks(stream: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: stream.read(BLOCK), b"")


def read_records(stream: IO[bytes]) -> Iterator[bytes]:
    """A reducer's input, in blocks of whole lines. MAX_LINE does not apply: a record may be longer."""
    return whole_lines(iter(lambda: stream.read(BLOCK), b""), sys.maxsize)


def to_utf8(blocks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """Recode to UTF-8, or raise UnicodeError. UTF-8 passes unchecked: one bad byte costs only its line."""
    if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
        return iter(blocks)
    return (text.encode() for text in codecs.iterdecode(blocks, encoding))


def normalise(blocks: Iterable[bytes], strip_bom: bool = True) -> Iterator[bytes]:
    """Turn CRLF and lone CR into LF, drop a BOM at the start, and end the last line."""
    after_cr = False
    ended = True
    for block in _without_bom(iter(blocks)) if strip_bom else blocks:
        if not block:
            continue
        if after_cr and block.startswith(b"\n"):
            block = block[1:]
        after_cr = block.endswith(b"\r")
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if block:
            ended = block.endswith(b"\n")
            yield block
    if not ended:
        yield b"\n"


def whole_lines(blocks: Iterable[bytes], longest: int = MAX_LINE, end_last: bool = True) -> Iterator[bytes]:
    """Regroup normalised blocks so that each ends with a newline.

    A line is no longer collected once it is past `longest`. It still arrives longer than that, so that
    the reader can tell. A last line that lacks its newline gets one with `end_last`, or else is left out.
    """
    pending: list[bytes] = []
    size = 0
    for block in blocks:
        if size > longest:
            block = block[block.find(b"\n") :] if b"\n" in block else b""
        end = block.rfind(b"\n") + 1
        if end:
            yield b"".join([*pending, block[:end]])
            pending, size = [], 0
        if end < len(block):
            pending.append(block[end:])
            size += len(block) - end
    if size and end_last:
        yield b"".join([*pending, b"\n"])


def newlines_in(block: bytes) -> int:
    """Unless the lines are very short, deleting their ends is three times as quick as counting them."""
    if block.count(b"\n", 0, 256) > 24:
        return block.count(b"\n")
    return len(block) - len(block.replace(b"\n", b""))


def tabs_and_newlines(block: bytes) -> bytes:
    """The block with all else left out, which shows how many tabs each of its lines has."""
    return block.translate(None, _ALL_BUT_TAB_AND_NEWLINE)


def _without_bom(blocks: Iterator[bytes]) -> Iterator[bytes]:
    start = b""
    for block in blocks:
        start += block
        if len(start) >= len(codecs.BOM_UTF8):
            break
    yield start[len(codecs.BOM_UTF8) :] if start.startswith(codecs.BOM_UTF8) else start
    yield from blocks
