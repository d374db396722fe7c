"""How the partials of the `interactions` job add up, and become its result files."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

from floodmark.engines.base import Counters, Engine, Part, Reject, Work
from floodmark.jobs.base import BY_RANGE, Final, Total, Totals, TotalsPipelines
from floodmark.jobs.bundled import script_command, script_files
from floodmark.jobs.interactions.partials import render, split
from floodmark.jobs.on_nodes import MERGE_SORTED, own_command, own_files
from floodmark.jobs.range_packs import PackTrimmer, split_parts
from floodmark.storage.blocks import whole_lines
from floodmark_streaming.interactions import by_file

REDUCER = "interactions_reducer.py"
REDUCE = script_command(REDUCER, ["--mergeable"])
PIPELINES = TotalsPipelines(
    split=[MERGE_SORTED, own_command("-m", "partials", "split")],
    merge=[MERGE_SORTED, REDUCE],
    render=own_command("-m", "partials", "render"),
    ship=script_files(REDUCER) | own_files(Path(__file__).with_name("partials.py")),
)


class MonthTotals(Totals):
    """One partition for each month, in the reducer's mergeable form: `2014-01;A;B<TAB>n1;…`."""

    keeps_ranges = True
    pipelines = PIPELINES

    def partial(
        self, parts: Sequence[Part], folder: Path, by_range: bool, deadline: float | None
    ) -> Iterable[Reject]:
        return split_parts(split, parts, folder, by_range)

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

    def merge(self, partials: Sequence[Path], total: Path, deadline: float | None) -> None:
        from floodmark.engines.local.shuffle import merge_sorted

        merge_sorted(partials, REDUCE, total, ship=script_files(REDUCER), deadline=deadline)

    def final(self, total: Total, engine: Engine, work: Work) -> Final:
        with total.local.open("rb") as stream:
            render(total.partition, whole_lines(stream), work.scratch)
        return Final.of(work.scratch)


def _map_again(pack: PackTrimmer, out: BinaryIO, check_deadline: Callable[[], None]) -> None:
    from floodmark_streaming.interactions.totals import Totals as Sums

    totals = Sums(out)
    for line in filter(pack.stays, pack.own_lines()):
        check_deadline()
        if surplus := by_file.surplus_in(line):
            pack.keep(line, -surplus)
            continue
        month, rows, entry = by_file.read(line)
        totals.add_rows(month, rows, entry)
        pack.keep(line, len(rows) * int(entry.partition(":")[2]))
    totals.flush()
