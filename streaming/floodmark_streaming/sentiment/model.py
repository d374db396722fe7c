"""The weights file, and a comment's score by it.

After its first line, the file has a line `feature<TAB>weight` for each feature. A weight is a whole number
of thousandths, so that a sum is the same in any order and on any Python.
"""

from __future__ import annotations

import io
import math
import os
import pkgutil
import re
import sys
from typing import Callable, Iterable, Mapping, TextIO

from floodmark_streaming.sentiment.features import terms

SHIPPED = os.path.join(os.path.dirname(__file__), "weights.tsv")
FIRST_LINE = "# floodmark sentiment weights, format 1"
SCALE = 1000

_ROW = re.compile(r"([^\t]+)\t([-+]?[0-9]{1,9})")
_REMEDY = "Make one with `floodmark train`, or leave `model` out to use the shipped one."


def scorer(weights: Mapping[str, int]) -> Callable[[str], float]:
    """A comment's log odds of being positive. There is no bias, so one with no known feature gets 0."""
    # The same as looking up `features(comment)`, but a pair of interned terms is faster than a joined one.
    table: dict[object, int] = {
        tuple(map(sys.intern, feature.split(" "))) if " " in feature else sys.intern(feature): weight
        for feature, weight in weights.items()
    }
    weight_of = table.get

    def log_odds(comment: str) -> float:
        found = terms(comment)
        known = list(filter(None, map(weight_of, {*found, *zip(found, found[1:])})))
        return sum(known) / (SCALE * math.sqrt(len(known))) if known else 0.0

    return log_odds


def weights_text(weights: Mapping[str, int]) -> str:
    return FIRST_LINE + "\n" + "".join(f"{feature}\t{weights[feature]}\n" for feature in sorted(weights))


def read_weights(path: str) -> dict[str, int]:
    try:
        with _open(path) as file:
            if file.readline(200).strip() != FIRST_LINE:
                raise ValueError(f"its first line is not `{FIRST_LINE}`")
            return _parsed(file)
    except OSError as error:
        raise ValueError(f"Cannot read the model {path}: {error.strerror}. {_REMEDY}") from None
    except ValueError as error:
        cause = "it is not UTF-8 text" if isinstance(error, UnicodeError) else error
        raise ValueError(f"{path} is not a model: {cause}. {_REMEDY}") from None


def _open(path: str) -> TextIO:
    if path != SHIPPED:
        return open(path, encoding="utf-8-sig")
    # In a script that `floodmark scripts` wrote, the shipped weights lie inside a zip archive.
    return io.StringIO((pkgutil.get_data(__package__, os.path.basename(path)) or b"").decode())


def _parsed(lines: Iterable[str]) -> dict[str, int]:
    weights = {}
    for number, line in enumerate(map(str.strip, lines), 2):
        row = _ROW.fullmatch(line)
        if row:
            weights[row[1]] = int(row[2])
        elif line and not line.startswith("#"):
            raise ValueError(f"line {number} is not a feature, a tab and a whole number")
    if not weights:
        raise ValueError("it has no weights")
    return weights
