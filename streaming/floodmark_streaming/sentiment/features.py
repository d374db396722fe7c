"""A comment as the features that training and scoring share. A change here needs new weights."""

from __future__ import annotations

from floodmark_streaming.sentiment import lexicon
from floodmark_streaming.sentiment.negation import marked
from floodmark_streaming.sentiment.spelling import respelt
from floodmark_streaming.sentiment.tokens import STOP, tokeniser

tokens = tokeniser(respelt)

_SIGNS = {**dict.fromkeys(lexicon.POSITIVE, 1), **dict.fromkeys(lexicon.NEGATIVE, -1)}


def terms(comment: str) -> list[str]:
    """The comment's tokens, respelt, and marked where they are negated."""
    return marked(tokens(comment), _SIGNS)


def features(comment: str) -> set[str]:
    """Each term, and each pair of neighbours in a clause."""
    found = terms(comment)
    return {feature for feature in (*found, *map(" ".join, zip(found, found[1:]))) if STOP not in feature}
