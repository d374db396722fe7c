"""Take apart a query that is one SELECT from `input`: its items and grouping keys, with aliases resolved."""

from functools import cached_property
from typing import Any

from floodmark.jobs.sql.plan.query import Query, is_input, reads_input
from floodmark.jobs.sql.plan.syntax import (
    Node,
    essence,
    is_a,
    is_column,
    lambda_names,
    path_of,
    position_of,
    rewritten,
    walk,
)
from floodmark.jobs.sql.session import Cursor


class Unclear(Exception):
    """The query is not plainly of the kind that was tried. The message is the cause, as a clause."""


class Shape:
    """Raises Unclear unless each row of `input` reaches the select list or the grouping on its own."""

    def __init__(self, cursor: Cursor, query: Query) -> None:
        tree = self.tree = query.tree
        self.query, self.parser = query, query.parser
        if tree["type"] != "SELECT_NODE":
            raise Unclear("it combines several queries")
        if tree["cte_map"]["map"]:
            raise Unclear("it has a WITH clause")
        if tree["qualify"] or any(is_a(node, "WINDOW") for node in walk(tree)):
            raise Unclear("it has a window function")
        if sum(map(is_input, walk(tree))) > 1:
            raise Unclear("it reads `input` more than once")
        self.alias: str = _input_in(tree["from_table"])["alias"] or "input"
        if query.takes_whole_rows:
            raise Unclear("it takes columns other than by their names")
        if len(tree["group_sets"]) > 1 or any(node.get("type") == "GROUPING_FUNCTION" for node in walk(tree)):
            raise Unclear("it has grouping sets")
        if essence(self.parser.parse(self.parser.sql(tree))) != essence(tree):
            raise Unclear("DuckDB does not write it back as it reads it")
        self.modifiers = {each["type"].removesuffix("_MODIFIER"): each for each in tree["modifiers"]}
        everything = self.parser.select([self.parser.expression("*")], from_table=tree["from_table"])
        self.columns = [column.lower() for column, _ in cursor.describe(everything)]
        self.aliases: dict[str, Node] = {}
        self.items: list[Node] = []
        for item in tree["select_list"]:
            self.items.append(self.resolved(item))
            self.aliases[item["alias"].lower()] = self.items[-1]

    @cached_property
    def aggregates(self) -> bool:
        grouped = self.tree["group_sets"] or self.tree["aggregate_handling"] == "FORCE_AGGREGATES"
        return bool(
            grouped or self.tree["having"] or self.has_aggregate([self.items, self.tree["modifiers"]])
        )

    @cached_property
    def keys(self) -> list[Node]:
        """A SELECT DISTINCT without aggregates groups by all of its items."""
        if any(is_a(item, "STAR") for item in self.items):
            raise Unclear("it groups what `*` selects")
        if not self.aggregates:
            return self.items
        if self.tree["aggregate_handling"] == "FORCE_AGGREGATES":
            plain = (item for item in self.items if not self.has_aggregate(item))
            return [item for item in plain if any(map(is_column, walk(item)))]
        return [
            self.resolved(key) if (position := position_of(key)) is None else self.items[position]
            for key in self.tree["group_expressions"]
        ]

    @property
    def cuts(self) -> str:
        """The clause, if any, by which one row or group can push another out of the result."""
        if self.modifiers.get("DISTINCT", {}).get("distinct_on_targets"):
            return "DISTINCT ON"
        return "LIMIT" if self.modifiers.keys() - {"DISTINCT", "ORDER"} else ""

    def has_aggregate(self, tree: object) -> bool:
        return any(map(self.query.is_aggregate, walk(tree, lambda node: not is_a(node, "SUBQUERY"))))

    def key_of(self, expression: Node) -> int | None:
        found = self._plain(expression)
        return next((index for index, key in enumerate(self._plain_keys) if key == found), None)

    def resolved(self, tree: Any) -> Any:
        """With expressions in place of their aliases. As in DuckDB, a column of the same name comes first."""
        shadowed = {*self.columns, *lambda_names(tree)}

        def change(node: Node) -> Node | None:
            if is_column(node) and len(path := path_of(node)) == 1 and path[0] not in shadowed:
                return self.aliases.get(path[0])
            return node if is_a(node, "SUBQUERY") else None

        return rewritten(tree, change)

    @cached_property
    def _plain_keys(self) -> list[object]:
        return [self._plain(key) for key in self.keys]

    def _plain(self, expression: Node) -> object:
        """`input.path` is `path`, where no other table has one."""

        def change(node: Node) -> Node | None:
            if is_column(node) and len(path := path_of(node)) > 1 and path[0] in self._qualifiers:
                return node | {"column_names": path[1:]} if self.columns.count(path[1]) == 1 else None
            return None

        return essence(rewritten(expression, change))

    @cached_property
    def _qualifiers(self) -> set[str]:
        # USING shows two columns as one, which for an outer join is only that of `input`.
        joins = walk(self.tree["from_table"])
        merges = any(node.get("using_columns") or node.get("ref_type") == "NATURAL" for node in joins)
        return ({self.alias.lower()} if merges else self.query.tables) - set(self.columns)


def _input_in(table: Node) -> Node:
    if is_input(table):
        return table
    if table["type"] != "JOIN" or not (reads_input(table["left"]) or reads_input(table["right"])):
        raise Unclear("it reads `input` in a subquery")
    side, allowed = (
        ("left", ("INNER", "LEFT", "SEMI", "ANTI")) if reads_input(table["left"]) else ("right", ("INNER",))
    )
    ordinary = ("REGULAR", "CROSS", "NATURAL", *(["ASOF"] if side == "left" else []))
    if table["join_type"] not in allowed or table["ref_type"] not in ordinary:
        raise Unclear("one of its joins needs all rows of `input` at once")
    return _input_in(table[side])
