"""Names for the steps of a computation on each row, so that DuckDB does each step once.

DuckDB does not share equal expressions that stand inside a CASE. So each step becomes a column of a subquery,
or a field of a struct where the rows are the items of a list.
"""

import re
from collections import defaultdict
from collections.abc import Callable


class Layers:
    def __init__(self, depth: int = 0) -> None:
        """`depth` is the number of lists within which the steps are taken."""
        self.depth = depth
        self.item = f"floodmark_item_{depth}.item"
        """The list's item, if `depth` is not 0."""
        self._prefix = f"floodmark_item_{depth}." if depth else ""
        self._steps: list[str | Callable[[], str]] = []

    def let(self, sql: str | Callable[[], str]) -> str:
        """Returns SQL for the step's value. A function is asked for its SQL only when all steps are known."""
        self._steps.append(sql)
        return f"{self._prefix}floodmark_{self.depth}_{len(self._steps) - 1}"

    def over_rows(self, rows: str) -> str:
        for layer in self._layers():
            rows = f"SELECT *, {', '.join(f'{sql} AS {called}' for called, sql in layer)} FROM ({rows})"
        return rows

    def over_items(self, items: str, result: str) -> str:
        """The list that has `result` for each of the items."""
        each = f"floodmark_item_{self.depth}"
        items = f"list_transform({items}, lambda {each}: struct_pack(item := {each}))"
        for layer in self._layers():
            steps = ", ".join(f"{called} := {sql}" for called, sql in layer)
            items = f"list_transform({items}, lambda {each}: struct_insert({each}, {steps}))"
        return f"list_transform({items}, lambda {each}: {result})"

    def _layers(self) -> list[list[tuple[str, str]]]:
        """Each step comes in the first layer after all those that it uses."""
        levels: dict[str, int] = {}
        layers = defaultdict(list)
        uses = re.compile(rf"\bfloodmark_{self.depth}_\d+\b").findall
        for number, step in enumerate(self._steps):
            called, sql = f"floodmark_{self.depth}_{number}", step if isinstance(step, str) else step()
            levels[called] = 1 + max((levels.get(each, 0) for each in uses(sql)), default=0)
            layers[levels[called]].append((called, sql))
        return [layers[level] for level in sorted(layers)]
