"""Columns and keys that come after the first rows were stored. The earlier rows have NULL there."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from floodmark.jobs.sql.columns import Learning, as_json
from floodmark.jobs.sql.connection import name
from floodmark.jobs.sql.found import Path
from floodmark.jobs.sql.plan.query import Query
from floodmark.jobs.sql.plan.syntax import is_column, path_of, walk
from floodmark.jobs.sql.plan.uses import Uses
from floodmark.jobs.sql.plan.ways import WrongQuery, make_plan
from floodmark.jobs.sql.session import Cursor
from floodmark.jobs.sql.spec import SqlSpec
from floodmark.jobs.sql.state import LIST, STRUCT, Column, QueryPlan, QueryWay

_SPELLS_OUT = re.compile(r"\w*to_json|json(_object|_array|_group_\w+)?|hash|struct_(keys|values)")
_NOT_FOUND = re.compile(
    r'(?:Referenced column|Referenced table|column named|Could not find key|Column) "(.+?)"'
)


def hold_clashes(cursor: Cursor, query: Query, spec: SqlSpec, stored: QueryPlan, learning: Learning) -> None:
    """Hold the files whose new column would change what the query makes of the earlier rows."""
    nodes = list(walk(query.tree))
    aliases = {item["alias"].lower() for node in nodes for item in node.get("select_list", ())}
    taken = {alias for alias in aliases if (alias,) in query.paths}
    if any(node.get("ref_type") == "NATURAL" for node in nodes):
        taken |= aliases
        for table in spec.lookups:
            taken.update(column.lower() for column, _ in cursor.describe(f"FROM {name(table)}"))
    uses = Uses(query.tree, query.tables)
    spelt = uses.by_spelling | uses.given_to(lambda function, _: bool(_SPELLS_OUT.fullmatch(function)))
    for path in learning.arrivals:
        if len(path) == 1 and path[0] in taken:
            hold(learning, path, "the query uses that name for something else")
        elif not stored.keeps_columns and any(path[:end] in spelt for end in range(1, len(path))):
            hold(learning, path, "the earlier rows were stored with that object spelt out without it")


def hold(learning: Learning, path: Path, cause: str) -> None:
    rename = f'Read it under another name, with `rename = {{ "{path[0]}" = "…" }}` in `job`.'
    what, remedy = ("key", as_json(path)) if len(path) > 1 else ("column", rename)
    for slot in learning.arrivals[path]:
        learning.mismatches.setdefault(slot, f"it has the new {what} {'.'.join(path)}, and {cause}. {remedy}")


def names_in(query: Query) -> set[str]:
    """The names by which it may mean a column: not an alias, unless that is made of its namesake."""
    names = {step for path in query.paths for step in path[:2]}
    for item in (item for node in walk(query.tree) for item in node.get("select_list", ())):
        alias = item["alias"].lower()
        if not any(is_column(node) and alias in path_of(node) for node in walk(item)):
            names.discard(alias)
    return names


def plan_awaiting(
    cursor: Cursor, query: Query, columns: Sequence[Column], partition_by: str, stored: QueryPlan
) -> tuple[tuple[Column, ...], QueryPlan]:
    """Plan a changed query. A name that no counted file has had becomes a column that is awaited."""
    columns = tuple(columns)
    while True:
        try:
            return columns, make_plan(cursor, query, columns, partition_by, stored)
        except WrongQuery as error:
            missing, before = {each.lower() for each in _NOT_FOUND.findall(str(error))}, columns
            for path in sorted(query.paths):
                if not (len(path) > 1 and path[0] in query.tables) and not missing.isdisjoint(path):
                    columns = _with(columns, path, missing)
            if columns == before:
                raise


def _with(columns: tuple[Column, ...], path: Path, missing: set[str]) -> tuple[Column, ...]:
    """The columns with the first step of this path that they lack, if that is one of `missing`."""

    def within(column: Column) -> Column:
        if column.type == LIST:
            return replace(column, fields=tuple(map(within, column.fields)))
        if column.type == STRUCT and path[1:] and not column.declared:
            return replace(column, fields=_with(column.fields, path[1:], missing))
        return column

    if any(each.step == path[0] for each in columns):
        return tuple(within(each) if each.step == path[0] else each for each in columns)
    return (*columns, _awaited(path)) if path[0] in missing else columns


def _awaited(path: Path) -> Column:
    fields = (_awaited(path[1:]),) if path[1:] else ()
    return Column(path[0], STRUCT if fields else "", fields, late=True, awaited=True)


def awaited_in(columns: Sequence[Column], above: str = "") -> Iterator[str]:
    for each in columns:
        if each.awaited:
            yield above + each.name
        else:
            yield from awaited_in(each.fields, f"{above}{each.name}." if each.name else above)


def without_late(columns: Sequence[Column]) -> tuple[Column, ...]:
    return tuple(replace(each, fields=without_late(each.fields)) for each in columns if not each.late)


def gained(before: QueryPlan, after: QueryPlan) -> list[str] | None:
    """The stored columns that are new. None if the stored rows cannot serve with NULL in those."""
    if before.way is not after.way:
        return None
    if after.way is QueryWay.GROUPS and not after.keeps_columns:
        return [] if before.meaning == after.meaning else None
    names = {column.lower(): column for column, _ in after.stored}
    new = [each for each in after.meaning if each not in before.meaning]
    if {*before.meaning} <= {*after.meaning} and all(each.lower() in names for each in new):
        return [names[each.lower()] for each in new]
    return None
