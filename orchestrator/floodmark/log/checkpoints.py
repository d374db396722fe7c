"""A checkpoint's file: Zstandard, with one page of records on each line. It is never in memory whole."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from floodmark.common.errors import Unreadable
from floodmark.log.checksums import checksum_of
from floodmark.log.records import Checksum, Records, Stored
from floodmark.storage.base import InputStorage
from floodmark.storage.blocks import BLOCK, blocks_of, file_blocks
from floodmark_tasks.unpackers import zstd_module


def write_pages(pages: Iterable[Records], file: Path) -> Checksum:
    with zstd_module().open(file, "wb", level=1) as stream:
        stream.writelines(msgspec.json.encode(page) + b"\n" for page in pages)
    return checksum_of(file_blocks(file))


def read_pages(output: InputStorage, stored: Stored) -> Iterator[Records] | None:
    """None if the file is missing or damaged. It is copied first, since a later batch may delete it."""

    def pages() -> Iterator[Records | None]:
        with tempfile.SpooledTemporaryFile(16 * BLOCK) as copy:
            with output.open(stored.path) as source:
                shutil.copyfileobj(source, copy, BLOCK)
            copy.seek(0)
            if checksum_of(blocks_of(copy)) != stored.checksum:
                raise Unreadable("it is damaged")
            yield None
            copy.seek(0)
            with zstd_module().open(copy) as lines:
                yield from map(msgspec.json.Decoder(Records).decode, lines)

    try:
        next(found := pages())
    except Unreadable:
        return None
    return filter(None, found)
