"""Rewrite a query that groups into three: one that makes states, one that merges them, and one that ends."""

from collections.abc import Collection, Sequence
from typing import Any

from floodmark.jobs.sql.connection import name
from floodmark.jobs.sql.plan.aggregates import StateColumn, States
from floodmark.jobs.sql.plan.shape import Shape, Unclear
from floodmark.jobs.sql.plan.syntax import (
    Node,
    arguments_of,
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
from floodmark.jobs.sql.state import SLOT, STORED


def key_name(index: int) -> str:
    return f"floodmark_key_{index}"


class Groups:
    def __init__(self, shape: Shape, names: Sequence[str]) -> None:
        """`names` are those of the result's columns."""
        self._shape, self._parser, self._states = shape, shape.parser, States()
        self._keys = [key_name(index) for index in range(len(shape.keys))]
        if shape.cuts == "DISTINCT ON":
            raise Unclear("it has DISTINCT ON")
        if any(is_a(node, "COLLATE") for node in walk(shape.tree)):
            raise Unclear("it has a collation")
        self._items = [
            self._on_states(item) | {"alias": each} for item, each in zip(shape.items, names, strict=True)
        ]
        self._having = self._on_states(self._late(shape.tree["having"]))
        self._modifiers = [
            each
            | {
                "orders": [
                    order | {"expression": self._order(order["expression"])} for order in each["orders"]
                ]
            }
            if "orders" in each
            else each
            for each in shape.tree["modifiers"]
        ]

    @property
    def meaning(self) -> tuple[str, ...]:
        return (*map(self._parser.text_of, self._shape.keys), *self._states.columns, *self._shape.renamings)

    @property
    def distinct(self) -> list[StateColumn]:
        """The states that hold the values of DISTINCT aggregates."""
        return [state for state in self._states.columns.values() if not state.merged_by]

    def partial(self, *, sparse: bool) -> str:
        """If `sparse`, the stored rows grow with the sum of the distinct values, and not with their product.

        Each DISTINCT aggregate but the first then has rows of its own. Their other states are NULL, which
        every merge passes over.
        """
        states, apart = self._states.columns.values(), self.distinct[1:] if sparse else []
        if not apart:
            return self._grouped(states)
        first = [state for state in states if state not in apart]
        # A row of NULLs alone would repeat the key of one that the first aggregate has.
        others = (f"SELECT * FROM ({self._grouped([each])}) WHERE {each.name} IS NOT NULL" for each in apart)
        selects = [self._grouped(first), *others]
        names = [SLOT, *self._keys, *(state.name for state in states)]
        return f"SELECT {', '.join(names)} FROM ({' UNION ALL BY NAME '.join(selects)})"

    def _grouped(self, states: Collection[StateColumn]) -> str:
        shape = self._shape
        values = [SLOT, *map(self._text, shape.keys), *(state.made_by for state in states)]
        names = [SLOT, *self._keys, *(state.name for state in states)]
        keys = [SLOT, *self._keys, *(state.name for state in states if not state.merged_by)]
        source = self._parser.select(
            [self._parser.expression("1")],
            from_table=shape.source,
            where_clause=shape.resolved(shape.tree["where_clause"]),
        )
        return (
            f"SELECT {', '.join(f'{value} AS {called}' for value, called in zip(values, names, strict=True))}"
            f"{source.removeprefix('SELECT 1')} GROUP BY "
            f"{', '.join(str(names.index(key) + 1) for key in keys)}"
        )

    def merge(self) -> str:
        states = self._states.columns.values()
        keys = [*self._keys, *(state.name for state in states if not state.merged_by)]
        values = [*self._keys, *(f"{state.merged_by or state.name} AS {state.name}" for state in states)]
        return f"SELECT {', '.join(values)} FROM {self._centred(keys)}{_clause(' GROUP BY', keys)}"

    def final(self) -> str:
        grouped = self._parser.parse(
            f"SELECT 1 FROM {self._centred(self._keys)}{_clause(' GROUP BY', self._keys)}"
        )
        return self._parser.sql(
            grouped | {"select_list": self._items, "having": self._having, "modifiers": self._modifiers}
        )

    def _centred(self, keys: Sequence[str]) -> str:
        centres = [f"{value} AS {called}" for called, value in self._states.centres.items()]
        window = f"WINDOW key AS ({_clause('PARTITION BY', keys)})"
        return f"(SELECT *, {', '.join(centres)} FROM {STORED} {window})" if centres else STORED

    def _on_states(self, tree: Any) -> Any:
        """The same expression over keys and states."""
        parameters = lambda_names(tree)

        def change(node: Node) -> Node | None:
            inner = parameters and any(
                is_column(each) and path_of(each)[0] in parameters for each in walk(node)
            )
            if inner and is_column(node):
                return node
            if (index := self._shape.key_of(node)) is not None and not is_a(node, "CONSTANT"):
                return self._parser.expression(key_name(index))
            if self._shape.query.is_aggregate(node):
                return self._parser.expression(self._aggregate(node))
            if (
                is_column(node)
                or is_a(node, "SUBQUERY")
                or (function_of(node) and node["schema"] not in ("", "main"))
            ):
                raise Unclear(f"{self._parser.text_of(node)} is not plainly a key or an aggregate")
            return None

        if not parameters.isdisjoint([*self._shape.columns, *self._shape.aliases]):
            raise Unclear("a lambda's parameter has a column's name")
        return rewritten(tree, change)

    def _aggregate(self, call: Node) -> str:
        if call["order_bys"]["orders"] or call["export_state"] or call["schema"]:
            raise Unclear(f"{self._parser.text_of(call)} cannot be merged")
        arguments = [self._text(each) for each in arguments_of(call)]
        condition = self._text(call["filter"]) if call["filter"] else ""
        return self._states.value(function_of(call), arguments, call["distinct"], condition)

    def _text(self, expression: Node) -> str:
        return f"({self._parser.text_of(expression)})"

    def _order(self, expression: Node) -> Node:
        """A position, ALL and a bare alias name columns of the result, which stay as they are."""
        if position_of(expression) is not None or is_a(expression, "STAR"):
            return expression
        if is_column(expression) and len(path := path_of(expression)) == 1 and path[0] in self._shape.aliases:
            return self._parser.expression(name(path[0]))
        node: Node = self._on_states(self._late(expression))
        return node

    def _late(self, tree: Any) -> Any:
        """Resolve the aliases in HAVING or ORDER BY, where one may also hide a column that is not grouped."""
        shape = self._shape
        grouped = {path_of(node)[-1] for node in walk(shape.keys) if is_column(node)}

        def change(node: Node) -> Node | None:
            if shape.query.is_aggregate(node) or is_a(node, "SUBQUERY"):
                resolved: Node = shape.resolved(node)
                return resolved
            if not is_column(node) or len(path := path_of(node)) > 1 or path[0] not in shape.aliases:
                return None
            if (
                path[0] in grouped
                and path[0] in shape.columns
                and essence(shape.aliases[path[0]]) != essence(node)
            ):
                raise Unclear(f"{path[0]} names both a column and an expression")
            return shape.aliases[path[0]]

        if not lambda_names(tree).isdisjoint(shape.aliases):
            raise Unclear("a lambda's parameter has a column's name")
        return rewritten(tree, change)


def _clause(start: str, keys: Sequence[str]) -> str:
    return f"{start} {', '.join(keys)}" if keys else ""
