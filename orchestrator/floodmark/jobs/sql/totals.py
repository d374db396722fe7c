"""How the SQL job's stored rows are split, merged and turned into result files."""

import shutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from floodmark.engines.base import Counters, Part, Reject
from floodmark.jobs.base import BY_RANGE, TableTotals
from floodmark.jobs.sql.connection import name, text
from floodmark.jobs.sql.partitioning import by_value, folder_of
from floodmark.jobs.sql.state import SLOT, STORED, VALUE, Columns, Plan, Way
from floodmark.records import Partition
from floodmark.storage.local import LocalStorage

if TYPE_CHECKING:
    from floodmark.jobs.sql.batch import Batch
    from floodmark.jobs.sql.session import Cursor

_TOTAL = "total"
_RESULT = "floodmark_result"
_PLACE = "floodmark place"


@dataclass
class SqlTotals(TableTotals):
    batch: Callable[[], "Batch"]
    partition_by: str
    number: int
    """The batch's, which goes into the names of new result files."""
    partitions: Mapping[str, Partition]
    is_outdated: Callable[[], bool]
    _stopped: bool = False

    def stop(self) -> None:
        self._stopped = True
        self.batch().interrupt()

    def outdated(self) -> bool:
        return self.is_outdated()

    def split(self, parts: Sequence[Part], folder: Path, *, by_range: bool = False) -> Iterator[Reject]:
        for part in parts:
            rows = part.storage.local_path(part.path)
            assert rows
            with self._cursor(folder) as cursor:
                self._split(cursor, rows, folder, several=by_range)
            if by_range or self._plan.way is Way.ROWS:
                shutil.move(rows, folder / BY_RANGE)
        return iter(())

    def regroup(
        self, stored: Callable[[str], Path], slots: Collection[int], folder: Path, deadline: float | None
    ) -> Counters:
        with self._cursor(folder, deadline) as cursor:
            rows = cursor.reading([stored(BY_RANGE)], self._plan.with_slot)
            cursor.write(
                f"FROM ({rows}) WHERE {SLOT} IN {sorted(slots)}", self._plan.with_slot, folder / BY_RANGE
            )
            self._split(cursor, folder / BY_RANGE, folder, several=True)
        return {}

    def merge(self, partials: Sequence[Path], total: Path, deadline: float | None) -> None:
        with self._cursor(total.parent, deadline) as cursor:
            cursor.view(STORED, cursor.reading(partials, self._plan.stored))
            cursor.write(self._plan.merge, self._plan.stored, total)

    def render(self, partition: str, total: Path, folder: Path) -> None:
        self._render(self._plan, partition, [total], folder, always=not self._plan.keyed)

    def render_nothing(self, folder: Path) -> None:
        if plan := self.batch().plan_of_nothing(folder.parent):
            self._render(plan, "", [], folder, always=True)

    def parts(self, by_range: Path, folder: Path) -> list[Part]:
        if self._plan.way is not Way.ROWS:
            return []
        found: list[Part] = []
        with self._cursor(folder) as cursor:
            result = cursor.reading([by_range], self._plan.result)
            pieces = self._by_folder(cursor, self._plan, result, self._plan.result, folder)
            for subfolder, rows in pieces if self.partition_by else [("", result)]:
                file = f"{len(found)}.parquet"
                if cursor.write(rows, self._plan.result, folder / file):
                    found.append(Part(LocalStorage(folder), file, subfolder))
        return found

    def preview(self, parts: Sequence[Part], folder: Path) -> list[bytes]:
        """The result of one group alone, as tab-separated lines below a header."""
        if not (files := [file for part in parts if (file := part.storage.local_path(part.path))]):
            return []
        plan, file = self._plan, folder / "preview"
        with self._cursor(file) as cursor:
            _show_result(cursor, plan, files)
            cursor.rows(f"COPY {_RESULT} TO {text(file)} (FORMAT csv, DELIMITER '\t', NULLSTR 'NULL')")
        return file.read_bytes().splitlines()

    def same(self, one: Path, other: Path) -> bool:
        from floodmark.jobs.sql.comparison import same_rows

        columns = self._plan.stored
        with self._cursor(one.parent) as cursor:
            return same_rows(
                cursor, cursor.reading([one], columns), cursor.reading([other], columns), columns
            )

    @property
    def _plan(self) -> Plan:
        plan = self.batch().state.plan
        assert plan
        return plan

    def _cursor(self, folder: Path, deadline: float | None = None) -> AbstractContextManager["Cursor"]:
        session = self.batch().session(folder.parent)
        session.deadline = 0 if self._stopped else deadline or session.deadline
        return session.cursor()

    def _render(self, plan: Plan, partition: str, totals: list[Path], folder: Path, *, always: bool) -> None:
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
                    cursor.write(ordered, plan.result, folder / self._name(partition, subfolder))
            if always and not any(folder.iterdir()):
                file = folder / self._name(partition, self._folder(plan, None))
                cursor.write(f"FROM {_RESULT}", plan.result, file)

    def _split(self, cursor: "Cursor", rows: Path, folder: Path, *, several: bool) -> None:
        """A partial has each key once, as a total has, since one partial alone serves as a total."""
        plan = self._plan
        if plan.way is Way.ROWS:
            return
        if not plan.keyed:
            cursor.view(STORED, cursor.reading([rows], plan.stored))
            cursor.write(plan.merge, plan.stored, folder / _TOTAL)
            return
        keyed = f"WITH {STORED} AS NOT MATERIALIZED ({cursor.reading([rows], plan.stored)}) {plan.keyed}"
        for partition, _, chosen in by_value(cursor, keyed, plan.stored, folder.parent):
            merged = f"WITH {STORED} AS ({chosen}) {plan.merge}"
            cursor.write(merged if several else chosen, plan.stored, folder / partition)

    def _by_folder(
        self, cursor: "Cursor", plan: Plan, rows: str, columns: Columns, scratch: Path
    ) -> Iterator[tuple[str, str]]:
        keyed = f"SELECT *, {name(self.partition_by)} AS {VALUE} FROM ({rows})"
        for _, value, chosen in by_value(cursor, keyed, columns, scratch):
            yield self._folder(plan, value), chosen

    def _folder(self, plan: Plan, value: str | None) -> str:
        columns = (column for column, _ in plan.result if column.lower() == self.partition_by.lower())
        return folder_of(next(columns), value) if self.partition_by else ""

    def _name(self, partition: str, subfolder: str) -> str:
        """A file keeps its name while it lasts, so that readers see it replaced in one step."""
        before = self.partitions[partition].results if partition in self.partitions else ()
        kept = (each for each in before if each.rpartition("/")[0] == subfolder)
        return next(kept, f"{subfolder}/part-{self.number:06d}-00000-total.parquet".lstrip("/"))


def _show_result(cursor: "Cursor", plan: Plan, stored: Sequence[Path]) -> None:
    cursor.view("input" if plan.way is Way.RECOMPUTE else STORED, cursor.reading(stored, plan.stored))
    cursor.view(_RESULT, plan.final)
