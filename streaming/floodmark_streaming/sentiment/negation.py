"""Which tokens a word such as `not` negates."""

from __future__ import annotations

from typing import Iterable, Mapping

from floodmark_streaming.sentiment.tokens import STOP

TURNED = "~"
NEGATORS = frozenset({"not", "no", "never", "without", "nothing", "hardly", "barely", "neither", "nor"})
REACH = 3

_ENDS = frozenset({STOP, "but", "however", "though", "although", "except", "only", "doubt"})


def marked(tokens: Iterable[str], signs: Mapping[str, int]) -> list[str]:
    """The tokens, with `~` before the three that follow a negator.

    Negation ends sooner at the end of a clause, at an emoji, or where praise and complaint change places:
    people write `not good worst phone` with no comma. `signs` is 1 for praise and -1 for a complaint.
    """
    result = []
    left = last_sign = 0
    for token in tokens:
        if token in NEGATORS:
            left, last_sign = REACH, 0
        elif left:
            sign = signs.get(token, 0)
            if token in _ENDS or sign * last_sign < 0 or is_emoji(token):
                left = 0
            else:
                left, last_sign, token = left - 1, sign or last_sign, TURNED + token
        result.append(token)
    return result


def is_emoji(token: str) -> bool:
    return "\u2600" <= token < "\u3000" or token >= "\U0001f300"
