"""How the partials of the `reviews` job add up, and become its result files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from floodmark.engines.base import Part
from floodmark.jobs.bad_lines import rejects_in
from floodmark.jobs.base import Reject
from floodmark.jobs.bundled import script_function
from floodmark.storage.blocks import whole_lines
from floodmark_streaming import rejects
from floodmark_streaming.reviews import records

PARTITION = "reviews"
REDUCER = "reviews_reducer.py"
# Every comment is kept, so there is nothing to reduce until the result files are rendered.
PASS_ON = "cat"


class SortedReviews:
    """The mapper's records in byte order. There is one partition, as each result file spans all products."""

    def split(self, parts: Sequence[Part], folder: Path) -> Iterator[Reject]:
        (part,) = parts
        with part.storage.open(part.path) as stream, (folder / PARTITION).open("wb") as partition:
            for block in whole_lines(stream):
                start = 0
                if block.startswith(rejects.PREFIX):
                    start = block.find(b"\n" + records.PREFIX) + 1 or len(block)
                    yield from rejects_in(block[:start])
                partition.write(block[start:])

    def merge(self, partials: Sequence[Path], total: Path, deadline: float | None) -> None:
        from floodmark.engines.local.shuffle import merge_sorted

        merge_sorted(partials, PASS_ON, total, deadline=deadline)

    def render(self, partition: str, total: Path, folder: Path) -> None:
        with total.open("rb") as stream:
            script_function(REDUCER, "write_files")(stream, str(folder))
