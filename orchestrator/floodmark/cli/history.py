"""`floodmark history`: list the recent batches and failed runs."""

import click

from floodmark.cli.choice import Choice
from floodmark.cli.console import bytes_shown, for_each, moment, plural, print_json, say
from floodmark.cli.options import pipeline_command
from floodmark.operations.recent import HistoryEntry
from floodmark.operations.status import Trouble
from floodmark.pipeline import Pipeline
from floodmark.run.outcomes import BadLines

_LISTED_TROUBLES = 10


@pipeline_command
@click.argument("names", nargs=-1, metavar="[PIPELINE]...")
@click.option("--limit", type=int, default=20, show_default=True, help="How many to list.")
@click.option("--failed", is_flag=True, help="List only the failed runs.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each.")
def history(choice: Choice, names: tuple[str, ...], limit: int, failed: bool, as_json: bool) -> None:
    """List the recent batches and failed runs, the newest last.

    \b
      floodmark history
      floodmark history --failed --limit 5
    """

    def act(pipeline: Pipeline) -> int:
        entries = pipeline.history(limit, failed=failed)
        if not as_json:
            nothing = f" no {'' if failed else 'batch or '}failed run is on record"
            say(f"{pipeline.name}:{'' if entries else nothing}")
        for entry in entries:
            (print_json if as_json else _print_entry)(entry)
        return 0

    for_each(choice.pipelines(names), act, as_json)


def _print_entry(entry: HistoryEntry) -> None:
    start = f"  {moment(entry.ended_ms)}  {_duration(entry.duration_ms):>9}"
    if entry.batch is None:
        say(f"{start}  failed with exit {entry.exit_code}", colour="red")
        for line in entry.error.expandtabs().split("\n"):
            say(f"    {line}")
        return
    parts = [f"counted {plural(entry.files, 'file')}, {bytes_shown(entry.bytes)}"] if entry.files else []
    parts += ["withdrew earlier results"] * entry.withdrew
    if entry.other_files:
        parts.append(f"noted {plural(entry.other_files, 'other file' if entry.files else 'file')}")
    say(f"{start}  batch {entry.batch}: {'; '.join(parts) or 'no file changed'}")
    troubles: list[tuple[str, Trouble | BadLines]] = [
        *(("held", each) for each in entry.held),
        *(("quarantined", each) for each in entry.quarantined),
        *(("bad lines in", each) for each in sorted(entry.bad_lines, key=lambda e: not e.needs_attention)),
    ]
    for state, each in troubles[:_LISTED_TROUBLES]:
        say(f"    {state} {each.path}: {each.reason}", colour="yellow")
    if len(troubles) > _LISTED_TROUBLES:
        say(f"    and {len(troubles) - _LISTED_TROUBLES:,} more (--json lists them)")


def _duration(milliseconds: int | None) -> str:
    if milliseconds is None:
        return ""
    if milliseconds < 120_000:
        return f"{milliseconds / 1000:.1f} s"
    return f"{milliseconds / 60_000:,.1f} min"
