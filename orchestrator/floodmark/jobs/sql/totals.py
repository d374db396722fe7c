"""How the SQL job's stored rows are split, merged and turned into result files."""

import shutil
import tempfile
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from floodmark.engines.base import Counters, Engine, Part, Reject, Work
from floodmark.jobs.base import BY_RANGE, Final, Total, Totals
from floodmark.jobs.sql.connection import name, text
from floodmark.jobs.sql.huge_integers import as_decimal, as_text, has_unsigned
from floodmark.jobs.sql.partitioning import by_value, days_in_a_span, folder_of, unprefixed_folder_of
from floodmark.jobs.sql.state import SLOT, STORED, VALUE, Columns, Layout, QueryPlan, QueryWay
from floodmark.storage.local import LocalStorage

if TYPE_CHECKING:
    from floodmark.jobs.sql.batch import SqlBatch
    from floodmark.jobs.sql.session import Cursor

_TOTAL = "total"
_RESULT = "floodmark_result"
_PLACE = "floodmark place"


@dataclass
class SqlTotals(Totals):
    is_text = False
    keeps_ranges = True

    batch: Callable[[], "SqlBatch"]
    partition_by: str
    number: int
    """The batch's, which goes into the names of new result files."""
    is_outdated: Callable[[], bool]
    is_restated: Callable[[], bool]
    layout: Layout
    _stopped: bool = False
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def stop(self) -> None:
        self._stopped = True
        self.batch().interrupt()

    def outdated(self) -> bool:
        return self.is_outdated()

    def restates(self) -> bool:
        return self.is_restated()

    def types(self) -> object:
        return self.layout

    def partial(
        self, parts: Sequence[Part], folder: Path, by_range: bool, deadline: float | None
    ) -> Iterable[Reject]:
        for part in parts:
            rows = part.storage.local_path(part.path)
            assert rows
            with self._cursor(folder) as cursor:
                self._split(cursor, [rows], folder, several=by_range)
            if by_range or self._plan.way is QueryWay.ROWS or self._of_ranges.joining:
                shutil.move(rows, folder / BY_RANGE)
        return ()

    def regroup(
        self, stored: Callable[[str], Path], slots: Collection[int], folder: Path, deadline: float | None
    ) -> Counters:
        with self._cursor(folder, deadline) as cursor:
            columns = self._of_ranges.with_slot
            rows = cursor.reading([stored(BY_RANGE)], columns)
            cursor.write(f"FROM ({rows}) WHERE {SLOT} IN {sorted(slots)}", columns, folder / BY_RANGE)
            self._split(cursor, [folder / BY_RANGE], folder, several=True)
        return {}

    def restate(self, stored: Sequence[Path], folder: Path, deadline: float | None) -> None:
        with self._cursor(folder, deadline) as cursor:
            self._split(cursor, stored, folder, several=True)

    def merge(self, partials: Sequence[Path], total: Path, deadline: float | None) -> None:
        with self._cursor(total.parent, deadline) as cursor:
            cursor.view(STORED, cursor.reading(partials, self._plan.stored))
            cursor.write(self._plan.merge, self._plan.stored, total)

    def final(self, total: Total, engine: Engine, work: Work) -> Final:
        if total.local.stat().st_size:
            self._render(self._plan, total.earlier, [total.local], work.scratch, always=not self._plan.keyed)
        return Final.of(work.scratch)

    def placeholder(self, folder: Path) -> Final:
        if plan := self.batch().plan_of_nothing(folder.parent):
            self._render(plan.steps, (), [], folder, always=True)
        return Final.of(folder)

    def parts(self, by_range: Path, folder: Path) -> list[Part]:
        if self._plan.way is not QueryWay.ROWS:
            return []
        found: list[Part] = []
        with self._cursor(folder) as cursor:
            result = cursor.reading(self._joined(cursor, [by_range], folder), self._plan.result)
            pieces = self._by_folder(cursor, self._plan, result, self._plan.result, folder)
            for subfolder, rows in pieces if self.partition_by else [("", result)]:
                file = f"{len(found)}.parquet"
                if self._write_result(cursor, self._plan, rows, folder / file):
                    found.append(Part(LocalStorage(folder), file, subfolder))
        return found

    def preview(self, parts: Sequence[Part], folder: Path) -> list[bytes]:
        """The result of one group alone, as tab-separated lines below a header."""
        if not (files := [file for part in parts if (file := part.storage.local_path(part.path))]):
            return []
        plan, file = self._plan, folder / "preview"
        with self._cursor(file) as cursor:
            _show_result(cursor, plan, self._joined(cursor, files, file))
            cursor.rows(f"COPY {_RESULT} TO {text(file)} (FORMAT csv, DELIMITER '\t', NULLSTR 'NULL')")
        return file.read_bytes().splitlines()

    def same(self, one: Path, other: Path) -> bool:
        from floodmark.jobs.sql.comparison import same_rows

        columns = (self._of_ranges if one.name == BY_RANGE else self._plan).stored
        with self._cursor(one.parent) as cursor:
            return same_rows(
                cursor, cursor.reading([one], columns), cursor.reading([other], columns), columns
            )

    @property
    def _of_ranges(self) -> QueryPlan:
        """The plan for what a group keeps of each range."""
        plan = self.batch().state.plan
        assert plan
        return plan

    @property
    def _plan(self) -> QueryPlan:
        return self._of_ranges.steps

    def _joined(self, cursor: "Cursor", ranges: Sequence[Path], beside: Path) -> Sequence[Path]:
        """The rows of some ranges as `_plan` stores them. The lookups are joined only here."""
        if not (plan := self._of_ranges.joining):
            return ranges
        file = Path(tempfile.mkdtemp(dir=beside.parent), "joined")
        cursor.view("input", cursor.reading(ranges, self._of_ranges.with_slot))
        cursor.write(plan.partial, plan.stored, file)
        return [file]

    def _cursor(self, folder: Path, deadline: float | None = None) -> AbstractContextManager["Cursor"]:
        session = self.batch().session(folder.parent)
        session.deadline = 0 if self._stopped else deadline or session.deadline
        return session.cursor()

    def _render(
        self, plan: QueryPlan, earlier: Collection[str], totals: list[Path], folder: Path, *, always: bool
    ) -> None:
        """With `always`, there is a file even if no value of `partition_by` calls for one."""
        with self._cursor(folder) as cursor:
            _show_result(cursor, plan, totals)
            if self.partition_by:
                numbered = f"SELECT *, row_number() OVER () AS {name(_PLACE)} FROM {_RESULT}"
                cursor.rows(f"CREATE TEMP TABLE floodmark_numbered AS {numbered}")
                columns = (*plan.result, (_PLACE, "BIGINT"))
                for subfolder, rows in self._by_folder(
                    cursor, plan, "FROM floodmark_numbered", columns, folder.parent
                ):
                    ordered = f"{rows} ORDER BY {name(_PLACE)}"
                    self._write_result(cursor, plan, ordered, folder / self._name(earlier, subfolder))
            elif plan.by_days and totals:
                [(first,)] = cursor.rows(f"SELECT min({VALUE}) FROM ({self._keyed(cursor, totals)})")
                file = folder / self._name(earlier, "", "" if first is None else f"{first:07d}-")
                if not self._write_result(cursor, plan, f"FROM {_RESULT}", file):
                    file.unlink()
            if always and not any(folder.iterdir()):
                file = folder / self._name(earlier, self._folder(plan, None))
                self._write_result(cursor, plan, f"FROM {_RESULT}", file)

    def _write_result(self, cursor: "Cursor", plan: QueryPlan, rows: str, file: Path) -> int:
        from duckdb import ConversionException

        types = self._result_types(plan)
        try:
            return cursor.write(rows, types, file)
        except ConversionException:
            self._note_outgrown(cursor, plan, rows)
            if self._result_types(plan) == types:
                raise
        return cursor.write(rows, self._result_types(plan), file)

    def _result_types(self, plan: QueryPlan) -> Columns:
        """Most values of a UHUGEINT, such as a hash, outgrow a decimal, so a new output does not try one."""
        layout, types = self.layout, []
        for column, kind in plan.result:
            is_text = column in layout.texts or (layout.prefixed and has_unsigned(kind))
            types.append((column, as_text(kind) if is_text else as_decimal(kind)))
        return tuple(types)

    def _note_outgrown(self, cursor: "Cursor", plan: QueryPlan, rows: str) -> None:
        """Turn to text each column that has an integer of 39 digits in these rows of the result."""
        for (column, kind), (_, written) in zip(plan.result, self._result_types(plan), strict=True):
            unfit = f"{name(column)} IS NOT NULL AND try({name(column)}::{written}) IS NULL"
            if written != as_text(kind) and cursor.rows(f"SELECT 1 FROM ({rows}) WHERE {unfit} LIMIT 1"):
                with self._lock:
                    self.layout = replace(self.layout, texts=tuple(sorted({*self.layout.texts, column})))

    def _split(self, cursor: "Cursor", ranges: Sequence[Path], folder: Path, *, several: bool) -> None:
        """A partial has each key once, as a total has, since one partial alone serves as a total."""
        plan, rows = self._plan, self._joined(cursor, ranges, folder)
        if plan.way is QueryWay.ROWS:
            # The types must be settled before `parts` writes any group's files.
            self._note_outgrown(cursor, plan, cursor.reading(rows, plan.result))
            return
        if not plan.keyed:
            cursor.view(STORED, cursor.reading(rows, plan.stored))
            cursor.write(plan.merge, plan.stored, folder / _TOTAL)
            return
        if plan.by_days and not self.layout.days:
            self.layout = replace(self.layout, days=days_in_a_span(cursor, self._keyed(cursor, rows)))
        keyed = self._keyed(cursor, rows)
        for partition, value, chosen in by_value(
            cursor, keyed, plan.stored, folder.parent, are_folders=not plan.by_days
        ):
            merged = f"WITH {STORED} AS ({chosen}) {plan.merge}"
            # Rows with no day are the same whether or not the column's type turns out to be a time.
            file = folder / (_TOTAL if plan.by_days and value is None else partition)
            cursor.write(merged if several else chosen, plan.stored, file)

    def _keyed(self, cursor: "Cursor", rows: Sequence[Path]) -> str:
        """The stored rows with VALUE. For a span of days, that is the number of the first."""
        plan, days = self._plan, self.layout.days
        keyed = f"WITH {STORED} AS NOT MATERIALIZED ({cursor.reading(rows, plan.stored)}) {plan.keyed}"
        if plan.by_days and days > 1:
            return f"SELECT * REPLACE ({VALUE} // {days} * {days} AS {VALUE}) FROM ({keyed})"
        return keyed

    def _by_folder(
        self, cursor: "Cursor", plan: QueryPlan, rows: str, columns: Columns, scratch: Path
    ) -> Iterator[tuple[str, str]]:
        keyed = f"SELECT *, {name(self.partition_by)} AS {VALUE} FROM ({rows})"
        for _, value, chosen in by_value(cursor, keyed, columns, scratch):
            yield self._folder(plan, value), chosen

    def _folder(self, plan: QueryPlan, value: str | None) -> str:
        if not self.partition_by:
            return ""
        columns = {column.lower(): column for column, _ in plan.result}
        column = columns[self.partition_by.lower()]
        if self.layout.prefixed:
            return folder_of(column, value, columns)
        return unprefixed_folder_of(column, value)

    def _name(self, earlier: Collection[str], subfolder: str, prefix: str = "") -> str:
        """A file keeps its name while it lasts, so that readers see it replaced in one step."""
        kept = (each for each in earlier if each.rpartition("/")[0] == subfolder)
        return next(kept, f"{subfolder}/{prefix}part-{self.number:06d}-00000-total.parquet".lstrip("/"))


def _show_result(cursor: "Cursor", plan: QueryPlan, stored: Sequence[Path]) -> None:
    cursor.view("input" if plan.way is QueryWay.RECOMPUTE else STORED, cursor.reading(stored, plan.stored))
    cursor.view(_RESULT, plan.final)
