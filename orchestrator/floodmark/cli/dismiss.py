"""`floodmark dismiss`: take files off the list of those that need attention."""

import click

from floodmark.cli.choice import Choice
from floodmark.cli.console import for_each
from floodmark.cli.options import dry_run_option, json_option, pipeline_command, verbose_option
from floodmark.cli.summary import print_result
from floodmark.pipeline import Pipeline


@pipeline_command
@click.argument("paths", nargs=-1, required=True, metavar="[PIPELINE] PATH...")
@dry_run_option
@json_option
@verbose_option
def dismiss(choice: Choice, paths: tuple[str, ...], dry_run: bool, as_json: bool, verbose: bool) -> None:
    """Accept held, lost, quarantined or duplicate files, or their bad lines. No result changes.

    \b
      floodmark dismiss resent.log
    """
    chosen, files = choice.one_for_paths(paths)

    def act(pipeline: Pipeline) -> int:
        return print_result(pipeline.dismiss(*files, dry_run=dry_run), pipeline, as_json, verbose)

    for_each([chosen], act, as_json)
