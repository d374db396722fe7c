"""An Excel workbook with a sheet for each table. Every cell has its type, so no text is ever evaluated."""

import math
from collections.abc import Callable, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from floodmark.common.errors import FloodmarkError, SettingsError
from floodmark.jobs.tables import Instant, Kind, Table
from floodmark.results.export.base import as_text, excerpt
from floodmark.results.snapshot import Snapshot

MAX_ROWS = 1_048_576 - 1
MAX_CELL = 32_767
_MAX_TITLE = 31
_FIRST_DAY = date(1900, 3, 1)
_MAX_COLUMNS = 16_384
_DIGITS = 15
_WIDTHS: dict[Kind, int] = {str: 24, date: 12, datetime: 20, Instant: 24}
_TIME_FORMATS: dict[Kind, str] = {
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    datetime: "yyyy-mm-dd hh:mm:ss",
    Instant: 'yyyy-mm-dd hh:mm:ss" UTC"',
}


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
        raise SettingsError(f"A sheet's name has up to {_MAX_TITLE} characters. Shorten `name` or `prefix`.")
    if len(table.columns) > _MAX_COLUMNS:
        raise SettingsError(f"A sheet holds up to {_MAX_COLUMNS:,} columns. Export to .csv or .parquet.")
    count, texts = 0, [at for at, kind in enumerate(table.columns.values()) if kind in (str, bytes)]
    for count, row in enumerate(table.all_rows(snapshot), 1):
        if count > MAX_ROWS:
            fewer = f", or fewer rows: {table.fewer_rows}" if table.fewer_rows else ""
            raise FloodmarkError(
                f"A sheet holds up to {MAX_ROWS:,} rows under its header, and {table.name} has more. "
                f"Export to .csv, .parquet or a database{fewer}."
            )
        for at in texts:
            if len(row[at] or "") < MAX_CELL // 2:
                continue
            # Excel counts in UTF-16, where an emoji is two.
            if (length := len((text := as_text(row[at])).encode("utf-16-le")) // 2) > MAX_CELL:
                raise FloodmarkError(
                    f"A cell holds up to {MAX_CELL:,} characters, and the {list(table.columns)[at]} "
                    f"{excerpt(text)} has {length:,}, in row {count:,}. "
                    "Export to .csv, .parquet or a database."
                )
    return count


def _write_sheet(book: Any, snapshot: Snapshot, table: Table, count: int) -> None:
    sheet = book.add_worksheet(table.name)
    if not table.columns:
        return
    cells, bold = _Cells(book, sheet), book.add_format({"bold": True})
    writers = [cells.writer(kind) for kind in table.columns.values()]
    for column, (name, kind) in enumerate(table.columns.items()):
        sheet.set_column(column, column, _WIDTHS.get(kind, 10))
        cells.text(0, column, name, bold)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, count, len(writers) - 1)
    for number, row in enumerate(table.all_rows(snapshot), 1):
        for column, value in enumerate(row):
            if value is not None:
                writers[column](number, column, value)


class _AllDigits(float):
    """XlsxWriter formats a number with 16 digits, and a float may need 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self))


class _Cells:
    """A value that Excel would round, or has no number for, is written as text."""

    def __init__(self, book: Any, sheet: Any) -> None:
        self._book, self._sheet = book, sheet
        # With the text format, a cell also stays text when someone edits it.
        self._as_text = book.add_format({"num_format": "@"})

    def writer(self, kind: Kind) -> Callable[[int, int, Any], object]:
        if kind in _TIME_FORMATS:
            return partial(self._moment, self._book.add_format({"num_format": _TIME_FORMATS[kind]}))
        writers: dict[Kind, Callable[[int, int, Any], object]] = {
            str: self.text,
            bytes: lambda row, column, value: self.text(row, column, as_text(value)),
            bool: self._sheet.write_boolean,
            float: self._float,
        }
        return writers.get(kind, self._exact)

    def text(self, row: int, column: int, value: str, form: Any = None) -> None:
        if value.startswith("<r>") and value.endswith("</r>"):
            # XlsxWriter takes this for its own markup, and would put it in the file unescaped.
            self._sheet.write_rich_string(row, column, value[0], value[1], value[2:], form or self._as_text)
        else:
            self._sheet.write_string(row, column, value, form or self._as_text)

    def _float(self, row: int, column: int, value: float) -> None:
        if math.isfinite(value):
            self._sheet.write_number(row, column, _AllDigits(value))
        else:
            self.text(row, column, str(value))

    def _exact(self, row: int, column: int, value: int | Decimal) -> None:
        small = isinstance(value, int) and abs(value) < 10**_DIGITS
        if small or len(as_text(value).replace(".", "").strip("-0")) <= _DIGITS:
            self._sheet.write_number(row, column, float(value))
        else:
            self.text(row, column, as_text(value))

    def _moment(self, form: Any, row: int, column: int, value: date | time) -> None:
        early = isinstance(value, date) and value.toordinal() < _FIRST_DAY.toordinal()
        if early or getattr(value, "microsecond", 0) % 1000:
            self.text(row, column, str(value))
        else:
            plain = value.replace(tzinfo=None) if isinstance(value, datetime) else value
            self._sheet.write_datetime(row, column, plain, form)
