"""A ledger's index of the log: how batches enter it, and how its rows are read as of one batch.

Each rebuild writes an index under a new name, and the head says which one is complete. So a stalled run
that wakes can only write into the index that it knew.
"""

import hashlib
from collections.abc import Collection, Iterable

import msgspec
from msgspec.structs import replace

from floodmark.ledger.base import Entry, Ledger
from floodmark.ledger.entries import Kind, entries_of
from floodmark.log import inventory
from floodmark.log.records import Head, Records
from floodmark.storage.base import FileInfo

_EDITION = "d"
"""An index's name ends with this. One that was made with other keys is rebuilt."""
_NAME_LENGTH = 8
_ENTRIES_AT_ONCE = 20_000
_BYTES_AT_ONCE = 8 << 20


class Outdated(Exception):
    """The index cannot answer for the batch that was asked about."""


class Index:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.head = ledger.head()

    def is_at(self, head: Head) -> bool:
        """Whether the ledger has applied this batch."""
        return self.head is not None and replace(self.head, index="") == head

    def answers_for(self, head: Head) -> bool:
        return self.is_at(head) and bool(self.head and self.head.index[_NAME_LENGTH:] == _EDITION)

    def get(self, keys: Collection[str]) -> list[Entry]:
        assert self.head
        return self._checked(self._ledger.get(self.head.index, keys))

    def scan(self, prefix: str, after: str, limit: int) -> list[Entry]:
        assert self.head
        return self._checked(self._ledger.scan(self.head.index, prefix, after, limit))

    def advance(self, log: Iterable[Records], head: Head, rows: dict[int, bytes] | None = None) -> None:
        """Add the records that follow the ledger's head, and move that last.

        `rows` are the buckets that those records change, if the caller has them at hand.
        """
        assert self.head
        self._add(self.head.index, log, head.batch, rows)
        self._move_head(replace(head, index=self.head.index))

    def rebuild(self, log: Iterable[Records], head: Head) -> None:
        """A rebuild that is cut short leaves no waste, since the next one fills the same name."""
        old = self.head
        name = hashlib.sha256(f"{head.token} {old and old.index}".encode()).hexdigest()[:_NAME_LENGTH]
        new = replace(head, index=name + _EDITION)
        self._add(new.index, log, head.batch, None, is_empty=True)
        unused = old if self._move_head(new) else new
        if unused and not (self.head and self.head.index == unused.index):
            self._ledger.drop(unused)

    def _add(
        self,
        index: str,
        log: Iterable[Records],
        batch: int,
        rows: dict[int, bytes] | None,
        *,
        is_empty: bool = False,
    ) -> None:
        """Applying a file's record to its bucket twice does no harm, so a crash may come at any point."""
        entries: list[Entry] = []
        changes: dict[int, dict[str, FileInfo | None]] = {}
        size = 0
        for records in log:
            entries += (new := list(entries_of(records)))
            size += sum(len(each.value) for each in new)
            for bucket, seen in inventory.changes_by_bucket(records.files if rows is None else ()).items():
                changes.setdefault(bucket, {}).update(seen)
                for path in [path for path, info in seen.items() if info is None] if is_empty else ():
                    del changes[bucket][path]
            if len(entries) > _ENTRIES_AT_ONCE or size > _BYTES_AT_ONCE:
                self._ledger.put(index, entries)
                entries, size = [], 0
        if rows or changes:
            keys = [] if is_empty else [Kind.DIGESTS.value, *(f"{Kind.BUCKET}{each}" for each in changes)]
            before = {entry.key: entry.value for entry in self._ledger.get(index, keys)}
            try:
                rows = rows or {
                    bucket: inventory.changed_row(before.get(f"{Kind.BUCKET}{bucket}", b""), seen)
                    for bucket, seen in changes.items()
                }
                digests = inventory.digests_in(before[Kind.DIGESTS]) if Kind.DIGESTS in before else {}
            except (msgspec.DecodeError, UnicodeDecodeError):
                raise Outdated from None
            entries += [Entry(f"{Kind.BUCKET}{bucket}", "", batch, row) for bucket, row in rows.items()]
            digests = inventory.with_rows(digests, rows)
            entries.append(Entry(Kind.DIGESTS.value, "", batch, inventory.as_digests_row(digests)))
        self._ledger.put(index, entries)

    def _move_head(self, new: Head) -> bool:
        # If the head has moved, another run has done all this too.
        moved = self._ledger.advance(self.head, new)
        self.head = new if moved else self._ledger.head()
        return moved

    def _checked(self, found: list[Entry]) -> list[Entry]:
        """A later batch writes its entries with its own number, and an index is dropped only after the head
        has left it. So these two checks see any run that has changed the answer."""
        assert self.head
        now = self._ledger.head()
        if not now or now.index != self.head.index or any(each.batch > self.head.batch for each in found):
            raise Outdated
        return found
