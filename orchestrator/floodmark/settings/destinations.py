"""The entries of `export`. One may hold a password, so no message here repeats it."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from floodmark.common.errors import SettingsError

DELTA = "delta:"
_RELATIVE_SQLITE = re.compile(r"(sqlite(?:\+\w+)?:///)(?![/:?]|\$\{|file:|$)(.*)", re.DOTALL)


class Destination(Struct, frozen=True, forbid_unknown_fields=True):
    to: str
    wide: bool = False
    table: str = ""
    prefix: str = ""
    name: str = ""
    escape_formulas: bool = True


def anchored_destinations(value: object, base: Path) -> list[object]:
    """Each entry as a table, with a relative path started at `base`."""
    entries = [_as_table(entry) for entry in (value if isinstance(value, list | tuple) else [value])]
    return [
        {**entry, "to": anchored_target(entry["to"], base)}
        if isinstance(entry, Mapping) and isinstance(entry.get("to"), str | os.PathLike)
        else entry
        for entry in entries
    ]


def anchored_target(target: str | os.PathLike[str], base: Path) -> str:
    text = os.fspath(target)
    if text.startswith(DELTA):
        place = text.removeprefix(DELTA)
        return DELTA + (place and anchored_target(place, base))
    if sqlite := _RELATIVE_SQLITE.fullmatch(text):
        folder = str(base.absolute()).replace("%", "%25").replace("?", "%3F")
        return sqlite[1] + os.path.join(folder, os.path.expanduser(sqlite[2]))
    if ":/" in text or text.startswith("${"):
        return text
    return os.path.join(base.absolute(), os.path.expanduser(text))


def _as_table(entry: object) -> object:
    if isinstance(entry, str) and entry.lstrip().startswith("{"):
        try:
            return tomllib.loads(f"entry = {entry}")["entry"]
        except tomllib.TOMLDecodeError as error:
            raise SettingsError(
                f'`export`: this is not a TOML table such as {{ to = "calls.csv", wide = true }}: {error}'
            ) from None
    return {"to": entry} if isinstance(entry, str | os.PathLike) else entry
