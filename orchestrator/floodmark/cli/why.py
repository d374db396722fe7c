"""`floodmark why`: explain what became of a file."""

import click

from floodmark.cli.choice import Choice
from floodmark.cli.console import for_each, print_json, say
from floodmark.cli.options import json_option, pipeline_command
from floodmark.core.operations.why import Explanation
from floodmark.core.plan.decisions import Action
from floodmark.core.plan.reasons import GREW
from floodmark.pipeline import Pipeline

_NEXT = {
    Action.COUNT: "count it",
    Action.REDO: "process it again",
    Action.FOLLOW: "follow it",
    Action.KEEP: "keep it as it is",
    Action.GONE: "note that it is gone",
    Action.HOLD: "hold it",
    Action.QUARANTINE: "quarantine it",
    Action.WAIT: "wait",
}


@pipeline_command
@click.argument("paths", nargs=-1, required=True, metavar="[PIPELINE] PATH...")
@json_option
def why(choice: Choice, paths: tuple[str, ...], as_json: bool) -> None:
    """Explain what became of a file, or of those in a folder.

    \b
      floodmark why landing/2014-01-17.log
    """
    pipelines, files = choice.for_paths(paths)

    def act(pipeline: Pipeline) -> int:
        for explanation in pipeline.why(*files or [pipeline.input]):
            if as_json:
                print_json(explanation)
            else:
                _print_explanation(explanation, f"{pipeline.name}: " if len(pipelines) > 1 else "")
        return 0

    for_each(pipelines, act, as_json)


def _print_explanation(found: Explanation, prefix: str) -> None:
    batch = f" in batch {found.batch}" if found.batch else ""
    say(f"{prefix}{found.path or '.'}: {found.state}{batch}" + (f": {found.reason}" if found.reason else ""))
    if found.next_action:
        reason = f": {found.next_reason}" if found.next_reason else ""
        step = "count its new lines" if found.next_reason.startswith(GREW) else _NEXT[found.next_action]
        say(f"  `floodmark run` will {step}{reason}")
    for each in found.passed_over:
        lines = "1 line" if each.lines == 1 else f"{each.lines:,} lines"
        say(f"  {lines} passed over as a {each.kind}" + (f": {each.text}" if each.text else ", not listed"))
    for note in found.notes:
        say(f"  {note}")
