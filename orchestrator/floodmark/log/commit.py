"""The commit protocol.

An attempt writes its files once, in a folder that is named for its token. It commits by creating the batch's
manifest, which fails if another attempt has done so. Applying the batch comes after, in steps that any run
may repeat, however late, and the ledger's head moves last. So a batch is always applied before the next is
planned, and a crash leaves at most the newest one to finish.
"""

from collections.abc import Callable

import msgspec

from floodmark.common.errors import StorageError
from floodmark.log.folds import BatchFiles
from floodmark.log.layout import PUBLISHED_FILE, RESULTS, STAGED, WITHDRAWN, batch_folder, manifest_file
from floodmark.log.manifests import find_manifest
from floodmark.log.records import Manifest, Outline
from floodmark.log.small_files import replace_small
from floodmark.storage.base import Storage


def commit(output: Storage, manifest: Manifest) -> bool:
    """The only commit point. False if another run took this batch's number first."""
    return wins(output, manifest, lambda: output.create(manifest_file(manifest.batch), encoded(manifest)))


def wins(output: Storage, manifest: Manifest, take_number: Callable[[], None]) -> bool:
    """Only the token that holds the number afterwards tells who won.

    A request can work and still time out. It can also succeed for a stalled run whose number has been taken
    and folded since, because a fold frees the manifest's name. The fold then overrules that manifest.
    """
    failure = None
    try:
        take_number()
    except StorageError as error:
        failure = error
    holder = find_manifest(BatchFiles(output), manifest.batch, Outline)
    if holder is None:
        raise failure or StorageError(f"{output.uri(manifest_file(manifest.batch))} was deleted at once.")
    return holder.token == manifest.token


def encoded(manifest: Manifest) -> bytes:
    return msgspec.json.encode(manifest) + b"\n"


def publish(output: Storage, manifest: Outline) -> None:
    """Make a committed batch's files visible. `Index.advance` then does the same in the ledger.

    Files are moved, never copied, so a stalled run that wakes late finds nothing to put over newer results.
    A bucket gets a note of the batch, so that a run on a new machine needs neither a ledger nor a listing.
    """
    for path in manifest.places:
        output.move(f"{manifest.staged}/{path}", path)
    for name in manifest.strays:
        output.move(f"{RESULTS}/{name}", f"{batch_folder(manifest.batch)}/{WITHDRAWN}/{name}")
    if not (manifest.switches and output.switch(RESULTS, manifest.staged, manifest.retracts)):
        for name in manifest.retracts:
            output.delete(f"{RESULTS}/{name}")
        for name in manifest.publishes:
            output.move(f"{manifest.staged}/{RESULTS}/{name}", f"{RESULTS}/{name}")
    for path in manifest.evicts:
        output.delete(path)
    if (manifest.places or manifest.publishes) and manifest.staged.endswith(STAGED):
        output.delete(manifest.staged)
    if output.is_bucket and not _was_overtaken(output, manifest):
        replace_small(output, PUBLISHED_FILE, msgspec.json.encode(manifest.head))


def _was_overtaken(output: Storage, manifest: Outline) -> bool:
    """A server's copy takes time, and can bring back a file that a later batch has withdrawn meanwhile.

    Such a name never recurs, so it is safe to withdraw it again.
    """
    files, batch = BatchFiles(output), manifest.batch
    while later := find_manifest(files, batch + 1, Outline):
        for name in set(later.retracts).intersection(manifest.publishes):
            output.delete(f"{RESULTS}/{name}")
        batch += 1
    return batch > manifest.batch
