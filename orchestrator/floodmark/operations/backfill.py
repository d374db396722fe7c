"""What `redo` and `forget` take for `--from` and `--to`."""

from dataclasses import replace
from datetime import date

from floodmark.common.errors import SettingsError
from floodmark.ledger.history import History
from floodmark.plan.decisions import Selection
from floodmark.run.context import Context
from floodmark.run.listing import list_input
from floodmark.sources.days import of_days


def backfill(context: Context, first: date | None, last: date | None) -> tuple[Selection, Context]:
    """The files of these days, and a context that lists them even if they are outside the window."""
    matches, scope = of_days(context.scope, first, last)
    wider = replace(context, scope=scope)
    history = History(context.output, context.ledger)
    recorded = (record.path for record in history.files_under())
    if not (any(map(matches, recorded)) or any(map(matches, list_input(wider, history)))):
        days = " ".join(f"{word} {day}" for word, day in (("from", first), ("up to", last)) if day)
        raise SettingsError(
            f"No file of the days {days} is in {context.input.url}, or on record. Correct --from and --to."
        )
    return Selection(matches=matches), wider
