"""How the SQL job's stored rows are split, merged and turned into result files."""

import hashlib
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from floodmark.engines.base import Counters, Part, Reject
from floodmark.errors import SettingsError
from floodmark.jobs.base import BY_RANGE, TableTotals
from floodmark.jobs.sql.connection import name, text
from floodmark.jobs.sql.state import SLOT, STORED, VALUE, Plan, Way
from floodmark.records import Partition
from floodmark.storage.local import LocalStorage

if TYPE_CHECKING:
    from floodmark.jobs.sql.batch import Batch
    from floodmark.jobs.sql.session import Cursor

MOST_PARTITIONS = 10_000
_TOTAL = "total"
_RESULT = "floodmark_result"
_PLACE = '"floodmark place"'
_NULL = "__HIVE_DEFAULT_PARTITION__"
_LONGEST_FOLDER = 240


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
            for subfolder, rows in self._by_folder(
                cursor, self._plan, cursor.reading([by_range], self._plan.result)
            ):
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
        """With `always`, a result without rows gets a file too."""
        with self._cursor(folder) as cursor:
            _show_result(cursor, plan, totals)
            for subfolder, rows in self._by_folder(cursor, plan, f"FROM {_RESULT}"):
                cursor.write(rows, plan.result, folder / self._name(partition, subfolder))
            if always and not any(folder.iterdir()):
                file = folder / self._name(partition, self._folder(plan, None))
                cursor.write(f"FROM {_RESULT}", plan.result, file)

    def _split(self, cursor: "Cursor", rows: Path, folder: Path, *, several: bool) -> None:
        """A partial has each key once, as a total has, since one partial alone serves as a total."""
        plan = self._plan
        if plan.way is Way.ROWS:
            return
        cursor.view(STORED, cursor.reading([rows], plan.stored))
        if not plan.keyed:
            cursor.write(plan.merge, plan.stored, folder / _TOTAL)
            return
        for value, chosen in self._by_value(cursor, plan.keyed):
            cursor.view(STORED, f"SELECT * EXCLUDE ({VALUE}) FROM ({chosen})")
            partition = "null" if value is None else hashlib.sha256(value.encode()).hexdigest()[:20]
            cursor.write(plan.merge if several else f"FROM {STORED}", plan.stored, folder / partition)

    def _by_folder(self, cursor: "Cursor", plan: Plan, result: str) -> Iterator[tuple[str, str]]:
        if not self.partition_by:
            yield "", result
            return
        for value, rows in self._by_value(
            cursor, f"SELECT *, {name(self.partition_by)} AS {VALUE} FROM ({result})"
        ):
            yield self._folder(plan, value), rows

    def _by_value(self, cursor: "Cursor", keyed: str) -> Iterator[tuple[str | None, str]]:
        """Each value of VALUE as text, with a query for its rows in their order."""
        cursor.rows(
            f"CREATE TEMP TABLE floodmark_keyed AS SELECT * REPLACE ({VALUE}::VARCHAR "
            f"AS {VALUE}) FROM ({keyed})"
        )
        counts = cursor.rows(
            f"SELECT {VALUE}, count(*) FROM floodmark_keyed GROUP BY 1 ORDER BY 1 LIMIT {MOST_PARTITIONS + 1}"
        )
        if len(counts) > MOST_PARTITIONS:
            raise SettingsError(
                f"`partition_by` has over {MOST_PARTITIONS:,} values in one batch, "
                "and each would be a folder. "
                "Choose a column with fewer, such as a day."
            )
        if len(counts) == 1:
            yield counts[0][0], "FROM floodmark_keyed"
            return
        # Once the rows are sorted, DuckDB finds each stretch of them without a scan.
        numbered = f"SELECT *, row_number() OVER () AS {_PLACE} FROM"
        ordered = f"SELECT * EXCLUDE ({_PLACE}) FROM ({numbered} floodmark_keyed) ORDER BY {VALUE}, {_PLACE}"
        cursor.rows(f"CREATE TEMP TABLE floodmark_sorted AS {numbered} ({ordered})")
        cursor.rows("DROP TABLE floodmark_keyed")
        start = 0
        for value, rows in counts:
            yield value, f"FROM floodmark_sorted WHERE {_PLACE} BETWEEN {start + 1} AND {start + rows}"
            start += rows

    def _folder(self, plan: Plan, value: str | None) -> str:
        """Escaped as Hive does it. So is the first letter of a text that would be taken for NULL."""
        if not self.partition_by:
            return ""
        column = next(column for column, _ in plan.result if column.lower() == self.partition_by.lower())
        escaped = _NULL if value is None else quote(value, safe="")
        if value is not None and value.upper() in (_NULL, "NULL"):
            escaped = f"%{ord(value[0]):02X}{escaped[1:]}"
        folder = f"{quote(column, safe='')}={escaped}"
        digest = hashlib.sha256(folder.encode()).hexdigest()[:20]
        return folder if len(folder) <= _LONGEST_FOLDER else f"{folder[: _LONGEST_FOLDER - 21]}-{digest}"

    def _name(self, partition: str, subfolder: str) -> str:
        """A file keeps its name while it lasts, so that readers see it replaced in one step."""
        before = self.partitions[partition].results if partition in self.partitions else ()
        kept = (each for each in before if each.rpartition("/")[0] == subfolder)
        return next(kept, f"{subfolder}/part-{self.number:06d}-00000-total.parquet".lstrip("/"))


def _show_result(cursor: "Cursor", plan: Plan, stored: Sequence[Path]) -> None:
    cursor.view("input" if plan.way is Way.RECOMPUTE else STORED, cursor.reading(stored, plan.stored))
    cursor.view(_RESULT, plan.final)
