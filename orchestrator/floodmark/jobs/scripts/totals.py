"""Running totals for a job with a `merge` command."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec

from floodmark.engines.base import Part, Reject, Shipped
from floodmark.engines.local import shuffle
from floodmark.engines.local.keys import Keys
from floodmark.engines.local.tasks import Tasks, scratch_errors
from floodmark.errors import SettingsError
from floodmark.records import Summary
from floodmark.storage.blocks import file_blocks, stored_blocks
from floodmark.storage.local import LocalStorage

if TYPE_CHECKING:
    from floodmark.jobs.scripts.partitions import Partitioning

Buckets = Annotated[int, msgspec.Meta(ge=2, le=1024)]

_PARTITION = "total"
_RESULT = "part-total"


@dataclass(frozen=True)
class ScriptTotals:
    """A partial result and a total are both what the command wrote, sorted by key."""

    command: str
    ship: Shipped
    environment: Mapping[str, str]
    partitioning: "Partitioning | None" = None

    def partial(self, parts: Sequence[Part], scratch: Path, deadline: float | None) -> Part:
        """Merge even one batch's output, so that a total does not depend on the number of batches."""
        with scratch_errors(scratch):
            folder = Path(tempfile.mkdtemp(prefix="partial-", dir=scratch))
        self._add_up(_read_parts(parts), folder / _PARTITION, deadline)
        return Part(LocalStorage(folder), _PARTITION)

    def split(self, parts: Sequence[Part], folder: Path) -> Iterator[Reject]:
        """Each part was merged by `partial` already, so a single one needs only to be copied."""
        whole = folder / _PARTITION
        with scratch_errors(folder):
            blocks = _read_parts(parts)
            if len(parts) != 1:
                self._add_up(blocks, whole, None)
                blocks = file_blocks(whole)
            if self.partitioning:
                self.partitioning.share_out(blocks, folder)
                whole.unlink(missing_ok=True)
            elif len(parts) == 1:
                shuffle.write(blocks, whole)
        return iter(())

    def merge(self, partials: Sequence[Path], total: Path, deadline: float | None) -> None:
        self._add_up(chain.from_iterable(map(file_blocks, partials)), total, deadline)
        if self.partitioning:
            self.partitioning.check_keys(partials, total)

    def render(self, partition: str, total: Path, folder: Path) -> None:
        with scratch_errors(folder):
            if partition != _PARTITION:
                (folder := folder / partition).mkdir(exist_ok=True)
            shutil.copyfile(total, folder / _RESULT)

    def _add_up(self, blocks: Iterable[bytes], total: Path, deadline: float | None) -> None:
        with shuffle.workspace(total.parent, deadline) as (group, folder):
            tasks = Tasks(group, folder, self.ship, self.environment)
            lines = folder / "lines"
            shuffle.sort_lines(group, Keys().records(blocks), lines, folder)
            merged = shuffle.reduced(tasks, [lines], self.command, {}, "merge command")
            shuffle.sort_lines(group, merged, total, folder)


def partitioning_of(
    name: str | None, buckets: int | None, merges: bool, columns: Mapping[str, str], separator: bytes = b"\t"
) -> "Partitioning | None":
    """From the keys `partition_by` and `buckets`."""
    if name is None and buckets is None:
        return None
    from floodmark.jobs.scripts.partitions import read_partitioning

    return read_partitioning(name, buckets, merges, columns, separator)


def require_shape(shape: str, summary: Summary) -> None:
    """Partials stay in the partitions that they were made for, so other ones would count a key in two."""
    if summary.groups and summary.job_state != shape:
        before, now = (each or "no partition_by" for each in (summary.job_state, shape))
        raise SettingsError(
            f"The results so far were made with {before}, and cannot be added to those with {now}. "
            "Run `floodmark redo --all` to process every file again, or set `job` back."
        )


def _read_parts(parts: Sequence[Part]) -> Iterator[bytes]:
    for part in parts:
        yield from stored_blocks(part.storage, part.path)
