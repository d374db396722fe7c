"""What a manifest says of the whole pipeline: its summary, and now and then a checkpoint."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace

from floodmark.common import logs
from floodmark.ledger.history import History
from floodmark.log import inventory
from floodmark.log.attempt import Attempt
from floodmark.log.checkpoints import write_pages
from floodmark.log.layout import CHECKPOINTS, RESULTS, batch_of, numbered
from floodmark.log.records import Checkpoint, GroupRecord, Partition, Stored, Summary
from floodmark.plan.decisions import Action, Plan
from floodmark.run.strays import digest_of_names
from floodmark.storage.base import Storage

CHECKPOINT_BATCHES = 100
"""A checkpoint is made after this many batches, or after one for each thousand ranges if that is more. So
a batch pays for writing at most a thousand ranges."""
_PROCESSED = (Action.COUNT, Action.GROW, Action.REDO, Action.ADOPT, Action.FOLLOW)


def summarise(
    history: History,
    plan: Plan,
    groups: Sequence[GroupRecord],
    replaced: Sequence[GroupRecord],
    partitions: Mapping[str, Partition | None],
) -> Summary:
    """`groups` are those that the batch writes, and `replaced` those that it withdraws or writes anew."""
    before, now = history.summary, time.time() * 1000
    # A future mtime would lift the watermark above every file that is still to come.
    times = [each.seen.mtime_ms for path, each in plan.files.items() if plan.actions.get(path) in _PROCESSED]
    retried = {*history.retried()} - plan.files.keys()
    return replace(
        before,
        retried=bool(retried) or any(each.retry and not each.gone for each in plan.files.values()),
        watermark_ms=max([before.watermark_ms, *(time for time in times if time <= now)]),
        counted=before.counted + plan.counted,
        held=before.held + plan.held,
        groups=before.groups + len(groups) - len(replaced),
        ranges=before.ranges
        + sum(len(each.ranges) for each in groups)
        - sum(len(each.ranges) for each in replaced),
        parts=before.parts
        + sum(len(each.parts) for each in groups)
        - sum(len(each.parts) for each in replaced),
        partitions=sum(map(bool, {**history.partitions(), **partitions}.values())),
        restored=False,
    )


def listing_rows(history: History, plan: Plan) -> dict[int, bytes]:
    """The buckets of the inventory that the plan changes."""
    changes = inventory.changes_by_bucket(plan.files.values())
    rows = history.listing_rows(changes)
    return {bucket: inventory.changed_row(rows.get(bucket, b""), seen) for bucket, seen in changes.items()}


def digest_of_results(output: Storage, publishes: Iterable[str], leaving: Collection[str]) -> str:
    """Of the names that `results/` will have."""
    tops = {name.partition("/")[0] for name in publishes}
    return digest_of_names(tops.union(output.names(RESULTS)).difference(leaving))


def checkpoint(history: History, attempt: Attempt) -> Checkpoint | None:
    """The checkpoint in force after this batch. A new one holds the state before it.

    It is made from the log alone, so that a fault in the ledger cannot outlive the ledger.
    """
    summary = history.summary
    last = summary.checkpoint or summary.origin
    every = max(CHECKPOINT_BATCHES, summary.ranges // 1000)
    if not (history.checkpoint_lost or history.batch - (last.batch if last else 0) >= every):
        return summary.checkpoint
    path = f"{CHECKPOINTS}/{numbered(history.batch)}-state.jsonl.zst"
    with logs.stage("writing a checkpoint"):
        checksum = write_pages(history.replayed().state(), file := attempt.new_folder() / "checkpoint")
        attempt.take(file, f"{attempt.staged}/{path}")
    return Checkpoint(history.batch, Stored(path, checksum))


def caches_of(partitions: Iterable[Partition | None], checkpoint: Checkpoint | None) -> set[str]:
    """A partition with one partial result needs no cache: that is its total."""
    stored = [*(each and each.file for each in partitions), checkpoint and checkpoint.file]
    return {each.path for each in stored if each and not batch_of(each.path)}
