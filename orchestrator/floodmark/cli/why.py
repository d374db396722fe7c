"""`floodmark why`: explain what became of a file."""

from typing import Any

import click
import msgspec

from floodmark.cli.choice import Choice
from floodmark.cli.console import for_each, plural, print_json, say
from floodmark.cli.options import json_option, pipeline_command
from floodmark.cli.tracing import MOST_TRACED, Trace, trace
from floodmark.pipeline import Pipeline
from floodmark.plan.decisions import Action

_NEXT = {
    Action.COUNT: "count it",
    Action.GROW: "count its new lines",
    Action.REDO: "process it again",
    Action.FOLLOW: "follow it",
    Action.KEEP: "keep it as it is",
    Action.GONE: "note that it is gone",
    Action.WITHDRAW: "withdraw its rows",
    Action.HOLD: "hold it",
    Action.QUARANTINE: "quarantine it",
    Action.WAIT: "wait",
}


@pipeline_command
@click.argument("paths", nargs=-1, required=True, metavar="[PIPELINE] PATH...")
@json_option
def why(choice: Choice, paths: tuple[str, ...], as_json: bool) -> None:
    """Explain what became of a file, or of those in a folder, and trace it through a chain.

    \b
      floodmark why landing/2014-01-17.log
    """
    pipelines, files = choice.for_paths(paths)

    def act(pipeline: Pipeline) -> int:
        for traced in trace(choice, pipeline, pipeline.why(*files or [pipeline.input])):
            if as_json:
                print_json(_as_json(traced))
            else:
                _print_trace(traced, f"{pipeline.name}: " if len(pipelines) > 1 else "", "")
        return 0

    for_each(pipelines, act, as_json)


def _as_json(traced: Trace) -> dict[str, Any]:
    sides = {"upstream": traced.upstream, "downstream": traced.downstream}
    found: dict[str, Any] = msgspec.to_builtins(traced.explanation)
    return found | {key: list(map(_as_json, others)) for key, others in sides.items() if others}


def _print_trace(traced: Trace, prefix: str, indent: str, *, onward: bool = False) -> None:
    """`onward` is for a file that was reached from its source, which needs no second mention."""
    found = traced.explanation

    def line(text: str) -> None:
        say(indent + text)

    batch = f" in batch {found.batch}" if found.batch else ""
    line(f"{prefix}{found.path or '.'}: {found.state}{batch}" + (f": {found.reason}" if found.reason else ""))
    if found.next_action:
        reason = f": {found.next_reason}" if found.next_reason else ""
        line(f"  {traced.address.suggest('run')} will {_NEXT[found.next_action]}{reason}")
    for each in found.passed_over:
        text = f": {each.text}" if each.text else ", not listed"
        line(f"  {plural(each.lines, 'line')} passed over as a {each.kind}{text}")
    for note in found.notes:
        line(f"  {note}")

    origin = None if onward else found.origin
    if origin and not traced.upstream:
        for path in origin.sources[:MOST_TRACED]:
            line(f"  from {origin.pipeline}: {path}")
    for word, others in (("from", traced.upstream), ("into", traced.downstream)):
        for other in others:
            name = other.explanation.pipeline
            _print_trace(other, f"{word} {name}: ", f"{indent}  ", onward=word == "into")
    if origin and len(origin.sources) > MOST_TRACED:
        line(f"  from {plural(len(origin.sources) - MOST_TRACED, 'more file')} (--json lists them)")
    if traced.downstream and len(found.results) > MOST_TRACED:
        line(f"  It went into {len(found.results):,} result files in all (--json lists them).")
