"""Which of a job's tables a destination gets, and under what names."""

from dataclasses import replace

from floodmark.common.errors import SettingsError
from floodmark.common.validation import unknown
from floodmark.jobs.registry import jobs_where
from floodmark.jobs.tables import Table
from floodmark.run.context import Context
from floodmark.settings.destinations import Destination

_MAX_PREFIX = 30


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
    # Some databases take Calls and calls for one name, and others for two.
    if prefix and not (prefix.isascii() and prefix.isidentifier() and prefix == prefix.lower()):
        raise SettingsError(f"--prefix takes a-z, 0-9 and _, such as calls_; found {prefix!r}.")
    if len(prefix) > _MAX_PREFIX:
        raise SettingsError(f"--prefix takes up to {_MAX_PREFIX} characters; found {len(prefix)}.")
    return [replace(table, name=prefix + table.name) for table in tables]
