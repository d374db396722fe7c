"""`floodmark doctor`: try out what a run needs."""

import click

from floodmark.cli.choice import Choice
from floodmark.cli.console import for_each, print_findings, print_json, say
from floodmark.cli.options import json_option, pipeline_command
from floodmark.pipeline import Pipeline


@pipeline_command
@click.argument("names", nargs=-1, metavar="[PIPELINE]...")
@json_option
def doctor(choice: Choice, names: tuple[str, ...], as_json: bool) -> None:
    """Try the settings, folders, servers and programs that a run needs.

    \b
      floodmark doctor -c /etc/floodmark.toml
    """

    def act(pipeline: Pipeline) -> int:
        findings = pipeline.doctor()
        ok = all(finding.ok for finding in findings)
        if as_json:
            print_json({"pipeline": pipeline.name, "ok": ok, "findings": findings})
        else:
            say(pipeline.name)
            print_findings(findings)
        return 0 if ok else 1

    for_each(choice.pipelines(names), act, as_json)
