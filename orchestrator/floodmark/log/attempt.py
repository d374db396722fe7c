"""One try at a batch: where it writes its files, and what becomes of them.

Its files go straight to their final place, `batches/<number>/<id>/`. Its folder in `_tmp/` has its scratch
files, and tells later runs of an attempt that may have died.
"""

import re
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from floodmark.common.errors import StorageError
from floodmark.engines.base import Part
from floodmark.log.checksums import checksum_of
from floodmark.log.commit import commit
from floodmark.log.layout import ATTEMPTS, STAGED, attempt_folder, numbered
from floodmark.log.reading import Log
from floodmark.log.records import Checksum, Manifest, Stored
from floodmark.storage.base import Storage
from floodmark.storage.blocks import file_blocks, stored_blocks

_TOKEN = re.compile(r"(\d+)-[0-9a-f]+")


class _Fate(Enum):
    LOST = auto()
    """It has not tried to commit, or another attempt has its number."""
    UNKNOWN = auto()
    """Its manifest may yet appear, so its files must stay."""
    WON = auto()


@dataclass
class Attempt:
    output: Storage
    batch: int
    """0 for work that is never committed."""
    token: str
    scratch: Path
    fate: _Fate = _Fate.LOST

    @property
    def folder(self) -> str:
        return attempt_folder(self.token) if self.batch else f"{ATTEMPTS}/{self.token}/files"

    @property
    def staged(self) -> str:
        """The subfolder for files that leave the batch after its commit."""
        return STAGED

    def path_of(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def commit(self, manifest: Manifest) -> bool:
        self.fate = _Fate.UNKNOWN
        self.fate = _Fate.WON if commit(self.output, manifest) else _Fate.LOST
        return self.fate is _Fate.WON

    def write(self, name: str, blocks: Iterable[bytes]) -> None:
        self.output.write(self.path_of(name), blocks)

    def describe(self, file: Path, name: str) -> Stored:
        """What a local file will be once it is taken under this name."""
        return Stored(self.path_of(name), checksum_of(file_blocks(file)))

    def take(self, file: Path, name: str) -> None:
        self.output.take(file, self.path_of(name))

    def move(self, part: Part, name: str) -> None:
        """Take a file that is in the output already."""
        if not self.output.move(part.path, self.path_of(name)):
            raise StorageError(f"{self.output.uri(part.path)} was deleted while the run needed it.")

    def place(self, part: Part, name: str) -> None:
        """Take a file that a job wrote, wherever it lies."""
        if local := part.storage.local_path(part.path):
            self.take(local, name)
        elif part.storage is self.output:
            self.move(part, name)
        else:
            self.write(name, stored_blocks(part.storage, part.path))

    def keep(self, file: Path | Part, name: str) -> Checksum:
        """Take a file, and return its checksum. A file that a task has summed is not read."""
        if isinstance(file, Path):
            checksum = checksum_of(file_blocks(file))
            self.take(file, name)
        else:
            checksum = file.checksum or checksum_of(stored_blocks(file.storage, file.path))
            self.place(file, name)
        return checksum

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))


@contextmanager
def attempt_at(output: Storage, batch: int) -> Iterator[Attempt]:
    # The token starts with the batch's number, so that one listing shows which attempts can no longer win.
    token = f"{numbered(batch)}-{secrets.token_hex(8)}"
    top = f"{ATTEMPTS}/{token}"
    # Beside a local output, scratch files can be renamed into the batch, and those of a dead run get swept.
    beside, attempt = output.local_path(top), None
    try:
        if beside:
            beside.mkdir(parents=True)
        else:
            output.make_folder(top)
        with tempfile.TemporaryDirectory(
            prefix="floodmark-", dir=beside, ignore_cleanup_errors=True
        ) as scratch:
            yield (attempt := Attempt(output, batch, token, Path(scratch)))
    except OSError as error:
        where = beside or f"{tempfile.gettempdir()} (set TMPDIR to use another folder)"
        raise StorageError(f"Cannot work in {where}: {error.strerror or error}.") from error
    finally:
        if not (attempt and attempt.fate is _Fate.UNKNOWN):
            _discard(output, token, has_won=bool(attempt and attempt.fate is _Fate.WON))


def attempts(output: Storage) -> dict[str, int]:
    """The tokens in `_tmp/`, each with the batch that it tried to become."""
    return {found[0]: int(found[1]) for found in map(_TOKEN.fullmatch, output.names(ATTEMPTS)) if found}


def discard_decided(output: Storage, tokens: dict[str, int], log: Log) -> None:
    """An attempt above the head may be a stalled run's. Emptied, it could still commit, and lose files."""
    for token, batch in tokens.items():
        if batch <= log.batch:
            _discard(output, token, has_won=not batch or log.manifest(batch).token == token)


def _discard(output: Storage, token: str, *, has_won: bool) -> None:
    with suppress(StorageError):
        if not has_won:
            output.delete(attempt_folder(token))
        output.delete(f"{ATTEMPTS}/{token}")
