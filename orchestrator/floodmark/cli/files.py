"""`floodmark files`: print the paths of input files, for other programs."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click
from msgspec.structs import replace

from floodmark.cli.choice import Choice
from floodmark.cli.console import complain, named, print_json, shown
from floodmark.cli.options import pipeline_command
from floodmark.common.errors import FloodmarkError, SettingsError
from floodmark.operations.files import DONE, FileState, InputFile
from floodmark.pipeline import Pipeline
from floodmark.settings.places import without_host
from floodmark.settings.values import seconds
from floodmark.storage.local_names import from_os

_HELP = {
    FileState.COUNTED: "Every byte that is now in the file is counted.",
    FileState.BAD_LINES: "All of the file went through the job, which rejected some lines.",
    FileState.NEEDED: "All of the file went through the job, but later runs need it to stay.",
    FileState.WAITING: "The file is new or has changed, and a run will take it.",
    FileState.HELD: "The file waits for your decision.",
    FileState.QUARANTINED: "The file cannot be read, or is not the job's input.",
    FileState.LEFT_OUT: "Some or all of the file does not count: it was forgotten or adopted, say.",
}


def _age(text: str) -> str:
    """Elsewhere a bare number is seconds. Here it may be meant as days, and the list be meant for `rm`."""
    seconds(text)
    if text.strip()[-1].isdigit():
        raise ValueError(f"give a unit too, such as {text}d for days or {text}h for hours.")
    return text


def _state_options(function: Callable[..., None]) -> Any:
    for state, text in reversed(_HELP.items()):
        function = click.option(f"--{state}", state.name.lower(), is_flag=True, help=text)(function)
    return function


@pipeline_command
@click.argument("names", nargs=-1, metavar="[PIPELINE]...")
@_state_options
@click.option("--older-than", type=_age, metavar="DURATION", help="Only files last modified this long ago.")
@click.option("-0", "--null", is_flag=True, help="End each path with a NUL, for `xargs -0`.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each file, with the reason.")
def files(
    choice: Choice, names: tuple[str, ...], older_than: str | None, null: bool, as_json: bool, **flags: bool
) -> None:
    """Print the paths of the input files that are in some states, or else of all.

    \b
      floodmark files --waiting
      floodmark files --counted --older-than 30d -0 | xargs -0 -r rm --
    """
    states = {FileState[name.upper()] for name, given in flags.items() if given}
    if null and as_json:
        raise SettingsError("-0 and --json both shape standard output. Give one of them.")
    if older_than is not None and not (states or as_json):
        raise SettingsError(
            "--older-than needs a state too. For the files that are safe to delete: --counted."
        )
    chosen = _in_states(choice.pipelines(names), states or set(FileState), older_than)
    if as_json:
        for file in chosen:
            print_json(replace(file, location=from_os(file.location)))
    else:
        _print_paths(dict.fromkeys(file.location for file in chosen), null)


def _in_states(pipelines: Sequence[Pipeline], states: set[FileState], age: str | None) -> list[InputFile]:
    """A file is done with only when every pipeline that takes it is. So if one fails, nothing is printed."""
    found = []
    for pipeline in pipelines:
        try:
            found += pipeline.files(older_than=age)
        except FloodmarkError as error:
            complain(named(pipeline, error) if len(pipelines) > 1 else str(error))
            sys.exit(error.exit_code)
    done = states.intersection(DONE)
    chosen = [file for file in found if file.state in states]
    if len(pipelines) == 1 or not done or len(states) == len(FileState):
        return chosen
    needed = {_identity(file) for file in found if file.state not in (FileState.COUNTED, *done)}
    return [file for file in chosen if file.state not in done or _identity(file) not in needed]


def _identity(file: InputFile) -> str:
    """Two pipelines may reach one file through a link, or by two names of one HDFS."""
    return os.path.realpath(file.location) if file.location.startswith("/") else without_host(file.location)


def _print_paths(paths: Iterable[str], null: bool) -> None:
    if sys.stdout.isatty() and not null:
        for path in paths:
            click.echo(shown(from_os(path)))
        return
    # On two lines, such a name would read as the names of two other files.
    broken = [] if null else [path for path in paths if "\n" in path or "\r" in path]
    if broken:
        raise FloodmarkError(f"The name {shown(broken[0])} holds a line break. Give -0, and use `xargs -0`.")
    end = b"\0" if null else b"\n"
    click.echo(b"".join(os.fsencode(path) + end for path in paths), nl=False)
