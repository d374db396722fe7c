"""The results as of one batch. Every file is checked against that batch's manifest before it is read."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy as shallow_copy
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from floodmark.common.errors import Busy, Damaged, Missing, StorageError, Unreadable
from floodmark.common.remedies import REPAIR
from floodmark.ledger.history import History
from floodmark.log.checksums import checksum_of, fetch
from floodmark.log.layout import PART, RESULTS, readers_of_results
from floodmark.log.manifests import newest_batch, read_manifest
from floodmark.log.records import Audience, Checksum, Head, Outline, Stored
from floodmark.run.context import Context
from floodmark.run.totals import Merger
from floodmark.storage.access import EVERYONE, Readers
from floodmark.storage.blocks import file_blocks, stored_blocks

T = TypeVar("T")
_TRIES = 10
_MOST_MANIFESTS = 100
"""Beyond this many, asking the ledger for all part files is quicker than reading the manifests."""


class Snapshot:
    def __init__(self, context: Context, scratch: Path) -> None:
        history = self.history = History(context.output, context.ledger)
        history.check_job(context.job_kind)
        self.batch, self.output = history.batch, context.output.url
        partitions = sorted(history.partitions().items())
        self.partitions = {name: each.total.checksum for name, each in partitions if each.total}
        """The partitions to which a counted file adds, in order, each with the checksum of its total."""
        self._results = {name: found for _, each in partitions for name, found in each.results.items()}
        self._copies = {
            result: name
            for name, each in partitions
            for result, found in each.results.items()
            if each.total and found == each.total.content
        }
        """The result files that are a copy of a total, each with its partition."""
        self._storage, self.scratch = context.output, scratch
        self.audience = history.summary.audience or Audience(EVERYONE)
        self._adds_up = context.job.for_output(history.summary).totals is not None
        self._merger = Merger(context.job.totals, history, lambda: Path(tempfile.mkdtemp(dir=scratch)))
        self._totals: dict[str, Path] = {}

    @property
    def head(self) -> Head:
        assert self.history.newest
        return self.history.newest.head

    @cached_property
    def readers(self) -> Readers:
        """Who may read the results, and so a new file that is made of them."""
        return readers_of_results(self._storage)

    def head_of(self, batch: int) -> Head | None:
        """Of any batch that the output has by now, which may be later than this snapshot's."""
        if batch < 1 or (batch > self.batch and batch > newest_batch(self._storage)):
            return None
        return self.head if batch == self.batch else read_manifest(self.history.files, batch, Outline).head

    def since(self, batch: int) -> "Snapshot | None":
        """These results without the part files up to that batch, at a cost that does not grow with those.

        None unless it is sure that all of those are still as they were.
        """
        parts: dict[str, Stored] = {}
        if self.history.older or self.batch - batch > _MOST_MANIFESTS:
            return None
        for manifest in self.history.manifests(batch + 1):
            is_upgrade = manifest.summary.origin and manifest.summary.origin.batch >= batch
            if is_upgrade or manifest.withdraws or any(each.group.batch <= batch for each in manifest.groups):
                return None
            parts.update(part for each in manifest.groups for part in each.parts.items())
        view = shallow_copy(self)
        vars(view).pop("files", None)
        view._parts = parts
        return view

    def is_part(self, name: str) -> bool:
        return name in self._parts

    @cached_property
    def files(self) -> dict[str, Checksum]:
        return dict(sorted(self._results.items())) | {
            name: stored.checksum for name, stored in self._parts.items()
        }

    @property
    def adds_rows(self) -> bool:
        """Whether batches add rows to the results, rather than adding to the rows of a total."""
        return bool(self._parts)

    @property
    def is_one_total(self) -> bool:
        """Whether the results are a single file that each batch replaces, rather than files that add rows."""
        return (
            self._adds_up
            and not self._parts
            and len(self._results) <= 1
            and "/" not in "".join(self._results)
            and not any((part := PART.search(name)) and part["span"] for name in self._results)
        )

    @contextmanager
    def fetched(self, names: Sequence[str]) -> Iterator[list[Path]]:
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            # The ending tells how a part is compressed.
            files = [Path(folder, f"{number}{Path(name).suffix}") for number, name in enumerate(names)]
            for name, file in zip(names, files, strict=True):
                if (found := self._fetch(name, file)) != file:
                    _link_or_copy(found, file)
            yield files

    def result_files(self) -> Path:
        folder = self.scratch / RESULTS
        folder.mkdir(exist_ok=True)
        for name, checksum in self._results.items():
            # An earlier try may have copied the file already.
            if not _matches(copy := folder / name, checksum):
                copy.parent.mkdir(parents=True, exist_ok=True)
                self._copy_intact(name, copy, checksum)
        return folder

    @cached_property
    def _parts(self) -> dict[str, Stored]:
        """Each with its batch's own copy."""
        return self.history.parts()

    def total(self, name: str) -> Path:
        """A local file with a partition's total, which is only to be read."""
        if name not in self._totals:
            self._totals[name] = self._merger.merge(name, self._merger.counted([name])[name])
        return self._totals[name]

    def _fetch(self, name: str, spare: Path) -> Path:
        """`results/` is the last resort, since anyone may have edited it."""
        if name in self._copies:
            return self.total(self._copies[name])
        if name not in self._results and (kept := fetch(self.history.files, self._parts[name], spare)):
            return kept
        self._copy_intact(name, spare, self.files[name])
        return spare

    def _copy_intact(self, name: str, copy: Path, checksum: Checksum) -> None:
        if not (self._copy(name, copy) and _matches(copy, checksum)):
            raise Damaged(f"{self.output}/{RESULTS}/{name} is not as floodmark wrote it. Run {REPAIR}.")

    def _copy(self, name: str, copy: Path) -> bool:
        assert self.history.newest
        # A batch that is committed but not yet applied still holds its result files.
        for path in (
            f"{self.history.newest.staged}/{RESULTS}/{name}",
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


def _link_or_copy(file: Path, to: Path) -> None:
    """A symbolic link would not do, since a reader may be confined to the scratch folder."""
    try:
        to.hardlink_to(file.resolve())
    except OSError:
        shutil.copyfile(file, to)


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
