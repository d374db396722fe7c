"""Read a file's content from a storage. `floodmark_tasks.content` decompresses it."""

from collections.abc import Generator, Iterator

from floodmark.common.errors import Unreadable
from floodmark.sources import zips
from floodmark.storage.base import InputStorage
from floodmark.storage.blocks import BLOCK
from floodmark_tasks import Unsound
from floodmark_tasks.content import (
    COMPRESSED,
    HOLE,
    MAGIC,
    MAGIC_BYTES,
    Rest,
    content_of,
    is_compressed,
    most_content,
)

_OTHER_ARCHIVES = (
    *(f".tar{ending}" for ending in ("", *COMPRESSED)),
    *(".tgz", ".tbz2", ".txz", ".7z", ".rar", ".lzo", ".lzo_deflate", ".lz", ".lzma", ".bz3"),
)


def starts_compressed(head: bytes) -> bool:
    return bool(MAGIC.match(head))


def can_open(path: str) -> bool:
    return not path.lower().endswith(_OTHER_ARCHIVES)


def content_blocks(
    storage: InputStorage, path: str, size: int, start: int = 0, stop: int | None = None
) -> Iterator[bytes]:
    """The content of the first `size` stored bytes, from `start` to `stop`."""
    return StoredContent(storage, path, size).blocks(start, stop)


class StoredContent:
    """The content of a file's first `size` stored bytes. What a writer appends is left for later."""

    def __init__(self, storage: InputStorage, path: str, size: int) -> None:
        self._storage = storage
        self._path = path
        self._size = size
        self.plain = not (is_compressed(path) or zips.may_be_member(path))
        """A reader can start at any offset of the stored bytes. It is certain once a block has been read."""

    def is_plain(self, first: bytes) -> bool:
        """Whether the file's content is its stored bytes, which the first of those show."""
        self._refuse_archives()
        return self._starts_plain(first)

    def blocks(self, start: int = 0, stop: int | None = None) -> Generator[bytes]:
        self._refuse_archives()
        with self._storage.open(self._path, 0, self._size) as stream:
            first = stream.read(
                min(self._size, MAGIC_BYTES if start else min(BLOCK, stop or BLOCK) + MAGIC_BYTES)
            )
            if self._starts_plain(first) and len(first) == self._size:
                yield from filter(None, [first[start:stop]])
                return
            if not (self.plain and start):
                try:
                    yield from content_of(self._path, Rest(first, stream, self._size), start, stop)
                except Unsound as fault:
                    raise Unreadable(str(fault)) from fault
                return
        if (left := min(self._size, stop or self._size) - start) > 0:
            with self._storage.open(self._path, start, left) as stream:
                yield from Rest(b"", stream, left).blocks()

    def _starts_plain(self, first: bytes) -> bool:
        self.plain &= not (MAGIC.match(first) or first.startswith(HOLE))
        return self.plain

    def _refuse_archives(self) -> None:
        if zips.is_zip(self._path):
            zips.members_in(self._storage, self._path, self._size, most_content(self._size))
            raise Unreadable("it is a zip archive that was adopted, or lies in another; unpack it")
        if not can_open(self._path):
            raise Unreadable(
                "it is a kind of archive that floodmark does not open; "
                f"unpack it, or use .zip, {', '.join(COMPRESSED)}"
            )
