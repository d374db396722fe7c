"""Explain a path: what is on record, and what the next run's plan says of it."""

from collections.abc import Sequence

from msgspec import Struct

from floodmark.core.context import Context
from floodmark.core.history import History
from floodmark.core.layout import REJECTED, batch_folder
from floodmark.core.plan.decisions import RETIRED, Action, Plan, Request, Wait, count
from floodmark.core.plan.inspection import Cuts
from floodmark.core.plan.reasons import argument
from floodmark.core.reading import InputReader
from floodmark.core.surveying import survey
from floodmark.errors import SettingsError
from floodmark.records import Row, State


class Explanation(Struct, frozen=True, kw_only=True):
    pipeline: str
    path: str
    state: str
    """A row's state, or "new", "waiting", "ignored" or "unknown"."""
    batch: int | None = None
    """The batch that counted it, or else the one that last decided about it."""
    reason: str = ""
    present: bool = True
    next_action: Action | None = None
    """What a run would do about it now."""
    next_reason: str = ""
    notes: list[str] = []


def why(context: Context, paths: Sequence[str]) -> list[Explanation]:
    """A folder stands for the files in it."""
    history = History(context.output, context.ledger, repair=False)
    rows, reader = history.rows(), InputReader(context)
    try:
        plan, stop = survey(context, history, reader, Request()).plan, []
    except SettingsError as error:
        plan, stop = Plan(), [f"Runs are stopped. {error}"]
    known = {
        *rows,
        *plan.waiting,
        *(file.path for file in plan.fresh),
        *(each.row.path for each in plan.changes),
    }
    files = sorted(path for path in known if RETIRED not in path)
    wanted = [file for path in paths for file in [each for each in files if _within(each, path)] or [path]]
    chosen = set(wanted)

    fresh = reader.read([file for file in plan.fresh if file.path in chosen], Cuts()).values()
    decisions = [*plan.changes, *(count(file, history.batch + 1) for file in fresh)]
    upcoming = {each.row.path: (each.action, each.row.reason) for each in decisions}
    upcoming |= {path: (Action.WAIT, str(cause)) for path, cause in plan.waiting.items()}
    earlier: dict[str, list[str]] = {}
    for row in rows.values():
        if RETIRED in row.path and row.group:
            note = f"An earlier file of this name still counts, in batch {row.group.batch}."
            earlier.setdefault(row.path.partition(RETIRED)[0], []).append(note)
    return [
        _explain(context, path, rows.get(path), upcoming.get(path), [*earlier.get(path, ()), *stop])
        for path in dict.fromkeys(wanted)
    ]


def _within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")


def _explain(
    context: Context, path: str, row: Row | None, upcoming: tuple[Action, str] | None, notes: list[str]
) -> Explanation:
    action, next_reason = upcoming or (None, "")
    present = bool(path) and context.input.stat(path) is not None
    rule = context.scope.ignores(path) if path else ""
    batch = None
    if row:
        state, reason = row.state.value, row.reason
        batch = row.group.batch if row.group and row.state is State.COUNTED else row.batch
        notes = [*_advice(context, row, present), *([f"It is now ignored: {rule}."] if rule else []), *notes]
    elif rule:
        state, reason = "ignored", rule
        notes = ["To count it, rename it or change the rule."]
    elif action is Action.WAIT:
        state, reason, action, next_reason = "waiting", next_reason, None, ""
        notes = [_WAITS[Wait(reason)], *notes]
    elif present:
        state, reason = "new", "no run has seen it yet"
    else:
        state, reason = "unknown", f"there is no such file in {context.input.url}, and none is on record"
    return Explanation(
        pipeline=context.name,
        path=path,
        state=state,
        batch=batch,
        reason=reason,
        present=present,
        next_action=action,
        next_reason=next_reason,
        notes=notes,
    )


_WAITS = {
    Wait.OPEN: "The first run after its writer closes it takes it.",
    Wait.YOUNG: "To take it now: `floodmark run --settle 0`.",
    Wait.UNCLEAR: "The first run after they have settled takes it.",
}


def _advice(context: Context, row: Row, present: bool) -> list[str]:
    path, notes = argument(row.path), []
    if row.group and not present:
        notes.append(
            f"The file is gone, and its rows stay in the results. `floodmark forget {path}` withdraws them."
        )
    elif row.state is State.QUARANTINED and present:
        notes.append(
            f"It is tried again when it changes, or on `floodmark redo {path}`. "
            f"`floodmark forget {path}` dismisses it."
        )
    elif row.state is State.FORGOTTEN and present:
        notes.append(f"None of its rows count. `floodmark redo {path}` counts it again.")
    elif row.state is State.ADOPTED and present:
        notes.append(f"It was processed elsewhere. `floodmark redo {path}` counts it here.")
    if row.twin:
        notes.append(
            f"It arrived with the same content as {row.twin}. `floodmark forget {path}` withdraws this copy."
        )
    rejected = f"{batch_folder(row.group.batch)}/{REJECTED}" if row.group else ""
    if rejected and row.reason and context.output.stat(rejected):
        notes.append(f"Its batch's bad lines are in {context.output.url}/{rejected}.")
    return notes
