"""Running totals for a job with a `merge` command."""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path

from floodmark.engines.base import Part, Reject, Shipped
from floodmark.engines.local import shuffle
from floodmark.engines.local.keys import Keys
from floodmark.engines.local.tasks import Tasks, scratch_errors
from floodmark.errors import SettingsError
from floodmark.jobs.scripts import partitions
from floodmark.storage.blocks import file_blocks, in_whole_lines, stored_blocks
from floodmark.storage.local import LocalStorage

_PARTITION = "total"
_RESULT = "part-total"


@dataclass(frozen=True)
class ScriptTotals:
    """A partial result and a total are both what the command wrote, sorted by key."""

    command: str
    ship: Shipped
    environment: Mapping[str, str]
    partitioning: partitions.Partitioning | None = None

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
                _share_out(blocks, self.partitioning, folder)
                whole.unlink(missing_ok=True)
            elif len(parts) == 1:
                shuffle.write(blocks, whole)
        return iter(())

    def merge(self, partials: Sequence[Path], total: Path, deadline: float | None) -> None:
        self._add_up(chain.from_iterable(map(file_blocks, partials)), total, deadline)
        if self.partitioning:
            _check_keys(self.partitioning, partials, total)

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


def _share_out(blocks: Iterable[bytes], partitioning: partitions.Partitioning, folder: Path) -> None:
    """Write each partition's lines, in their order, into a file of its name."""
    seen: set[str] = set()
    last, name = None, ""
    for block in in_whole_lines(blocks):
        shares = defaultdict(list)
        for line in block[:-1].split(b"\n"):
            if (field := partitioning.field(line)) != last:
                last, name = field, partitioning.partition(field)
            shares[name].append(line)
        seen.update(shares)
        if len(seen) > partitions.MOST:
            raise partitioning.too_many()
        for partition, lines in shares.items():
            with (folder / partition).open("ab") as out:
                out.write(b"\n".join([*lines, b""]))


def _check_keys(partitioning: partitions.Partitioning, partials: Sequence[Path], total: Path) -> None:
    """A command that makes up a key, as for a grand total, would leave it in several partitions."""

    def fields(file: Path) -> Iterator[bytes]:
        with file.open("rb") as lines:
            yield from (field for field, _ in groupby(lines, partitioning.field))

    given = next(chain.from_iterable(map(fields, partials)), None)
    own = "" if given is None else partitioning.partition(given)
    for field in fields(total):
        if partitioning.partition(field) != own:
            raise SettingsError(
                f"job: the merge command read the keys of {own}, and wrote one that starts with "
                f"{field[:80].decode(errors='replace')!r}. With `partition_by`, it must keep each key."
            )


def _read_parts(parts: Sequence[Part]) -> Iterator[bytes]:
    for part in parts:
        yield from stored_blocks(part.storage, part.path)
