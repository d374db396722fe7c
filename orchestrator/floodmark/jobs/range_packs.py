"""The pack in which a built-in Streaming job keeps what each range of a group added.

A pack is lines of text, and names each range by its slot. It starts with `!;<slot><TAB><reason>` for each
bad line, title and header. The rest is the job's own:

- `interactions`: the mapper's records `#;<slot><TAB>…`, which `floodmark_streaming.interactions.by_file`
  describes. They hold all counts, so the partials can be made from them alone.
- `reviews`: a slot on each line, one for each line of the group's partial and in the same order.

A group of one range has no pack. Like a partial, a pack is stored compressed.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import IO

from floodmark.engines.base import Counters, Work
from floodmark_streaming import frames, rejects


def mapper_environment(work: Work) -> Mapping[str, str]:
    """Asks the mapper to say what each range added, if there are several."""
    return {frames.BY_FILE: "1" if len(work.files) > 1 else ""}


class PackTrimmer:
    """Copies the part of a pack that belongs to some slots, and counts their lines as the mapper does."""

    def __init__(self, old: IO[bytes], new: IO[bytes], slots: Collection[int]) -> None:
        self._old = old
        self._new = new
        self._slots = slots
        self._counted = 0
        self._bad = Counter[str]()

    def own_lines(self) -> Iterator[bytes]:
        """The job's own lines, of all slots. Those of bad lines are dealt with on the way."""
        for line in self._old:
            if not line.startswith(rejects.PREFIX):
                yield line
            elif self.stays(line):
                self._bad[line[:-1].partition(b"\t")[2].decode()] += 1
                self._new.write(line)

    def stays(self, line: bytes) -> bool:
        return int(line.partition(b"\t")[0].rpartition(b";")[2]) in self._slots

    def keep(self, line: bytes, counted: int) -> None:
        """`counted` is the number of input lines that this line stands for."""
        self._new.write(line)
        self._counted += counted

    @property
    def counters(self) -> Counters:
        bad = dict(self._bad)
        headings = bad.pop(rejects.TITLE, 0) + bad.pop(rejects.HEADER, 0)
        lines = {"counted": self._counted} | ({rejects.PASSED_OVER: headings} if headings else {})
        return {"lines": lines} | ({"bad lines": bad} if bad else {})
