"""What a job makes of the start of a file."""

from dataclasses import dataclass

HEAD_BYTES = 64 * 1024


@dataclass(frozen=True, slots=True)
class Verdict:
    fault: str = ""
    """Why the file is plainly not this job's input, with the remedy."""
    blank: bool = False
    """The whole file holds no rows, at most a title and a header."""
    layout: str = ""
    splittable: bool = True
    knows_headers: bool = False
    """The job tells rows from headers, so a file that is not blank holds a row."""
    takes_ranges: bool = True
    """Later lines of this file can be read with `layout` alone. Otherwise its growth is redone."""
    header_lines: int = 0
    """The lines above the first row, if the job knows headers."""
