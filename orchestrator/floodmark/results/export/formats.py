"""The kinds of file. Each writer streams, and returns the number of rows of each table that it wrote."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from floodmark.jobs.tables import Kind, Row, Table
from floodmark.results.export.base import as_text
from floodmark.results.export.workbook import write_xlsx
from floodmark.results.snapshot import Snapshot

# Text that a spreadsheet would run as a formula gets a leading apostrophe. A signed number, such as a phone
# number, is harmless. Text that already looks escaped gets one more, so that a reader can undo it.
_FORMULA = re.compile(r"(?![+-][0-9.]+$)'*\s*[=+\-@]")


class Format(NamedTuple):
    name: str
    """The file's ending, and the extra that brings its library."""
    library: str
    write: Callable[[Path, Snapshot, Sequence[Table]], dict[str, int]]


def write_csv(
    file: Path, snapshot: Snapshot, tables: Sequence[Table], *, escape_formulas: bool = True
) -> dict[str, int]:
    table = tables[0]
    lines = csv_lines(table.columns.items(), table.all_rows(snapshot), escape_formulas=escape_formulas)
    count = 0
    with file.open("w", encoding="utf-8", newline="") as out:
        out.write(next(lines, ""))
        for line in lines:
            out.write(line)
            count += 1
    return {table.name: count}


def csv_lines(
    columns: Collection[tuple[str, Kind]], rows: Iterable[Row], *, escape_formulas: bool
) -> Iterator[str]:
    """The header and then each row, with their line ends. A table with no columns has no lines."""
    if not columns:
        return
    # Before Python 3.12, the csv module cannot quote all text and yet leave a missing number bare.
    text = _escaped if escape_formulas else _quoted
    cells: list[Callable[[Any], str]] = [
        text if kind is str else str if kind in (int, float, date) else as_text for _, kind in columns
    ]
    yield ",".join(name if name.isidentifier() else text(name) for name, _ in columns) + "\n"
    for row in rows:
        texts = ["" if value is None else cell(value) for cell, value in zip(cells, row, strict=True)]
        yield ",".join(texts) + "\n"


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _escaped(text: str) -> str:
    return ("\"'" if _FORMULA.match(text) else '"') + text.replace('"', '""') + '"'


def write_parquet(file: Path, snapshot: Snapshot, tables: Sequence[Table]) -> dict[str, int]:
    return {tables[0].name: tables[0].write_parquet(snapshot, file)}


FORMATS = {
    ".csv": Format("csv", "", write_csv),
    ".parquet": Format("parquet", "pyarrow", write_parquet),
    ".xlsx": Format("xlsx", "xlsxwriter", write_xlsx),
}
