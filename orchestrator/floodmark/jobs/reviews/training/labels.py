"""What a label says: a word, stars, or a number whose meaning depends on the others in its file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_WORDS = {
    **dict.fromkeys(("pos", "positive", "good", "true", "yes"), True),
    **dict.fromkeys(("neg", "negative", "bad", "false", "no"), False),
    **dict.fromkeys(("neu", "neutral", "mixed"), None),
}
_NUMBER = re.compile(r"([-+]?[0-5](?:[.,][0-9]+)?)((?: ?/ ?5| out of 5)?(?: ?stars?| ?[★*])?)")


@dataclass(frozen=True)
class Label:
    positive: bool | None
    number: float | None = None
    """A bare number. 1 is the best of 0 and 1, and the worst of five stars."""


def label_in(cell: str) -> Label | None:
    """None if the cell is no label."""
    cell = cell.lower().strip('" ').replace("\ufe0f", "").replace("\u2212", "-")
    if cell in _WORDS:
        return Label(_WORDS[cell])
    if re.fullmatch("[★⭐]{1,5}☆{0,4}", cell):
        return Label(_side_of_stars(len(cell.rstrip("☆"))))
    match = _NUMBER.fullmatch(cell)
    if not match:
        return None
    number = float(match[1].replace(",", "."))
    return Label(_side_of_stars(number)) if match[2] else Label(None, number)


def sides(labels: Sequence[Label]) -> list[bool | None]:
    """Whether each is positive. None is neutral."""
    numbers = {label.number for label in labels if label.number is not None}
    if not numbers:
        return [label.positive for label in labels]
    if numbers <= {-1, 0, 1} and numbers != {1}:
        meaning = {-1.0: False, 0.0: None if -1 in numbers else False, 1.0: True}
    elif min(numbers) >= 1 and 4 <= max(numbers) <= 5:
        meaning = {number: _side_of_stars(number) for number in numbers}
    else:
        shown = ", ".join(f"{number:g}" for number in sorted(numbers)[:10])
        raise ValueError(
            f"cannot tell which of its labels ({shown}) are positive. "
            "Use pos and neg, 1 and 0, or stars written as `2 stars`."
        )
    return [label.positive if label.number is None else meaning[label.number] for label in labels]


def _side_of_stars(stars: float) -> bool | None:
    return True if stars >= 4 else False if stars <= 2 else None
