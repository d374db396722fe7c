"""The results as of one batch. Every file is checked against that batch's manifest before it is read."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from floodmark.core.checksums import checksum_of
from floodmark.core.commit import staged_folder
from floodmark.core.context import Context
from floodmark.core.history import History
from floodmark.core.layout import RESULTS
from floodmark.core.manifests import newest_batch
from floodmark.core.totals import Merger
from floodmark.errors import Busy, Damaged, Missing, StorageError, Unreadable
from floodmark.jobs.tables import Row, Table
from floodmark.records import Checksum, Head
from floodmark.storage.blocks import file_blocks, stored_blocks

T = TypeVar("T")
_TRIES = 10


class Snapshot:
    def __init__(self, context: Context, scratch: Path) -> None:
        history = self.history = History(context.output, context.ledger, repair=False)
        history.check_job(context.job_kind)
        self.batch, self.output = history.batch, context.output.url
        partitions = sorted(history.summary.partitions.items())
        self.partitions = {name: each.total.checksum for name, each in partitions if each.total}
        """The partitions to which a counted file adds, in order, each with the checksum of its total."""
        self._results = {name: found for _, each in partitions for name, found in each.results.items()}
        self._storage, self._scratch = context.output, scratch
        self._merger = Merger(context.job.totals, history, lambda: Path(tempfile.mkdtemp(dir=scratch)))
        self._totals: dict[str, Path] = {}

    @property
    def head(self) -> Head:
        assert self.history.newest
        return self.history.newest.head

    def follows(self, earlier: Head) -> bool:
        """Whether that batch is in this output's past. The id cannot tell, as a copied folder shares it."""
        return earlier.batch <= self.batch and self.history.manifest(earlier.batch).head == earlier

    def rows(self, table: Table, partition: str | None = None) -> Iterator[Row]:
        for name in self.partitions if partition is None else [partition]:
            if name not in self._totals:
                self._totals[name] = self._merger.merge(name, self._merger.counted([name])[name])
            with self._totals[name].open("rb") as lines:
                yield from table.read(name, lines)

    def result_files(self) -> Path:
        folder = self._scratch / RESULTS
        folder.mkdir(exist_ok=True)
        for name, checksum in self._results.items():
            copy = folder / name
            # An earlier try may have copied the file already.
            if not _matches(copy, checksum) and not (self._copy(name, copy) and _matches(copy, checksum)):
                raise Damaged(
                    f"{self.output}/{RESULTS}/{name} is not as floodmark wrote it. "
                    "Run `floodmark verify --repair`."
                )
        return folder

    def _copy(self, name: str, copy: Path) -> bool:
        # A batch that is committed but not yet applied still holds its result files.
        for path in (
            f"{staged_folder(self.history.manifest(self.batch))}/{RESULTS}/{name}",
            f"{RESULTS}/{name}",
        ):
            try:
                with copy.open("wb") as stream:
                    stream.writelines(stored_blocks(self._storage, path))
            except Missing:
                continue
            except Unreadable as error:
                raise StorageError(f"Cannot read {self.output}/{path}: {error}") from error
            return True
        return False


def _matches(file: Path, checksum: Checksum) -> bool:
    return file.exists() and checksum_of(file_blocks(file)) == checksum


@contextmanager
def open_snapshot(context: Context) -> Iterator[Snapshot]:
    """For a caller that holds the pipeline's lock."""
    with tempfile.TemporaryDirectory(prefix="floodmark-export-") as scratch:
        yield Snapshot(context, Path(scratch))


def read_unlocked(context: Context, read: Callable[[Snapshot], T]) -> T:
    """Take no lock, so that no run is kept out, and start again if a run replaces a file meanwhile."""
    with tempfile.TemporaryDirectory(prefix="floodmark-report-") as scratch:
        for _ in range(_TRIES):
            snapshot = Snapshot(context, Path(scratch))
            try:
                return read(snapshot)
            except (Damaged, FileNotFoundError):
                if newest_batch(context.output) == snapshot.batch:
                    raise
    raise Busy("A run is replacing the results faster than they can be read. Try again when it has ended.")
