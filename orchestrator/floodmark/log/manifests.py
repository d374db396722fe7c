"""Read the manifests, which are the truth about an output folder."""

from collections.abc import Callable
from typing import TypeVar

import msgspec

from floodmark.common.errors import Damaged, Missing, SettingsError, StorageError, Unreadable
from floodmark.log.folds import BatchFiles, DamagedFold
from floodmark.log.layout import BATCHES, FOLDED, PUBLISHED_FILE, RESULTS, manifest_file, numbered
from floodmark.log.records import FORMAT, Head, Manifest, Outline
from floodmark.log.small_files import read_note
from floodmark.storage.base import InputStorage, Storage
from floodmark.storage.blocks import stored_blocks

T = TypeVar("T")
M = TypeVar("M", bound=Outline)

RESTORE = "Restore it from a backup, or start afresh with a new output folder."


class _Label(msgspec.Struct):
    """What the manifests of all formats have."""

    format: int
    batch: int


def find_manifest(files: InputStorage, batch: int, kind: type[M]) -> M | Manifest | None:
    """The whole manifest or its outline, in the current format."""

    def decode(text: bytes, version: int) -> M | Manifest:
        if version == FORMAT:
            return msgspec.json.decode(text, type=kind)
        from floodmark.log.upgrade.formats import as_manifest

        return as_manifest(text, version)

    return find_decoded(files, batch, decode)


def read_manifest(files: BatchFiles, batch: int, kind: type[M]) -> M | Manifest:
    manifest = find_manifest(files, batch, kind)
    if manifest is None:
        raise missing(files, batch)
    return manifest


def missing(files: BatchFiles, batch: int) -> Damaged:
    return Damaged(f"{files.url}/{manifest_file(batch)} is missing. {RESTORE}")


def find_decoded(files: InputStorage, batch: int, decode: Callable[[bytes, int], T]) -> T | None:
    """`decode` takes the manifest's text and the version of its format."""
    url = f"{files.url}/{manifest_file(batch)}"
    try:
        text = b"".join(stored_blocks(files, manifest_file(batch)))
        label = msgspec.json.decode(text, type=_Label)
        if label.format > FORMAT:
            raise SettingsError(
                f"{files.url} has format {label.format}; this version reads up to {FORMAT}. "
                "Upgrade floodmark."
            )
        if label.batch != batch:
            raise Damaged(f"{url} is the manifest of batch {label.batch}. {RESTORE}")
        return decode(text, label.format)
    except Missing:
        return None
    except DamagedFold as error:
        raise Damaged(f"{error}. {RESTORE}") from error
    except Unreadable as error:
        raise StorageError(f"Cannot read {url}: {error}") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Damaged(f"{url} is damaged ({error}). {RESTORE}") from error


def published_head(output: Storage) -> Head | None:
    """In a bucket, the last batch that a run has noted as being in `results/`. Others may have followed."""
    return read_note(output, PUBLISHED_FILE, Head) if output.is_bucket else None


def newest_manifest(output: Storage, files: BatchFiles, published: Head | None) -> Outline | None:
    """That of the last batch committed. `published` is tried first, which spares listing all batches."""
    # Folding deletes the oldest batch first. So if this one is still there, the next was not folded away.
    if published and not output.stat(manifest_file(published.batch + 1)):
        newest = find_manifest(output, published.batch, Outline)
        if newest and newest.token == published.token:
            return newest
    number = _highest_number(output, files)
    # The highest folder may hold only attempts.
    newest = find_manifest(files, number, Outline) if number else None
    if newest is None and number > 1:
        newest = read_manifest(files, number - 1, Outline)
    if newest is None and output.names(RESULTS) and not (newest := find_manifest(files, 1, Outline)):
        raise Damaged(f"{output.url} has {RESULTS}/ but no {BATCHES}/, which says what they count. {RESTORE}")
    return newest


def newest_batch(output: Storage) -> int:
    """The number of the last batch committed, or 0."""
    newest = newest_manifest(output, BatchFiles(output), published_head(output))
    return newest.batch if newest else 0


def _highest_number(output: Storage, files: BatchFiles) -> int:
    names = output.names(BATCHES)
    numbers = {int(name) for name in names if name.isdecimal()}
    if FOLDED.rpartition("/")[2] in names:
        files.refresh()
    # The newest batch is never folded, so one follows the last fold.
    after_folds = max((fold.batches.stop for fold in files.folds), default=0)
    highest = max([after_folds, *numbers])
    if len(numbers) < highest:
        # A listing is no snapshot: a batch committed or folded while it was made may be missing from it.
        unseen = set(range(1, highest + 1)).difference(numbers, *(fold.batches for fold in files.folds))
        for batch in sorted(unseen):
            if find_manifest(files, batch, Outline) is None:
                raise Damaged(f"{output.url}/{BATCHES} has a gap: {numbered(batch)} is missing. {RESTORE}")
    return highest
