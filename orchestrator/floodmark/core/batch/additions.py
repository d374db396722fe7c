"""Add a few lines to a large total of sorted lines, without writing that total again.

The total then has two pieces: the file that was last written whole, and a small one with the lines since.
"""

import io
import zlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from floodmark.core.batch.attempt import Attempt
from floodmark.core.batch.groups import Partial
from floodmark.core.checksums import checksum_of, content_of, is_intact
from floodmark.core.history import History
from floodmark.core.layout import RESULTS
from floodmark.jobs.base import LineTotals
from floodmark.records import Checksum, Partition, Stored
from floodmark.storage.blocks import in_whole_lines
from floodmark_tasks.block_stream import BlockStream

MOST_BYTES = 1 << 20
MOST_SHARE = 1 / 8
"""Each batch writes the small piece again, so it may grow only to that size and this share of the large."""


@dataclass(frozen=True)
class Addition:
    total: Stored
    pieces: list[Stored]
    rendered: Path
    """The folder with the result files that change."""


def add(
    totals: LineTotals,
    history: History,
    attempt: Attempt,
    before: Partition,
    new: Sequence[Partial],
    path: str,
) -> Addition | None:
    """The small piece goes into the attempt, for `path`. None if the total must be written whole.

    That is also the answer if a file is lost or damaged, since a whole merge mends it.
    """
    if not (before.total and new):
        return None
    large, *small = before.files
    size = sum(each.content.size for each in [*small, *(partial.stored for partial in new)])
    files = [partial.file for partial in new if isinstance(partial.file, Path)]
    if size > min(MOST_BYTES, large.content.size * MOST_SHARE) or len(files) < len(new):
        return None

    lines = [line for file in files for line in _lines(file.read_bytes())]
    changed = totals.changed_by(lines)
    kept = [Stored(f"{RESULTS}/{name}", each) for name, each in before.results.items() if name not in changed]
    if not all(is_intact(history.files, each) for each in [*before.files, *kept]):
        return None

    for piece in small:
        lines += _lines(b"".join(content_of(history.files, piece)))
    lines.sort()
    total = _Stream(merged(in_whole_lines(content_of(history.files, large)), lines))
    totals.render_only(changed, io.BufferedReader(total), rendered := attempt.new_folder())
    if total.size != large.content.size + size:  # A file changed after it was found intact.
        return None
    attempt.write(f"{attempt.staged}/{path}", text := [_text(lines)])
    both = Checksum(total.size, zlib.crc32(text[0], large.content.crc32))
    return Addition(Stored(path, both), [large, Stored(path, checksum_of(text))], rendered)


def merged(blocks: Iterable[bytes], lines: Sequence[bytes]) -> Iterator[bytes]:
    """Sorted blocks of whole lines, with these sorted lines in their places."""
    done = 0
    for block in blocks:
        due = bisect_right(lines, block[block.rfind(b"\n", 0, -1) + 1 : -1], done)
        yield _text(sorted([*_lines(block), *lines[done:due]])) if due > done else block
        done = due
    if lines[done:]:
        yield _text(lines[done:])


def _lines(text: bytes) -> list[bytes]:
    return text.split(b"\n")[:-1]


def _text(lines: Sequence[bytes]) -> bytes:
    return b"\n".join([*lines, b""])


class _Stream(BlockStream):
    """With the size of the blocks that have been read."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        super().__init__(map(self._add, blocks))
        self.size = 0

    def _add(self, block: bytes) -> bytes:
        self.size += len(block)
        return block
