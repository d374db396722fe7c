"""Ranges of text files as DuckDB reads them: one row for each line, with its range's slot.

DuckDB reads a local file where it lies if it can take every byte of it. Any other range is copied. In a copy,
a private character stands in for each byte that would stop DuckDB's reader.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import BinaryIO

from floodmark.engines import feed
from floodmark.engines.base import StreamingJob, Work
from floodmark.jobs.sql.connection import paths
from floodmark.jobs.sql.input.bad_lines import RejectedLines
from floodmark.jobs.sql.input.csv_records import LINE_BREAK
from floodmark.jobs.sql.session import Cursor
from floodmark.jobs.sql.spec import SqlSpec
from floodmark.jobs.sql.state import SLOT
from floodmark_streaming import lines, rejects

LINE = '"floodmark line"'
SMALL = 64 << 10
"""Below this many bytes, a file is copied sooner than DuckDB opens it."""
_BLOCK = 96 << 10
"""A block of this size stays in the cache while it is scanned."""
_STAND_INS = 0x10FE00
"""The stand-in for a byte is this code point plus the byte."""
GARBLED = r"[\x{10FE80}-\x{10FEFF}]"
_TO_STAND_INS = {1: _STAND_INS + 1} | {0xDC00 + byte: _STAND_INS + byte for byte in range(128, 256)}
_FROM_STAND_INS = {value: key for key, value in _TO_STAND_INS.items()} | {ord(LINE_BREAK): 10}
_UNREADABLE = re.compile("[\x01\udc80-\udcff]")


@dataclass
class ShareFiles:
    """What the readers of all formats share."""

    cursor: Cursor
    work: Work
    spec: SqlSpec
    bad: RejectedLines
    faults: dict[int, str] = field(default_factory=dict)
    """By slot, why a file is to be quarantined."""
    grown: set[int] = field(default_factory=set)
    """The slots of the files that grew while DuckDB read them where they lie."""
    made: ExitStack = field(default_factory=ExitStack)
    """Closing it deletes the copies, links and tables."""
    _serial: Iterator[int] = field(default_factory=count)

    def blocks(self, slot: int, longest: int = lines.MAX_LINE) -> Iterator[bytes]:
        """The range's whole lines, as UTF-8 with "\\n" line ends. Those that are too long are rejected."""
        reading = StreamingJob(mapper="", encoding=self.spec.options.encoding)
        for block in lines.whole_lines(feed.lines(reading, self.work, feed.whole(self.work, slot)), longest):
            self.work.check_deadline()
            if len(block) > longest and max(map(len, found := block.split(b"\n")[:-1])) > longest:
                for line in found:
                    if len(line) > longest:
                        self.bad.add(slot, rejects.TOO_LONG, line)
                block = b"".join(line + b"\n" for line in found if len(line) <= longest)
            yield block

    def link(self, slot: int) -> Path | None:
        """To a local file that is the range and no more. It keeps the file's name out of the SQL."""
        source = self.work.files[slot]
        file = self.work.input.local_path(source.path)
        if not (file and source.plain and not source.start and source.content is None) or slot in self.grown:
            return None
        if not (file.is_file() and file.stat().st_size == source.size):
            return None
        (link := self.new_file()).symlink_to(file.absolute())
        return link

    def copy(self, blocks: Iterable[bytes]) -> Path:
        with (file := self.new_file()).open("wb") as stream:
            stream.writelines(blocks)
        return file

    def table(self, rows: str) -> str:
        """Returns the name of a table of these rows."""
        called = f"floodmark_rows_{next(self._serial)}"
        self.cursor.rows(f"CREATE TEMP TABLE {called} AS {rows}")
        self.made.callback(self.cursor.connection.execute, f"DROP TABLE {called}")
        return called

    def new_file(self) -> Path:
        file = self.work.scratch / f"input_{next(self._serial)}"
        self.made.callback(file.unlink, missing_ok=True)
        return file


class Lines:
    def __init__(self, files: ShareFiles) -> None:
        self._files = files
        self._links: dict[bool, dict[int, Path]] = {False: {}, True: {}}
        """By whether their first line is a header, and then by slot."""
        self._copy: BinaryIO | None = None
        self.last: dict[int, bytes] = {}
        """By slot, the last line that is not blank."""
        self.longest = lines.MAX_LINE
        self.has_quotes = self.has_stand_ins = False
        self.is_ascii = True

    def link(self, slot: int, header: bool = False, is_plain: Callable[[bytes], bool] = bool) -> bool:
        """Let DuckDB read the file where it lies, if it can, and if `is_plain` accepts all its blocks."""
        files = self._files
        if files.work.files[slot].span < SMALL or files.spec.options.encoding != "utf-8":
            return False
        if (link := files.link(slot)) is None:
            return False
        with link.open("rb") as stream:
            while block := stream.read(_BLOCK):
                block += stream.readline(lines.MAX_LINE // 4)
                is_whole = block.endswith(b"\n") or not stream.peek(1)
                if not is_whole or b"\r" in block or self._note(slot, block) or not is_plain(block):
                    return False
                files.work.check_deadline()
        self._links[header][slot] = link
        return True

    def add(self, slot: int, blocks: Iterable[bytes]) -> None:
        """Takes whole lines."""
        if self._copy is None:
            self._copy = self._files.made.enter_context(self._files.new_file().open("wb"))
        start = b"%d\x01" % slot
        for block in filter(None, blocks):
            if self._note(slot, block):
                self.has_stand_ins, self.is_ascii = True, False
                block = _UNREADABLE.sub(
                    lambda found: found[0].translate(_TO_STAND_INS), lines.decode(block)
                ).encode()
            self.has_stand_ins |= not self.is_ascii and LINE_BREAK.encode() in block
            self.longest = max(self.longest, 4 * len(block))
            self._copy.writelines((start, block[:-1].replace(b"\n", b"\n" + start), b"\n"))

    def _note(self, slot: int, block: bytes) -> bool:
        """Returns whether the block needs stand-ins."""
        self.has_quotes = self.has_quotes or b'"' in block
        end = len(block) - (len(tail := block[-4096:]) - len(tail.rstrip(b"\n \t,;|")))
        if end:
            stop = block.find(b"\n", end)
            self.last[slot] = block[block.rfind(b"\n", 0, end) + 1 : stop if stop >= 0 else None]
        is_ascii = block.isascii()
        self.is_ascii &= is_ascii
        return b"\x01" in block or not (is_ascii or _is_utf8(block))

    @property
    def sql(self) -> str:
        """A query that gives SLOT and LINE."""
        selects = [
            f"SELECT {_slot_among(list(links))} AS {SLOT}, {LINE} "
            f"FROM {self._reader(links.values(), header=header)}"
            for header, links in self._links.items()
            if links
        ]
        if self._copy:
            self._copy.flush()
            slot = f"{SLOT}: 'INTEGER', "
            selects.append(f"FROM {self._reader([Path(self._copy.name)], slot)}")
        selects = selects or [f"SELECT 0 AS {SLOT}, NULL::VARCHAR AS {LINE}"]
        return f"FROM ({' UNION ALL '.join(selects)}) WHERE {LINE} IS NOT NULL"

    def _reader(self, files: Iterable[Path], before: str = "", *, header: bool = False) -> str:
        """DuckDB's reader, with nothing left for it to guess."""
        return (
            f"read_csv({paths(files)}, columns = {{{before}{LINE}: 'VARCHAR'}}, delim = chr(1), quote = '', "
            f"escape = '', header = {header}, auto_detect = false, hive_partitioning = false, "
            f"compression = 'none', max_line_size = {self.longest}, buffer_size = {2 * self.longest})"
        )

    def grown(self) -> set[int]:
        """The slots of the files that DuckDB may have read beyond their range's end."""
        sources = self._files.work.files
        return {
            slot
            for links in self._links.values()
            for slot, link in links.items()
            if not (link.exists() and link.stat().st_size == sources[slot].size)
        }


def restored(line: str) -> str:
    """Without its stand-ins."""
    return line if line.isascii() else line.translate(_FROM_STAND_INS)


def without_stand_ins(value: str) -> str:
    """SQL for a value that has no GARBLED character."""
    return f"replace(replace({value}, chr({_STAND_INS + 10}), chr(10)), chr({_STAND_INS + 1}), chr(1))"


def _slot_among(slots: list[int]) -> str:
    """SQL for the slot of the file that a line is from. A sum is quicker than a look-up."""
    if slots == list(range(slots[0], slots[0] + len(slots))):
        return f"file_index::INTEGER + {slots[0]}"
    return f"{slots}[file_index::INTEGER + 1]"


def _is_utf8(block: bytes) -> bool:
    try:
        block.decode()
    except UnicodeDecodeError:
        return False
    return True
