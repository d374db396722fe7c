"""Running totals for a job with a `merge` command."""

import shlex
import shutil
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Annotated

import msgspec

from floodmark.engines.base import Engine, Part, Reject, Shipped, Work
from floodmark.engines.local import shuffle
from floodmark.engines.local.keys import Keys
from floodmark.engines.local.tasks import Tasks, scratch_errors
from floodmark.engines.processes import shell
from floodmark.errors import SettingsError
from floodmark.jobs.base import Final, Total, Totals, TotalsPipelines
from floodmark.jobs.on_nodes import SORT, own_files
from floodmark.jobs.scripts.partitions import read_partitioning
from floodmark.jobs.scripts.separators import step_command
from floodmark.storage.blocks import file_blocks, in_whole_lines, stored_blocks
from floodmark_tasks.partitions import BadKeys, Partitioning

Buckets = Annotated[int, msgspec.Meta(ge=2, le=1024)]

_PARTITION = "total"
_RESULT = "part-total"


@dataclass(frozen=True)
class ScriptTotals(Totals):
    """A partial result and a total are both what the command wrote, sorted by key."""

    command: str
    ship: Shipped
    environment: Mapping[str, str]
    partitioning: Partitioning | None = None
    on_cluster: bool = False

    @property
    def pipelines(self) -> TotalsPipelines | None:
        if not self.on_cluster:
            return None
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

    def partial(
        self, parts: Sequence[Part], folder: Path, by_range: bool, deadline: float | None
    ) -> Iterable[Reject]:
        """Merge even one batch's output, so that a total does not depend on the number of batches."""
        self._add_up(_read_parts(parts), whole := folder / _PARTITION, deadline)
        if self.partitioning:
            with scratch_errors(folder), _as_settings_error():
                self.partitioning.share_out(in_whole_lines(file_blocks(whole)), folder)
                whole.unlink()
        return ()

    def merge(self, partials: Sequence[Path], total: Path, deadline: float | None) -> None:
        self._add_up(chain.from_iterable(map(file_blocks, partials)), total, deadline)
        if self.partitioning:
            with _as_settings_error():
                deque(self.partitioning.checked(total.name, in_whole_lines(file_blocks(total))), maxlen=0)

    def final(self, total: Total, engine: Engine, work: Work) -> Final:
        with scratch_errors(work.scratch):
            shutil.copyfile(total.local, copy := work.scratch / _RESULT)
        return Final({_RESULT if total.partition == _PARTITION else f"{total.partition}/{_RESULT}": copy})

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
