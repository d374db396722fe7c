"""The one batch that upgrades an output. It changes no result, and holds the whole state."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from floodmark.common.errors import StorageError
from floodmark.log.attempt import Attempt, attempt_at
from floodmark.log.checkpoints import write_pages
from floodmark.log.commit import encoded, publish, wins
from floodmark.log.layout import ATTEMPTS, BATCHES, MANIFEST, STAGED, batch_folder, numbered
from floodmark.log.manifests import newest_batch
from floodmark.log.reading import Log
from floodmark.log.records import FORMAT, Checkpoint, Manifest, Outline, Stored
from floodmark.log.upgrade.state import WholeState
from floodmark.storage.base import Storage

_STATE = "state.jsonl.zst"


def upgrade(output: Storage, log: Log, is_restored: Callable[[], bool]) -> None:
    """Finish the last old batch and commit the state, unless another run takes that number first.

    `is_restored` is asked in between, and tells whether later batches have been lost.
    """
    old, state = log.newest, log.older
    assert old
    assert state
    publish(output, old)
    restored = is_restored()
    try:
        with attempt_at(output, old.batch + 1) as attempt:
            _commit(attempt, old, state, restored=restored)
    except StorageError:
        # The winner of a race deletes the loser's files from under it.
        if newest_batch(output) <= old.batch:
            raise


def _commit(attempt: Attempt, old: Outline, state: WholeState, *, restored: bool) -> None:
    output = attempt.output
    checksum = write_pages(state.pages(), file := attempt.scratch / _STATE)
    origin = Checkpoint(old.batch, Stored(f"{batch_folder(attempt.batch)}/{_STATE}", checksum))
    manifest = Manifest(
        format=FORMAT,
        output_id=old.output_id,
        batch=attempt.batch,
        token=attempt.token,
        written_ms=int(time.time() * 1000),
        job=old.job,
        fingerprint=old.fingerprint,
        on_change=old.on_change,
        on_duplicate=old.on_duplicate,
        summary=replace(old.summary, origin=origin, restored=restored),
        staged=attempt.path_of(STAGED),
        evicts=state.caches,
    )
    # Formats 1 and 2 commit by renaming a folder. Only the same step cannot race with their writers.
    folder = f"{ATTEMPTS}/{attempt.token}/{numbered(attempt.batch)}"
    output.take(file, f"{folder}/{_STATE}")
    output.write(f"{folder}/{MANIFEST}", [encoded(manifest)])
    wins(output, manifest, lambda: output.claim(folder, BATCHES))
