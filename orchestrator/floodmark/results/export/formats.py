"""The kinds of file. Each writer streams, and returns the number of rows of each table that it wrote."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

from floodmark.jobs.tables import Table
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
    cells = [_csv_text if kind is str else _csv_plain for kind in table.columns.values()]
    with file.open("w", encoding="utf-8", newline="") as out:
        out.write(",".join(table.columns) + "\n")
        for row in snapshot.rows(table):
            out.write(",".join([cell(value) for cell, value in zip(cells, row, strict=True)]) + "\n")
            count += 1
    return {table.name: count}


def _csv_text(text: str) -> str:
    return ("\"'" if _FORMULA.match(text) else '"') + text.replace('"', '""') + '"'


def _csv_plain(value: object) -> str:
    return "" if value is None else str(value)


def write_parquet(file: Path, snapshot: Snapshot, tables: Sequence[Table]) -> dict[str, int]:
    import pyarrow
    from pyarrow.parquet import ParquetWriter

    table, count = tables[0], 0
    types = {str: pyarrow.string(), int: pyarrow.int64(), float: pyarrow.float64(), date: pyarrow.date32()}
    schema = pyarrow.schema([(name, types[kind]) for name, kind in table.columns.items()])
    with file.open("wb") as out, ParquetWriter(out, schema) as writer:
        for chunk in table.chunks(snapshot.rows(table)):
            writer.write_batch(pyarrow.record_batch(list(zip(*chunk, strict=True)), schema=schema))
            count += len(chunk)
    return {table.name: count}


FORMATS = {
    ".csv": Format("csv", "", write_csv),
    ".parquet": Format("parquet", "pyarrow", write_parquet),
    ".xlsx": Format("xlsx", "xlsxwriter", write_xlsx),
}
