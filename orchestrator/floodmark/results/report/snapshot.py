"""Local copies of the results as one batch left them. It takes no lock, so a report never keeps a run out."""

from collections.abc import Iterator
from pathlib import Path

from floodmark.core.checksums import checksum_of, file_blocks
from floodmark.core.context import Context
from floodmark.core.history import History
from floodmark.core.layout import RESULTS, batch_folder
from floodmark.core.manifests import newest_batch
from floodmark.errors import Busy, Damaged, Missing, StorageError, Unreadable
from floodmark.records import Checksum
from floodmark.storage.base import Storage
from floodmark.storage.content import stored_blocks

_TRIES = 10


def copy_results(context: Context, folder: Path) -> History:
    """Fill `folder` with the running totals' result files, and return the history that they belong to."""
    output = context.output
    copied: dict[str, Checksum | None] = {}
    for _ in range(_TRIES):
        history = History(output, context.ledger, repair=False)
        for name, checksum in _results(history):
            if copied.get(name) != checksum:
                copied[name] = _copy(output, history.batch, folder / name)
            if copied[name] != checksum:
                break
        else:
            return history
        if newest_batch(output) == history.batch:
            raise Damaged(
                f"{output.url}/{RESULTS}/{name} is not as floodmark wrote it. "
                "Run `floodmark verify --repair`."
            )
    raise Busy("A run is replacing the results faster than they can be read. Try again when it has ended.")


def _results(history: History) -> Iterator[tuple[str, Checksum]]:
    for partition in history.summary.partitions.values():
        yield from partition.results.items()


def _copy(output: Storage, batch: int, copy: Path) -> Checksum | None:
    # A batch that is committed but not yet applied still holds its result files.
    for path in (f"{batch_folder(batch)}/{RESULTS}/{copy.name}", f"{RESULTS}/{copy.name}"):
        try:
            with copy.open("wb") as stream:
                stream.writelines(stored_blocks(output, path))
        except Missing:
            continue
        except Unreadable as error:
            raise StorageError(f"Cannot read {output.url}/{path}: {error}") from error
        return checksum_of(file_blocks(copy))
    return None
