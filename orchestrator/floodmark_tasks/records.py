"""The keys and values in the lines of a user's job, and what is done to them after the job."""

from __future__ import annotations

import re
import sys
from typing import TYPE_CHECKING, Any, Iterable, Iterator, NamedTuple, Sequence

from floodmark_streaming.lines import tabs_and_newlines, whole_lines

if TYPE_CHECKING:
    from floodmark_tasks.task import Task

_LONE_CR = re.compile(rb"\r[^\n]")


class KeyFields(NamedTuple):
    """A line's key is its first `keys` fields. A line that has no more is all key."""

    separator: bytes = b"\t"
    keys: int = 1

    def split(self, line: bytes) -> tuple[bytes, bytes]:
        *key, value = line.split(self.separator, self.keys)
        return (self.separator.join(key), value) if len(key) == self.keys else (line, b"")


class Rejoin(NamedTuple):
    """Hadoop cuts each line of a job's output into key and value, and writes them with its own separator."""

    fields: KeyFields
    separator: bytes

    def apply(self, block: bytes) -> bytes:
        """Unlike Hadoop, this ends no line with a separator for want of a value."""
        old = self.fields.separator
        if old == self.separator and old + b"\n" not in block:
            return block
        pairs = map(self.fields.split, block.split(b"\n")[:-1])
        lines = [key + self.separator + value if value else _without(old, key) for key, value in pairs]
        return b"\n".join([*lines, b""])


def with_tabs(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Give each line that has no tab one at its end, since a reducer always gets `key<TAB>value`."""
    has_tab = False  # Whether the line that the last block left unfinished has one.
    for block in blocks:
        marks = (b"\t" if has_tab else b"\n") + tabs_and_newlines(block)
        if b"\n\n" not in marks:
            yield block
        elif b"\t" not in marks:
            yield block.replace(b"\n", b"\t\n")
        else:
            *lines, rest = ((b"\t" if has_tab else b"") + block).split(b"\n")
            tabbed = (line if b"\t" in line else line + b"\t" for line in lines)
            yield b"\n".join([*tabbed, rest])[has_tab:]
        has_tab = marks.endswith(b"\t")


class WrittenFields:
    """A command's output, of which it notes whether putting its line ends in order would corrupt it."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks = blocks
        self._last = b"\n"
        self._has_nul = self._has_lone_cr = False

    def __iter__(self) -> Iterator[bytes]:
        for block in self._blocks:
            self._has_nul |= b"\0" in block
            if not self._has_lone_cr and (self._last == b"\r" or b"\r" in block):
                self._has_lone_cr = bool(_LONE_CR.search(self._last + block))
            self._last = block[-1:]
            yield block

    @property
    def is_binary(self) -> bool:
        return self._has_nul and (self._has_lone_cr or self._last != b"\n")


def _without(ending: bytes, text: bytes) -> bytes:
    return text[: len(text) - len(ending)] if text.endswith(ending) else text


def rejoin(blocks: Iterable[bytes], steps: Sequence[Rejoin]) -> Iterator[bytes]:
    lines = whole_lines(blocks, sys.maxsize)
    for step in steps:
        lines = map(step.apply, lines)
    return lines


def rejoin_input(task: Task, steps: list[list[Any]]) -> None:
    """On a node, for one large part. The separators are given in hexadecimal."""
    given = [Rejoin(KeyFields(bytes.fromhex(old), keys), bytes.fromhex(new)) for old, keys, new in steps]
    task.write("part", rejoin(task.read(task.inputs[0]), given))
