"""How the partials of the `reviews` job add up, and become its result files."""

from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from floodmark.engines.base import Counters, Part, Reject
from floodmark.jobs.base import BY_RANGE
from floodmark.jobs.bundled import script_function
from floodmark.jobs.range_packs import PackTrimmer, PackWriter
from floodmark.storage.blocks import whole_lines
from floodmark_streaming import rejects
from floodmark_streaming.reviews import records

PARTITION = "reviews"
REDUCER = "reviews_reducer.py"
# Every comment is kept, so there is nothing to reduce until the result files are rendered.
PASS_ON = "cat"


class SortedReviews:
    """The mapper's records in byte order. There is one partition, as each result file spans all products."""

    def split(self, parts: Sequence[Part], folder: Path, *, by_range: bool = False) -> Iterator[Reject]:
        (part,) = parts
        pack = PackWriter(folder / BY_RANGE, by_range)
        with part.storage.open(part.path) as stream, (folder / PARTITION).open("wb") as partition:
            for block in whole_lines(stream):
                start = 0
                if block.startswith(rejects.PREFIX):
                    start = block.find(b"\n" + records.PREFIX) + 1 or len(block)
                    yield from pack.add_rejects(block[:start])
                # A record is all key and holds no tab, so keys and slots take turns.
                cells = block[start:].replace(b"\n", b"\t").split(b"\t")
                partition.write(b"\t\n".join(cells[::2]))
                pack.add(b"\n".join([*cells[1::2], b""]))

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

    def render(self, partition: str, total: Path, folder: Path) -> None:
        with total.open("rb") as stream:
            script_function(REDUCER, "write_files")(stream, str(folder))
