"""What `redo` and `forget` have in common."""

from collections.abc import Callable
from typing import Any

import click

from floodmark.cli.choice import Choice
from floodmark.cli.console import for_each
from floodmark.cli.summary import print_result, with_progress
from floodmark.core.outcomes import RunResult
from floodmark.errors import SettingsError
from floodmark.pipeline import Pipeline

batch_option = click.option("--batch", "batches", type=int, multiple=True, help="The files of this batch.")
all_option = click.option("--all", "everything", is_flag=True, help="Every file on record.")
drop_option = click.option(
    "--drop-missing", is_flag=True, help="Give up the rows of files in the same batch that are gone."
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
    if paths and not (files or how["batches"] or how["everything"]) and chosen.knows(paths[0]):
        raise SettingsError(f"{paths[0]} names the pipeline. For the file or folder, write ./{paths[0]}.")

    def act(pipeline: Pipeline) -> int:
        result, failure = with_progress(method, pipeline, *files, **how)
        return print_result(result, pipeline, as_json, verbose, failure=failure)

    for_each([chosen], act, as_json)
