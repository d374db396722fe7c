"""Parquet has no integer of 128 bits, so a HUGEINT or UHUGEINT is written as a decimal or as text.

Stored rows always take text, which holds every value. A result takes a decimal for as long as its values fit,
since every sum of integers is a HUGEINT.
"""

import re

# Quoted names and an ENUM's values are matched too, so that nothing inside them is taken for a type.
_HUGE = re.compile(r""""[^"]*"|'[^']*'|\b(U?HUGEINT)(?=[,)\[]|$)""")


def as_text(kind: str) -> str:
    return _replaced(kind, "VARCHAR")


def as_decimal(kind: str) -> str:
    return _replaced(kind, "DECIMAL(38,0)")


def has_unsigned(kind: str) -> bool:
    return "UHUGEINT" in _HUGE.findall(kind)


def _replaced(kind: str, by: str) -> str:
    return _HUGE.sub(lambda found: by if found[1] else found[0], kind)
