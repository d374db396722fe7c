"""The whole state of an output in an earlier format, in today's records."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from floodmark.log import inventory
from floodmark.log.records import (
    BatchNote,
    Content,
    FileRecord,
    Group,
    GroupRecord,
    Partition,
    Records,
    State,
    Summary,
)

_PAGE = 5000


@dataclass
class WholeState:
    notes: list[BatchNote] = field(default_factory=list)
    """One for each batch, in order."""
    partitions: dict[str, Partition] = field(default_factory=dict)
    groups: dict[Group, GroupRecord] = field(default_factory=dict)
    contents: dict[str, Content] = field(default_factory=dict)
    files: dict[str, FileRecord] = field(default_factory=dict)
    caches: list[str] = field(default_factory=list)
    """The paths of those that no later format reads."""
    chains_mended: bool = False

    def add(self, batch: Records) -> None:
        self.notes += batch.notes
        for group in batch.withdraws:
            self.groups.pop(group, None)
        self.groups.update((record.group, record) for record in batch.groups)
        self.contents.update((content.id, content) for content in batch.contents)
        self.files.update((record.path, record) for record in batch.files)

    def summary(self, stored: Summary) -> Summary:
        """With all that the earlier formats left out of theirs."""
        present = [record for record in self.files.values() if not record.gone]
        digests = inventory.digests_of(inventory.in_buckets(record.seen for record in present))
        return replace(
            stored,
            listing=inventory.digest_of(digests),
            counted=sum(bool(each.counted_in) for each in self.contents.values())
            + sum(each.state is State.COUNTED for each in self.files.values()),
            held=sum(bool(each.hold) for each in self.contents.values()),
            groups=len(self.groups),
            ranges=sum(len(each.ranges) for each in self.groups.values()),
            parts=sum(len(each.parts) for each in self.groups.values()),
            partitions=len(self.partitions),
            retried=any(record.retry for record in present),
        )

    def pages(self) -> Iterator[Records]:
        batch, contents, files = len(self.notes), list(self.contents.values()), list(self.files.values())
        yield Records(batch=batch, notes=self.notes, partitions=dict(self.partitions))
        yield from (Records(batch=batch, groups=[record]) for record in self.groups.values())
        for start in range(0, len(contents), _PAGE):
            yield Records(batch=batch, contents=contents[start : start + _PAGE])
        for start in range(0, len(files), _PAGE):
            yield Records(batch=batch, files=files[start : start + _PAGE])
