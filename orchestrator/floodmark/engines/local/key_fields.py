"""Hadoop's KeyFieldBasedComparator and KeyFieldBasedPartitioner, whose options resemble those of `sort`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from floodmark.common.errors import SettingsError

_OPTION = re.compile(r"(?<!\S)-k\s*(\S+)")
_POSITIONS = re.compile(r"(\d+)(?:\.([1-9]\d*))?([nr]*)(?:,(\d+)(?:\.(\d+))?([nr]*))?")
_NUMBER = re.compile(rb"(-?)0*(\d*)(?:\.(\d*))?(.?)", re.DOTALL)
_REVERSED = str.maketrans({code: 0x9F - code for code in range(ord("!"), ord("~") + 1)})
_MISSING, _END = "!", "."
"""Both sort before any hex digit."""


@dataclass(frozen=True, slots=True)
class KeySpan:
    """One `-k`. Fields and bytes count from 1, and an end of 0 means the end of the key or of the field."""

    first_field: int = 1
    first_byte: int = 1
    last_field: int = 0
    last_byte: int = 0
    flags: str = ""

    def of(self, key: bytes, separator: bytes) -> bytes | None:
        """None if the key ends before the span starts."""
        fields = key.split(separator)
        start = _offset(fields, self.first_field) + self.first_byte - 1
        if self.first_field > len(fields) or start >= len(key):
            return None
        if not 0 < self.last_field <= len(fields):
            return key[start:]
        length = self.last_byte or len(fields[self.last_field - 1])
        return key[start : _offset(fields, self.last_field) + length]


def spans_of(options: str) -> list[KeySpan]:
    """Like Hadoop, this passes over any word but -k, -n, -r and -nr, even `-rn`."""
    flags = "".join(word[1:] for word in options.split() if word in ("-n", "-r", "-nr"))
    spans = []
    for positions in _OPTION.findall(options):
        if not (found := _POSITIONS.fullmatch(positions)):
            raise SettingsError(f"-k{positions} is not of the form -k2,2nr or -k1.3,1.5, in {options!r}.")
        span = KeySpan(int(found[1]), int(found[2] or 1), int(found[4] or 0), int(found[5] or 0))
        spans.append(replace(span, flags=found[3] + (found[6] or "") or flags))
    return spans or ([KeySpan(flags=flags)] if options else [])


def rank(key: bytes, spans: Sequence[KeySpan], separator: bytes) -> str:
    """Printable text with no space, which sorts in byte order as the comparator sorts the keys."""
    if not spans:
        return key.hex()
    ranks = []
    for span in spans:
        text = span.of(key, separator)
        code = _MISSING if text is None else _number(text) if "n" in span.flags else text.hex() + _END
        ranks.append(code.translate(_REVERSED) if "r" in span.flags else code)
    return "".join(ranks)


def hash_of(key: bytes, spans: Sequence[KeySpan], separator: bytes) -> int:
    """The partitioner goes through a Java string, which replaces bytes that are not UTF-8."""
    text = key.decode(errors="replace")
    if not spans:
        return java_hash(memoryview(text.encode("utf-16")).cast("H")[1:], 0)
    chosen = b"".join(span.of(text.encode(), separator) or b"" for span in spans)
    return java_hash(memoryview(chosen).cast("b"), 0)


def java_hash(units: Iterable[int], code: int) -> int:
    for unit in units:
        code = (31 * code + unit) & 0x7FFFFFFF
    return code


def _offset(fields: Sequence[bytes], field: int) -> int:
    return sum(len(each) + 1 for each in fields[: max(0, field - 1)])


def _number(text: bytes) -> str:
    """Hadoop reads a decimal number with no exponent, and lets the byte after it break a tie."""
    found = _NUMBER.match(text)
    assert found
    whole, fraction = found[2].decode(), (found[3] or b"").rstrip(b"0").decode()
    size = f"{len(whole):08x}{whole}{fraction}{_END}"
    signed = f"0{size.translate(_REVERSED)}" if found[1] and (whole or fraction) else f"1{size}"
    return signed + found[4].hex() + _END
