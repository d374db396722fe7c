"""Say which columns a SQL job has found, how it keeps its query up to date, and why."""

from collections.abc import Iterator, Mapping, Sequence

from floodmark.common.remedies import REDO_ALL
from floodmark.jobs.sql.columns import Learning, listed
from floodmark.jobs.sql.found import Path
from floodmark.jobs.sql.state import Column, QueryPlan, QueryWay, SqlState

_SHOWN = 200
_WAYS = {
    QueryWay.ROWS: "Each run adds the result rows of the new data, since {}.",
    QueryWay.GROUPS: "Each run merges the new data into stored aggregates, since {}.",
    QueryWay.RECOMPUTE: (
        "Each run computes the result again from a stored copy of the columns that the query uses, since {}."
    ),
}


def describe(state: SqlState, partition_by: str) -> list[str]:
    if state.plan is None:
        return []
    notes = [
        _way(state.plan.steps, partition_by),
        f"The columns of `input` are: {', '.join(listed(state.columns)) or 'not known yet'}.",
    ]
    if state.since:
        notes.append(f"The job has been as it is now since batch {state.since}. {reach_of_change(state)}")
    return notes


def reach_of_change(state: SqlState) -> str:
    if state.for_all_rows:
        return "The change holds for the earlier rows too."
    how = "read" if state.plan and state.plan.keeps_columns else "counted"
    nulls = f", with NULL in {', '.join(state.gained)}" if state.gained else ""
    return f"Earlier rows stay as they were {how}{nulls}."


def _way(plan: QueryPlan, partition_by: str) -> str:
    sentence = _WAYS[plan.way].format(plan.why)
    if plan.by_days:
        return f"{sentence} It rewrites only the days of {plan.by_days} that the new data touches."
    if not partition_by or plan.way is QueryWay.ROWS:
        return sentence
    if plan.unsplit:
        return f"{sentence} It rewrites every partition of {partition_by}, since {plan.unsplit}."
    return f"{sentence} It rewrites only the partitions of {partition_by} that the new data touches."


def wrong_query(error: Exception, columns: Sequence[Column], texts: Mapping[Path, str]) -> str:
    names = list(listed(columns))
    shown = ", ".join(names[:_SHOWN]) + ", …" * (len(names) > _SHOWN)
    notes = "".join(f" {_why_text(path, value)}." for path, value in texts.items())
    return (
        f"The query is wrong: {error}\nThe columns of `input` are: {shown or 'none'}.{notes} "
        "To add a column or to set its type, name it in `columns`."
    )


def warnings_of(learning: Learning) -> Iterator[str]:
    if left_out := ", ".join(dict.fromkeys(learning.left_out[:_SHOWN])):
        yield (
            f"The input has new columns whose names the query uses for something else: {left_out}. "
            "They are left out. To use one, give it another name with `rename`"
        )
    for path, value in learning.texts.items():
        yield (
            f"{_why_text(path, value)} among numbers or times, so it sorts as text. "
            "If that is wrong, set its "
            f"type in `columns` or the option `null`, and run {REDO_ALL}"
        )


def _why_text(path: Path, value: str) -> str:
    return f"{'.'.join(path)} is text because it holds {value!r}"
