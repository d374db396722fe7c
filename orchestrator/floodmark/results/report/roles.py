"""What each column of a table is, so that a chart shows no key and adds up no rate.

A query says so itself. For any other column there are only its name and the rows to go by.
"""

import re
from collections.abc import Sequence
from typing import Any

from floodmark.jobs.tables import Role, Row

_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|%")
_BY_NAME = {
    Role.LEAST: r"\b(min|minimum|least|lowest)\b",
    Role.GREATEST: r"\b(max|maximum|greatest|highest|peak)\b",
    Role.LEVEL: r"%|\b(rate|ratio|pct|percent|percentage|share|avg|average|mean|median|[pq]\d+|percentile"
    r"|quantile|stddev|distinct|unique|uniques|per|latency|score|temperature|latitude|longitude)\b"
    r"|^(?!total |sum ).*\bprice$",
    Role.KEY: r"\b(id|pid|uid|key|code|status|type|number|no|version|port|zip|postcode|sku"
    r"|year|quarter|month|week|weekday|day|hour|minute)$",
}


def by_name(name: str) -> Role:
    words = " ".join(_WORD.findall(name)).lower()
    return next((role for role, pattern in _BY_NAME.items() if re.search(pattern, words)), Role.AMOUNT)


def by_values(role: Role, values: Sequence[Any]) -> Role:
    """Fractions that all lie between 0 and 1 are a rate, whatever their name."""
    numbers = {value for value in values if value is not None and value == value}
    is_rate = numbers - {0, 1} and all(0 <= number <= 1 for number in numbers)
    return Role.LEVEL if role is Role.AMOUNT and is_rate else role


def leading_keys(rows: Sequence[Row], last_number: int) -> range:
    """The first columns that tell a reducer's rows apart. A reducer writes its key before its numbers."""
    for width in range(1, last_number + 1):
        if len({row[:width] for row in rows}) == len(rows):
            return range(width)
    return range(0)


def figures_for(role: Role, adds_rows: bool) -> list[str]:
    """What a bar may show of its rows, the usual figure first."""
    if role is Role.AMOUNT:
        return ["sum", "average", "least", "greatest"]
    extremes = ["least", "greatest"] if role is Role.LEAST else ["greatest", "least"]
    # The average of the groups' rates or percentiles is not the rate or percentile of them all.
    return ["average", *extremes] if adds_rows and role is Role.LEVEL else extremes
