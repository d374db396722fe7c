"""`floodmark query`: answer a one-off question about the results."""

import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import click
import msgspec

from floodmark.cli.choice import Choice
from floodmark.cli.completers import Text
from floodmark.cli.console import plural, shown
from floodmark.cli.options import pipeline_command
from floodmark.common.errors import FloodmarkError, SettingsError
from floodmark.jobs.tables import Decimals
from floodmark.jobs.text import visible
from floodmark.pipeline import open_answer
from floodmark.results.export.base import as_text
from floodmark.results.export.formats import csv_lines
from floodmark.results.query.outcomes import Column, OpenAnswer

_TABLE_ROWS = 1000
_LINES_AT_ONCE = 1000


@pipeline_command
@click.argument("sql", type=Text())
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, as it does anywhere but on a terminal.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each row.")
@click.option(
    "--escape-formulas/--no-escape-formulas",
    default=True,
    help="In CSV, put an apostrophe before text that a spreadsheet would run.  [default: on]",
)
@click.option("--timezone", metavar="ZONE", help="The zone of days and times; by default the pipeline's.")
def query(
    choice: Choice, sql: str, as_csv: bool, as_json: bool, escape_formulas: bool, timezone: str | None
) -> None:
    """Answer a SELECT over the results. Each pipeline is a table of its name, and a lone one also `result`.

    \b
      floodmark query "select * from result where day > current_date - 7"
      floodmark query "select * from orders join payments using (id)" --json
      floodmark query "show tables"
    """
    if as_csv and as_json:
        raise SettingsError("Give either --csv or --json.")
    with open_answer(choice.pipelines(), sql, timezone) as answer:
        if as_json:
            _print(_json_lines(answer))
        elif as_csv or not _is_terminal():
            columns = [(column.name, column.kind) for column in answer.columns]
            _print(csv_lines(columns, answer.rows, escape_formulas=escape_formulas))
        else:
            _print(_table_lines(answer))


def _is_terminal() -> bool:
    return bool(sys.stdout and sys.stdout.isatty())


def _print(lines: Iterator[str]) -> None:
    """A file or a pipe gets UTF-8, whatever the locale. A terminal gets control codes spelt out."""
    is_terminal = _is_terminal()
    try:
        while some := list(islice(lines, _LINES_AT_ONCE)):
            if is_terminal:
                text = "".join(f"{shown(line[:-1])}\n" for line in some)
                click.echo(text.encode(sys.stdout.encoding, "backslashreplace"), nl=False)
            else:
                click.echo("".join(some).encode(), nl=False)
    except OSError as error:
        # Python would try the rest of its buffer again as it exits, and print that failure too.
        with suppress(OSError), open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise FloodmarkError("The pipe was closed before the last row. Use LIMIT for fewer.") from None
        raise FloodmarkError(f"Cannot write the answer: {error.strerror}.") from None


def _json_lines(answer: OpenAnswer) -> Iterator[str]:
    names = [column.name for column in answer.columns]
    if twice := [name for name in names if names.count(name) > 1]:
        raise SettingsError(f"Two columns are named {twice[0]}, and JSON would lose one. Rename it with AS.")
    encode = msgspec.json.Encoder(decimal_format="number").encode
    converted = [(column.name, convert) for column in answer.columns if (convert := _to_json(column))]
    for row in answer.rows:
        fields = dict(zip(names, row, strict=True))
        for name, convert in converted:
            if fields[name] is not None:
                fields[name] = convert(fields[name])
        yield f"{encode(fields).decode()}\n"


def _to_json(column: Column) -> Callable[[Any], object] | None:
    if column.is_json:
        return _nested
    if column.kind is float:
        return lambda number: number if math.isfinite(number) else str(number)
    return as_text if column.kind is bytes else None


def _nested(text: str) -> object:
    """DuckDB writes NaN and Infinity bare, which is no JSON. Such a value stays text."""
    try:
        return msgspec.json.decode(text, type=msgspec.Raw)
    except msgspec.DecodeError:
        return text


def _table_lines(answer: OpenAnswer) -> Iterator[str]:
    from rich.cells import cell_len

    header = [_cell(column.name) for column in answer.columns]
    rows = [list(map(_cell, row)) for row in islice(answer.rows, _TABLE_ROWS)]
    widths = [max(map(cell_len, cells)) for cells in zip(header, *rows, strict=True)]
    numeric = [each.kind in (int, float) or isinstance(each.kind, Decimals) for each in answer.columns]

    def padded(cells: Iterable[str]) -> Iterator[str]:
        for cell, width, to_right in zip(cells, widths, numeric, strict=True):
            space = " " * (width - cell_len(cell))
            yield space + cell if to_right else cell + space

    for cells in (header, ["-" * width for width in widths], *rows):
        yield "  ".join(padded(cells)).rstrip() + "\n"
    total = plural(answer.count, "row")
    if answer.count > len(rows):
        total = f"the first {len(rows):,} of {total}; --csv prints all"
    batches = [f"batch {batch} of {pipeline}" for pipeline, batch in answer.batches.items()]
    yield f"({'; '.join([total, *batches])})\n"


def _cell(value: object) -> str:
    return "NULL" if value is None else shown(visible(as_text(value)))
