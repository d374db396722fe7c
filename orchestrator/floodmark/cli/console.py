"""What reaches the terminal or cron's mail. Rich is imported only to draw on a terminal."""

import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

import click
import msgspec

from floodmark.common import logs
from floodmark.common.errors import FloodmarkError
from floodmark.common.findings import Finding
from floodmark.pipeline import Pipeline
from floodmark.sources.reader import Progress, silent

# The exit codes, from the mildest to the gravest.
_GRAVITY = (0, 75, 3, 1, 2)
_STRAY_BYTE = re.compile("\0(?=[89a-f][0-9a-f])")
"""How a path holds a byte of a name that is not UTF-8."""


def shown(text: str) -> str:
    """Escape line ends and control codes, which a file's name may hold and a terminal would obey."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in _STRAY_BYTE.sub(r"\\x", text))


def say(line: str, *, colour: str | None = None, err: bool = False) -> None:
    click.secho(shown(line), fg=colour, err=err)


def complain(message: str) -> None:
    for line in f"floodmark: {message}".split("\n"):
        click.secho(shown(line.expandtabs()), fg="red", err=True)


def print_json(value: object, **more: object) -> None:
    click.echo(msgspec.json.encode(msgspec.to_builtins(value) | msgspec.to_builtins(more)))


def print_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        mark = "ok  " if finding.ok else "FAIL"
        say(f"  {mark}  {finding.subject}: {finding.detail}", colour=None if finding.ok else "red")


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("ch") else "s")


def moment(epoch_ms: int) -> str:
    return f"{datetime.fromtimestamp(epoch_ms / 1000, UTC):%Y-%m-%d %H:%M:%S} UTC"


def bytes_shown(size: int) -> str:
    from rich.filesize import decimal

    return decimal(size)


def named(pipeline: Pipeline, error: FloodmarkError) -> str:
    """The error, starting with the pipeline's name. One about its settings has the name already."""
    return f"{pipeline.name}: {str(error).removeprefix(f'pipeline {pipeline.name}: ')}"


def for_each(pipelines: Sequence[Pipeline], act: Callable[[Pipeline], int], as_json: bool = False) -> None:
    """One pipeline's failure does not stop the others. Exits with the gravest code."""
    codes = [0]
    for pipeline in pipelines:
        try:
            with logs.stage(f"pipeline {pipeline.name}"):
                codes.append(act(pipeline))
        except FloodmarkError as error:
            codes.append(error.exit_code)
            complain(named(pipeline, error) if len(pipelines) > 1 else str(error))
            if as_json:
                print_json({"pipeline": pipeline.name, "error": str(error), "exit_code": error.exit_code})
    sys.exit(max(codes, key=_GRAVITY.index))


class _OneLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return shown(super().format(record))


@contextmanager
def showing_log() -> Iterator[None]:
    """Write floodmark's log to stderr. The libraries' logs stay off, since they would show secrets."""
    handler, level = logging.StreamHandler(), logs.logger.level
    handler.setFormatter(_OneLine("%(asctime)s.%(msecs)03d %(message)s", "%H:%M:%S"))
    logs.logger.addHandler(handler)
    logs.logger.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        logs.logger.setLevel(level)
        logs.logger.removeHandler(handler)


@contextmanager
def progress_bar(name: str) -> Iterator[Progress]:
    # The bar would draw over the lines of -vv.
    if not sys.stderr.isatty() or logs.logger.isEnabledFor(logging.INFO):
        yield silent
        return
    from rich import progress as bars
    from rich.console import Console

    text = bars.TextColumn("{task.description}", markup=False)
    columns = bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn(), text
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(name, total=None)
        # The bar stays short of 100%: Rich stops the clock of a full bar, and more stages may follow.
        yield lambda done, note: bar.update(
            task, total=1, completed=min(done, 0.99), description=f"{name}: {note}"
        )
