"""`floodmark try`: run the job on a sample, and write nothing."""

import os
import posixpath
from collections.abc import Sequence
from dataclasses import replace

import click

from floodmark.cli.choice import Choice
from floodmark.cli.console import for_each, plural, print_json, say, shown
from floodmark.cli.options import json_option, pipeline_command, verbose_option_for
from floodmark.operations.trial import Trial, TriedFile
from floodmark.pipeline import Pipeline
from floodmark.settings.file import DEFAULT_FILE

_SHOWN = 20
_SHOWN_BAD = 10


@pipeline_command
@click.argument("paths", nargs=-1, metavar="[PIPELINE] [FILE]...")
@click.option(
    "--lines",
    type=click.IntRange(min=0),
    default=1000,
    metavar="N",
    help="How many to take of each file, or 0 for all.  [default: 1000]",
)
@json_option
@verbose_option_for("Print every line of the output, and every bad line.")
def try_(choice: Choice, paths: tuple[str, ...], lines: int, as_json: bool, verbose: bool) -> None:
    """Run the job on the start of a few files; write nothing.

    With no FILE, it takes the input's three newest files. A FILE need not be in the input.

    \b
      floodmark try
      floodmark try --mapper map.py --reducer sum.py sample.log
    """
    choice = _with_places(choice, paths)
    pipelines, files = choice.for_paths(paths) if paths else (choice.pipelines(), ())
    if files and len(pipelines) > 1:
        pipelines = [choice.one_for_paths(paths)[0]]

    def act(pipeline: Pipeline) -> int:
        trial = pipeline.try_out(*files, lines=lines)
        if as_json:
            print_json(trial, exit_code=trial.exit_code)
        else:
            _print_trial(trial, lines, everything=verbose)
        return trial.exit_code

    for_each(pipelines, act, as_json)


def _with_places(choice: Choice, paths: Sequence[str]) -> Choice:
    """A job that flags give needs no output, nor an input if files are named."""
    if "job" not in choice.flags or choice.config or os.path.exists(DEFAULT_FILE):
        return choice
    places = {"input": posixpath.dirname(paths[0].rstrip("/")) or "."} if paths else {}
    return replace(choice, flags=places | {"output": os.devnull} | choice.flags)


def _print_trial(trial: Trial, limit: int, *, everything: bool) -> None:
    say(f"{trial.pipeline}: tried {plural(len(trial.files), 'file')}, and wrote nothing")
    for file in trial.files:
        say(f"  {file.path}: {_taken(file, limit)}", colour="yellow" if file.fault else None)
    for note in trial.notes:
        say(f"  {note}")
    for group, counters in trial.counters.items():
        say(f"  {group}: {', '.join(f'{value:,} {name}' for name, value in counters.items())}")
    most = max(_SHOWN // max(len(trial.results), 1), 2)
    for name in list(trial.results)[: None if everything else _SHOWN // 2]:
        _print_lines(f"Output, {name}", trial.results[name], None if everything else most)
    if len(trial.results) > _SHOWN // 2 and not everything:
        say(f"and {plural(len(trial.results) - _SHOWN // 2, 'more file')} (--verbose prints them)")
    if not trial.results:
        click.secho("\nNo output.", bold=True)
    bad = [": ".join(filter(None, [each.path, each.reason, each.line])) for each in trial.bad_lines]
    _print_lines("Bad lines", bad, None if everything else _SHOWN_BAD)
    _print_lines("The end of stderr", trial.stderr.splitlines(), None)
    for warning in trial.warnings:
        say(f"{trial.pipeline}: warning: {warning}", colour="yellow", err=True)


def _taken(file: TriedFile, limit: int) -> str:
    if file.fault:
        return f"a run would not count it: {file.fault}"
    if file.lines is None:
        return "all of it" if file.whole else f"up to {plural(limit, 'row')}"
    return f"{plural(file.lines, 'line')}{', which is all' if file.whole else ' from its start'}"


def _print_lines(title: str, lines: Sequence[str], most: int | None) -> None:
    """The lines are the user's data, so they are printed as they are, but for control codes."""
    if not lines:
        return
    click.secho(f"\n{shown(title)}:", bold=True)
    for line in lines[:most]:
        click.echo("\t".join(map(shown, line.split("\t"))))
    if most is not None and len(lines) > most:
        say(f"and {plural(len(lines) - most, 'more line')} (--verbose prints them)")
