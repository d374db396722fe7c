"""Checksums of stored files, which catch accidents: a cut-off copy, an edit, a bad disk."""

import shutil
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from floodmark.common import waiting
from floodmark.common.errors import Unreadable
from floodmark.engines.base import Part
from floodmark.log.records import Checksum, Stored
from floodmark.storage.base import InputStorage
from floodmark.storage.blocks import file_blocks, stored_blocks
from floodmark_tasks.unpackers import zstd_module

_THREADS = 2


def checksum_of(blocks: Iterable[bytes]) -> Checksum:
    size = crc = 0
    for block in blocks:
        size, crc = size + len(block), zlib.crc32(block, crc)
    return Checksum(size, crc)


def blocks_in(file: Path | Part) -> Iterator[bytes]:
    return file_blocks(file) if isinstance(file, Path) else stored_blocks(file.storage, file.path)


def is_intact(output: InputStorage, stored: Stored) -> bool:
    try:
        return checksum_of(stored_blocks(output, stored.path)) == stored.checksum
    except Unreadable:
        return False


def compress(file: Path, to: Path) -> None:
    """At the quickest ordinary level, because every run pays for it and few partials are ever read.

    A small file gains little at that level, and is so quickly done that it gets a thorough one.
    """
    zstd = zstd_module()
    if file.stat().st_size < 16 << 10:
        to.write_bytes(zstd.compress(file.read_bytes(), level=12))
        return
    parameter = zstd.CompressionParameter
    wanted = waiting.at_most(_THREADS) if file.stat().st_size > 8 << 20 else 0
    threads = min(wanted, parameter.nb_workers.bounds()[1])
    options = {parameter.compression_level: 1, parameter.nb_workers: threads}
    with file.open("rb") as source, zstd.open(to, "wb", options=options) as target:
        shutil.copyfileobj(source, target)


def fetch(output: InputStorage, stored: Stored, spare: Path) -> Path | None:
    """The file's content on this machine, in `spare` if need be. None if it is missing or damaged."""
    if stored.plain is None:
        return _download(output, stored, spare)
    compressed = _download(output, stored, spare.with_name(f"{spare.name}.zst"))
    if compressed is None:
        return None
    with zstd_module().open(compressed) as source, spare.open("wb") as target:
        shutil.copyfileobj(source, target)
    return spare


def _download(output: InputStorage, stored: Stored, spare: Path) -> Path | None:
    if local := output.local_path(stored.path):
        return local if is_intact(output, stored) else None
    try:
        with spare.open("wb") as stream:
            stream.writelines(stored_blocks(output, stored.path))
    except Unreadable:
        return None
    return spare if checksum_of(file_blocks(spare)) == stored.checksum else None
