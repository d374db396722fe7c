"""`floodmark run`: process the new files."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import click

from floodmark.cli.choice import Choice
from floodmark.cli.console import for_each
from floodmark.cli.options import dry_run_option, json_option, pipeline_command, verbose_option
from floodmark.cli.summary import is_idle, print_result, with_progress
from floodmark.common.errors import SettingsError
from floodmark.jobs.registry import results_of
from floodmark.pipeline import Pipeline, address_of
from floodmark.run.outcomes import RunResult

_OPTIONS = (
    dry_run_option,
    json_option,
    verbose_option,
    click.option("-q", "--quiet", is_flag=True, help="Print only what needs attention."),
    click.option("--dump", is_flag=True, help="Print the result files that this run wrote."),
    click.option(
        "--accept-change", is_flag=True, help="Keep the results so far although the job has changed."
    ),
)


def run_options(function: Any) -> Any:
    """The flags of `run_pipelines`."""
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


@pipeline_command
@click.argument("names", nargs=-1, metavar="[PIPELINE]...")
@run_options
def run(choice: Choice, names: tuple[str, ...], **how: bool) -> None:
    """Process the files that are new.

    \b
      floodmark run
      floodmark run --job interactions --input landing --output out --option timezone=Europe/Berlin
    """
    run_pipelines(choice.pipelines(names), lambda result: None, **how)


def run_pipelines(
    pipelines: Sequence[Pipeline],
    afterwards: Callable[[RunResult], None],
    *,
    as_json: bool,
    verbose: bool,
    quiet: bool,
    dump: bool,
    **how: bool,
) -> None:
    if dump and as_json:
        raise SettingsError("--dump and --json both write to standard output. Give one of them.")

    def act(pipeline: Pipeline) -> int:
        if dump and not results_of(pipeline.job).is_text:
            export = address_of(pipeline).suggest("export", "--to", "result.csv")
            raise SettingsError(
                "--dump prints text, and this job's results are not. Run without it, "
                f"and then write them as text with {export}."
            )
        result, failure = with_progress(type(pipeline).run, pipeline, **how)
        wanted = verbose or result.dry_run or sys.stdout.isatty() or not is_idle(result)
        for name in result.published if dump else ():
            if not name.startswith(f"{results_of(pipeline.job).rejects_folder}/"):
                sys.stdout.buffer.writelines(pipeline.read_result(name))
                sys.stdout.buffer.flush()
        exit_code = print_result(
            result, pipeline, as_json, verbose, summary=wanted and not quiet, err=dump, failure=failure
        )
        afterwards(result)
        return exit_code

    for_each(pipelines, act, as_json)
