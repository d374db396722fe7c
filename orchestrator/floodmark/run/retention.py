"""Which packs of kept input are too old, and which are small enough to be joined."""

import time
from collections.abc import Iterable
from itertools import groupby, takewhile

from floodmark.ledger.history import History
from floodmark.log.records import Pack, Summary
from floodmark.run.batch.caps import capped

PACK_BYTES = 256 << 20
"""A pack takes no further piece once it has this size, since `forget` has to write it again."""
_SMALL = PACK_BYTES // 8
_MOST_JOINED = 10_000
_DAY = 86_400


def has_expired(keep: float | None, kept_ms: int) -> bool:
    """Settings that lack `keep` delete nothing."""
    return keep is not None and kept_ms <= (time.time() - keep) * 1000


def is_due(keep: float | None, summary: Summary) -> bool:
    """Whether a run must commit a batch for the sake of kept input, even if nothing is new."""
    is_turned_on = bool(keep and summary.groups and not summary.keeps)
    return is_turned_on or bool(summary.kept_bytes and has_expired(keep, summary.kept_since_ms))


def expired(keep: float | None, history: History) -> list[Pack]:
    if not has_expired(keep, history.summary.kept_since_ms):
        return []
    return list(takewhile(lambda pack: has_expired(keep, pack.kept_ms), history.packs()))


def to_join(keep: float | None, packs: Iterable[Pack]) -> list[list[str]]:
    """The ids of the small packs of each day. Joined, they last as long as the newest of them.

    So that this delays no deletion by much, a short `keep` joins only those of a tenth of its time.
    """
    period_ms = 1000 * min(_DAY, (keep or 10 * _DAY) / 10)
    small = (each for each in packs if each.size < _SMALL and not has_expired(keep, each.kept_ms))
    periods = groupby(small, lambda pack: pack.kept_ms // period_ms)
    groups = (some for _, own in periods for some in capped(own, _size, _MOST_JOINED, PACK_BYTES))
    return [[pack.id for pack in some] for some in groups if len(some) > 1]


def _size(pack: Pack) -> int:
    return pack.size
