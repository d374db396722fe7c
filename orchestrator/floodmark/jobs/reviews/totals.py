"""How the partials of the `reviews` job add up, and become its result files."""

from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from floodmark.engines.base import Counters, Engine, Part, Reject, Work
from floodmark.jobs.base import BY_RANGE, Final, Total, Totals, TotalsPipelines
from floodmark.jobs.bundled import script_command, script_files, script_function
from floodmark.jobs.on_nodes import MERGE_SORTED, own_command, own_files
from floodmark.jobs.range_packs import PackTrimmer, split_parts
from floodmark.jobs.reviews.partials import PARTITION, split

REDUCER = "reviews_reducer.py"
# Every comment is kept, so there is nothing to reduce until the result files are rendered.
PASS_ON = "cat"
PIPELINES = TotalsPipelines(
    split=[MERGE_SORTED, own_command("-m", "partials")],
    merge=[MERGE_SORTED],
    render=f'{script_command(REDUCER)} --into "$OUT/results"',
    ship=script_files(REDUCER) | own_files(Path(__file__).with_name("partials.py")),
)


class SortedReviews(Totals):
    """The mapper's records in byte order. There is one partition, as each result file spans all products."""

    keeps_ranges = True
    pipelines = PIPELINES

    def partial(
        self, parts: Sequence[Part], folder: Path, by_range: bool, deadline: float | None
    ) -> Iterable[Reject]:
        return split_parts(split, parts, folder, by_range)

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

    def merge(self, partials: Sequence[Path], total: Path, deadline: float | None) -> None:
        from floodmark.engines.local.shuffle import merge_sorted

        merge_sorted(partials, PASS_ON, total, deadline=deadline)

    def final(self, total: Total, engine: Engine, work: Work) -> Final:
        with total.local.open("rb") as stream:
            script_function(REDUCER, "write_files")(stream, str(work.scratch))
        return Final.of(work.scratch)
