"""Keep the ledger up to date with the log, and put questions to an index that can answer them.

The ledger is the only place where anything is looked up. If the pipeline's own cannot answer for the newest
batch, a run rebuilds it from the log. A command that only reads builds a temporary one instead.
"""

import copy
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Self, TypeVar

import msgspec

from floodmark.common import logs
from floodmark.common.errors import Damaged
from floodmark.ledger.base import Ledger
from floodmark.ledger.index import Index, Outdated
from floodmark.ledger.sqlite import ScratchLedger
from floodmark.log.commit import publish
from floodmark.log.layout import readers_of_results
from floodmark.log.manifests import RESTORE, newest_batch
from floodmark.log.reading import Log
from floodmark.log.records import (
    Manifest,
    Outline,
    Records,
)
from floodmark.storage.base import Storage

T = TypeVar("T")

_MOST_TO_CATCH_UP = 100


class IndexedLog(Log):
    """The log with its ledger. A question rebuilds a wrong ledger only if `writes` is set."""

    def __init__(self, output: Storage, ledger: Ledger, *, writes: bool = False) -> None:
        self._ledger, self._writes = ledger, writes
        # The ledger is read first, so that another run's commit cannot put it ahead of `batches/`.
        self.index = Index(ledger)
        self._stand_in: Index | None = None
        self._surplus: dict[str, list[str]] = {}
        """By key, the links that look-ups have found needless. The next batch deletes them."""
        self._lags = False
        """The ledger is to be brought up to date before the first question."""
        self._forget_answers()
        super().__init__(output)

    @property
    def applied(self) -> bool:
        return self.newest is None or self.index.is_at(self.newest.head)

    @property
    def lost_batches(self) -> bool:
        """Whether a later batch was once applied than `batches/` has, as after a restore from a backup."""
        newest, heads = self.newest, filter(None, [self.index.head, self.published])
        is_ahead = newest and any(
            each.output_id == newest.output_id and each.batch > newest.batch for each in heads
        )
        return bool(is_ahead or self.summary.restored)

    @property
    def is_published(self) -> bool:
        """Whether `results/` is known to have all of the newest batch."""
        if self.newest and self._output.is_bucket:
            return self.published == self.newest.head
        return self.applied

    def catch_up(self) -> None:
        """Finish what a dead run committed, and rebuild a ledger that is lost or another folder's.

        The runs on a bucket may each have a new machine, so there the ledger waits until it is needed.
        """
        if self.newest and not self.is_published:
            self._publish(self.newest)
        self._lags = not self.applied
        if self._lags and not self._output.is_bucket:
            self._update_ledger()

    def _publish(self, manifest: Outline) -> None:
        publish(self._output, manifest)
        self.published = manifest.head if self._output.is_bucket else None

    def _update_ledger(self) -> None:
        self._lags = False
        head, origin = self.index.head, self.summary.origin
        first = max(self.batch - _MOST_TO_CATCH_UP, origin.batch + 1 if origin else 1)
        if (
            head
            and first <= head.batch <= self.batch
            and self.index.answers_for(self.manifest(head.batch).head)
        ):
            self._advance((each.records for each in self.manifests(head.batch + 1)), None)
        else:
            self.rebuild()

    def extend(self, manifest: Manifest, rows: dict[int, bytes] | None = None) -> None:
        """Apply a batch that has just been committed. `rows` are the buckets that it changes."""
        follows = self.newest and not self._stand_in and self.index.answers_for(self.newest.head)
        self.newest, self.older, self.checkpoint_lost, self._stand_in = manifest, None, False, None
        self._forget_answers()
        self._publish(manifest)
        if follows:
            self._advance([manifest.records], rows)
        else:
            self.rebuild()
        while self._surplus and self.index.head:
            self._ledger.unlink(self.index.head.index, *self._surplus.popitem())

    def rebuild(self, *, from_checkpoint: bool = True) -> None:
        assert self.newest
        self._lags = False
        with logs.stage("rebuilding the ledger"):
            self._ledger.restrict(readers_of_results(self._output))
            self.index.rebuild(self.records(from_checkpoint=from_checkpoint), self.newest.head)

    def replayed(self, *, from_checkpoint: bool = True) -> Self:
        """The same history, with answers that come from the log alone."""
        other = copy.copy(self)
        other._forget_answers()
        other._stand_in = self._scratch_index(from_checkpoint)
        return other

    def _forget_answers(self) -> None:
        """A subclass that caches answers drops them here, since they held for another batch or index."""

    def _ask(self, question: Callable[[Index], T]) -> T:
        assert self.newest
        if self._lags and not self._stand_in:
            self._update_ledger()
        for is_rebuilt in (False, True):
            if self._stand_in or not self.index.answers_for(self.newest.head):
                break
            with suppress(Outdated, msgspec.DecodeError, UnicodeDecodeError):
                return question(self.index)
            # Either another run has moved the ledger on, or the ledger is wrong.
            if is_rebuilt or not self._writes or newest_batch(self._output) != self.batch:
                break
            self.rebuild()
        self._stand_in = self._stand_in or self._scratch_index(True)
        try:
            return question(self._stand_in)
        except Outdated:
            raise does_not_add_up() from None

    def _scratch_index(self, from_checkpoint: bool) -> Index:
        index = Index(ScratchLedger())
        if self.newest:
            with logs.stage("indexing the batches"):
                index.rebuild(self.records(from_checkpoint=from_checkpoint), self.newest.head)
        return index

    def _advance(self, log: Iterable[Records], rows: dict[int, bytes] | None) -> None:
        assert self.newest
        try:
            self.index.advance(log, self.newest.head, rows)
        except Outdated:
            self.rebuild()


def does_not_add_up() -> Damaged:
    return Damaged(f"The manifests do not add up to what the newest one says; one was edited. {RESTORE}")
