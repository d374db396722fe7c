"""The whole state of a pipeline as of one batch, which is what a checkpoint holds."""

from collections import defaultdict

import msgspec
from msgspec import Struct

from floodmark.records import Content, FileRecord, Group, GroupRecord, Manifest, Span, Stored, Subtotal
from floodmark.storage.base import FileInfo


class Inputs(Struct):
    """The records in force, by path and by id."""

    files: dict[str, FileRecord] = {}
    contents: dict[str, Content] = {}

    def add(self, manifest: Manifest) -> None:
        self.files.update((record.path, record) for record in manifest.files)
        self.contents.update((content.id, content) for content in manifest.contents)

    def present(self) -> dict[str, FileInfo]:
        return {path: record.seen for path, record in self.files.items() if not record.gone}

    def encoded(self) -> bytes:
        return msgspec.json.encode([list(self.files.values()), list(self.contents.values())])

    @classmethod
    def decoded(cls, text: bytes) -> "Inputs":
        files, contents = msgspec.json.decode(text, type=tuple[list[FileRecord], list[Content]])
        return cls({record.path: record for record in files}, {content.id: content for content in contents})


class BatchNote(Struct, array_like=True, omit_defaults=True, gc=False):
    """What the report shows of a batch, beyond its groups."""

    batch: int
    written_ms: int
    stopped: int = 0
    withdrawn_files: int = 0
    withdrawn_size: int = 0


class _StoredGroups(Struct, array_like=True):
    live: list[GroupRecord]
    notes: list[BatchNote]
    subtotals: list[Subtotal] = []


class Groups(Struct):
    live: dict[Group, GroupRecord] = {}
    notes: list[BatchNote] = []
    """One for each batch, in order."""
    subtotals: dict[Span, Stored] = {}

    def add(self, manifest: Manifest) -> None:
        self.notes.append(BatchNote(manifest.batch, manifest.written_ms, manifest.stopped))
        changes = dict.fromkeys(manifest.withdraws) | {record.group: record for record in manifest.groups}
        self.subtotals.update((each.span, each.stored) for each in manifest.subtotals)
        self._drop_subtotals([self.live[group] for group in changes if group in self.live])
        for group, after in changes.items():
            if before := self.live.get(group):
                note = self.notes[group.batch - 1]
                note.withdrawn_files += len(before.ranges) - (len(after.ranges) if after else 0)
                note.withdrawn_size += before.size - (after.size if after else 0)
            if after:
                self.live[group] = after
            else:
                self.live.pop(group, None)

    def _drop_subtotals(self, changed: list[GroupRecord]) -> None:
        touched = defaultdict(set)
        for record in changed:
            for name in record.partials:
                touched[name].add(record.group.batch)
        for span in list(self.subtotals) if touched else ():
            if any(span.first <= batch <= span.last for batch in touched[span.partition]):
                del self.subtotals[span]

    def by_content(self) -> dict[str, list[GroupRecord]]:
        found = defaultdict(list)
        for record in self.live.values():
            for content in {each.content for each in record.ranges}:
                found[content].append(record)
        return found

    def encoded(self) -> bytes:
        subtotals = [Subtotal(span, stored) for span, stored in self.subtotals.items()]
        return msgspec.json.encode(_StoredGroups(list(self.live.values()), self.notes, subtotals))

    @classmethod
    def decoded(cls, text: bytes) -> "Groups":
        found = msgspec.json.decode(text, type=_StoredGroups)
        live = {record.group: record for record in found.live}
        return cls(live, found.notes, {each.span: each.stored for each in found.subtotals})
