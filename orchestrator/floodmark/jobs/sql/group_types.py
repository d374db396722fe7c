"""Settle the columns' types for one group, and the plan that goes with them."""

import re
from collections.abc import Sequence

from floodmark.common.errors import SettingsError
from floodmark.jobs.sql import arrivals
from floodmark.jobs.sql.columns import Learning, order_in, type_of
from floodmark.jobs.sql.description import wrong_query
from floodmark.jobs.sql.drift import Drift
from floodmark.jobs.sql.found import Found
from floodmark.jobs.sql.input.reading import Typing
from floodmark.jobs.sql.plan.query import Query
from floodmark.jobs.sql.plan.ways import WrongQuery, make_plan
from floodmark.jobs.sql.session import Cursor
from floodmark.jobs.sql.spec import SqlSpec
from floodmark.jobs.sql.state import FILENAME, Column, Columns, QueryPlan, SqlState


class GroupTypes:
    def __init__(self, cursor: Cursor, spec: SqlSpec, state: SqlState) -> None:
        self._cursor, self._spec, self._state = cursor, spec, state
        self.query = Query.of(cursor, spec)
        self._plans: dict[Columns, QueryPlan] = {self._types(state.columns): state.plan} if state.plan else {}

    def settle(self, found: Found) -> Typing:
        """It changes nothing, so it may be asked again when more has been found."""
        before = self._state
        learning = Learning(
            self.query,
            open=not (before.bound and before.columns),
            instants=self._spec.clocks_change,
            order=order_in(before.columns, found),
        )
        columns = learning.fields(before.columns, found)
        if (FILENAME,) in self.query.paths and FILENAME not in {each.step for each in columns}:
            columns = (*columns, Column(FILENAME, "VARCHAR", of_path=True))
        columns = Drift(found, learning, before.columns, self._spec.rename).check(columns)
        if learning.arrivals and before.stored_plan:
            arrivals.hold_clashes(self._cursor, self.query, self._spec, before.stored_plan, learning)
        plan = self._plans.get(self._types(columns))
        # Where every line was bad, there is nothing to hold the query against.
        if plan is None and found.names and not (learning.mismatches or learning.faults):
            try:
                plan = self._new_plan(columns, learning)
            except SettingsError as failure:
                return Typing(columns, None, learning, failure)
        return Typing(columns, plan, learning)

    def _types(self, columns: Sequence[Column]) -> Columns:
        wanted = (each for each in columns if self.query.wants((each.step,)))
        return tuple((each.name, type_of(each) + " of the path" * each.of_path) for each in wanted)

    def _new_plan(self, columns: Sequence[Column], learning: Learning) -> QueryPlan:
        """Where the stored rows cannot follow a new type or column, the files that brought it are held."""
        stored = self._state.stored_plan
        try:
            plan = make_plan(self._cursor, self.query, columns, self._spec.partition_by, stored)
        except (WrongQuery, SettingsError) as error:
            if not (stored and (learning.changers or any(learning.arrivals.values()))):
                message = wrong_query(error, columns, learning.texts)
                raise SettingsError(message if isinstance(error, WrongQuery) else str(error)) from None
            _refuse(learning, f"the query cannot take that ({error})")
            return stored
        if stored and not _follows(stored, plan):
            _refuse(learning, "the stored rows cannot follow")
        else:
            self._plans[self._types(columns)] = plan
        return plan


def _refuse(learning: Learning, cause: str) -> None:
    """The new columns that the cause names are to blame, or else whatever has changed."""
    named = [path for path in learning.arrivals if re.search(rf"(?i)[\"']{re.escape(path[-1])}[\"']", cause)]
    if not named:
        learning.refuse_changes(cause)
    for path in named or learning.arrivals:
        arrivals.hold(learning, path, cause)


def _follows(stored: QueryPlan, plan: QueryPlan) -> bool:
    """Text, such as that of `coalesce(x, 'none')`, stays only text. A stand-in's is all NULL."""
    if arrivals.gained(stored, plan) is None:
        return False
    return _leaves_text(stored.input, plan.input) or not _leaves_text(stored.stored, plan.stored)


def _leaves_text(before: Columns, after: Columns) -> bool:
    return any(dict(before).get(column) == "VARCHAR" != kind for column, kind in after)
