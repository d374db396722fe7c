"""Add up the job's output by month, and write each month's file. It also runs on a node, with Python 3.8."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Iterator, Sequence

from floodmark_streaming import rejects
from floodmark_streaming.interactions import by_file
from floodmark_tasks import packs
from floodmark_tasks.steps import Shell, Steps, lines_in, save

MONTH = len("2014-01")


@dataclass(frozen=True)
class Months(Steps):
    """One partition for each month, in the reducer's mergeable form: `2014-01;A;B<TAB>n1;…`."""

    reducer: str

    def partial(
        self, shell: Shell, parts: Sequence[Iterable[bytes]], folder: Path, by_range: bool
    ) -> Iterable[bytes]:
        return split(shell.in_order(parts), folder, by_range)

    def merge(self, shell: Shell, partials: Sequence[Path], total: Path) -> None:
        save(shell.merged(partials, self.reducer), total)

    def final(self, shell: Shell, partition: str, total: Path, folder: Path) -> None:
        prefix = f"{partition};".encode()
        with (folder / f"interactions-{partition}.csv").open("wb") as result:
            for block in lines_in(total):
                # A name holds no control character, so the only tab is the one after the key.
                result.write(block[len(prefix) :].replace(b"\n" + prefix, b"\n").replace(b"\t", b";"))


def split(blocks: Iterator[bytes], folder: Path, by_range: bool) -> Iterator[bytes]:
    pack = packs.PackWriter(folder, by_range)
    for prefix, lines in _runs(blocks):
        if prefix == rejects.PREFIX:
            pack.add_rejects(lines)
            yield lines
        elif prefix == by_file.PREFIX:
            pack.add(lines)
        else:
            with (folder / prefix.decode()).open("ab") as month:
                month.write(lines)


def _runs(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Cut sorted lines into the records of bad lines, those of single files, and the rows of each month."""
    for block in blocks:
        start = 0
        while start < len(block):
            is_row = not block.startswith((rejects.PREFIX, by_file.PREFIX), start)
            prefix = block[start : start + (MONTH if is_row else len(rejects.PREFIX))]
            last = max(block.rfind(b"\n" + prefix, start) + 1, start)
            end = block.index(b"\n", last) + 1
            yield prefix, block[start:end]
            start = end
