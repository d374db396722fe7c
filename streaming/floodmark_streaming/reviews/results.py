"""The four result files, and the score by which products are ranked."""

from __future__ import annotations

import math

SUMMARY = "reviewSummary.csv"
COMMENTS = {name: f"{name}Review.tsv" for name in ("positive", "negative", "neutral")}
"""The file for each sentiment, in the order of the summary's counts."""

_Z = 1.959964


def score(positive: int, negative: int) -> float:
    """The lower bound of the 95% Wilson interval for the positive share."""
    if not positive:
        return 0.0
    decided = positive + negative
    spread = _Z * math.sqrt(positive * negative / decided + _Z * _Z / 4)
    return (positive + _Z * _Z / 2 - spread) / (decided + _Z * _Z)
