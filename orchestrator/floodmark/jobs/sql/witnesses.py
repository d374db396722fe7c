"""Remember which files make a column's type as wide as it is, so that withdrawing them does not go unseen."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from floodmark.jobs.sql.columns import shown
from floodmark.jobs.sql.connection import name
from floodmark.jobs.sql.found import Found
from floodmark.jobs.sql.state import SLOT, STRUCT, Column

if TYPE_CHECKING:
    from floodmark.jobs.sql.session import Cursor

Tally = dict[str, dict[int, bool]]
"""By a column's SQL and then by slot, whether the range needs the column's type, and no narrower one."""

_KEPT = 2
"""So many of the first witnesses are kept, and so many of the newest."""
_NARROWER = re.compile(r"(?i)-?(0|[1-9]\d*)([.,]\d+)?|\d{4}-\d\d-\d\d([ T][\d:.+Z-]+)?|true|false|n/?a|null")
_NEEDED_BY = {"VARCHAR": ("text", "digits"), "DOUBLE": ("float",), "TIMESTAMP": ("timestamp",)}
_ASKED = {
    "VARCHAR": "[min({0}), max({0})]",
    "DOUBLE": "bool_or({0} <> floor({0}))",
    "TIMESTAMP": "min({0})::TIME > '00:00' OR max({0})::TIME > '00:00'",
}


def tally(cursor: "Cursor", columns: Sequence[Column], slots: range, into: Tally) -> None:
    """Look at the view `input`. Of large files, a sample usually shows that they need their types."""
    leaves = dict(_leaves(columns, ""))
    # With a seed, DuckDB would take the sample on one thread. Any sample leads to the same tally.
    for rows in ("input USING SAMPLE 10% (system)", "input"):
        if all(into.get(sql, {}).get(slot) for sql in leaves for slot in slots):
            return
        asked = ", ".join(_ASKED[each.type].format(sql) for sql, each in leaves.items())
        for slot, *answers in cursor.rows(f"SELECT {SLOT}, {asked} FROM (FROM {rows}) GROUP BY 1"):
            for sql, answer in zip(leaves, answers, strict=True):
                if isinstance(answer, list):
                    # Letters sort after digits, so the least and the greatest text tell enough.
                    answer = answer[0] and not all(map(_NARROWER.fullmatch, answer))
                if answer is not None:
                    into.setdefault(sql, {})[slot] = bool(answer)


def noted(
    columns: Sequence[Column], found: Found, seen: Tally, origins: Sequence[str], above: str = ""
) -> tuple[Column, ...]:
    """`origins` has the content of each slot."""

    def one(column: Column) -> Column:
        sql, inner = above + name(column.name), found.fields.get(column.name.lower(), Found())
        if column.type == STRUCT:
            return replace(column, fields=noted(column.fields, inner, seen, origins, f"{sql}."))
        if sql not in seen or column.type not in _NEEDED_BY:
            return column
        surveyed = (slot for kind in _NEEDED_BY[column.type] for slot in inner.kinds.get(kind, ()))
        needs = seen[sql] | dict.fromkeys(surveyed, True)
        witnesses = [
            *dict.fromkeys([*column.witnesses, *(origins[slot] for slot in sorted(needs) if needs[slot])])
        ]
        del witnesses[_KEPT:-_KEPT]
        return replace(column, witnesses=tuple(witnesses), mixed=column.mixed or not all(needs.values()))

    return tuple(map(one, columns))


def unfounded(columns: Sequence[Column], withdrawn: Collection[str]) -> Mapping[str, str]:
    """The columns whose type may be too wide without these contents, each with that type."""
    return {
        each.name: shown(each)
        for _, each in _leaves(columns, "")
        if each.mixed and each.witnesses and all(key in withdrawn for key in each.witnesses)
    }


def without(columns: Sequence[Column], withdrawn: Collection[str]) -> tuple[Column, ...]:
    return tuple(
        replace(
            each,
            fields=without(each.fields, withdrawn),
            witnesses=tuple(key for key in each.witnesses if key not in withdrawn),
        )
        for each in columns
    )


def _leaves(columns: Sequence[Column], above: str) -> Iterator[tuple[str, Column]]:
    for each in columns:
        if each.type == STRUCT:
            yield from _leaves(each.fields, f"{above}{name(each.name)}.")
        elif each.type in _ASKED and not (each.declared or each.of_path):
            yield above + name(each.name), each
