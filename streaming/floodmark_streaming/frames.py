"""Many files, or pieces of files, on one mapper's standard input.

FLOODMARK_BOUNDARY holds a random token. A line of that token followed by
`{"file": 7, "first": true, "layout": "..."}` starts a piece. Framed input is UTF-8 with LF line ends.

If FLOODMARK_BY_FILE is set, the mapper's records also say what each file added, so that floodmark can
later withdraw one file without reading the others.
"""

from __future__ import annotations

import json
from itertools import chain
from typing import BinaryIO, Iterable, Iterator, Mapping, NamedTuple

from floodmark_streaming import lines

BY_FILE = "FLOODMARK_BY_FILE"


class Frame(NamedTuple):
    file: int | None
    """The file's index in the batch, or None when a person runs the script."""
    first: bool
    """The piece begins where its file does, so it may hold a title or header."""
    layout: str
    """The layout that was found at the top of the file; empty when the mapper must find out."""


UNFRAMED = Frame(None, True, "")


def read(stream: BinaryIO, environ: Mapping[str, str], encoding: str) -> Iterator[Frame | bytes]:
    """Yield each piece's frame, then its text in blocks of whole lines."""
    boundary = environ.get("FLOODMARK_BOUNDARY")
    blocks = lines.read_blocks(stream)
    if not boundary:
        blocks = lines.normalise(lines.to_utf8(blocks, encoding))
    yield UNFRAMED
    blocks = lines.whole_lines(blocks)
    yield from _split(blocks, boundary.encode()) if boundary else blocks


def pieces(items: Iterable[Frame | bytes]) -> Iterator[tuple[Frame, Iterator[bytes]]]:
    """Pair each frame with its blocks, so that no quote and no header reaches into another file."""
    stream, waiting = iter(items), [UNFRAMED]

    def blocks() -> Iterator[bytes]:
        for item in stream:
            if isinstance(item, Frame):
                waiting.append(item)
                return
            yield item

    while waiting:
        frame, text = waiting.pop(), blocks()
        if (first := next(text, None)) is not None:
            yield frame, chain([first], text)


def _split(blocks: Iterable[bytes], boundary: bytes) -> Iterator[Frame | bytes]:
    for block in blocks:
        text, *framed = block.split(boundary)
        if text:
            yield text
        for piece in framed:
            frame, _, text = piece.partition(b"\n")
            yield _parse(frame.decode())
            if text:
                yield text


def _parse(text: str) -> Frame:
    frame = json.loads(text)
    return Frame(frame["file"], frame["first"], frame["layout"])
