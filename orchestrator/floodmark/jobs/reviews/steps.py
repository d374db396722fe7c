"""Keep the job's records in order, and write its result files. It also runs on a node, with Python 3.8."""

from __future__ import annotations

import runpy
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Iterator, Sequence

from floodmark_streaming import rejects
from floodmark_streaming.reviews import records
from floodmark_tasks import packs
from floodmark_tasks.steps import Shell, Steps, save

PARTITION = "reviews"
REDUCER = "reviews_reducer.py"
# Every comment is kept, so there is nothing to reduce until the result files are written.
PASS_ON = "cat"


@dataclass(frozen=True)
class ReviewSteps(Steps):
    """The mapper's records in byte order. There is one partition, as each result file spans all products."""

    def partial(
        self, shell: Shell, parts: Sequence[Iterable[bytes]], folder: Path, by_range: bool
    ) -> Iterable[bytes]:
        return _split(shell.in_order(parts), folder, by_range)

    def merge(self, shell: Shell, partials: Sequence[Path], total: Path) -> None:
        save(shell.merged(partials, PASS_ON), total)

    def final(self, shell: Shell, partition: str, total: Path, folder: Path) -> None:
        with total.open("rb") as stream:
            runpy.run_path(str(shell.shipped(REDUCER)))["write_files"](stream, str(folder))


def _split(blocks: Iterator[bytes], folder: Path, by_range: bool) -> Iterator[bytes]:
    pack = packs.PackWriter(folder, by_range)
    with (folder / PARTITION).open("wb") as partition:
        for block in blocks:
            start = 0
            if block.startswith(rejects.PREFIX):
                start = block.find(b"\n" + records.PREFIX) + 1 or len(block)
                pack.add_rejects(block[:start])
                yield block[:start]
            # A record is all key and holds no tab, so keys and slots take turns.
            cells = block[start:].replace(b"\n", b"\t").split(b"\t")
            partition.write(b"\t\n".join(cells[::2]))
            pack.add(b"\n".join([*cells[1::2], b""]))
