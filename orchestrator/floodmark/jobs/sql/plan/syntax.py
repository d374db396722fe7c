"""DuckDB's syntax trees, as its own parser gives and takes them in JSON."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from floodmark.common.errors import SettingsError
from floodmark.jobs.sql.connection import text

Node = dict[str, Any]


class Parser:
    def __init__(self, rows: Callable[[str], list[Any]]) -> None:
        """`rows` runs a statement in DuckDB."""
        self._rows = rows
        self._bare = self.parse("SELECT 1")

    def parse(self, sql: str) -> Node:
        found = json.loads(self._rows(f"SELECT json_serialize_sql({text(sql)})")[0][0])
        if found["error"] and found["error_type"] == "parser":
            raise SettingsError(f"The query is wrong: {found['error_message']}.")
        if found["error"] or len(found["statements"]) != 1:
            raise SettingsError(
                "`sql` must be one SELECT from the table `input`, or a file that ends in .sql. "
                "A PIVOT needs its values listed with IN."
            )
        node: Node = found["statements"][0]["node"]
        return node

    def expression(self, sql: str) -> Node:
        node: Node = self.parse(f"SELECT {sql}")["select_list"][0]
        return node

    def sql(self, query: Node) -> str:
        tree = json.dumps({"error": False, "statements": [{"node": query, "named_param_map": []}]})
        return str(self._rows(f"SELECT json_deserialize_sql({text(tree)})")[0][0])

    def select(self, items: list[Node], **clauses: object) -> str:
        return self.sql(self._bare | {"select_list": items} | clauses)

    def text_of(self, expression: Node) -> str:
        return self.select([expression | {"alias": ""}]).removeprefix("SELECT ")


def walk(tree: object, enter: Callable[[Node], bool] = lambda node: True) -> Iterator[Node]:
    """Every node, but none below one that `enter` refuses."""
    if isinstance(tree, dict):
        yield tree
        tree = list(tree.values()) if enter(tree) else None
    if isinstance(tree, list):
        for each in tree:
            yield from walk(each, enter)


def rewritten(tree: Any, change: Callable[[Node], Node | None]) -> Any:
    """A copy in which `change` has replaced the outermost expressions for which it gives another."""
    if isinstance(tree, list):
        return [rewritten(each, change) for each in tree]
    if not isinstance(tree, dict):
        return tree
    if "class" in tree and (other := change(tree)) is not None:
        return other | {"alias": tree["alias"]}
    return {key: rewritten(value, change) for key, value in tree.items()}


def essence(tree: Any) -> Any:
    """Equal for trees that differ only in layout, in aliases of expressions and in the case of names."""
    if isinstance(tree, list):
        return [essence(each) for each in tree]
    if not isinstance(tree, dict):
        return tree
    if is_column(tree):
        return list(path_of(tree))
    skipped = ("query_location", "query_location_length", "alias")
    return {key: essence(value) for key, value in tree.items() if key not in skipped}


def is_a(node: Node, kind: str) -> bool:
    return node.get("class") == kind


def is_column(node: Node) -> bool:
    return is_a(node, "COLUMN_REF")


def path_of(column: Node) -> tuple[str, ...]:
    return tuple(each.lower() for each in column["column_names"])


def function_of(node: Node) -> str:
    return str(node["function_name"]).lower() if is_a(node, "FUNCTION") or is_a(node, "WINDOW") else ""


def arguments_of(call: Node) -> list[Node]:
    return [each["expression"] for each in call["arguments"]]


def position_of(node: Node) -> int | None:
    """The index in the select list for which a number stands in GROUP BY or ORDER BY."""
    is_number = is_a(node, "CONSTANT") and node["literal"]["kind"] == "INTEGER"
    return int(node["literal"]["text"]) - 1 if is_number else None


def lambda_names(tree: object) -> set[str]:
    """The parameters of the lambdas. An arrow is no lambda: it reaches into JSON."""
    lambdas = (node for node in walk(tree) if is_a(node, "LAMBDA") and node["syntax_type"] != "SINGLE_ARROW")
    return {path_of(node)[0] for each in lambdas for node in walk(each["lhs"]) if is_column(node)}
