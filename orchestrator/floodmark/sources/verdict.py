"""What a job makes of the start of a file."""

import re
from dataclasses import dataclass

from floodmark.sources.compression import starts_compressed

HEAD_BYTES = 64 * 1024
_WIDE = re.compile(rb"\xff\xfe|\xfe\xff|\0{0,3}(?:[^\0]\0{1,3}){3}")
"""The start of UTF-16 or UTF-32: a byte order mark, or NULs between the letters."""
_NOT_LINES = {
    "a tar archive": rb"(?s).{257}ustar(?:\x0000|  \0)",
    "packed by `lzma` or `compress`": rb"\]\0\0..\xff{8}|\x1f\x9d",
    "packed by `lzip`, `lzop` or `bzip3`": rb"LZIP\x01|\x89LZO\0|BZ3v1\0",
    "packed by S2 or by snappy-java's own stream": rb"\xff\x06\0\0S2sTwO|\x82SNAPPY\0",
    "a 7z or RAR archive": rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07",
    "a SequenceFile": rb"SEQ[\x04-\x06]",
    "a Parquet file": rb"PAR1\x15",
    "an Avro file": rb"Obj\x01",
}


@dataclass(frozen=True, slots=True)
class Verdict:
    fault: str = ""
    """Why the file is plainly not this job's input, with the remedy."""
    passing: bool = False
    """The fault can end with no change to the file."""
    mismatch: bool = False
    """The fault is only that the file differs from the earlier ones, so it is held and not quarantined."""
    whole_only: bool = False
    """The file is not made of lines, so no piece of it can be read alone."""
    blank: bool = False
    """The whole file holds no rows, at most a title and a header."""
    layout: str = ""
    splittable: bool = True
    knows_headers: bool = False
    """The job tells rows from headers, so a file that is not blank holds a row."""
    takes_ranges: bool = True
    """Later lines of this file can be read with `layout` alone. Otherwise its growth is redone."""
    changes_layout: bool = False
    """A header below the top moves the columns, so one task gets the whole file, and no layout."""
    passed_over: tuple[tuple[str, str], ...] = ()
    """If the file is blank: the kind and the escaped text of each title and header."""
    header_lines: int = 0
    """The lines above the first row, if the job knows headers."""


def as_text(head: bytes, whole: bool) -> Verdict:
    """The verdict for a user's script, which alone knows its input.

    Any lines will do, and an empty one may count.
    """
    if starts_compressed(head):
        return Verdict(fault="it is compressed twice; unpack it once")
    if kind := next((kind for kind, start in _NOT_LINES.items() if re.match(start, head)), None):
        return Verdict(fault=f"it is {kind}; deliver it as lines of text")
    if _WIDE.match(head):
        return Verdict(fault='it looks like UTF-16 or UTF-32; set `encoding`, such as to "utf-16"')
    if head.startswith(b"PK\x03\x04"):
        remedy = "save a workbook as CSV, and end an archive's name in .zip"
        return Verdict(fault=f"it is a workbook or a zip archive; {remedy}")
    return Verdict(blank=whole and not head)
