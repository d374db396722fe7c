"""File names on disk are bytes, and floodmark's paths are Unicode, whatever the locale.

A byte that is not UTF-8 becomes NUL and two hex digits. No real name holds a NUL, so nothing collides.
"""

import os
import re

_STRAY = re.compile("[\udc80-\udcff]")
_ESCAPED = re.compile(b"\0([89a-f][0-9a-f])")


def from_os(name: str) -> str:
    if name.isascii():
        return name
    text = os.fsencode(name).decode("utf-8", "surrogateescape")
    return _STRAY.sub(lambda stray: f"\0{ord(stray[0]) & 0xFF:02x}", text)


def to_os(path: str) -> str:
    if path.isascii() and "\0" not in path:
        return path
    raw = path.encode("utf-8", "surrogateescape")
    return os.fsdecode(_ESCAPED.sub(lambda escaped: bytes([int(escaped[1], 16)]), raw))
