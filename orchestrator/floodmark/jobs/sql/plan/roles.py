"""Which columns of a query's result are keys, and which can be added up, as far as its text shows."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from floodmark.common.errors import SettingsError
from floodmark.jobs.sql.plan.syntax import (
    Node,
    Parser,
    arguments_of,
    function_of,
    is_a,
    is_column,
    path_of,
    walk,
)
from floodmark.jobs.tables import Meaning, Role

_Roles = dict[str, Role | None]
"""By the column's name in lower case. A column that merely passes a value of the input on has None."""

_SUMS = ("count_star", "count", "count_if", "countif", "sum", "fsum", "sumkahan", "kahan_sum")
_EXTREMES = {"min": Role.LEAST, "max": Role.GREATEST}
_KEEPS_ROLE = ("round", "floor", "ceil", "trunc", "ifnull", "nullif")


def meaning(rows: Callable[[str], list[Any]], sql: str, columns: Sequence[str]) -> Meaning:
    """`rows` runs a statement in DuckDB, and `columns` are those of the result."""
    parser = Parser(rows)
    try:
        tree = parser.parse(sql)
    except SettingsError:  # The query has been edited since it made the results, and a run will refuse it.
        return Meaning()
    listed = rows("SELECT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'")
    roles = _Reader(parser, {name for (name,) in listed}).of_query(tree, {})
    return Meaning(
        {name: role for name in columns if (role := roles.get(name.lower()))},
        is_sorted=any(each["type"] == "ORDER_MODIFIER" for each in tree["modifiers"]),
    )


@dataclass(frozen=True)
class _Reader:
    parser: Parser
    aggregates: Collection[str]

    def of_query(self, query: Node, defined: Mapping[str, _Roles]) -> _Roles:
        """`defined` holds the tables of the WITH clauses around it."""
        for each in query["cte_map"]["map"]:
            defined = {**defined, each["key"].lower(): self.of_query(each["value"]["query_node"], defined)}
        if query["type"] != "SELECT_NODE":
            first = query.get("left") or next(iter(query.get("children", ())), None)
            return self.of_query(first, defined) if first else {}
        source = self._of_table(query["from_table"], defined)
        groups = query["group_sets"] or query["aggregate_handling"] == "FORCE_AGGREGATES"
        distinct = any(each.get("distinct_on_targets") == [] for each in query["modifiers"])
        if groups:
            source = dict.fromkeys(source, Role.KEY)
        roles: _Roles = {}
        for item in query["select_list"]:
            if is_a(item, "STAR"):
                roles |= source
                continue
            name = item["alias"] or (path_of(item)[-1] if is_column(item) else self.parser.text_of(item))
            role = self._of_expression(item, roles | source)
            is_key = (groups or distinct) and not self._measures(item, roles | source)
            roles[name.lower()] = Role.KEY if is_key else role
        return roles

    def _of_table(self, table: Node, defined: Mapping[str, _Roles]) -> _Roles:
        if table["type"] == "JOIN":
            return self._of_table(table["right"], defined) | self._of_table(table["left"], defined)
        if table["type"] == "SUBQUERY":
            return self.of_query(table["subquery"]["node"], defined)
        return defined.get(table.get("table_name", "").lower(), {})

    def _measures(self, expression: Node, known: _Roles) -> bool:
        """Whether an aggregate or a window goes into it."""
        return any(
            is_a(node, "WINDOW")
            or function_of(node) in self.aggregates
            or (is_column(node) and known.get(path_of(node)[-1]) not in (None, Role.KEY))
            for node in walk(expression)
        )

    def _of_expression(self, node: Node, known: _Roles) -> Role | None:
        function = function_of(node)
        if is_column(node):
            return known.get(path_of(node)[-1])
        if is_a(node, "CAST"):
            return self._of_expression(node["child"], known)
        if node["type"] == "OPERATOR_COALESCE":
            return self._of_expression(node["children"][0], known)
        if is_a(node, "FUNCTION"):
            if function in _SUMS and not node["distinct"]:
                return Role.AMOUNT
            if function in self.aggregates:
                return _EXTREMES.get(function, Role.LEVEL)
            arguments = arguments_of(node)
            varying = [each for each in arguments if not self._is_constant(each)]
            roles = {self._of_expression(each, known) for each in varying}
            scales = function == "*" or (function in ("/", "//") and varying == arguments[:1])
            if len(varying) == 1 and (scales or function in _KEEPS_ROLE):
                return roles.pop()
            if function in ("+", "-") and roles == {Role.AMOUNT}:
                return Role.AMOUNT
        return Role.LEVEL if function == "/" or self._measures(node, known) else None

    def _is_constant(self, expression: Node) -> bool:
        return not any(map(is_column, walk(expression))) and not self._measures(expression, {})
