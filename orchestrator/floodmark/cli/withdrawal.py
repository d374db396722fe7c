"""What `redo` and `forget` have in common."""

from collections.abc import Callable
from typing import Any

import click

from floodmark.cli.choice import Choice
from floodmark.cli.console import for_each, say
from floodmark.cli.summary import print_result, with_progress
from floodmark.common.errors import SettingsError
from floodmark.pipeline import Pipeline
from floodmark.run.outcomes import RunResult

_WINDOW = ("start_date", "end_date", "date_range")
batch_option = click.option("--batch", "batches", type=int, multiple=True, help="The files of this batch.")
all_option = click.option("--all", "everything", is_flag=True, help="Every file on record.")
from_option = click.option(
    "--from", "from_date", metavar="DAY", help="With date macros: the files of this day and later ones."
)
to_option = click.option(
    "--to", "to_date", metavar="DAY", help="With date macros: the files up to this day; by default today."
)
drop_option = click.option(
    "--drop-missing",
    is_flag=True,
    help="Give up the rows of files in the same batch that are gone and not kept.",
)


def withdraw(
    method: Callable[..., RunResult],
    choice: Choice,
    paths: tuple[str, ...],
    as_json: bool,
    verbose: bool,
    **how: Any,
) -> None:
    chosen, files = choice.one_for_paths(paths)
    selects = files or any(how[key] for key in ("batches", "everything", "from_date", "to_date"))
    if paths and not selects and chosen.knows(paths[0]):
        raise SettingsError(f"{paths[0]} names the pipeline. For the file or folder, write ./{paths[0]}.")
    warnings = _window_warnings(choice) if how["everything"] else []
    # It is said first, so that there is time to interrupt a long redo.
    for warning in warnings:
        say(f"{chosen.name}: warning: {warning}", colour="yellow", err=True)

    def act(pipeline: Pipeline) -> int:
        result, failure = with_progress(method, pipeline, *files, **how)
        result.warnings += warnings if as_json else []
        return print_result(result, pipeline, as_json, verbose, failure=failure)

    for_each([chosen], act, as_json)


def _window_warnings(choice: Choice) -> list[str]:
    flags = [f"--{key.replace('_', '-')}" for key in _WINDOW if key in choice.flags]
    warning = f"--all takes the files of all days, in spite of {' and '.join(flags)}"
    return [f"{warning}. For some days only, give --from and --to instead"] if flags else []
