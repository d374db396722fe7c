"""The folder in which one batch is written, until it is committed or thrown away."""

import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from floodmark.core.checksums import checksum_of
from floodmark.core.layout import ATTEMPTS, batch_folder, numbered
from floodmark.engines.base import Part
from floodmark.errors import StorageError
from floodmark.records import Checksum, Stored
from floodmark.storage.base import Storage
from floodmark.storage.blocks import file_blocks, stored_blocks


@dataclass(frozen=True)
class Attempt:
    output: Storage
    batch: int
    token: str
    scratch: Path

    @property
    def folder(self) -> str:
        return f"{ATTEMPTS}/{self.token}/{numbered(self.batch)}"

    @property
    def staged(self) -> str:
        """The subfolder for files that leave the batch after its commit. No other attempt has its name."""
        return f"staged-{self.token.partition('-')[2]}"

    def committed_path(self, name: str) -> str:
        return f"{batch_folder(self.batch)}/{name}"

    def write(self, name: str, blocks: Iterable[bytes]) -> None:
        self.output.write(f"{self.folder}/{name}", blocks)

    def describe(self, file: Path, name: str) -> Stored:
        """What a local file will be once it is taken under this name and committed."""
        return Stored(self.committed_path(name), checksum_of(file_blocks(file)))

    def take(self, file: Path, name: str) -> None:
        self.output.take(file, f"{self.folder}/{name}")

    def move(self, part: Part, name: str) -> None:
        """Take a file that is in the output already."""
        if not self.output.move(part.path, f"{self.folder}/{name}"):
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
    beside = output.local_path(top)
    try:
        if beside:
            beside.mkdir(parents=True)
        with tempfile.TemporaryDirectory(
            prefix="floodmark-", dir=beside, ignore_cleanup_errors=True
        ) as scratch:
            yield Attempt(output, batch, token, Path(scratch))
    except OSError as error:
        where = beside or f"{tempfile.gettempdir()} (set TMPDIR to use another folder)"
        raise StorageError(f"Cannot work in {where}: {error.strerror or error}.") from error
    finally:
        with suppress(StorageError):
            output.delete(top)


def attempts(output: Storage) -> dict[str, int]:
    """The tokens in `_tmp/`, each with the batch that it tried to become."""
    heads = {token: token.partition("-")[0] for token in output.names(ATTEMPTS)}
    return {token: int(head) for token, head in heads.items() if head.isdecimal()}


def discard_beaten(output: Storage, tokens: dict[str, int], head: int) -> list[str]:
    """An attempt above the head may be a stalled run's. Emptied, it could still commit, and lose files."""
    beaten = [token for token, batch in tokens.items() if batch <= head]
    for token in beaten:
        with suppress(StorageError):
            output.delete(f"{ATTEMPTS}/{token}")
    return beaten
