"""Running totals for a job with a `merge` command."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from floodmark.engines.base import Part, Reject, Shipped
from floodmark.engines.local import shuffle
from floodmark.engines.local.keys import Keys
from floodmark.engines.local.tasks import Tasks, scratch_errors
from floodmark.storage.blocks import file_blocks, stored_blocks
from floodmark.storage.local import LocalStorage

_PARTITION = "total"
_RESULT = "part-total"


@dataclass(frozen=True)
class ScriptTotals:
    """A partial result and a total are both what the command wrote, sorted by key."""

    command: str
    ship: Shipped
    environment: Mapping[str, str]

    def partial(self, parts: Sequence[Part], scratch: Path, deadline: float | None) -> Part:
        """Merge even one batch's output, so that a total does not depend on the number of batches."""
        with scratch_errors(scratch):
            folder = Path(tempfile.mkdtemp(prefix="partial-", dir=scratch))
        self._add_up(_read_parts(parts), folder / _PARTITION, deadline)
        return Part(LocalStorage(folder), _PARTITION)

    def split(self, parts: Sequence[Part], folder: Path) -> Iterator[Reject]:
        """Each part was merged by `partial` already, so a single one needs only to be copied."""
        if len(parts) == 1:
            with scratch_errors(folder):
                shuffle.write(_read_parts(parts), folder / _PARTITION)
        else:
            self._add_up(_read_parts(parts), folder / _PARTITION, None)
        return iter(())

    def merge(self, partials: Sequence[Path], total: Path, deadline: float | None) -> None:
        self._add_up(chain.from_iterable(map(file_blocks, partials)), total, deadline)

    def render(self, partition: str, total: Path, folder: Path) -> None:
        with scratch_errors(folder):
            shutil.copyfile(total, folder / _RESULT)

    def _add_up(self, blocks: Iterable[bytes], total: Path, deadline: float | None) -> None:
        with shuffle.workspace(total.parent, deadline) as (group, folder):
            tasks = Tasks(group, folder, self.ship, self.environment)
            lines = folder / "lines"
            shuffle.sort_lines(group, Keys().records(blocks), lines, folder)
            merged = shuffle.reduced(tasks, [lines], self.command, {}, "merge command")
            shuffle.sort_lines(group, merged, total, folder)


def _read_parts(parts: Sequence[Part]) -> Iterator[bytes]:
    for part in parts:
        yield from stored_blocks(part.storage, part.path)
