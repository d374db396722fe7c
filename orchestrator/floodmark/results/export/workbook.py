"""An Excel workbook with a sheet for each table. Every cell has its type, so no text is ever evaluated."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

from floodmark.errors import FloodmarkError, SettingsError
from floodmark.jobs.tables import Table
from floodmark.results.export.base import excerpt
from floodmark.results.snapshot import Snapshot

MAX_ROWS = 1_048_576 - 1
MAX_CELL = 32_767
_MAX_TITLE = 31
_FIRST_DAY = date(1900, 3, 1)
_WIDTHS = {str: 24, date: 12, int: 10, float: 10}


def write_xlsx(file: Path, snapshot: Snapshot, tables: Sequence[Table]) -> dict[str, int]:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    counts = {table.name: _count_what_fits(snapshot, table) for table in tables}
    try:
        with Workbook(file, {"constant_memory": True, "tmpdir": file.parent, "use_zip64": True}) as book:
            for table in tables:
                _write_sheet(book, snapshot, table, counts[table.name])
    except FileCreateError as error:
        raise error.args[0] from None
    return counts


def _count_what_fits(snapshot: Snapshot, table: Table) -> int:
    """Check the rows before writing any, because XlsxWriter silently drops or cuts what does not fit."""
    if len(table.name) > _MAX_TITLE:
        raise SettingsError(f"A sheet's name has up to {_MAX_TITLE} characters. Shorten the prefix.")
    count, texts = 0, [at for at, kind in enumerate(table.columns.values()) if kind is str]
    for count, row in enumerate(snapshot.rows(table), 1):
        if count > MAX_ROWS:
            fewer = f", or fewer rows: {table.fewer_rows}" if table.fewer_rows else ""
            raise FloodmarkError(
                f"A sheet holds up to {MAX_ROWS:,} rows under its header, and {table.name} has more. "
                f"Export to .csv, .parquet or a database{fewer}."
            )
        for at in texts:
            # Excel counts in UTF-16, where an emoji is two.
            if len(row[at]) > MAX_CELL // 2 and (length := len(row[at].encode("utf-16-le")) // 2) > MAX_CELL:
                raise FloodmarkError(
                    f"A cell holds up to {MAX_CELL:,} characters, and the {list(table.columns)[at]} "
                    f"{excerpt(row[at])} has {length:,}. Export to .csv, .parquet or a database."
                )
    return count


def _write_sheet(book: Any, snapshot: Snapshot, table: Table, count: int) -> None:
    sheet = book.add_worksheet(table.name)
    # With the text format, a cell also stays text when someone edits it.
    as_text, as_day = book.add_format({"num_format": "@"}), book.add_format({"num_format": "yyyy-mm-dd"})

    def text(row: int, column: int, value: str) -> None:
        if value.startswith("<r>") and value.endswith("</r>"):
            # XlsxWriter takes this for its own markup, and would put it in the file unescaped.
            sheet.write_rich_string(row, column, value[0], value[1], value[2:], as_text)
        else:
            sheet.write_string(row, column, value, as_text)

    def day(row: int, column: int, value: date) -> None:
        if value < _FIRST_DAY:
            text(row, column, value.isoformat())
        else:
            sheet.write_datetime(row, column, value, as_day)

    special: dict[type, Any] = {str: text, date: day}
    writers = [special.get(kind, sheet.write_number) for kind in table.columns.values()]
    for column, kind in enumerate(table.columns.values()):
        sheet.set_column(column, column, _WIDTHS[kind])
    sheet.write_row(0, 0, table.columns, book.add_format({"bold": True}))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, count, len(writers) - 1)
    for number, row in enumerate(snapshot.rows(table), 1):
        for column, value in enumerate(row):
            if value is not None:
                writers[column](number, column, value)
