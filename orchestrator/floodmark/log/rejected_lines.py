"""The file in which a batch keeps its bad lines. Each has its file's path, the reason and the text."""

from collections.abc import Iterator

from floodmark.storage.base import InputStorage
from floodmark.storage.blocks import in_whole_lines, stored_blocks
from floodmark_streaming.rejects import escape

UNTRACED = b""
"""The path of a line that could not be traced to a file."""


def rejected_line(path: str, reason: str, line: bytes) -> bytes:
    return b"%s\t%s\t%s\n" % (escape(path.encode()), reason.encode(), line)


def rejected_in(files: InputStorage, path: str) -> Iterator[list[bytes]]:
    """The fields of each line, still escaped."""
    for block in in_whole_lines(stored_blocks(files, path)):
        yield from (line.split(b"\t", 2) for line in block.split(b"\n")[:-1])
