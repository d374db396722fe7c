"""The options `delimiter` and `encoding`, which every job that reads rows has, and options as flags."""

from __future__ import annotations

from typing import Iterable, Mapping

_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


def delimiters(option: str | None, usual: str) -> str:
    """The one delimiter that the option gives or names, or else the usual ones."""
    return usual if option is None else _NAMED.get(option.lower(), option)


def flags_of(values: Mapping[str, object], defaults: Iterable[object]) -> list[str]:
    """A flag for each value that is not its default. A job's fingerprint depends on their spelling."""
    return [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for (name, value), default in zip(values.items(), defaults)
        if value != default
    ]


def check_dialect(delimiter: str | None, encoding: str) -> None:
    """Raise ValueError, with the remedy, for values that cannot work."""
    mark = delimiters(delimiter, ",")
    if len(mark) != 1 or mark in '"\r\n\0' or mark.isalnum():
        raise ValueError(
            "`delimiter` takes one character that is no letter, digit, quote or line end, "
            f"or the word tab or space; found {delimiter!r}."
        )
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise ValueError(
            f"Unknown `encoding` {encoding!r}. Use a name such as utf-8, cp1252 or utf-16."
        ) from None
