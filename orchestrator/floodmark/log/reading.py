"""An output folder as of its newest batch, from the manifests and checkpoints alone. It needs no ledger."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec.structs import replace

from floodmark.common.errors import Damaged
from floodmark.log.checkpoints import read_pages
from floodmark.log.folds import BatchFiles
from floodmark.log.layout import rejected_file
from floodmark.log.manifests import RESTORE, newest_manifest, published_head, read_manifest
from floodmark.log.records import FORMAT, Head, Manifest, Outline, Records, Summary
from floodmark.storage.base import Storage

if TYPE_CHECKING:
    from floodmark.log.upgrade.state import WholeState


class Log:
    def __init__(self, output: Storage) -> None:
        self._output = output
        self.files = BatchFiles(output)
        """Read what a manifest names through this, since its batch may be folded."""
        self.published = published_head(output)
        self.newest: Outline | None = newest_manifest(output, self.files, self.published)
        self.checkpoint_lost = False
        self.older: WholeState | None = None
        """The whole state of an output in an earlier format, until that is upgraded."""
        if self.newest and self.newest.format < FORMAT:
            from floodmark.log.upgrade.formats import state_of

            self.older = state_of(self.files, self.batch)
            self.newest = replace(self.newest, summary=self.older.summary(self.newest.summary))

    @property
    def batch(self) -> int:
        return self.newest.batch if self.newest else 0

    @property
    def summary(self) -> Summary:
        return self.newest.summary if self.newest else Summary()

    def manifest(self, batch: int) -> Manifest:
        if not self.newest or batch != self.batch:
            return read_manifest(self.files, batch, Manifest)
        if not isinstance(self.newest, Manifest):
            self.newest = read_manifest(self.files, batch, Manifest)
        return self.newest

    def has(self, head: Head) -> bool:
        """Whether that batch is in this output's past. The id cannot tell, as a copied folder shares it."""
        if self.newest and head.batch == self.batch:
            return head == self.newest.head
        return 0 < head.batch < self.batch and self.manifest(head.batch).head == head

    def manifests(self, first: int) -> Iterator[Manifest]:
        """From a batch up to the newest, folded or not."""
        for manifest in map(self.manifest, range(first, self.batch + 1)):
            if self.newest and manifest.output_id != self.newest.output_id:
                raise Damaged(f"Batch {manifest.batch} was made for another output folder. {RESTORE}")
            yield manifest

    def records(self, *, from_checkpoint: bool = True, results_only: bool = False) -> Iterator[Records]:
        """Enough to know the whole state, in which later records replace earlier ones of the same key.

        With `results_only`, files and contents may be left out.
        """
        if self.older:
            yield from self.older.pages()
            return
        start, pages = self._start(from_checkpoint)
        for page in pages:
            if results_only and (page.files or page.contents):
                break
            yield page
        yield from (manifest.records for manifest in self.manifests(start + 1))

    def bad_lines_file(self, batch: int) -> str:
        """The path of a batch's bad lines, which are still staged if the batch is not yet applied."""
        path = rejected_file(batch)
        if self.newest and path in self.newest.places and self.files.stat(f"{self.newest.staged}/{path}"):
            return f"{self.newest.staged}/{path}"
        return path

    def _start(self, from_checkpoint: bool) -> tuple[int, Iterator[Records]]:
        """A batch, and the records that are in force as of it."""
        checkpoint, origin = self.summary.checkpoint, self.summary.origin
        if checkpoint and from_checkpoint:
            if pages := read_pages(self._output, checkpoint.file):
                return checkpoint.batch, pages
            self.checkpoint_lost = True
        if origin is None:
            return 0, iter(())
        if pages := read_pages(self.files, origin.file):
            return origin.batch, pages
        raise Damaged(f"{self.files.url}/{origin.file.path} is missing or damaged. {RESTORE}")
