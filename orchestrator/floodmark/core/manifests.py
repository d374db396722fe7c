"""Read the manifests, which are the truth about an output folder."""

import msgspec

from floodmark.core import format1
from floodmark.core.layout import BATCHES, MANIFEST, RESULTS, batch_folder, numbered
from floodmark.errors import Damaged, Missing, SettingsError, StorageError, Unreadable
from floodmark.records import FORMAT, Manifest
from floodmark.storage.base import Storage
from floodmark.storage.blocks import stored_blocks

RESTORE = "Restore it from a backup, or start afresh with a new output folder."


class _Versioned(msgspec.Struct):
    format: int


def find_stored(output: Storage, batch: int) -> Manifest | format1.Manifest | None:
    """A manifest in the format in which it was written."""
    path = f"{batch_folder(batch)}/{MANIFEST}"
    try:
        text = b"".join(stored_blocks(output, path))
        version = msgspec.json.decode(text, type=_Versioned).format
        if version > FORMAT:
            raise SettingsError(
                f"{output.url} has format {version}; this version reads up to {FORMAT}. Upgrade floodmark."
            )
        manifest: Manifest | format1.Manifest = msgspec.json.decode(
            text, type=format1.Manifest if version == 1 else Manifest
        )
    except Missing:
        return None
    except Unreadable as error:
        raise StorageError(f"Cannot read {output.url}/{path}: {error}") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Damaged(f"{output.url}/{path} is damaged ({error}). {RESTORE}") from error
    if manifest.batch != batch:
        raise Damaged(f"{output.url}/{path} is the manifest of batch {manifest.batch}. {RESTORE}")
    return manifest


def find_manifest(output: Storage, batch: int) -> Manifest | None:
    found = find_stored(output, batch)
    return format1.as_manifest(found) if isinstance(found, format1.Manifest) else found


def read_stored(output: Storage, batch: int) -> Manifest | format1.Manifest:
    manifest = find_stored(output, batch)
    if manifest is None:
        raise Damaged(f"{output.url}/{batch_folder(batch)}/{MANIFEST} is missing. {RESTORE}")
    return manifest


def newest_batch(output: Storage) -> int:
    """The number of the last batch committed, or 0."""
    numbers = {int(name) for name in output.names(BATCHES) if name.isdecimal()}
    if not numbers and output.names(RESULTS) and not output.names(BATCHES):
        raise Damaged(f"{output.url} has {RESULTS}/ but no {BATCHES}/, which says what they count. {RESTORE}")
    newest = max(numbers, default=0)
    if len(numbers) < newest:
        # A listing is no snapshot: a batch committed while it was made may be missing from it.
        for batch in range(1, newest):
            if batch not in numbers and find_manifest(output, batch) is None:
                raise Damaged(f"{output.url}/{BATCHES} has a gap: {numbered(batch)} is missing. {RESTORE}")
    return newest
