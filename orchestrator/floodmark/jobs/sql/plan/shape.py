"""Take apart a query that is one SELECT from `input`: its items and grouping keys, with aliases resolved.

It may also select from a WITH or a subquery that treats each row of `input` on its own.
"""

from functools import cached_property
from typing import Any

from floodmark.jobs.sql.plan.query import Query, is_input, reads_input
from floodmark.jobs.sql.plan.syntax import (
    Node,
    Parser,
    essence,
    function_of,
    is_a,
    is_column,
    lambda_names,
    path_of,
    position_of,
    rewritten,
    walk,
)
from floodmark.jobs.sql.session import Cursor
from floodmark.jobs.sql.state import SLOT


class Unclear(Exception):
    """The query is not plainly of the kind that was tried. The message is the cause, as a clause."""


class Shape:
    """Raises Unclear unless each row of `input` reaches the select list or the grouping on its own."""

    def __init__(self, cursor: Cursor, query: Query, tree: Node | None = None) -> None:
        """`tree` is a subquery, if this is not the shape of the whole query."""
        tree = tree or query.tree
        self.query, self.parser = query, query.parser
        if tree["type"] != "SELECT_NODE":
            raise Unclear("it combines several queries")
        tree = self.tree = _without_with(self.parser, tree)
        if tree["qualify"] or any(is_a(node, "WINDOW") for node in walk(tree)):
            raise Unclear("it has a window function")
        if sum(map(is_input, walk(tree))) > 1:
            raise Unclear("it reads `input` more than once")
        table = self._table = _input_in(tree["from_table"])
        self.alias: str = table["alias"] or ("input" if is_input(table) else "unnamed_subquery")
        if query.takes_whole_rows:
            raise Unclear("it takes columns other than by their names")
        if len(tree["group_sets"]) > 1 or any(node.get("type") == "GROUPING_FUNCTION" for node in walk(tree)):
            raise Unclear("it has grouping sets")
        if essence(self.parser.parse(self.parser.sql(tree))) != essence(tree):
            raise Unclear("DuckDB does not write it back as it reads it")
        self.modifiers = {each["type"].removesuffix("_MODIFIER"): each for each in tree["modifiers"]}
        self._cursor = cursor
        self._inner = None if is_input(table) else self._subquery(table["subquery"]["node"])
        self.columns = self._columns_of(tree["from_table"])
        self.aliases: dict[str, Node] = {}
        self.items: list[Node] = []
        for item in tree["select_list"]:
            self.items.append(self.resolved(item))
            self.aliases[item["alias"].lower()] = self.items[-1]

    @cached_property
    def source(self) -> Node:
        """The FROM clause, in which any subquery passes SLOT on."""

        def with_slot(table: Node) -> Node:
            if table is self._table and (inner := self._inner):
                items = [*inner.items_without_slot, self.parser.expression(SLOT)]
                node = inner.tree | {"select_list": items, "from_table": inner.source}
                return table | {"subquery": table["subquery"] | {"node": node}}
            return table | {side: with_slot(table[side]) for side in ("left", "right") if side in table}

        return with_slot(self.tree["from_table"])

    @property
    def items_without_slot(self) -> list[Node]:
        """The select list as it was written, for a source that has SLOT."""
        return [
            item | {"exclude_list": [*item["exclude_list"], SLOT.strip('"')]} if self._is_own(item) else item
            for item in self.tree["select_list"]
        ]

    @property
    def renamings(self) -> list[str]:
        """What the subqueries select, which gives the names above them their meaning."""
        if not self._inner:
            return []
        selected = self.parser.select(self._inner.tree["select_list"]).removeprefix("SELECT ")
        return [" ".join(["from", selected, *self._table["column_name_alias"]]), *self._inner.renamings]

    def on_input(self, expression: Node) -> tuple[Node, str]:
        """The same expression over `input` itself, and the name that this table has there."""
        if not (inner := self._inner):
            return expression, self.alias
        names = self._columns_of(self._table)

        def change(node: Node) -> Node | None:
            if is_a(node, "LAMBDA") or (function_of(node) and node["schema"] not in ("", "main")):
                raise Unclear("its value cannot be traced through the subquery")
            if not is_column(node):
                return None
            path = path_of(node)
            first, *fields = path[1:] if path[0] == self.alias.lower() and path[0] not in names else path
            item = inner._item_called(first, names) if self.columns.count(first) == 1 else None
            if item is None or (fields and not is_column(item)) or self._renames_star:
                raise Unclear("its value cannot be traced through the subquery")
            return item | {"column_names": [*item["column_names"], *fields]} if fields else item

        return inner.on_input(rewritten(expression, change))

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

    def _subquery(self, tree: Node) -> "Shape":
        inner = Shape(self._cursor, self.query, tree)
        if inner.aggregates or inner.modifiers:
            raise Unclear("its WITH or subquery groups, sorts or limits the rows")
        row = (self.alias.lower(),)
        if any(is_column(node) and path_of(node) == row for node in walk(self.tree)) or any(
            is_a(item, "STAR") and item["columns"] for item in (*inner.items, *self.tree["select_list"])
        ):
            raise Unclear("it takes columns other than by their names")
        return inner

    def _columns_of(self, table: Node) -> list[str]:
        everything = self.parser.select([self.parser.expression("*")], from_table=table)
        return [column.lower() for column, _ in self._cursor.describe(everything)]

    def _is_own(self, item: Node) -> bool:
        """Whether it is a `*` that takes in the rows of `input`."""
        return is_a(item, "STAR") and item["relation_name"].lower() in ("", self.alias.lower())

    @property
    def _renames_star(self) -> bool:
        assert self._inner
        return bool(self._table["column_name_alias"]) and any(is_a(i, "STAR") for i in self._inner.items)

    def _item_called(self, column: str, names: list[str]) -> Node | None:
        """The expression for one of the `names` of this subquery's columns, if that is plain to see."""
        stars = [item for item in self.items if is_a(item, "STAR")]
        if column not in names:
            return None
        if not stars:
            return self.items[names.index(column)] if len(names) == len(self.items) else None
        if any(not self._is_own(star) or star["replace_list"] or star["rename_list"] for star in stars):
            return None
        named = [item for item in self.items if _name_of(item) == column]
        if len(named) + self.columns.count(column) != 1:
            return None
        return named[0] if named else self.parser.expression("x") | {"column_names": [column]}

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


def _name_of(item: Node) -> str:
    return str(item["alias"]).lower() or (path_of(item)[-1] if is_column(item) else "")


def _without_with(parser: Parser, tree: Node) -> Node:
    """The same query, with a subquery in place of each use of a name that its WITH defines."""
    if not tree["cte_map"]["map"]:
        return tree
    subquery, defined = parser.parse("FROM (SELECT 1)")["from_table"], dict[str, Node]()

    def inlined(node: Any) -> Any:
        if isinstance(node, list):
            return [inlined(each) for each in node]
        if not isinstance(node, dict):
            return node
        if node.get("type") == "RECURSIVE_CTE_NODE":
            raise Unclear("it has a recursive WITH clause")
        if any(each["key"].lower() in defined for each in node.get("cte_map", {}).get("map", ())):
            raise Unclear("two of its WITH clauses have the same name")
        if node.get("type") != "BASE_TABLE" or not (found := defined.get(node["table_name"].lower())):
            return {key: inlined(value) for key, value in node.items()}
        names = node["column_name_alias"]
        return subquery | {
            "alias": node["alias"] or node["table_name"],
            "column_name_alias": [*names, *found.get("aliases", [])[len(names) :]],
            "subquery": subquery["subquery"] | {"node": found["query_node"]},
        }

    for each in tree["cte_map"]["map"]:
        defined[each["key"].lower()] = inlined(each["value"])
    whole: Node = inlined(tree | {"cte_map": {"map": []}})
    return whole


def _input_in(table: Node) -> Node:
    """`input`, or the subquery that reads it."""
    if is_input(table) or (table["type"] == "SUBQUERY" and reads_input(table)):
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
