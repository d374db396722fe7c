"""`floodmark verify`: check an output folder."""

import click

from floodmark.cli.choice import Choice
from floodmark.cli.console import for_each, print_findings, print_json, say
from floodmark.cli.options import json_option, pipeline_command
from floodmark.pipeline import Pipeline


@pipeline_command
@click.argument("names", nargs=-1, metavar="[PIPELINE]...")
@click.option("--deep", is_flag=True, help="Also run the job again on the inputs that remain, and compare.")
@click.option("--repair", is_flag=True, help="Rebuild whatever can be derived.")
@json_option
def verify(choice: Choice, names: tuple[str, ...], deep: bool, repair: bool, as_json: bool) -> None:
    """Check the manifests, the ledger and the results against each other.

    \b
      floodmark verify --deep
    """

    def act(pipeline: Pipeline) -> int:
        found = pipeline.verify(deep=deep, repair=repair)
        if as_json:
            print_json(found, ok=found.ok)
        else:
            say(pipeline.name)
            for subject in found.repaired:
                say(f"  repaired {subject}")
            print_findings(found.findings)
        return 0 if found.ok else 1

    for_each(choice.pipelines(names), act, as_json)
