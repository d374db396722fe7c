"""`floodmark status`: show how a pipeline is doing."""

import click
from msgspec.structs import asdict

from floodmark.cli.choice import Choice
from floodmark.cli.console import bytes_shown, for_each, moment, plural, print_json, say
from floodmark.cli.options import json_option, pipeline_command
from floodmark.cli.prometheus import exposition
from floodmark.common.errors import SettingsError
from floodmark.operations.status import Status
from floodmark.pipeline import Pipeline
from floodmark.settings.values import seconds

_LISTED_TOLERATED = 5


@pipeline_command
@click.argument("names", nargs=-1, metavar="[PIPELINE]...")
@click.option("--check", is_flag=True, help="Exit 1 if runs fail, or 3 if files need attention.")
@click.option(
    "--max-age", type=seconds, metavar="DURATION", help="Check too that a run succeeded this recently."
)
@click.option("--prometheus", is_flag=True, help="Print metrics for the node exporter's text file collector.")
@json_option
def status(
    choice: Choice,
    names: tuple[str, ...],
    check: bool,
    max_age: float | None,
    prometheus: bool,
    as_json: bool,
) -> None:
    """Show the last run, the watermark, the backlog and what is held.

    \b
      floodmark status --check --max-age 2h
    """
    if prometheus and as_json:
        raise SettingsError("--prometheus and --json both write to standard output. Give one of them.")
    pipelines, check = choice.pipelines(names), check or max_age is not None
    found: dict[str, Status | None] = dict.fromkeys(pipeline.name for pipeline in pipelines)

    def act(pipeline: Pipeline) -> int:
        now = found[pipeline.name] = pipeline.status()
        failures = now.failures(max_age) if check else []
        if as_json:
            fields = {key: value for key, value in asdict(now).items() if key != "job_notes" or value}
            print_json(fields, failures=failures)
        elif not prometheus:
            _print_status(now, failures)
        return now.exit_code(max_age) if check else 0

    try:
        for_each(pipelines, act, as_json)
    finally:
        if prometheus:
            click.echo(exposition(found), nl=False)


def _print_status(now: Status, failures: list[str]) -> None:
    last = now.last_run
    ended = f"{moment(last.ended_ms)}, exit {last.exit_code}" if last else "none on record"
    backlog = f"{plural(now.backlog_files, 'file')}, {bytes_shown(now.backlog_bytes)}"
    say(f"{now.pipeline}: {now.input} -> {now.output}")
    cause = last.error.expandtabs().split("\n") if last and last.error else []
    say(f"  last run     {': '.join([ended, *cause[:1]])}")
    for line in cause[1:]:
        say(f"               {line}")
    if now.running_since_ms:
        say(f"  running      since {moment(now.running_since_ms)}")
    say(f"  counted      {plural(now.counted_files, 'file')} in {plural(now.batches, 'batch')}")
    say(
        f"  watermark    {f'{moment(now.watermark_ms)} ({now.watermark_ms})' if now.watermark_ms else 'none'}"
    )
    say(f"  backlog      {f'unknown: {now.input_error}' if now.input_error else backlog}")
    if now.kept_bytes:
        say(f"  kept input   {bytes_shown(now.kept_bytes)}, back to {moment(now.kept_since_ms)}")
    for title, troubles in (
        ("held", now.held),
        ("quarantined", now.quarantined),
        ("duplicates", now.duplicates),
    ):
        say(f"  {title:<12} {plural(len(troubles), 'file')}")
        for trouble in troubles:
            say(f"    {trouble.path}: {trouble.reason}", colour="yellow")
    _print_bad_lines(now)
    for number, note in enumerate(now.job_notes):
        say(f"  {'' if number else 'job':<12} {note}")
    for failure in failures:
        say(f"  FAIL  {failure}", colour="red")


def _print_bad_lines(now: Status) -> None:
    """Every file that needs attention is listed, and the latest few of the others."""
    total = sum(each.lines for each in now.bad_lines)
    say(f"  bad lines    {f'{total:,} in ' + plural(len(now.bad_lines), 'file') if total else 'none'}")
    tolerated = sorted((each for each in now.bad_lines if not each.needs_attention), key=lambda e: -e.batch)
    for each in (*now.too_many_bad_lines, *tolerated[:_LISTED_TOLERATED]):
        colour = "yellow" if each.needs_attention else None
        say(f"    {each.path}: {each.reason}", colour=colour)
    if len(tolerated) > _LISTED_TOLERATED:
        say(f"    and {len(tolerated) - _LISTED_TOLERATED:,} more (--json lists them)")
