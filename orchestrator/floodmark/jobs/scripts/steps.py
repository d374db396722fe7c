"""Add up the lines of a user's job. It also runs on a node, with Python 3.8."""

from __future__ import annotations

import shutil
from collections import deque
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Iterable, Sequence

from floodmark_tasks.partitions import Partitioning
from floodmark_tasks.steps import Shell, Steps, lines_in, save

_PARTITION = "total"
_RESULT = "part-total"


@dataclass(frozen=True)
class MergeSteps(Steps):
    """A partial and a total are both what the command wrote, sorted by key."""

    command: str
    partition_by: tuple[str, int | None, str] | None = None
    """The fields of a `Partitioning`, with the separator in hexadecimal."""

    def partial(
        self, shell: Shell, parts: Sequence[Iterable[bytes]], folder: Path, by_range: bool
    ) -> Iterable[bytes]:
        """Merge even one batch's output, so that a total does not depend on the number of batches."""
        whole = shell.new_file() if self.partition_by else folder / _PARTITION
        self._add_up(shell, chain.from_iterable(parts), whole)
        if self.partition_by:
            self._partitioning.share_out(lines_in(whole), folder)
        return ()

    def merge(self, shell: Shell, partials: Sequence[Path], total: Path) -> None:
        self._add_up(shell, chain.from_iterable(map(lines_in, partials)), total)
        if self.partition_by:
            deque(self._partitioning.checked(total.name, lines_in(total)), maxlen=0)

    def final(self, shell: Shell, partition: str, total: Path, folder: Path) -> None:
        if partition != _PARTITION:
            (folder := folder / partition).mkdir()
        shutil.copyfile(total, folder / _RESULT)

    @property
    def _partitioning(self) -> Partitioning:
        assert self.partition_by
        name, buckets, separator = self.partition_by
        return Partitioning(name, buckets, bytes.fromhex(separator))

    def _add_up(self, shell: Shell, blocks: Iterable[bytes], total: Path) -> None:
        shell.sort(shell.shuffled(blocks, self.command) if self.command else blocks, total)


class MapOutputSteps(MergeSteps):
    """A partial and a total are lines as a mapper writes them, sorted. `command` is any combiner."""

    def merge(self, shell: Shell, partials: Sequence[Path], total: Path) -> None:
        if self.command:
            super().merge(shell, partials, total)
        else:
            save(shell.merged(partials, "cat"), total)

    def final(self, shell: Shell, partition: str, total: Path, folder: Path) -> None:
        """Nothing is written, since it takes an engine to run the reducer."""


@dataclass(frozen=True)
class JoiningSteps(Steps):
    """A partial and a total are lines in the order in which they came, since a record may span several."""

    def partial(
        self, shell: Shell, parts: Sequence[Iterable[bytes]], folder: Path, by_range: bool
    ) -> Iterable[bytes]:
        save(chain.from_iterable(parts), folder / _PARTITION)
        return ()

    def merge(self, shell: Shell, partials: Sequence[Path], total: Path) -> None:
        save(chain.from_iterable(map(lines_in, partials)), total)

    def final(self, shell: Shell, partition: str, total: Path, folder: Path) -> None:
        """Nothing is written, since it takes the job's own last step."""
