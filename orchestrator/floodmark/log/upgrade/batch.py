"""The one batch that upgrades an output. It changes no result, and holds the whole state."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from floodmark.log.attempt import attempt_at
from floodmark.log.checkpoints import write_pages
from floodmark.log.commit import encoded, publish, wins
from floodmark.log.layout import ATTEMPTS, BATCHES, MANIFEST, STAGED, batch_folder, numbered
from floodmark.log.reading import Log
from floodmark.log.records import FORMAT, Checkpoint, Manifest, Stored
from floodmark.log.upgrade.state import WholeState
from floodmark.storage.base import Storage

_STATE = "state.jsonl.zst"


def upgrade(output: Storage, log: Log, mend: Callable[[WholeState], bool]) -> Manifest | None:
    """None if another run took the batch's number first.

    `mend` is called once the last old batch is applied. It may change the state, and returns whether
    later batches have been lost.
    """
    old, state = log.newest, log.older
    assert old
    assert state
    publish(output, old)
    restored = mend(state)
    with attempt_at(output, old.batch + 1) as attempt:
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
            summary=replace(state.summary(old.summary), origin=origin, restored=restored),
            staged=attempt.path_of(STAGED),
            evicts=state.caches,
        )
        # An earlier release commits by renaming a folder. Only by the same step can this not race with one.
        folder = f"{ATTEMPTS}/{attempt.token}/{numbered(attempt.batch)}"
        output.take(file, f"{folder}/{_STATE}")
        output.write(f"{folder}/{MANIFEST}", [encoded(manifest)])
        return manifest if wins(output, manifest, lambda: output.claim(folder, BATCHES)) else None
