"""What a manifest says of the whole pipeline: its summary, and now and then a checkpoint."""

import time
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from floodmark import logs
from floodmark.core.batch.attempt import Attempt
from floodmark.core.checksums import checksum_of
from floodmark.core.history import History
from floodmark.core.layout import BATCHES, CHECKPOINTS, numbered
from floodmark.core.plan.decisions import Action, Plan
from floodmark.input.scope import digest_of
from floodmark.records import Checkpoint, GroupRecord, Stored, Summary
from floodmark.storage.base import FileInfo

CHECKPOINT_BATCHES = 100
"""A checkpoint is made after this many batches, or after one for each thousand ranges if that is more. So
a batch pays for writing at most a thousand ranges."""
_PROCESSED = (Action.COUNT, Action.GROW, Action.REDO, Action.ADOPT, Action.FOLLOW)


def summarise(
    history: History, plan: Plan, new: Sequence[GroupRecord], present: Mapping[str, FileInfo]
) -> Summary:
    before, now = history.summary, time.time() * 1000
    # A future mtime would lift the watermark above every file that is still to come.
    times = [each.seen.mtime_ms for path, each in plan.files.items() if plan.actions.get(path) in _PROCESSED]
    older = [key for key in plan.contents if not key.startswith(f"{history.batch + 1}.")]
    were_held = sum(bool(each.hold) for each in history.contents(older).values()) if before.held else 0
    ranges = sum(len(each.ranges) for each in history.all_groups()) if history.is_format_1 else before.ranges
    withdrawn = sum(len(each.ranges) for each in plan.withdraws) + sum(map(len, plan.trims.values()))
    retried = {*history.retried()} - plan.files.keys()
    return replace(
        before,
        retried=bool(retried) or any(each.retry and not each.gone for each in plan.files.values()),
        watermark_ms=max([before.watermark_ms, *(time for time in times if time <= now)]),
        digest=digest_of(present.values()),
        held=before.held + sum(bool(each.hold) for each in plan.contents.values()) - were_held,
        groups=before.groups + len(new) - len(plan.withdraws),
        ranges=ranges + len(plan.counts) - withdrawn,
    )


def checkpoint(history: History, attempt: Attempt) -> Checkpoint | None:
    """The checkpoint in force after this batch. A new one holds the state before it."""
    last = history.summary.checkpoint
    every = max(CHECKPOINT_BATCHES, history.summary.ranges // 1000)
    if not (
        history.is_format_1 or history.checkpoint_lost or history.batch - (last.batch if last else 0) >= every
    ):
        return last

    def write(part: str, text: bytes) -> Stored:
        path = f"{CHECKPOINTS}/{numbered(history.batch)}-{part}.json"
        attempt.write(f"{attempt.staged}/{path}", [text])
        return Stored(path, checksum_of([text]))

    with logs.stage("writing a checkpoint"):
        inputs, groups = history.inputs().encoded(), history.groups().encoded()
        return Checkpoint(history.batch, write("inputs", inputs), write("groups", groups))


def caches_of(summary: Summary) -> set[str]:
    """A partition with one partial result needs no cache: that is its total."""
    stored = [file for partition in summary.partitions.values() for file in partition.files]
    stored += [summary.checkpoint.inputs, summary.checkpoint.groups] if summary.checkpoint else []
    return {each.path for each in stored if not each.path.startswith(f"{BATCHES}/")}
