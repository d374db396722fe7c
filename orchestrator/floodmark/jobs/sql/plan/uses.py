"""Which columns, and which fields within them, a query reaches: also through `unnest` and its alias."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cached_property

from floodmark.jobs.sql.found import Path
from floodmark.jobs.sql.plan.syntax import Node, arguments_of, function_of, is_a, is_column, path_of, walk

_JOINS_TEXT = ("||", "concat", "concat_ws", "format", "printf")
_PLAIN_VALUE = re.compile(r"-?\d+(\.\d+)?|\d{4}-\d\d?-\d\d?([ T].*)?|true|false")
_NO_FIELD = "_"
"""Items that are only counted still need a field."""


class Uses:
    def __init__(self, tree: Node, tables: Collection[str]) -> None:
        """`tables` has the names by which a column may be qualified."""
        self._tree, self._tables, self._nodes = tree, tables, list(walk(tree))
        self._items: dict[str, list[Node]] = defaultdict(list)
        """By an alias, the calls of `unnest` whose items it stands for."""
        for node in self._nodes:
            for alias, call in self._aliases_in(node):
                self._items[alias.lower()].append(call)

    @cached_property
    def paths(self) -> set[Path]:
        calls = [call for each in self._items.values() for call in each]
        aliased, found = {*map(id, calls)}, set[Path]()
        for node in walk(self._tree, lambda node: not self._reach(node)):
            if id(node) not in aliased:
                found |= self._resolved(self._reach(node) or set(self.named_by(node)))
        for path in {path for call in calls for path in self._resolved(self._reach(call))}:
            if not any(used[: len(path)] == path for used in found):
                found.add((*path, _NO_FIELD))
        return found

    def named_by(self, node: Node) -> Iterator[Path]:
        """A first name that is also a table's can be read in two ways."""
        yield from ((each.lower(),) for each in node.get("using_columns", ()))
        path: Path = path_of(node) if is_column(node) else ()
        if function_of(node):  # In `path.lower()`, the column stands where a schema would.
            path = tuple(each.lower() for each in node["qualified_name"]["path"][:-1])
        if path:
            yield path
        if len(path) > 1 and path[0] in self._tables:
            yield path[1:]

    def given_to(self, takes: Callable[[str, int], bool]) -> set[Path]:
        """What stands bare as an argument. `takes` gets the function's name and the argument's place."""
        found: set[Path] = set()
        for call in (node for node in self._nodes if is_a(node, "FUNCTION")):
            before = set(self.named_by(call))
            for place, paths in enumerate([*[before] * bool(before), *map(self._reach, arguments_of(call))]):
                found |= paths if takes(function_of(call), place) else set()
        return self._resolved(found)

    @cached_property
    def by_spelling(self) -> set[Path]:
        """What the query joins to text, casts to text, or compares with a text that is no plain value."""
        found = self.given_to(lambda function, _: function in _JOINS_TEXT)
        for node in self._nodes:
            if is_a(node, "CAST") and node["type_expr"]["type_name"].upper() in ("VARCHAR", "TEXT", "STRING"):
                found |= self._reach(node["child"])
            operands = [node[key] for key in ("left", "right") if is_a(node, "COMPARISON")]
            operands += node["children"] if node.get("type") in ("COMPARE_IN", "COMPARE_NOT_IN") else []
            operands += arguments_of(node) if function_of(node) == "nullif" else []
            if any(not _PLAIN_VALUE.fullmatch(word) for word in filter(None, map(_string, operands))):
                found.update(*map(self._reach, operands))
        return self._resolved(found)

    def _aliases_in(self, node: Node) -> Iterator[tuple[str, Node]]:
        if node.get("type") == "TABLE_FUNCTION" and self._reach(call := node["function"]):
            aliases = node["column_name_alias"][:1] or ["unnest", node["alias"]]
            yield from ((alias, call) for alias in aliases if alias)
        inner = node.get("subquery") if node.get("type") == "SUBQUERY" and "sample" in node else None
        if inner and not node["column_name_alias"]:
            yield from self._unnested(inner["node"])
        for each in node.get("cte_map", {}).get("map", ()):
            if not each["value"].get("aliases"):
                inner = next(query for query in walk(each["value"]) if "modifiers" in query)
                yield from self._unnested(inner)

    def _unnested(self, query: Node) -> Iterator[tuple[str, Node]]:
        """A query that sorts or groups its items depends on all of their fields."""
        if query["type"] != "SELECT_NODE" or query["modifiers"] or query["group_expressions"]:
            return
        for item in query["select_list"] if query["aggregate_handling"] == "STANDARD_HANDLING" else ():
            if item["alias"] and function_of(item) == "unnest" and self._reach(item):
                yield item["alias"], item

    def _reach(self, node: Node) -> set[Path]:
        """The paths for which an expression stands, if it only names a column, a field or a list's item."""
        if is_column(node):
            return set(self.named_by(node))
        if function_of(node) == "unnest" and len(node["arguments"]) == 1:
            return self._reach(arguments_of(node)[0])
        if node.get("type") == "STRUCT_EXTRACT":
            return {
                (*path, _string(node["children"][1]).lower()) for path in self._reach(node["children"][0])
            }
        if node.get("type") == "ARRAY_EXTRACT" and is_a(index := node["children"][1], "CONSTANT"):
            return set() if _string(index) else self._reach(node["children"][0])
        return set()

    def _resolved(self, paths: set[Path]) -> set[Path]:
        """With the paths for which their aliases stand."""
        found = set(paths)
        for _ in self._items:
            calls = ((call, path) for path in list(found) for call in self._items.get(path[0], ()))
            found.update([(*above, *path[1:]) for call, path in calls for above in self._reach(call)])
        return found


def _string(node: Node) -> str:
    return node["literal"]["text"] if is_a(node, "CONSTANT") and node["literal"]["kind"] == "STRING" else ""
