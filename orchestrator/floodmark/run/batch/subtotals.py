"""Add up the partials of long spans of batches, so that a withdrawal need not merge them all again."""

from collections.abc import Collection
from contextlib import suppress

from msgspec.structs import replace

from floodmark.common import logs
from floodmark.common.errors import Damaged, TimedOut
from floodmark.ledger.history import History
from floodmark.log.attempt import Attempt
from floodmark.log.checksums import checksum_of, compress
from floodmark.log.layout import SUBTOTALS, numbered
from floodmark.log.records import GroupRecord, Span, Subtotal
from floodmark.run import totals
from floodmark.run.totals import Addends, Merger
from floodmark.storage.blocks import file_blocks

FEWEST = 5
"""Fewer files than this are not worth a subtotal."""


def make_subtotals(
    merger: Merger, attempt: Attempt, withdraws: Collection[GroupRecord], most: int | None
) -> list[Subtotal]:
    """Those that are lacking. They are a cache, so neither a time-out nor a lost partial stops the batch.

    None is made of more than `most` bytes, which would have to come through this machine.
    """
    history, made = merger.history, list[Subtotal]()
    with logs.stage("making subtotals"), suppress(TimedOut):
        for name, addends in merger.addends(history.partitions(), withdraws).items():
            for span in _due(name, addends, history.batch):
                sizes = [each.content.size for each in addends.files(span)]
                if (
                    span not in addends.subtotals
                    and len(sizes) >= FEWEST
                    and sum(sizes) <= (most or sum(sizes))
                ):
                    with suppress(Damaged):
                        made.append(_make(merger, attempt, addends, span))
    return made


def _due(name: str, addends: Addends, newest: int) -> list[Span]:
    """The spans that are complete, shortest first. A partition with few partials needs none."""
    if sum(map(len, addends.partials.values())) < totals.SPANS[0]:
        return []
    spans = {span for batch in addends.partials for span in totals.spans_of(name, batch)}
    due = (span for span in spans - addends.withdrawn if span.last <= newest)
    return sorted(due, key=lambda span: (span.last - span.first, span.first))


def _make(merger: Merger, attempt: Attempt, addends: Addends, span: Span) -> Subtotal:
    total = merger.merge(span.partition, list(merger.fetch(addends, span)))
    compress(total, compressed := total.with_name(f"{total.name}.zst"))
    name = f"{SUBTOTALS}/{numbered(span.first)}-{numbered(span.last)}-{span.partition}.zst"
    stored = replace(attempt.describe(compressed, name), plain=checksum_of(file_blocks(total)))
    attempt.take(compressed, name)
    addends.subtotals[span], addends.local[span] = stored, total
    return Subtotal(span, stored)


def ended_subtotals(history: History, withdraws: Collection[GroupRecord]) -> list[Subtotal]:
    """Those whose span loses a group."""
    touched = {
        span
        for record in withdraws
        for name in record.partials
        for span in totals.spans_of(name, record.group.batch)
    }
    return [Subtotal(span, None) for span in history.subtotals() if span in touched] if touched else []
