"""Write one local file that another program may be reading, so that it appears whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from floodmark.common.errors import FloodmarkError
from floodmark.storage.access import EVERYONE, Readers
from floodmark.storage.local_access import prepare_draft


def write_whole(
    file: Path, texts: Iterable[str], flag: str, readers: Readers = EVERYONE, narrowed_ms: int = 0
) -> None:
    """`flag` is the one that named the file."""
    try:
        with replacing(file, readers=readers, narrowed_ms=narrowed_ms) as stream:
            stream.writelines(map(str.encode, texts))
    except OSError as error:
        raise FloodmarkError(
            f"Cannot write {file}: {error.strerror}. Name another file with {flag}."
        ) from None


@contextmanager
def replacing(
    file: Path, program: str = "floodmark", readers: Readers = EVERYONE, narrowed_ms: int = 0
) -> Iterator[IO[bytes]]:
    """A draft that takes the file's place if the block succeeds. Links to it, its mode and its group stay.

    `readers` and `narrowed_ms` are as for `prepare_draft`.
    Raises OSError, since only the caller knows which flag named the file.
    """
    target = Path(os.path.realpath(file))
    draft = target.with_name(f".{program}-{os.urandom(8).hex()}.tmp")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("xb") as stream:
            prepare_draft(draft, target, readers, narrowed_ms)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()
