"""`floodmark adopt`: take over from a watermark script."""

import sys

import click

from floodmark.cli.choice import Choice
from floodmark.cli.console import for_each
from floodmark.cli.options import dry_run_option, json_option, pipeline_command
from floodmark.cli.summary import print_result, print_summary
from floodmark.pipeline import Pipeline
from floodmark.plan.decisions import Action


@pipeline_command
@click.argument("names", nargs=-1, metavar="[PIPELINE]")
@click.option("--before", metavar="TIME", help="Adopt the files older than this, not the script's watermark.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first, as it does on a terminal.")
@dry_run_option
@json_option
def adopt(
    choice: Choice, names: tuple[str, ...], before: str | None, yes: bool, dry_run: bool, as_json: bool
) -> None:
    """Record older files as already processed elsewhere.

    By default, those that a watermark script has passed, by its time in row checkRaw of the ledger's table.

    \b
      floodmark adopt --before 2014-01-17 --dry-run
    """

    def act(pipeline: Pipeline) -> int:
        if not (dry_run or as_json):
            plan = pipeline.adopt(before, dry_run=True)
            print_summary(plan, pipeline, every_file=False)
            if not plan.paths(Action.ADOPT):
                return 0
            if sys.stdin.isatty() and not yes:
                click.confirm("No run will count these files. Go on?", abort=True)
        return print_result(pipeline.adopt(before, dry_run=dry_run), pipeline, as_json, verbose=False)

    for_each([choice.one(names)], act, as_json)
