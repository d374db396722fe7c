"""`floodmark forget`: take files out of the results."""

from typing import Any

import click

from floodmark.cli.options import dry_run_option, json_option, pipeline_command, verbose_option
from floodmark.cli.withdrawal import all_option, batch_option, drop_option, from_option, to_option, withdraw
from floodmark.pipeline import Pipeline


@pipeline_command
@click.argument("paths", nargs=-1, metavar="[PIPELINE] [PATH]...")
@batch_option
@all_option
@from_option
@to_option
@drop_option
@dry_run_option
@json_option
@verbose_option
def forget(**arguments: Any) -> None:
    """Withdraw what files added, and leave them out until they change.

    \b
      floodmark forget test-data.log
      floodmark forget --to 2013-12-31
    """
    withdraw(Pipeline.forget, **arguments)
