"""Hold the user's `merge` against the job's output for all the same lines at once."""

import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

from floodmark.jobs.base import Totals
from floodmark.run.totals import add_up

REMEDY = "Leave `merge` out, so that the reducer runs over all batches, or keep sums and counts in its lines."

_DECIMAL = re.compile(rb"(-?\d+\.\d+(?:[eE][-+]?\d+)?)")
_SHOWN = 80


def difference(
    totals: Totals,
    steps: Mapping[str, Sequence[Path]],
    at_once: Mapping[str, Path],
    new_folder: Callable[[], Path],
) -> str:
    """The first line in which they differ, in words. Both hold partial results, by partition."""
    for name in sorted({*steps, *at_once}):
        total = add_up(totals, steps.get(name, ()), new_folder() / name)
        with total.open("rb") as merged, open(at_once.get(name, os.devnull), "rb") as whole:
            for one, other in zip_longest(merged, whole, fillvalue=b""):
                if one != other and not _only_rounded(one, other):
                    return f"`merge` gives {_shown(one)} in steps, and the job gives {_shown(other)} at once"
    return ""


def _only_rounded(one: bytes, other: bytes) -> bool:
    """The last digits of a sum of fractions depend on the order in which it is taken."""
    ones, others = _DECIMAL.split(one), _DECIMAL.split(other)
    pairs = zip(ones[1::2], others[1::2], strict=True)
    return ones[::2] == others[::2] and all(math.isclose(float(a), float(b)) for a, b in pairs)


def _shown(line: bytes) -> str:
    return repr(line.decode(errors="replace").removesuffix("\n")[:_SHOWN]) if line else "no more lines"
