"""Which of a table's data files stay, which are merged and which must be written. It does no I/O.

A data file holds one total, or a run of the part files in one folder of `results/`. Its name says which, and
has a digest of their checksums. So the table's own list of files is the note of what has been exported.
"""

import hashlib
import posixpath
import re
import secrets
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, takewhile
from typing import NamedTuple

from floodmark.log.layout import PART
from floodmark.log.records import Checksum

MOST_SMALL_FILES = 16
_SMALL_BYTES = 32 << 20
_RUN_BYTES = 128 << 20
_NAME = re.compile(
    r"((?:part|total)-[0-9a-f]{16})-(\d+)\.(\d+)-(\d+)\.(\d+)-([0-9a-f]{16})-[0-9a-f]{16}\.parquet"
)

Position = tuple[int, int]
"""A part file's batch, and its number in that batch."""


class Extent(NamedTuple):
    """The results that a data file holds."""

    partition: str
    """Stands for a total, or for a folder of part files. It holds none of the user's text."""
    first: Position
    last: Position
    digest: int

    @property
    def is_total(self) -> bool:
        return self.partition.startswith("total")

    def new_path(self) -> str:
        """A name never recurs, since readers take the bytes under one name to be fixed."""
        span = "-".join(f"{batch:06d}.{index}" for batch, index in (self.first, self.last))
        return f"{self.partition}-{span}-{self.digest:016x}-{secrets.token_hex(8)}.parquet"


class DataFile(NamedTuple):
    extent: Extent
    path: str
    size: int
    rows: int


class Source(NamedTuple):
    """A total or a part file."""

    extent: Extent
    name: str
    size: int


class Plan(NamedTuple):
    kept: list[DataFile]
    merges: list[list[DataFile]]
    """Each becomes one file with the same rows."""
    writes: list[list[Source]]
    """Each becomes one file."""


def extent_in(path: str) -> Extent | None:
    """None for a file that floodmark did not write."""
    if not (found := _NAME.fullmatch(path)):
        return None
    return Extent(found[1], (int(found[2]), int(found[3])), (int(found[4]), int(found[5])), int(found[6], 16))


def joined(members: Sequence[DataFile] | Sequence[Source]) -> Extent:
    """Digests add up, so a merged file has the one that it would have if it were written afresh."""
    extents = [each.extent for each in members]
    first, last = min(each.first for each in extents), max(each.last for each in extents)
    return Extent(extents[0].partition, first, last, sum(each.digest for each in extents) % 2**64)


def sources_of(partitions: Mapping[str, Checksum], is_part: Callable[[str], bool]) -> list[Source]:
    sources = []
    for name, checksum in partitions.items():
        kind, place, position = "total", name, (0, 0)
        if is_part(name):
            kind, place = "part", posixpath.dirname(name)
            if found := PART.search(name):
                position = int(found["batch"]), int(found["index"])
        digest = digest_of(name, checksum.size, checksum.crc32)
        extent = Extent(f"{kind}-{digest_of(place):016x}", position, position, digest)
        sources.append(Source(extent, name, checksum.size))
    return sources


def digest_of(*facts: object) -> int:
    """It fits a signed integer of 64 bits."""
    text = "\0".join(map(str, facts)).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.sha256(text).digest()[:8]) >> 1


def plan(files: Iterable[DataFile], sources: Iterable[Source], *, only_new_parts: bool) -> Plan:
    """With `only_new_parts`, `sources` leaves out the part files that `files` hold, and those still count."""
    partitions = defaultdict[str, tuple[list[DataFile], list[Source]]](lambda: ([], []))
    for file in sorted(files):
        partitions[file.extent.partition][0].append(file)
    for source in sorted(sources):
        partitions[source.extent.partition][1].append(source)
    result = Plan([], [], [])
    for old, wanted in partitions.values():
        if only_new_parts and old and not old[0].extent.is_total:
            kept, held = old, set[int]()
        else:
            kept, held = _unchanged(old, wanted)
        crowd = _crowd(kept)
        if crowd and len(kept) < len(old):
            # A file that is written again may lie between these, so they are written again with it.
            kept, held = _unchanged(kept[: -len(crowd)], wanted)
        elif crowd:
            kept = kept[: -len(crowd)]
            result.merges.append(crowd)
        result.kept.extend(kept)
        result.writes.extend(_runs(wanted, held))
    return result


def _unchanged(files: Sequence[DataFile], sources: Sequence[Source]) -> tuple[list[DataFile], set[int]]:
    """The files that still hold just the sources in their extents, and the indexes of those sources."""
    positions, kept, held = [each.extent.first for each in sources], [], set[int]()
    for file in files:
        start, stop = bisect_left(positions, file.extent.first), bisect_right(positions, file.extent.last)
        if (
            start < stop
            and held.isdisjoint(range(start, stop))
            and joined(sources[start:stop]) == file.extent
        ):
            kept.append(file)
            held.update(range(start, stop))
    return kept, held


def _crowd(files: Sequence[DataFile]) -> list[DataFile]:
    """The newest files of a partition, if they are due to be merged.

    A file is left out while it is larger than all after it together, so a row is copied only a few times.
    """
    small = list(takewhile(lambda file: file.size < _SMALL_BYTES, reversed(files)))[::-1]
    if len(small) < MOST_SMALL_FILES:
        return []
    rest = sum(file.size for file in small)
    for at, file in enumerate(small):
        rest -= file.size
        if file.size <= rest:
            return small[at:]
    return []


def _runs(sources: Sequence[Source], held: set[int]) -> Iterator[list[Source]]:
    """The sources that no file holds, in runs of neighbours that each fill one file."""
    for is_held, neighbours in groupby(enumerate(sources), lambda each: each[0] in held):
        if is_held:
            continue
        run, size = list[Source](), 0
        for _, source in neighbours:
            if size >= _RUN_BYTES and source.extent.first != run[-1].extent.last:
                yield run
                run, size = [], 0
            run.append(source)
            size += source.size
        yield run
