"""A flat Pig schema, and which values Pig would load into it unharmed."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from floodmark.common.errors import SettingsError
from floodmark.common.validation import unknown

_COLUMN = re.compile(r"\s*([A-Za-z]\w*)\s*(?::\s*(\w+)\s*)?", re.ASCII)
_INTEGER = r"[+-]?[0-9]{1,1000}"
_DECIMAL = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,4})?"
_TIME = r"\d{4}-\d\d-\d\d(?:T\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?)?"
_PLAIN_DECIMAL = r"-?[0-9]{1,18}(?:\.[0-9]{1,18})?"


@dataclass(frozen=True)
class _Type:
    pattern: str
    usual: str
    """Matches only values that need no closer look."""
    in_range: Callable[[str], bool] = lambda text: True


def _is_time(text: str) -> bool:
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return False
    return True


_TEXT = ("chararray", "bytearray")
_TYPES = {
    "int": _Type(_INTEGER, "-?[0-9]{1,9}", lambda text: -(2**31) <= int(text) < 2**31),
    "long": _Type(_INTEGER, "-?[0-9]{1,18}", lambda text: -(2**63) <= int(text) < 2**63),
    "biginteger": _Type(_INTEGER, "-?[0-9]{1,1000}"),
    "float": _Type(_DECIMAL, _PLAIN_DECIMAL, lambda text: abs(float(text)) < 3.4e38),
    "double": _Type(_DECIMAL, _PLAIN_DECIMAL, lambda text: math.isfinite(float(text))),
    "bigdecimal": _Type(_DECIMAL, _PLAIN_DECIMAL),
    "boolean": _Type("(?i:true|false)", "true|false"),
    "datetime": _Type(_TIME, "(?!)", _is_time),
}


@dataclass(frozen=True)
class LoadColumn:
    name: str
    type: str

    @property
    def is_text(self) -> bool:
        return self.type in _TEXT

    def holds(self, value: str) -> bool:
        """An empty value is Pig's null, which every type holds."""
        if self.is_text or not value:
            return True
        kind = _TYPES[self.type]
        return re.fullmatch(kind.pattern, value) is not None and kind.in_range(value)

    def cleaned(self, value: str) -> str:
        """Spreadsheets and data frames write the whole number 5 as 5.0."""
        whole = not self.is_text and _TYPES[self.type].pattern == _INTEGER
        return re.sub(r"(?<=[0-9])\.0+$", "", value) if whole else value

    def usual(self, delimiter: str) -> str:
        """A pattern for values that are not empty, and need neither checking nor cleaning."""
        if self.is_text:
            other = rf"{re.escape(delimiter)}\n\x00\udc80-\udcff"
            return rf'[^{other}"\s\ufeff][^{other}]*+(?<![\s\ufeff])'
        return f"(?:{_TYPES[self.type].usual})"


def read_schema(text: str) -> Sequence[LoadColumn]:
    columns: list[LoadColumn] = []
    for item in text.strip().removeprefix("(").removesuffix(")").split(","):
        match = _COLUMN.fullmatch(item)
        if not match:
            raise SettingsError(
                f'options: cannot read {item.strip()!r} in `schema`. Write it like "id:long, name:chararray".'
            )
        column = LoadColumn(match[1], (match[2] or "bytearray").lower())
        if not column.is_text and column.type not in _TYPES:
            raise SettingsError(f"options: `schema`: {unknown('type', column.type, [*_TEXT, *_TYPES])}")
        if any(column.name == other.name for other in columns):
            raise SettingsError(f"options: `schema` has two columns named {column.name!r}. Rename one.")
        columns.append(column)
    return columns
