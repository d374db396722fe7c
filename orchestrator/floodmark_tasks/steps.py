"""The steps of totals that are lines of text. A job writes them once, for this machine and for a node.

They run commands only through a `Shell`, which each of the two places has in its own form.
"""

from __future__ import annotations

import sys
import tempfile
from abc import ABC, abstractmethod
from itertools import chain
from pathlib import Path
from typing import Iterable, Iterator, Sequence

from floodmark_streaming.lines import whole_lines
from floodmark_tasks import BLOCK
from floodmark_tasks.records import with_tabs

PARTIALS, REJECTS, TOTAL, RESULTS = "partials/", "rejects", "total/", "results/"
"""The names of the files that a node gives back."""


class Shell(ABC):
    """A line's key is what precedes its first tab. A sorted file is in order of its keys, then its lines."""

    @property
    @abstractmethod
    def scratch(self) -> Path:
        """A folder that is deleted after the step."""

    @abstractmethod
    def shipped(self, name: str) -> Path:
        """One of the job's own files."""

    @abstractmethod
    def sort(self, blocks: Iterable[bytes], out: Path) -> None: ...

    @abstractmethod
    def merged(self, files: Sequence[Path], command: str) -> Iterator[bytes]:
        """What the command writes when it reads the sorted files as one. With no lines it is not run."""

    def shuffled(self, blocks: Iterable[bytes], command: str) -> Iterator[bytes]:
        """What the command writes when it gets these lines as a reducer would."""
        self.sort(with_tabs(blocks), lines := self.new_file())
        return self.merged([lines], command)

    def in_order(self, parts: Sequence[Iterable[bytes]]) -> Iterator[bytes]:
        """The sorted parts of several reducers as one, in blocks of whole lines."""
        if len(parts) > 1:
            parts = [self.merged([save(part, self.new_file()) for part in parts], "cat")]
        return whole_lines(chain.from_iterable(parts), sys.maxsize)

    def new_file(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch), "lines")


class Steps(ABC):
    """A subclass is a dataclass whose fields fit in JSON. Its module is shipped alone, for Python 3.8."""

    @abstractmethod
    def partial(
        self, shell: Shell, parts: Sequence[Iterable[bytes]], folder: Path, by_range: bool
    ) -> Iterable[bytes]:
        """As `Totals.partial`. The bad lines come as whole records of `floodmark_streaming.rejects`."""

    @abstractmethod
    def merge(self, shell: Shell, partials: Sequence[Path], total: Path) -> None:
        """`total` has the partition's name."""

    @abstractmethod
    def final(self, shell: Shell, partition: str, total: Path, folder: Path) -> None:
        """Write the partition's result files into `folder`, all of them even if the total is empty."""


def lines_in(file: Path) -> Iterator[bytes]:
    """In blocks of whole lines."""
    with file.open("rb") as stream:
        yield from whole_lines(iter(lambda: stream.read(BLOCK), b""), sys.maxsize)


def save(blocks: Iterable[bytes], file: Path) -> Path:
    with file.open("wb") as stream:
        stream.writelines(blocks)
    return file
