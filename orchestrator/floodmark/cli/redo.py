"""`floodmark redo`: process files again."""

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
@click.option("--keep-old", is_flag=True, help="A held file is new data: withdraw nothing for it.")
@drop_option
@dry_run_option
@json_option
@verbose_option
def redo(**arguments: Any) -> None:
    """Withdraw what files added, and process them again.

    \b
      floodmark redo 2014-01-17.log
      floodmark redo --from 2014-01-15 --to 2014-01-17
      floodmark redo --all --dry-run
    """
    withdraw(Pipeline.redo, **arguments)
