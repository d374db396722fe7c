"""Small files at the top of the output folder that are rewritten whole, and that no result depends on."""

from typing import TypeVar

import msgspec

from floodmark.common.errors import Missing, StorageError, Unreadable
from floodmark.log.layout import readers_of_results
from floodmark.storage.base import Storage
from floodmark.storage.blocks import stored_blocks

T = TypeVar("T")


def read_small(output: Storage, name: str) -> bytes:
    """Empty if the file is missing."""
    try:
        return b"".join(stored_blocks(output, name))
    except Missing:
        return b""
    except Unreadable as error:
        raise StorageError(f"Cannot read {output.url}/{name}: {error}") from error


def read_note(output: Storage, name: str, kind: type[T]) -> T | None:
    """The JSON in a file, or None if that is missing or damaged."""
    try:
        return msgspec.json.decode(read_small(output, name), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def replace_small(output: Storage, name: str, text: bytes) -> None:
    """A crash leaves the old text or the new one."""
    if output.is_bucket:
        output.write(name, [text])
        return
    draft = f".{name}.draft"
    output.write(draft, [text])
    # An output folder that holds other things stays open, so the file itself must be closed.
    output.restrict(draft, readers_of_results(output))
    output.move(draft, name)
