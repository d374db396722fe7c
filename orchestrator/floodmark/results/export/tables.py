"""Which of a job's tables a destination gets, and under what names."""

from dataclasses import replace

from floodmark.common.errors import SettingsError
from floodmark.common.validation import unknown
from floodmark.jobs.registry import jobs_where
from floodmark.jobs.tables import Table
from floodmark.results.export.notes import NOTES
from floodmark.run.context import Context
from floodmark.settings.destinations import Destination

_MAX_PREFIX = 30
_MAX_NAME = 63
"""PostgreSQL would cut a longer name short."""


def tables_for(context: Context, destination: Destination) -> list[Table]:
    job, offered, prefix = context.job_kind, context.job.results.tables(), destination.prefix
    if not offered:
        raise SettingsError(
            f"To export this job ({job}), name the tab-separated fields of its output in `job`, as in "
            'columns = { word = "text", n = "integer" }, or with --column word=text --column n=integer.'
        )
    tables = [table for table in offered if table.wide == destination.wide]
    if not tables:
        others = jobs_where(lambda results: any(table.wide for table in results.tables()))
        raise SettingsError(f"--wide is for {others}, and this pipeline's is {job}.")
    if destination.table:
        names = [table.name for table in tables]
        if destination.table not in names:
            raise SettingsError(f"--table: {unknown('table', destination.table, names)}")
        tables = [tables[names.index(destination.table)]]
    _check_spelling("--prefix", prefix, "calls_", _MAX_PREFIX)
    _check_spelling("--name", destination.name, "calls", _MAX_NAME - len(prefix))
    if destination.name and len(tables) > 1:
        raise SettingsError(
            f"--name is for one table, and this job has {', '.join(table.name for table in tables)}. "
            "Choose one with --table, or give --prefix."
        )
    if prefix + destination.name == NOTES:
        raise SettingsError(f"floodmark keeps its own notes in the table {NOTES}. Give another --name.")
    return [replace(table, name=prefix + (destination.name or table.name)) for table in tables]


def _check_spelling(flag: str, text: str, example: str, most: int) -> None:
    # Some databases take Calls and calls for one name, and others for two.
    if text and not (text.isascii() and text.isidentifier() and text == text.lower()):
        raise SettingsError(
            f"{flag} takes a-z, 0-9 and _, with no digit first, such as {example}; found {text!r}."
        )
    if len(text) > most:
        raise SettingsError(f"{flag} takes up to {most} characters; found {len(text)}.")
