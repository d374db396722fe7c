"""Running totals for a job with a `merge` command."""

import shlex
import shutil
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Annotated

import msgspec

from floodmark.engines.base import Part, Reject, Shipped
from floodmark.engines.local import shuffle
from floodmark.engines.local.keys import Keys
from floodmark.engines.local.tasks import Tasks, scratch_errors
from floodmark.engines.processes import shell
from floodmark.errors import SettingsError
from floodmark.jobs.base import TotalsPipelines
from floodmark.jobs.on_nodes import SORT, own_files
from floodmark.jobs.scripts.partitions import read_partitioning
from floodmark.jobs.scripts.separators import step_command
from floodmark.storage.blocks import file_blocks, in_whole_lines, stored_blocks
from floodmark.storage.local import LocalStorage
from floodmark_tasks.partitions import BadKeys, Partitioning

Buckets = Annotated[int, msgspec.Meta(ge=2, le=1024)]

_PARTITION = "total"
_RESULT = "part-total"


@dataclass(frozen=True)
class ScriptTotals:
    """A partial result and a total are both what the command wrote, sorted by key."""

    command: str
    ship: Shipped
    environment: Mapping[str, str]
    partitioning: Partitioning | None = None

    @property
    def pipelines(self) -> TotalsPipelines:
        # The command may leave input unread, which is no failure of the one before it.
        command = f'{shlex.join(shell(self.command))}; status=$?; cat >/dev/null; exit "$status"'
        add_up = ['cat "$@"', step_command("tabs"), SORT, command, step_command("lines"), SORT]
        if by := self.partitioning:
            share, check = (
                step_command(each, [by.name, by.buckets, by.separator.hex()]) for each in ("share", "check")
            )
            split, merge, folder = [*add_up, share], [*add_up, check], "$OUT/results/$PARTITION"
        else:
            split, merge, folder = [*add_up, f'cat >"$OUT/partials/{_PARTITION}"'], add_up, "$OUT/results"
        render = f'mkdir -p "{folder}" && cat >"{folder}/{_RESULT}"'
        return TotalsPipelines(split, merge, render, {**self.ship, **own_files()}, self.environment)

    def partial(self, parts: Sequence[Part], scratch: Path, deadline: float | None) -> Part:
        """Merge even one batch's output, so that a total does not depend on the number of batches."""
        with scratch_errors(scratch):
            folder = Path(tempfile.mkdtemp(prefix="partial-", dir=scratch))
        self._add_up(_read_parts(parts), folder / _PARTITION, deadline)
        return Part(LocalStorage(folder), _PARTITION)

    def split(self, parts: Sequence[Part], folder: Path) -> Iterator[Reject]:
        """A part that `partial` has merged needs only to be copied."""
        whole = folder / _PARTITION
        with scratch_errors(folder), _as_settings_error():
            blocks = _read_parts(parts)
            if len(parts) != 1:
                self._add_up(blocks, whole, None)
                blocks = file_blocks(whole)
            if self.partitioning:
                self.partitioning.share_out(in_whole_lines(blocks), folder)
                whole.unlink(missing_ok=True)
            elif len(parts) == 1:
                shuffle.write(blocks, whole)
        return iter(())

    def merge(self, partials: Sequence[Path], total: Path, deadline: float | None) -> None:
        self._add_up(chain.from_iterable(map(file_blocks, partials)), total, deadline)
        if self.partitioning:
            with _as_settings_error():
                deque(self.partitioning.checked(total.name, in_whole_lines(file_blocks(total))), maxlen=0)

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
) -> Partitioning | None:
    """From the keys `partition_by` and `buckets`."""
    if name is None and buckets is None:
        return None
    return read_partitioning(name, buckets, merges, columns, separator)


@contextmanager
def _as_settings_error() -> Iterator[None]:
    try:
        yield
    except BadKeys as error:
        raise SettingsError(str(error)) from None


def _read_parts(parts: Sequence[Part]) -> Iterator[bytes]:
    for part in parts:
        yield from stored_blocks(part.storage, part.path)
