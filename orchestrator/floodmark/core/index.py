"""The ledger as an index of files and contents.

Each rebuild writes an index under a new name, and the head says which one is complete. So a stalled run
that wakes can only write into the index that it knew.
"""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from floodmark.core.state import Inputs
from floodmark.input import names
from floodmark.input.digests import SHORT
from floodmark.input.inspection import is_indexed
from floodmark.ledger.base import Entry, Ledger
from floodmark.records import Content, FileRecord, Head, Manifest

T = TypeVar("T")

_FILE, _CONTENT, _LINK = "file ", "content ", "link "
_EDITION = "b"
"""An index's name ends with this. One that was made with other keys is rebuilt by the next batch."""
_NAME_BYTES = 4
_encode = msgspec.json.Encoder().encode


class Outdated(Exception):
    """The index cannot answer for the batch that was asked about."""


def keys_of(content: Content) -> list[str]:
    """The digests by which a file that repeats the content finds it, and the key of its folder's parts."""
    paths = content.paths or content.names[-1:]
    keys = [parts_key(names.folder_of(path)) for path in paths if names.is_part(path)]
    if content.keys:
        points = [*filter(is_indexed, content.points), *filter(None, [content.end])]
        keys += [*content.keys, *(point.digest[:SHORT] for point in points if point.digest)]
    return keys


def parts_key(folder: str) -> str:
    return f"parts {folder}"


def entries_of(files: Iterable[FileRecord], contents: Iterable[Content]) -> list[Entry]:
    entries = [Entry(_FILE + record.path, "", record.batch, _encode(record)) for record in files]
    for content in contents:
        entries.append(Entry(_CONTENT + content.id, "", content.batch, _encode(content)))
        entries += [Entry(_LINK + key, content.id, 0, b"") for key in set(keys_of(content))]
    return entries


class Index:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.head = ledger.head()

    def is_at(self, head: Head) -> bool:
        """Whether the ledger has applied this batch."""
        return self.head is not None and replace(self.head, index="") == head

    def answers_for(self, head: Head) -> bool:
        return self.is_at(head) and bool(self.head and self.head.index[2 * _NAME_BYTES :] == _EDITION)

    def files(self, paths: Collection[str]) -> dict[str, FileRecord]:
        return self._records(_FILE, paths, FileRecord)

    def contents(self, ids: Collection[str]) -> dict[str, Content]:
        found = self._records(_CONTENT, ids, Content)
        if len(found) < len(set(ids)):
            raise Outdated
        return found

    def linked(self, keys: Collection[str]) -> dict[str, list[str]]:
        found = defaultdict(list)
        for entry in self._get(_LINK, keys):
            found[entry.key.removeprefix(_LINK)].append(entry.member)
        return found

    def advance(self, manifests: Iterable[Manifest], head: Head) -> None:
        """Add the batches that follow the ledger's head, and move that last."""
        assert self.head
        for manifest in manifests:
            self._ledger.put(self.head.index, entries_of(manifest.files, manifest.contents))
        self._move_head(replace(head, index=self.head.index))

    def rebuild(self, inputs: Inputs, head: Head) -> None:
        old, new = self.head, replace(head, index=secrets.token_hex(_NAME_BYTES) + _EDITION)
        self._ledger.put(new.index, entries_of(inputs.files.values(), inputs.contents.values()))
        if unused := old if self._move_head(new) else new:
            self._ledger.drop(unused)

    def _move_head(self, new: Head) -> bool:
        # If the head has moved, another run has done all this too.
        moved = self._ledger.advance(self.head, new)
        self.head = new if moved else self._ledger.head()
        return moved

    def _records(self, kind: str, keys: Collection[str], record: type[T]) -> dict[str, T]:
        decode = msgspec.json.Decoder(record).decode
        try:
            return {entry.key.removeprefix(kind): decode(entry.value) for entry in self._get(kind, keys)}
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise Outdated from None

    def _get(self, kind: str, keys: Collection[str]) -> list[Entry]:
        assert self.head
        found = self._ledger.get(self.head.index, [kind + key for key in keys])
        # Entries are written before the head moves, and an index is dropped after. So these two checks
        # see any run that has come in between.
        if any(entry.batch > self.head.batch for entry in found) or self._ledger.head() != self.head:
            raise Outdated
        return found
