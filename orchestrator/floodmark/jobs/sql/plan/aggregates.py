"""The aggregates that can be merged: the states that each keeps, and how its value follows from them."""

from dataclasses import dataclass, field

from floodmark.jobs.sql.plan.shape import Unclear

_MERGED_BY = {
    "count_star": "sum({})::BIGINT",
    "count": "sum({})::BIGINT",
    "count_if": "sum({})",
    "countif": "sum({})",
    "sum": "sum({})",
    "min": "min({})",
    "max": "max({})",
    "bool_and": "bool_and({})",
    "bool_or": "bool_or({})",
}
_EXTREMES = {
    "arg_min": "min",
    "argmin": "min",
    "min_by": "min",
    "arg_max": "max",
    "argmax": "max",
    "max_by": "max",
}
_SPREADS = {
    # Each has what is taken from the count before dividing, and the function that is applied last.
    "var_pop": (0, ""),
    "var_samp": (1, ""),
    "variance": (1, ""),
    "stddev_pop": (0, "sqrt"),
    "stddev_samp": (1, "sqrt"),
    "stddev": (1, "sqrt"),
}
_OVER_DISTINCT = ("count", "sum", "avg", "mean", "min", "max")


@dataclass(frozen=True)
class StateColumn:
    name: str
    made_by: str
    """An expression over rows of `input`."""
    merged_by: str = ""
    """An aggregate over states. Without one, the column is a further key."""


@dataclass
class States:
    """Collects the state columns of a query's aggregates. Each is kept once, however often it is needed."""

    columns: dict[str, StateColumn] = field(default_factory=dict)
    """By the expression that makes each."""
    centres: dict[str, str] = field(default_factory=dict)
    """Window expressions over the states of one key, by the name under which a merge uses them."""

    def value(self, function: str, arguments: list[str], distinct: bool, condition: str) -> str:
        """An aggregate over the states that equals this one over the rows."""

        def state(call: str, merged_by: str, also: str = "") -> str:
            where = " AND ".join(filter(None, [condition, also]))
            made_by = f"{call} FILTER (WHERE {where})" if where else call
            return self._add(made_by, merged_by)

        def merged(called: str, values: str) -> str:
            return _MERGED_BY[called].format(state(f"{called}({values})", _MERGED_BY[called]))

        match arguments:
            case [value] if distinct and function in _OVER_DISTINCT:
                kept = f"CASE WHEN {condition} THEN {value} END" if condition else value
                return f"{function}(DISTINCT {self._add(kept, '')})"
            case [] | [_] if not distinct and function in ("count_star", "count"):
                return f"coalesce({merged(function, ''.join(arguments))}, 0)"
            case [value] if not distinct and function in _MERGED_BY:
                return merged(function, value)
            case [value] if not distinct and function in ("avg", "mean"):
                return f"({merged('sum', value)}::DOUBLE / {merged('count', value)})"
            case [value, order] if not distinct and function in _EXTREMES:
                # A pair settles ties by the value, so that a state does not depend on the order of the rows.
                extreme, known = _EXTREMES[function], f"{value} IS NOT NULL AND {order} IS NOT NULL"
                pair = state(
                    f"{extreme}(struct_pack(at_ := {order}, value := {value}))", f"{extreme}({{}})", known
                )
                return f"struct_extract({extreme}({pair}), 'value')"
            case [value] if not distinct and function in _SPREADS:
                less, last = _SPREADS[function]
                count = state(f"count({value})", _MERGED_BY["count"])
                squares = self._squares(value, count, f" FILTER (WHERE {condition})" if condition else "")
                return f"{last}({squares} / nullif(greatest(sum({count}) - {less}, 0), 0))"
        raise Unclear(f"{function}({'DISTINCT …' if distinct else ''}) cannot be merged")

    def _squares(self, value: str, count: str, where: str) -> str:
        """The squared distances from the mean, merged as Chan, Golub and LeVeque do, with no sum of squares.

        Where all values are equal, the mean is that very value, so that their spread stays exactly 0.
        """
        variance = f"var_pop({value}){where}"
        made_by = f"CASE WHEN {variance} = 0 THEN min({value}){where}::DOUBLE ELSE avg({value}){where} END"
        mean = self._add(made_by, "any_value({}_centre)")
        self.centres[f"{mean}_centre"] = (
            f"CASE WHEN min({mean}) OVER key = max({mean}) OVER key THEN min({mean}) OVER key "
            f"ELSE sum({count} * {mean}) OVER key / sum({count}) OVER key END"
        )
        merged_by = f"sum({{}} + {count} * ({mean} - {mean}_centre) ** 2)"
        return merged_by.format(self._add(f"{variance} * count({value}){where}", merged_by))

    def _add(self, made_by: str, merged_by: str) -> str:
        if made_by not in self.columns:
            name = f"floodmark_state_{len(self.columns)}"
            self.columns[made_by] = StateColumn(name, made_by, merged_by.format(name))
        return self.columns[made_by].name
