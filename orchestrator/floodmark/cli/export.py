"""`floodmark export`: copy the results to a database or a file."""

from pathlib import Path
from typing import Any

import click

from floodmark.cli.choice import Choice
from floodmark.cli.console import for_each, plural, print_json, progress_bar, say
from floodmark.cli.options import pipeline_command
from floodmark.common.errors import SettingsError
from floodmark.pipeline import Pipeline, Unusable
from floodmark.settings.destinations import anchored_target


@pipeline_command
@click.argument("names", nargs=-1, metavar="[PIPELINE]...")
@click.option(
    "--to",
    multiple=True,
    metavar="TARGET",
    help="A database URL, hbase://…, delta:PATH, or a .csv, .parquet or .xlsx.",
)
@click.option("--wide", is_flag=True, help="The wide form, such as a column for each day of the month.")
@click.option("--table", default="", metavar="NAME", help="Only this one of the job's tables.")
@click.option("--prefix", default="", metavar="TEXT", help="Start the tables' names with this.")
@click.option("--name", default="", metavar="NAME", help="What the table is called in the target.")
@click.option(
    "--escape-formulas/--no-escape-formulas",
    default=True,
    help="In CSV, put an apostrophe before text that a spreadsheet would run.  [default: on]",
)
@click.option("--replace", is_flag=True, help="Empty the tables first, whoever wrote their rows.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each table.")
def export(choice: Choice, names: tuple[str, ...], to: tuple[str, ...], as_json: bool, **how: Any) -> None:
    """Copy the results to a database or a file; with no --to, to those of the setting `export`.

    \b
      floodmark export --to calls.xlsx --wide
      floodmark export --to delta:s3://lake/calls
      floodmark export --to 'postgresql://ann:${DB_PASSWORD}@db.example.com/calls'
    """
    if any("://" in name for name in names):
        raise SettingsError("Put --to before the target.")
    pipelines = [choice.one(names)] if to else choice.pipelines(names)
    if not (names or choice.named):
        # One that cannot be set up is kept, so that its error is shown.
        exporting = [each for each in pipelines if isinstance(each, Unusable) or each.exports]
        pipelines = exporting or pipelines[:1]

    def act(pipeline: Pipeline) -> int:
        if not to and "export" in choice.spared[pipeline.name]:
            raise SettingsError(
                "The flags give another output or job, so they leave the settings' `export` alone. "
                "Give --to, with a target for these results."
            )
        with progress_bar(pipeline.name) as progress:
            done = pipeline.export(
                *(anchored_target(each, Path.cwd()) for each in to), progress=progress, **how
            )
        for each in done:
            if as_json:
                print_json(each)
            else:
                rows = f"{plural(each.rows, 'row')} of {each.table}"
                say(f"{each.pipeline}: {each.target} has {rows} (batch {each.batch}); wrote {each.written:,}")
        return 0

    for_each(pipelines, act, as_json)
