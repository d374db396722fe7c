"""The few lines that say what a run did."""

from collections.abc import Callable
from typing import Any

import click
from msgspec.structs import replace

from floodmark.cli.choice import CHOICE
from floodmark.cli.console import complain, plural, print_json, progress_bar, say
from floodmark.pipeline import Pipeline, address_of
from floodmark.plan.decisions import Action
from floodmark.results.export.outcomes import ExportFailed
from floodmark.run.outcomes import FileOutcome, RunResult
from floodmark.run.runner import HookFailed

_WORDS = {
    Action.COUNT: ("counted", "would count"),
    Action.GROW: ("counted the new lines of", "would count the new lines of"),
    Action.REDO: ("redid", "would redo"),
    Action.FOLLOW: ("followed", "would follow"),
    Action.GONE: ("noted as gone", "would note as gone"),
    Action.FORGET: ("forgot", "would forget"),
    Action.WITHDRAW: ("withdrew", "would withdraw"),
    Action.ADOPT: ("adopted", "would adopt"),
    Action.DISMISS: ("dismissed", "would dismiss"),
    Action.HOLD: ("held", "would hold"),
    Action.QUARANTINE: ("quarantined", "would quarantine"),
    Action.WAIT: ("waiting for", "would wait for"),
}
_TROUBLE = (Action.HOLD, Action.QUARANTINE)
_LISTED = 10
_LISTED_TROUBLES = 100


def with_progress(
    method: Callable[..., RunResult], pipeline: Pipeline, *files: str, **how: Any
) -> tuple[RunResult, ExportFailed | HookFailed | None]:
    """Call a method of the pipeline under a progress bar.

    A failed export or hook is returned, not raised, so that what was committed is still printed.
    """
    try:
        with progress_bar(pipeline.name) as progress:
            return method(pipeline, *files, progress=progress, **how), None
    except (ExportFailed, HookFailed) as failure:
        return failure.result, failure


def is_idle(result: RunResult) -> bool:
    return not result.published and result.tally.keys() <= {Action.WAIT, Action.KEEP}


def print_result(
    result: RunResult,
    pipeline: Pipeline,
    as_json: bool,
    verbose: bool,
    *,
    summary: bool = True,
    err: bool = False,
    failure: ExportFailed | HookFailed | None = None,
) -> int:
    """Returns the exit code."""
    exit_code = (failure or result).exit_code
    if as_json:
        error = {"error": str(failure)} if failure else {}
        print_json(result, processed=result.processed, exit_code=exit_code, **error)
    else:
        if summary:
            print_summary(result, pipeline, every_file=verbose or result.dry_run, err=err)
            _print_spared(pipeline.name, err=err)
        _print_troubles(result, pipeline, every_file=verbose or result.dry_run)
    if failure:
        complain(f"{pipeline.name}: {failure}")
    return exit_code


def print_summary(result: RunResult, pipeline: Pipeline, *, every_file: bool, err: bool = False) -> None:
    tally = result.tally
    parts = [
        f"{words[result.dry_run]} {plural(tally[key], 'file')}" for key, words in _WORDS.items() if tally[key]
    ]
    if tally.keys() <= {Action.WAIT, Action.KEEP}:
        parts.insert(0, "nothing new")
    if result.held > tally[Action.HOLD] and not result.dry_run:
        status = address_of(pipeline).suggest("status")
        parts.append(f"{plural(result.held - tally[Action.HOLD], 'file')} still held (see {status})")
    say(f"{result.pipeline}: {', '.join(parts)}{_batches(result)}", err=err)

    files = [file for file in result.files if file.action not in (*_TROUBLE, Action.KEEP)]
    listed = files if every_file else sorted(files, key=lambda file: not file.reason)[:_LISTED]
    # Bad lines are printed with the troubles, and once is enough.
    with_bad_lines = set() if every_file else {each.path for each in result.bad_lines}
    for file in listed:
        line = _line(replace(file, reason="") if file.path in with_bad_lines else file, result)
        say(f"  {line}", err=err)
    if len(files) > len(listed):
        say(f"  and {len(files) - len(listed):,} more (--verbose lists them)", err=err)
    for group, counters in result.counters.items():
        say(f"  {group}: {', '.join(f'{value:,} {name}' for name, value in counters.items())}", err=err)
    for note in result.notes:
        say(f"  {note}", err=err)
    if result.applications:
        say(f"  YARN: {', '.join(result.applications)}", err=err)
    if names := result.published:
        more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
        say(f"  wrote {pipeline.output}/results/{names[0]}{more}", err=err)


def _print_spared(name: str, *, err: bool) -> None:
    if keys := click.get_current_context().meta[CHOICE].spared.get(name):
        *others, last = (f"`{key}`" for key in keys)
        listed = f"{', '.join(others)} and {last}" if others else last
        say(f"  The flags give another output or job, so they leave the settings' {listed} alone.", err=err)


def _print_troubles(result: RunResult, pipeline: Pipeline, *, every_file: bool) -> None:
    lines = [_line(file, result) for file in result.files if file.action in _TROUBLE]
    gravest_first = sorted(result.bad_lines, key=lambda each: not each.needs_attention)
    lines += [f"bad lines in {each.path}: {each.reason}" for each in gravest_first]
    lines += [f"warning: {warning}" for warning in result.warnings]
    listed = lines if every_file else lines[:_LISTED_TROUBLES]
    for line in listed:
        say(f"{result.pipeline}: {line}", colour="yellow", err=True)
    if len(lines) > len(listed):
        status = address_of(pipeline).suggest("status")
        say(f"{result.pipeline}: and {len(lines) - len(listed):,} more; see {status}", err=True)


def _line(file: FileOutcome, result: RunResult) -> str:
    # The reason of a file that has gone is that of an earlier decision.
    reason = "" if file.action is Action.GONE else file.reason
    return f"{_WORDS[file.action][result.dry_run]} {file.path}" + (f": {reason}" if reason else "")


def _batches(result: RunResult) -> str:
    if not result.batches:
        return ""
    first, last = result.batches[0], result.batches[-1]
    return f" (batch {first})" if first == last else f" (batches {first} to {last})"
