"""How the partials of the `interactions` job add up, and become its result files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from floodmark.engines.base import Part
from floodmark.jobs.bad_lines import rejects_in
from floodmark.jobs.base import Reject
from floodmark.jobs.bundled import script_command, script_files
from floodmark.storage.blocks import whole_lines
from floodmark_streaming import rejects

REDUCER = "interactions_reducer.py"
REDUCE = script_command(REDUCER, ["--mergeable"])
MONTH = len("2014-01")


class MonthTotals:
    """One partition for each month, in the reducer's mergeable form: `2014-01;A;B<TAB>n1;…`."""

    def split(self, parts: Sequence[Part], folder: Path) -> Iterator[Reject]:
        (part,) = parts
        with part.storage.open(part.path) as stream:
            for block in whole_lines(stream):
                for prefix, lines in _runs(block):
                    if prefix == rejects.PREFIX:
                        yield from rejects_in(lines)
                    else:
                        with (folder / prefix.decode()).open("ab") as partition:
                            partition.write(lines)

    def merge(self, partials: Sequence[Path], total: Path, deadline: float | None) -> None:
        from floodmark.engines.local.shuffle import merge_sorted

        merge_sorted(partials, REDUCE, total, ship=script_files(REDUCER), deadline=deadline)

    def render(self, partition: str, total: Path, folder: Path) -> None:
        prefix = f"{partition};".encode()
        with total.open("rb") as stream, (folder / f"interactions-{partition}.csv").open("wb") as result:
            for block in whole_lines(stream):
                # A name holds no control character, so the only tab is the one after the key.
                result.write(block[len(prefix) :].replace(b"\n" + prefix, b"\n").replace(b"\t", b";"))


def _runs(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Cut sorted lines into the bad lines' records and the rows of each month."""
    start = 0
    while start < len(block):
        prefix = rejects.PREFIX if block.startswith(rejects.PREFIX, start) else block[start : start + MONTH]
        last = max(block.rfind(b"\n" + prefix, start) + 1, start)
        end = block.index(b"\n", last) + 1
        yield prefix, block[start:end]
        start = end
