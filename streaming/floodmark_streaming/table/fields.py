"""Cut lines into fields with the csv module.

People type two things that the csv module misreads: spaces round a quoted field, and a field that only
begins with a quote, such as `"New" it was not`. So each line is first rewritten as strict CSV.
"""

from __future__ import annotations

import csv
import re
from functools import lru_cache
from typing import Iterable, Iterator

from floodmark_streaming.lines import MAX_LINE, Lines, encode

SPACES = " "
"""As a delimiter: any run of spaces and tabs."""
PADDING = " \t\xa0\ufeff"
UNCLOSED = "\0"
"""`split` adds this to a field whose quote is not closed, so that it passes for no name and no time."""

ONE_LINE = "one line"
"""Quotes are CSV's, but a record ends with its line."""
CSV = "csv"
"""Quotes are CSV's and may hold line breaks. One that is not closed is a fault."""
ALWAYS = "always"
"""A record is read as CSV if a CSV writer could have written it, and otherwise as plain text."""
NEEDED = "needed"
"""Like ALWAYS, but only if the record needed its quotes: for a delimiter, a line break or a quote."""
NEVER = "never"
"""A quote is text."""
JSON_LINES = "json"
"""Each line is a JSON object, which `objects` reads."""

_WRAPPED = re.compile(r'\ufeff?"([^"]*(?:""[^"]*)*)" *')

# Decoding never gives these two characters. The second stands for NUL, which csv refuses before Python 3.11.
_ESCAPE, _NUL = "\ud800", "\ud801"
csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_LINE))


def split(line: str, delimiter: str) -> list[str]:
    """The fields of a record of one line, without their quotes and padding."""
    if '"' in line:
        line = line.strip(PADDING) if delimiter == SPACES else line
        strict = _quoted_fields(delimiter, one_line=True).sub(_mend_and_mark, line)
        fields = _parse([strict], delimiter) or [line]
    elif delimiter == SPACES:
        fields = list(filter(None, line.replace("\t", " ").split(" ")))
    else:
        fields = line.split(delimiter)
    return [field.strip(PADDING) for field in fields]


def read(line: str, rest: Lines, delimiter: str, quoting: str, width: int) -> list[str] | None:
    """The fields of the record that starts with `line`, or None if it has a quote that is not closed."""
    if quoting == ONE_LINE:
        return split(line, delimiter)
    if quoting == NEVER or '"' not in line:
        return line.split(delimiter)
    fields, more = _read_csv(line, rest, delimiter, width)
    if quoting == CSV:
        return fields
    if fields and _is_sound([line, *more], fields, width) and (quoting == ALWAYS or _needs_quotes(fields)):
        return fields
    rest.put_back(more)
    return line.split(delimiter)


def unwrapped(line: str) -> str:
    """A spreadsheet that holds each line in one cell saves it in quotes. Any other line stays as it is."""
    found = _WRAPPED.fullmatch(line)
    return found[1].replace('""', '"') if found else line


class Unwrapped(Lines):
    """The further lines of one record, in a file whose lines are each quoted whole."""

    def __init__(self, rest: Lines) -> None:
        self._rest = rest
        self._taken: list[str] = []

    def __next__(self) -> str:
        self._taken.append(next(self._rest))
        return unwrapped(self._taken[-1])

    def put_back(self, taken: list[str]) -> None:
        self._rest.put_back([self._taken.pop() for _ in taken][::-1])


def quoting_of_tabs(lines: list[str], width: int, header: bool) -> str:
    """What quotes mean in a file with tabs, which may be plain text or a spreadsheet's export."""
    rest = Lines(lines)
    plain = exported = False
    like_excel = []  # Excel quotes just the fields that hold a comma.
    for line in rest:
        fields, more = _read_csv(line, rest, "\t", width) if '"' in line else (line.split("\t"), [])
        if fields is None:
            continue  # An open quote is no evidence, because the sample may end inside the record.
        if _is_sound([line, *more], fields, width):
            written = line.split("\t")
            exported = exported or _needs_quotes(fields) or line.count('"') > 2
            like_excel += ["," in field and '"' in field for field in written if "," in field or '"' in field]
        elif '"' in line:
            plain = True
            rest.put_back(more)
    if plain:
        return NEEDED if exported else NEVER
    if exported or (len(like_excel) > (0 if header else 1) and all(like_excel)):
        return CSV if header and lines[0].startswith('"') else ALWAYS
    return NEEDED


def _read_csv(line: str, rest: Lines, delimiter: str, width: int) -> tuple[list[str] | None, list[str]]:
    """A record's fields and its further lines. If a quote is not closed, `rest` is left as it was."""
    mend = _quoted_fields(delimiter, one_line=False).sub
    more: list[str] = []

    def strict_lines() -> Iterator[str]:
        yield mend(_mend, line) + "\n"
        # csv asks for another line only inside quotes. Both limits keep a stray quote from costing much.
        size = closed = 0
        for following in rest:
            more.append(following)
            strict = mend(_mend, f'"{following}')
            if strict.startswith(_ESCAPE):
                return
            yield strict[1:] + "\n"
            size += len(encode(following)) + 1
            closed += following.count('""') * 2 < following.count('"')
            if size > MAX_LINE or closed > width:
                return

    fields = _parse(strict_lines(), delimiter)
    if fields is None or (more and "\n" in "".join(fields[width:])):
        rest.put_back(more)
        return None, []
    return fields, more


def _parse(strict: Iterable[str], delimiter: str) -> list[str] | None:
    lines = (line.replace("\0", _NUL) for line in strict)
    try:
        fields = next(csv.reader(lines, delimiter=delimiter, escapechar=_ESCAPE, strict=True))
    except csv.Error:
        return None
    return [field.replace(_NUL, "\0") for field in fields] if _NUL in "".join(fields) else fields


@lru_cache(maxsize=32)
def _quoted_fields(delimiter: str, *, one_line: bool) -> re.Pattern[str]:
    """Matches each field that holds a quote: in group 1 if it is properly quoted, otherwise in group 2."""
    spaces = one_line and delimiter == SPACES
    end = " \t" if spaces else re.escape(delimiter)
    padding = "" if spaces else f"[{PADDING.replace(delimiter, '')}]*"
    closing = '"' if one_line else r'(?:"|\Z)'
    quoted = f'{padding}("[^"]*(?:""[^"]*)*{closing}){padding}(?![^{end}])'
    return re.compile(f'(?<![^{end}])(?:{quoted}|([^{end}"]*"[^{end}]*))' + "|[ \t]+" * spaces)


def _mend(field: re.Match[str]) -> str:
    return field[1] or _ESCAPE + field[2]


def _mend_and_mark(field: re.Match[str]) -> str:
    if not field[2]:
        return field[1] or SPACES
    text = field[2].strip(PADDING)
    return _ESCAPE + text + (UNCLOSED if text.count('"') % 2 and '"' in (text[0], text[-1]) else "")


def _is_sound(lines: list[str], fields: list[str], width: int) -> bool:
    """A CSV writer may have written this record with tabs. It is not plain rows whose quotes pair up."""
    text = "\n".join(lines)
    stray = '"' in text and any(bare for _, bare in _quoted_fields("\t", one_line=False).findall(text))
    if stray or any(map(str.strip, fields[width:])):
        return False
    inside = sum(field.count("\t") for field in fields)
    if len(lines) > 1:
        of_a_row = min(2, width - 1)
        return inside < of_a_row or all(line.count("\t") < of_a_row for line in lines[1:])
    return not inside or (len(fields) >= width and sum(map(bool, fields)) > 1)


def _needs_quotes(fields: list[str]) -> bool:
    return any('"' in field or "\n" in field or "\t" in field for field in fields)
