"""`floodmark watch`: process files as they arrive."""

from contextlib import closing, suppress

import click

from floodmark.cli.choice import Choice
from floodmark.cli.console import complain, print_json, say
from floodmark.cli.options import json_option, pipeline_command, verbose_option
from floodmark.cli.summary import is_idle, print_result
from floodmark.common.errors import FloodmarkError
from floodmark.pipeline import Pipeline, Unusable, placed, runner_of
from floodmark.results.export.outcomes import ExportFailed
from floodmark.run import watcher
from floodmark.run.outcomes import RunResult
from floodmark.run.runner import HookFailed
from floodmark.settings.values import seconds


@pipeline_command
@click.argument("names", nargs=-1, metavar="[PIPELINE]...")
@click.option(
    "--interval",
    type=seconds,
    default="1m",
    metavar="DURATION",
    help="List the input at least this often.  [default: 1m]",
)
@json_option
@verbose_option
@click.option("-q", "--quiet", is_flag=True, help="Print only what needs attention.")
def watch(choice: Choice, names: tuple[str, ...], interval: float, **how: bool) -> None:
    """Run until stopped, and process files as they arrive.

    A local file starts a run at once. HDFS and S3 are listed every --interval.

    \b
      floodmark watch
      floodmark watch calls --interval 30s --quiet
    """
    # SIGTERM and Ctrl-C are how this command is meant to end.
    with suppress(KeyboardInterrupt):
        pipelines = _watchable(choice.pipelines(names))
        with closing(watcher.watch(list(map(runner_of, pipelines)), interval, warn=_warn)) as runs:
            for place, outcome in runs:
                _print_outcome(pipelines[place], outcome, **how)


def _watchable(chosen: list[Pipeline]) -> list[Pipeline]:
    """A missing script is looked for again at each run, but the settings file is read only once."""
    pipelines = placed(chosen) or chosen[:1]
    for each in chosen:
        if isinstance(each, Unusable) and each not in pipelines:
            complain(f"{each.error} It is not watched until you correct that and start `watch` again.")
    return pipelines


def _warn(text: str) -> None:
    say(text, colour="yellow", err=True)


def _print_outcome(
    pipeline: Pipeline, outcome: RunResult | FloodmarkError, *, as_json: bool, verbose: bool, quiet: bool
) -> None:
    if isinstance(outcome, ExportFailed | HookFailed):
        print_result(outcome.result, pipeline, as_json, verbose, summary=not quiet, failure=outcome)
    elif isinstance(outcome, FloodmarkError):
        complain(f"{pipeline.name}: {outcome}")
        if as_json:
            print_json({"pipeline": pipeline.name, "error": str(outcome), "exit_code": outcome.exit_code})
    elif verbose or outcome.warnings or outcome.bad_lines or not is_idle(outcome):
        print_result(outcome, pipeline, as_json, verbose, summary=not quiet)
