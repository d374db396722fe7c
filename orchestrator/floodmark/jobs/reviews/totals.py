"""The totals of the `reviews` job, and how a group's partial is made again without some ranges."""

from collections.abc import Callable, Collection
from pathlib import Path

from floodmark.engines.base import Counters
from floodmark.jobs.base import BY_RANGE
from floodmark.jobs.range_packs import PackTrimmer
from floodmark.jobs.reviews.steps import PARTITION
from floodmark.jobs.text_totals import TextTotals


class SortedReviews(TextTotals):
    keeps_ranges = True

    def regroup(
        self, stored: Callable[[str], Path], slots: Collection[int], folder: Path, deadline: float | None
    ) -> Counters:
        with (
            stored(BY_RANGE).open("rb") as old,
            stored(PARTITION).open("rb") as reviews,
            (folder / BY_RANGE).open("wb") as new,
            (folder / PARTITION).open("wb") as partition,
        ):
            pack = PackTrimmer(old, new, slots)
            for slot, review in zip(pack.own_lines(), reviews, strict=True):
                if pack.stays(slot):
                    pack.keep(slot, 1)
                    partition.write(review)
        return pack.counters
