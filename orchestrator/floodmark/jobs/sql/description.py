"""Say which columns a SQL job has found, how it keeps its query up to date, and why."""

from floodmark.jobs.sql.columns import listed
from floodmark.jobs.sql.state import Plan, State, Way

_WAYS = {
    Way.ROWS: "Each run adds the result rows of the new data, since {}.",
    Way.GROUPS: "Each run merges the new data into stored aggregates, since {}.",
    Way.RECOMPUTE: (
        "Each run computes the result again from a stored copy of the columns that the query uses, since {}."
    ),
}


def describe(state: State, partition_by: str) -> list[str]:
    if state.plan is None:
        return []
    notes = [
        _way(state.plan, partition_by),
        f"The columns of `input` are: {', '.join(listed(state.columns)) or 'not known yet'}.",
    ]
    if state.since:
        rows = (
            "also for the rows before it"
            if state.plan.way is Way.RECOMPUTE
            else "and earlier rows stay as they were counted"
        )
        notes.append(f"The job has been as it is now since batch {state.since}, {rows}.")
    return notes


def _way(plan: Plan, partition_by: str) -> str:
    sentence = _WAYS[plan.way].format(plan.why)
    if not partition_by or plan.way is Way.ROWS:
        return sentence
    if plan.unsplit:
        return f"{sentence} It rewrites every partition of {partition_by}, since {plan.unsplit}."
    return f"{sentence} It rewrites only the partitions of {partition_by} that the new data touches."
