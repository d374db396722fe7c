"""Whether a file writes its fractions with a point or with a comma. This needs no DuckDB."""

import re
from enum import StrEnum
from functools import cache

AMBIGUOUS = r"-?[1-9]\d{0,2}[.,]\d{3}"
"""`1.250` is a fraction in one convention, and a whole number in the other."""


class Convention(StrEnum):
    POINT = "."
    COMMA = ","
    LIKELY_POINT = "likely point"
    """The file's top shows neither. A point is decimal unless a value further down has a comma."""
    OPEN = "open"
    """The same for a file with semicolons, which are usual where the comma is decimal."""
    UNCLEAR = "unclear"
    """Such a file shows neither anywhere, or both. Only the values that speak for themselves can be read."""


def evidence(mark: str, delimiter: str) -> str:
    """A regular expression, for Python and for DuckDB, that finds a field in which `mark` must be decimal."""
    own, other = (re.escape(each) for each in (mark, ",."[mark == ","]))
    number = (
        rf"-?(?:\d+{own}(?:\d{{1,2}}|\d{{4,}})|(?:0|\d{{4,}}){own}\d+"
        rf"|[1-9]\d{{0,2}}(?:(?:[{other} ]\d{{3}})+{own}\d+|{other}\d{{3}}{other}\d{{3}}))"
    )
    edge = rf"\x{ord(delimiter):02x}" if delimiter.isascii() else delimiter
    field = f'"{number}"' if delimiter == "," == mark else f'"{number}"|{number}'
    if delimiter == "," != mark:
        field = rf'"{number}"|-?(?:\d+\.(?:\d{{1,2}}|\d{{4,}})|0\.\d+)'
    return f"(?m)(?:^|{edge}) *(?:{field}) *(?:{edge}|$)"


def of_top(top: str, delimiter: str) -> Convention:
    point, comma = (mark in top and bool(_compiled(mark, delimiter).search(top)) for mark in ".,")
    if point or comma:
        return decided(point, comma, delimiter)
    return Convention.OPEN if delimiter == ";" else Convention.LIKELY_POINT


def decided(point: bool, comma: bool, delimiter: str) -> Convention:
    """From the marks that a file has shown to be decimal."""
    if point != comma:
        return Convention.COMMA if comma else Convention.POINT
    return Convention.UNCLEAR if delimiter == ";" else Convention.POINT


@cache
def _compiled(mark: str, delimiter: str) -> re.Pattern[str]:
    return re.compile(evidence(mark, delimiter))
