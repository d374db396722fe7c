"""How the partials of the `interactions` job add up, and become its result files."""

from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import IO, BinaryIO

from floodmark.engines.base import Counters, Part, Reject
from floodmark.jobs.base import BY_RANGE
from floodmark.jobs.bundled import script_command, script_files
from floodmark.jobs.range_packs import PackTrimmer, PackWriter
from floodmark.storage.blocks import whole_lines
from floodmark_streaming import rejects
from floodmark_streaming.interactions import by_file

REDUCER = "interactions_reducer.py"
REDUCE = script_command(REDUCER, ["--mergeable"])
MONTH = len("2014-01")


class MonthTotals:
    """One partition for each month, in the reducer's mergeable form: `2014-01;A;B<TAB>n1;…`."""

    def split(self, parts: Sequence[Part], folder: Path, *, by_range: bool = False) -> Iterator[Reject]:
        (part,) = parts
        pack = PackWriter(folder / BY_RANGE, by_range)
        with part.storage.open(part.path) as stream:
            for prefix, lines in _runs(stream):
                if prefix == rejects.PREFIX:
                    yield from pack.add_rejects(lines)
                elif prefix == by_file.PREFIX:
                    pack.add(lines)
                else:
                    _append(folder / prefix.decode(), lines)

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
                for month, lines in _runs(stream):
                    _append(folder / month.decode(), lines)
        return pack.counters

    def merge(self, partials: Sequence[Path], total: Path, deadline: float | None) -> None:
        from floodmark.engines.local.shuffle import merge_sorted

        merge_sorted(partials, REDUCE, total, ship=script_files(REDUCER), deadline=deadline)

    def render(self, partition: str, total: Path, folder: Path) -> None:
        prefix = f"{partition};".encode()
        with total.open("rb") as stream, (folder / f"interactions-{partition}.csv").open("wb") as result:
            for block in whole_lines(stream):
                # A name holds no control character, so the only tab is the one after the key.
                result.write(block[len(prefix) :].replace(b"\n" + prefix, b"\n").replace(b"\t", b";"))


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


def _runs(stream: IO[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Cut sorted lines into the records of bad lines, those of single files, and the rows of each month."""
    for block in whole_lines(stream):
        start = 0
        while start < len(block):
            is_row = not block.startswith((rejects.PREFIX, by_file.PREFIX), start)
            prefix = block[start : start + (MONTH if is_row else len(rejects.PREFIX))]
            last = max(block.rfind(b"\n" + prefix, start) + 1, start)
            end = block.index(b"\n", last) + 1
            yield prefix, block[start:end]
            start = end


def _append(file: Path, lines: bytes) -> None:
    with file.open("ab") as stream:
        stream.write(lines)
