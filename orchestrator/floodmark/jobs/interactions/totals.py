"""The totals of the `interactions` job, and how a group's partials are made again without some ranges."""

from collections import deque
from collections.abc import Callable, Collection
from pathlib import Path
from typing import BinaryIO

from floodmark.engines.base import Counters
from floodmark.jobs.base import BY_RANGE
from floodmark.jobs.bundled import script_command
from floodmark.jobs.interactions.steps import split
from floodmark.jobs.range_packs import PackTrimmer
from floodmark.jobs.text_totals import TextTotals
from floodmark.storage.blocks import whole_lines
from floodmark_streaming.interactions import by_file

REDUCER = "interactions_reducer.py"
REDUCE = script_command(REDUCER, ["--mergeable"])


class MonthTotals(TextTotals):
    keeps_ranges = True

    def regroup(
        self, stored: Callable[[str], Path], slots: Collection[int], folder: Path, deadline: float | None
    ) -> Counters:
        """Write the mapper's records again from the pack, and then sort and reduce them as the job does."""
        from floodmark.engines.local import shuffle

        with shuffle.workspace(folder, deadline) as (group, scratch):
            with (
                stored(BY_RANGE).open("rb") as old,
                (folder / BY_RANGE).open("wb") as new,
                (scratch / "mapped").open("wb") as mapped,
            ):
                pack = PackTrimmer(old, new, slots)
                _map_again(pack, mapped, group.check)
            with (scratch / "mapped").open("rb") as stream:
                shuffle.sort_lines(group, whole_lines(stream), scratch / "sorted", scratch)
            self.merge([scratch / "sorted"], scratch / "reduced", deadline)
            with (scratch / "reduced").open("rb") as stream:
                deque(split(whole_lines(stream), folder, False), maxlen=0)
        return pack.counters


def _map_again(pack: PackTrimmer, out: BinaryIO, check_deadline: Callable[[], None]) -> None:
    from floodmark_streaming.interactions.totals import Totals

    totals = Totals(out)
    for line in filter(pack.stays, pack.own_lines()):
        check_deadline()
        if surplus := by_file.surplus_in(line):
            pack.keep(line, -surplus)
            continue
        month, rows, entry = by_file.read(line)
        totals.add_rows(month, rows, entry)
        pack.keep(line, len(rows) * int(entry.partition(":")[2]))
    totals.flush()
