"""Cut the totals of a query that groups by a time into spans of days, with no `partition_by`.

New rows are as a rule of the last few days, so a batch then leaves most totals alone. Each span has a result
file, and the files' names sort as the query's ORDER BY does.
"""

from dataclasses import dataclass

from floodmark.jobs.sql.plan.shape import Shape
from floodmark.jobs.sql.plan.syntax import Node, is_a, is_column, path_of, position_of
from floodmark.jobs.sql.state import Columns

_FIRST, _LAST = "DATE '0001-01-01'", "DATE '9999-12-31'"


@dataclass(frozen=True)
class TimeKey:
    column: str
    item: Node
    descending: bool

    def day_number(self, value: str) -> str:
        """An expression with up to seven digits, which grows in the result's order."""
        day = f"try(({value})::DATE)"
        bounded = f"least(greatest({day}, {_FIRST}), {_LAST})"
        number = f"{_LAST} - {bounded}" if self.descending else f"{bounded} - {_FIRST}"
        return f"CASE WHEN {day} IS NOT NULL THEN {number} END"


def time_key(shape: Shape, result: Columns) -> TimeKey | None:
    """The first column of the result that is a time and a grouping key. Any ORDER BY must begin with it."""
    if shape.cuts or len(shape.items) != len(result) or any(is_a(item, "STAR") for item in shape.items):
        return None
    order = shape.modifiers["ORDER"]["orders"][0] if "ORDER" in shape.modifiers else None
    if order and order["null_order"] == "NULLS FIRST":
        return None
    for index, ((column, kind), item) in enumerate(zip(result, shape.items, strict=True)):
        is_time = kind == "DATE" or (kind.startswith("TIMESTAMP") and not kind.endswith("]"))
        is_key = is_time and shape.key_of(item) is not None
        if is_key and (not order or _stands_for(order["expression"], index, shape, result)):
            return TimeKey(column, item, bool(order and order["type"] == "DESCENDING"))
    return None


def _stands_for(term: Node, index: int, shape: Shape, result: Columns) -> bool:
    """Whether a term of ORDER BY is that column of the result."""
    names = [(column.lower(),) for column, _ in result]
    if is_a(term, "STAR"):
        return index == 0 and not (term["expr"] or term["exclude_list"])
    if position_of(term) is not None:
        return position_of(term) == index
    if is_column(term) and path_of(term) in names:
        return path_of(term) == names[index]
    return shape.key_of(term) == shape.key_of(shape.items[index])
