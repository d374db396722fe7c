"""Compare a listing with the files on record, at a cost that follows the files that differ.

Files are dealt into buckets by their paths. The ledger keeps each bucket's files in one row, and the digests
of all buckets in another. A manifest keeps the digest of those digests, so an idle run needs no ledger.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from operator import attrgetter
from zlib import crc32

import msgspec

from floodmark.log.records import FileRecord
from floodmark.storage.base import FileInfo

Digests = dict[int, bytes]
"""By bucket. An empty bucket has none."""

_BUCKETS = 1024
_PATH = attrgetter("path")
_encode = msgspec.msgpack.Encoder().encode
files_in = msgspec.msgpack.Decoder(list[FileInfo]).decode


def bucket_of(path: str) -> int:
    return crc32(path.encode()) % _BUCKETS


def in_buckets(files: Iterable[FileInfo]) -> dict[int, list[FileInfo]]:
    buckets: list[list[FileInfo]] = [[] for _ in range(_BUCKETS)]
    for file in files:
        buckets[crc32(file.path.encode()) % _BUCKETS].append(file)
    return {number: some for number, some in enumerate(buckets) if some}


def as_row(files: Iterable[FileInfo]) -> bytes:
    """A bucket as the ledger keeps it."""
    ordered = sorted(files, key=_PATH)
    return _encode(ordered) if ordered else b""


def digest_of_row(row: bytes) -> bytes:
    return hashlib.sha256(row).digest()[:12]


def digests_of(buckets: Mapping[int, Iterable[FileInfo]]) -> Digests:
    return {number: digest_of_row(as_row(files)) for number, files in buckets.items()}


def as_digests_row(digests: Digests) -> bytes:
    return _encode(sorted(digests.items()))


def digests_in(row: bytes) -> Digests:
    return dict(msgspec.msgpack.decode(row, type=list[tuple[int, bytes]]))


def digest_of(digests: Digests) -> str:
    """Of all the files. It is empty if there are none."""
    return hashlib.sha256(as_digests_row(digests)).hexdigest()[:32] if digests else ""


def with_rows(digests: Digests, rows: Mapping[int, bytes]) -> Digests:
    """The digests once some buckets have changed."""
    kept = {number: digest for number, digest in digests.items() if number not in rows}
    return kept | {number: digest_of_row(row) for number, row in rows.items() if row}


def changes_by_bucket(records: Iterable[FileRecord]) -> dict[int, dict[str, FileInfo | None]]:
    """By bucket and then by path, what the records have seen. None stands for a file that is gone."""
    found: dict[int, dict[str, FileInfo | None]] = defaultdict(dict)
    for record in records:
        found[bucket_of(path := record.seen.path)][path] = None if record.gone else record.seen
    return found


def changed_row(row: bytes, changes: Mapping[str, FileInfo | None]) -> bytes:
    kept = [file for file in files_in(row) if file.path not in changes] if row else []
    return as_row([*kept, *filter(None, changes.values())])
