"""Fit the regression.

A feature's weight is the sum of a part of its own and of parts that it shares: with the words of its kind in
the lexicon, with the words of its stem and, if it is negated, with the plain word.
So `superb` and `not superb` get a weight though no row holds them.
The parts are added up here, and scoring sees one weight for each feature.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from floodmark.common.errors import FloodmarkError
from floodmark.jobs.reviews.training.labelled import Row
from floodmark_streaming.sentiment import lexicon
from floodmark_streaming.sentiment.features import features, tokens
from floodmark_streaming.sentiment.model import SCALE
from floodmark_streaming.sentiment.negation import NEGATORS, TURNED, is_emoji

MOST_WEIGHTS = 40_000
LONGEST_FEATURE = 40
# Chosen by leaving one source out: see docs/model-card.md.
C = 4.0
PAIR_SHARE = 0.7
NEGATED_SHARE = -0.6
STEM_SHARE = 0.7
MILD = 0.6

# A verdict must not favour a maker or a shop for what other people wrote about it.
_BRAND = re.compile(
    r"\b(acer|alcatel|amazon|apple|asus|blackberry|blu|canon|ebay|epson|flipkart|fuji|galaxy|google|hp|htc"
    r"|huawei|iphones?|kodak|lenovo|lexmark|lg|lumia|microsoft|moto|motorola|nikon|nokia|olympus|oneplus|oppo"
    r"|panasonic|realme|redmi|samsung|sanyo|sony|vivo|xiaomi|zte)\b"
)


@dataclass(frozen=True)
class Corpus:
    rows: Sequence[Row]
    weight: float = 1.0
    """What one of its rows counts for."""


def fit(sources: Sequence[Corpus]) -> dict[str, int]:
    """Each feature's weight, in thousandths."""
    rows = [row for source in sources for row in source.rows]
    labels = np.array([row.positive for row in rows])
    if len(set(labels)) < 2:
        raise FloodmarkError("Training needs both positive and negative rows. Add some of the missing kind.")
    importance = np.array([source.weight for source in sources for _ in source.rows], float)
    for side in (labels, ~labels):
        importance[side] *= sum(s.weight * len(s.rows) for s in sources) / 2 / importance[side].sum()

    found = [features(row.comment) for row in rows]
    seen = Counter(feature for row in found for feature in row if len(feature) <= LONGEST_FEATURE)
    seen = Counter({feature: rows for feature, rows in seen.items() if not _BRAND.search(feature)})
    if not seen:
        raise FloodmarkError("The comments hold no words. Check that they are in the file's text column.")
    listed = _listed()
    names = {*seen, *listed}
    names |= {
        _negated(name) for name in names if _can_be_negated(name) and (" " not in name or name in listed)
    }

    weights = _solve(sorted(names), found, labels, importance, listed)
    if len(weights) > MOST_WEIGHTS:

        def worth(name: str) -> tuple[bool, float]:
            return _plain(name) in listed, abs(weights[name]) * (seen[name] + 0.5) ** 0.5

        kept = sorted(weights, key=worth, reverse=True)[:MOST_WEIGHTS]
        weights = _solve(sorted(kept), found, labels, importance, listed)
    if not weights:
        raise FloodmarkError("No word tells the positive rows from the negative ones. Check the labels.")
    return weights


def _solve(
    names: list[str], found: list[set[str]], labels: Any, importance: Any, listed: dict[str, float]
) -> dict[str, int]:
    presence = CountVectorizer(analyzer=list, vocabulary=names).transform(found)
    parts = DictVectorizer().fit_transform([_parts(name, listed) for name in names])
    model = LogisticRegression(C=C, fit_intercept=False, tol=1e-7, max_iter=1000)
    model.fit(normalize(presence) @ parts, labels, importance)
    weights = (round(weight * SCALE) for weight in parts @ model.coef_[0])
    return {name: weight for name, weight in zip(names, weights, strict=True) if weight}


def _parts(name: str, listed: dict[str, float]) -> dict[str, float]:
    """The coefficients that make up a feature's weight, and its share of each."""
    parts = {name: PAIR_SHARE if " " in name else 1.0}
    plain = _plain(name)
    negated = name != plain and name == _negated(plain)
    share = NEGATED_SHARE if negated else 1.0
    if negated and " " not in name:
        parts[plain] = share
    if " " not in name and len(plain) >= 4:
        parts["(stem) " + re.sub("(ing|ed|es|s|e|ly|y)$", "", plain)] = share * STEM_SHARE
    if plain in listed and (negated or name == plain):
        parts["(listed)"] = share * listed[plain]
        parts[f"(listed {listed[plain]} {negated})"] = 0.5
    return parts


def _listed() -> dict[str, float]:
    """The lexicon's entries that are one feature, each with its strength."""
    kinds = (
        (lexicon.PRAISE, MILD),
        (lexicon.STRONG_PRAISE, 1.0),
        (lexicon.COMPLAINT, -MILD),
        (lexicon.STRONG_COMPLAINT, -1.0),
    )
    spelt = ((list(tokens(entry)), strength) for entries, strength in kinds for entry in entries)
    return {
        " ".join(words): strength for words, strength in spelt if len(words) <= 2 and not NEGATORS & {*words}
    }


def _can_be_negated(name: str) -> bool:
    return TURNED not in name and name not in NEGATORS and not is_emoji(name)


def _negated(name: str) -> str:
    return " ".join(TURNED + word for word in name.split())


def _plain(name: str) -> str:
    return name.replace(TURNED, "")
