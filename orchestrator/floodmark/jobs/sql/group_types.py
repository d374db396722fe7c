"""Settle the columns' types for one group, and the plan that goes with them."""

from collections.abc import Sequence

from floodmark.errors import SettingsError
from floodmark.jobs.sql.columns import Found, Learning, type_of
from floodmark.jobs.sql.description import wrong_query
from floodmark.jobs.sql.input.reading import Typing
from floodmark.jobs.sql.plan.query import Query
from floodmark.jobs.sql.plan.ways import NO_COLUMN, WrongQuery, make_plan
from floodmark.jobs.sql.session import Cursor
from floodmark.jobs.sql.spec import Spec
from floodmark.jobs.sql.state import Column, Columns, Plan, State

_SHOWN = 40


class GroupTypes:
    def __init__(self, cursor: Cursor, spec: Spec, state: State) -> None:
        self._cursor, self._spec, self._state = cursor, spec, state
        self.query = Query(cursor, spec.query, spec.lookups)
        self.plan = state.plan

    def wants(self, column: str) -> bool:
        return self.query.wants((column.lower(),))

    def lack(self, header: Sequence[str], found: Found) -> str:
        """The fault of a file whose header is plainly not that of this job's input."""
        known = [each.name for each in self._state.columns]
        names = dict.fromkeys(map(str.lower, known if self._state.bound else [*known, *found.fields]))
        wanted = list(filter(self.wants, names))
        if not wanted or not {*map(str.lower, header)}.isdisjoint(wanted):
            return ""
        shown = ", ".join(header)[: 5 * _SHOWN]
        return (
            f"it has none of the columns {', '.join(wanted[:_SHOWN])}, but {shown!r}. "
            "Check its header, or name it in `exclude`"
        )

    def settle(self, found: Found, typed: Sequence[int]) -> Typing:
        query, before = self.query, self._state
        learning = Learning(
            query.wants,
            lambda path: not query.computes_with(path),
            open=not (before.bound and before.columns),
            named=query.paths,
            typed_slots=frozenset(typed),
        )
        columns = learning.fields(before.columns, found)
        self.plan = before.plan if self._types(columns) == self._types(before.columns) else None
        # Where every line was bad, there is nothing to hold the query against.
        if self.plan is None and found.fields and not learning.mismatches:
            self.plan = self._new_plan(columns, learning)
        return Typing(columns, self.plan.input if self.plan else NO_COLUMN, learning)

    def _types(self, columns: Sequence[Column]) -> Columns:
        return tuple((each.name, type_of(each)) for each in columns if self.wants(each.name))

    def _new_plan(self, columns: Sequence[Column], learning: Learning) -> Plan:
        """Where the stored rows cannot follow a new type, the files that brought it become mismatches."""
        stored = self._state.stored_plan
        try:
            plan = make_plan(self._cursor, self.query, columns, self._spec.partition_by, stored)
        except (WrongQuery, SettingsError) as error:
            if not (stored and learning.changers):
                message = wrong_query(error, columns, learning.texts)
                raise SettingsError(message if isinstance(error, WrongQuery) else str(error)) from None
            learning.refuse_changes(f"the query cannot take that ({error})")
            return stored
        if stored and not _follows(stored, plan):
            learning.refuse_changes("the stored rows cannot follow")
        return plan


def _follows(stored: Plan, plan: Plan) -> bool:
    """Text, such as that of `coalesce(x, 'none')`, stays only text. A stand-in's is all NULL."""
    if (plan.way, plan.meaning) != (stored.way, stored.meaning):
        return False
    return _leaves_text(stored.input, plan.input) or not _leaves_text(stored.stored, plan.stored)


def _leaves_text(before: Columns, after: Columns) -> bool:
    return any(dict(before).get(column) == "VARCHAR" != kind for column, kind in after)
