"""The commands that change an output folder."""

import sys
from collections.abc import Callable
from typing import Any

import click

from floodmark.cli.choosing import Choice, pipeline_command
from floodmark.cli.console import (
    bytes_shown,
    dry_run_option,
    for_each,
    json_option,
    plural,
    print_json,
    progress_bar,
    say,
)
from floodmark.cli.summary import is_idle, print_result
from floodmark.core.outcomes import RunResult
from floodmark.errors import SettingsError
from floodmark.pipeline import Pipeline
from floodmark.results.export.outcomes import ExportFailed

_verbose_option = click.option("-v", "--verbose", is_flag=True, help="List every file; speak even if idle.")
_batch_option = click.option("--batch", "batches", type=int, multiple=True, help="The files of this batch.")
_all_option = click.option("--all", "everything", is_flag=True, help="Every file on record.")
_drop_option = click.option(
    "--drop-missing", is_flag=True, help="Give up the rows of files in the same batch that are gone."
)


@pipeline_command
@click.argument("names", nargs=-1, metavar="[PIPELINE]...")
@dry_run_option
@json_option
@_verbose_option
@click.option("-q", "--quiet", is_flag=True, help="Print only what needs attention.")
@click.option("--dump", is_flag=True, help="Print the result files that this run wrote.")
@click.option("--accept-change", is_flag=True, help="Keep the results so far although the job has changed.")
def run(
    choice: Choice, names: tuple[str, ...], as_json: bool, verbose: bool, quiet: bool, dump: bool, **how: bool
) -> None:
    """Process the files that are new.

    \b
      floodmark run
      floodmark run --job interactions --input landing --output out --option timezone=Europe/Berlin
    """
    if dump and as_json:
        raise SettingsError("--dump and --json both write to standard output. Give one of them.")

    def act(pipeline: Pipeline) -> int:
        result, failure = _carry_out(Pipeline.run, pipeline, **how)
        wanted = verbose or result.dry_run or sys.stdout.isatty() or not is_idle(result)
        for name in result.published if dump else ():
            if not (pipeline.job == "load" and name.startswith("rejected/")):
                sys.stdout.buffer.writelines(pipeline.read_result(name))
                sys.stdout.buffer.flush()
        return print_result(
            result, pipeline, as_json, verbose, summary=wanted and not quiet, err=dump, failure=failure
        )

    for_each(choice.pipelines(names), act, as_json)


@pipeline_command
@click.argument("paths", nargs=-1, metavar="[PIPELINE] [PATH]...")
@_batch_option
@_all_option
@click.option("--keep-old", is_flag=True, help="An overwritten file is new data: count both versions.")
@_drop_option
@dry_run_option
@json_option
@_verbose_option
def redo(**arguments: Any) -> None:
    """Withdraw what files added, and process them again.

    \b
      floodmark redo 2014-01-17.log
      floodmark redo --all --dry-run
    """
    _withdraw(Pipeline.redo, **arguments)


@pipeline_command
@click.argument("paths", nargs=-1, metavar="[PIPELINE] [PATH]...")
@_batch_option
@_all_option
@_drop_option
@dry_run_option
@json_option
@_verbose_option
def forget(**arguments: Any) -> None:
    """Withdraw what files added, and leave them out until they change.

    \b
      floodmark forget test-data.log
    """
    _withdraw(Pipeline.forget, **arguments)


def _withdraw(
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
        result, failure = _carry_out(method, pipeline, *files, **how)
        return print_result(result, pipeline, as_json, verbose, failure=failure)

    for_each([chosen], act, as_json)


def _carry_out(
    method: Callable[..., RunResult], pipeline: Pipeline, *files: str, **how: Any
) -> tuple[RunResult, ExportFailed | None]:
    """A failed export must not hide what was committed: only this run reports the files that it held."""
    try:
        with progress_bar(pipeline.name) as progress:
            return method(pipeline, *files, progress=progress, **how), None
    except ExportFailed as failure:
        return failure.result, failure


@pipeline_command
@click.argument("names", nargs=-1, metavar="[PIPELINE]...")
@dry_run_option
@json_option
def prune(choice: Choice, names: tuple[str, ...], dry_run: bool, as_json: bool) -> None:
    """Free withdrawn output and the attempts of dead runs.

    \b
      floodmark prune --dry-run
    """

    def act(pipeline: Pipeline) -> int:
        pruned = pipeline.prune(dry_run=dry_run)
        if as_json:
            print_json(pruned)
            return 0
        verb = "would free" if dry_run else "freed"
        say(f"{pipeline.name}: {verb} {bytes_shown(pruned.size)} in {plural(len(pruned.paths), 'place')}")
        for path in pruned.paths if dry_run else ():
            say(f"  {path}")
        return 0

    for_each(choice.pipelines(names), act, as_json)
