"""The kinds of file. Each writer streams, and returns the number of rows of each table that it wrote."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from floodmark.jobs.tables import Kind, Table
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


def write_csv(file: Path, snapshot: Snapshot, tables: Sequence[Table]) -> dict[str, int]:
    table, count = tables[0], 0
    # Before Python 3.12, the csv module cannot quote all text and yet leave a missing number bare.
    cells = [_csv_cell(kind) for kind in table.columns.values()]
    header = (name if name.isidentifier() else _csv_text(name) for name in table.columns)
    with file.open("w", encoding="utf-8", newline="") as out:
        out.write(",".join(header) + "\n" if table.columns else "")
        for row in table.all_rows(snapshot):
            texts = ["" if value is None else cell(value) for cell, value in zip(cells, row, strict=True)]
            out.write(",".join(texts) + "\n")
            count += 1
    return {table.name: count}


def _csv_cell(kind: Kind) -> Callable[[Any], str]:
    return _csv_text if kind is str else str if kind in (int, float, date) else as_text


def _csv_text(text: str) -> str:
    return ("\"'" if _FORMULA.match(text) else '"') + text.replace('"', '""') + '"'


def write_parquet(file: Path, snapshot: Snapshot, tables: Sequence[Table]) -> dict[str, int]:
    return {tables[0].name: tables[0].write_parquet(snapshot, file)}


FORMATS = {
    ".csv": Format("csv", "", write_csv),
    ".parquet": Format("parquet", "pyarrow", write_parquet),
    ".xlsx": Format("xlsx", "xlsxwriter", write_xlsx),
}
