"""Find out whether the lookups' rows have changed, and plan the query for the new ones."""

import hashlib
from collections.abc import Mapping

from msgspec.structs import replace

from floodmark.common.errors import SettingsError
from floodmark.common.remedies import REDO_ALL
from floodmark.jobs.sql.connection import name
from floodmark.jobs.sql.plan.query import Query
from floodmark.jobs.sql.plan.ways import WrongQuery, make_plan
from floodmark.jobs.sql.session import Cursor
from floodmark.jobs.sql.spec import SqlSpec
from floodmark.jobs.sql.state import LookupRows, SqlState


def with_lookups(
    cursor: Cursor, spec: SqlSpec, before: SqlState, versions: Mapping[str, str], *, same_job: bool
) -> SqlState:
    """The state for the lookups that the cursor has. A job that has changed is planned later."""
    state = replace(before, lookups={table: _rows(cursor, table, each) for table, each in versions.items()})
    changed = ", ".join(state.lookups_unlike(before))
    if not (changed and same_job):
        return state
    if not (stored := before.stored_plan):
        return replace(state, plan=None)
    try:
        plan = make_plan(cursor, Query.of(cursor, spec), before.columns, spec.partition_by, stored)
    except WrongQuery as error:
        raise SettingsError(
            f"The lookup {changed} has changed, and no longer fits the query: {error} Correct the lookup."
        ) from None
    if (plan.way, plan.meaning) != (stored.way, stored.meaning):
        raise SettingsError(
            f"The lookup {changed} has other columns now, which the stored rows cannot follow. "
            f"Correct it, or run {REDO_ALL} to process every file again."
        )
    return replace(state, plan=plan)


def _rows(cursor: Cursor, table: str, version: str) -> LookupRows:
    """The digest is a sum, so that the order of the rows plays no part."""
    [(count, total)] = cursor.rows(
        "SELECT count(*), sum(md5_number_lower(to_json(floodmark_row)::VARCHAR)) "
        f"FROM {name(table)} AS floodmark_row"
    )
    found = repr((cursor.describe(f"FROM {name(table)}"), count, total))
    return LookupRows(version, count, hashlib.sha256(found.encode()).hexdigest()[:32])
