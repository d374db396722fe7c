#!/usr/bin/env python3
"""The local engine's stand-in for Hadoop's reducer `aggregate`. It is shipped and run like a user's script.

Input    LongValueSum:apple<TAB>2       sorted by key
Output   apple<TAB>5

With --combine it writes fewer lines of the form that it reads. It may then run on a node, with Python 3.8.
"""

from __future__ import annotations

import math
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import reduce
from itertools import groupby
from operator import add


def long(text: str) -> int:
    if not re.fullmatch(r"[+-]?\d+", text) or not -(2**63) <= int(text) < 2**63:
        raise ValueError(f"{text!r} is not a whole number of 64 bits")
    return int(text)


def double(number: float) -> str:
    """As Java prints it."""
    if not math.isfinite(number):
        return repr(number).replace("inf", "Infinity").replace("nan", "NaN")
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    digits, _, exponent = f"{Decimal(repr(number)).normalize():e}".partition("e")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"


def counted(values: Iterator[str]) -> Counter[str]:
    seen: Counter[str] = Counter()
    for value in values:
        name, tab, times = value.rpartition("\t")
        seen[name if tab else value] += long(times) if tab else 1
    return seen


def histogram(values: Iterator[str]) -> str:
    """The number of distinct values, then the least, median, greatest, mean and deviation of their counts."""
    counts = sorted(counted(values).values())
    mean = sum(counts) / len(counts)
    deviation = math.sqrt(reduce(add, ((count - mean) ** 2 for count in counts)) / len(counts))
    figures = (len(counts), counts[0], counts[len(counts) // 2], counts[-1], double(mean), double(deviation))
    return "\t".join(map(str, figures))


def java_order(text: str) -> bytes:
    return text.encode("utf-16-be")


AGGREGATORS: dict[str, Callable[[Iterator[str]], object]] = {
    "LongValueSum": lambda values: (sum(map(long, values)) + 2**63) % 2**64 - 2**63,
    "LongValueMax": lambda values: max(map(long, values)),
    "LongValueMin": lambda values: min(map(long, values)),
    "DoubleValueSum": lambda values: double(reduce(add, map(float, values), 0.0)),
    "StringValueMax": lambda values: max(values, key=java_order),
    "StringValueMin": lambda values: min(values, key=java_order),
    "UniqValueCount": lambda values: len(set(values)),
    "ValueHistogram": histogram,
}


def combined(kind: str, values: Iterator[str], aggregator: Callable[[Iterator[str]], object]) -> list[object]:
    if kind == "uniqvaluecount":
        return list(set(values))
    if kind == "valuehistogram":
        return [f"{name}\t{times}" for name, times in counted(values).items()]
    return [aggregator(values)]


def main(combines: bool) -> None:
    by_name = {name.lower(): aggregator for name, aggregator in AGGREGATORS.items()}
    records = (line[:-1].decode(errors="replace").partition("\t") for line in sys.stdin.buffer)
    for key, group in groupby(records, lambda record: record[0]):
        kind, colon, name = key.partition(":")
        if not colon or kind.lower() not in by_name:
            sys.exit(
                f"The key {key[:200]!r} must start with one of these and a colon: {', '.join(AGGREGATORS)}."
            )
        values, aggregator = (record[2] for record in group), by_name[kind.lower()]
        try:
            results = combined(kind.lower(), values, aggregator) if combines else [aggregator(values)]
        except ValueError as error:
            sys.exit(f"For the key {key[:200]!r}: {str(error)[:200]}.")
        sys.stdout.buffer.writelines(f"{key if combines else name}\t{each}\n".encode() for each in results)


if __name__ == "__main__":
    main("--combine" in sys.argv)
