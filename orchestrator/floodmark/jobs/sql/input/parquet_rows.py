"""Parquet files, which bring their own types."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import duckdb

from floodmark.jobs.sql.connection import name, paths, texts
from floodmark.jobs.sql.found import Found
from floodmark.jobs.sql.input.lines import LINE, ShareFiles
from floodmark.jobs.sql.input.raw import Typed
from floodmark.jobs.sql.input.relations import Cut, Relation
from floodmark.jobs.sql.input.survey import ValueSurvey
from floodmark.jobs.sql.input.values import Values
from floodmark.jobs.sql.session import message_of, parquet
from floodmark.jobs.sql.state import SLOT, Column, Columns
from floodmark.sources.compression import content_blocks

_MOST_DIGITS = 38


def parquet_rows(files: ShareFiles, slots: Iterable[int]) -> list[Relation]:
    """One relation for each schema."""
    work, alike = files.work, dict[object, ParquetRows]()
    for slot in slots:
        source = work.files[slot]
        file = files.link(slot) or files.copy(content_blocks(work.input, source.path, source.size))
        try:
            columns = files.cursor.describe(f"FROM {parquet([file])}")
            odd = files.cursor.rows(
                f"SELECT name, type = 'INT96' FROM parquet_schema({paths([file])}) "
                f"WHERE type = 'INT96' OR precision > {_MOST_DIGITS}"
            )
        except duckdb.Error as error:
            _note_damage(files, slot, file, error)
            continue
        if (key := (columns, *odd)) not in alike:
            alike[key] = ParquetRows(files, columns, dict(odd))
        alike[key].slots.append(slot)
        alike[key].local.append(file)
    return list(alike.values())


class ParquetRows(Relation):
    has_lines = False

    def __init__(self, files: ShareFiles, columns: Columns, odd: dict[str, bool]) -> None:
        """`odd` is true for the INT96 columns, and false for the decimals that DuckDB reads as floats."""
        super().__init__(files)
        self.local: list[Path] = []
        own, in_utc = [key for key, _ in columns], {key for key, is_int96 in odd.items() if is_int96}
        self.names = [files.spec.renamed(key, own) for key in own]
        self._too_long = {key.lower() for key in odd.keys() - in_utc}
        self._raws = {
            called.lower(): Typed(name(key), files.cursor.connection.sqltype(kind), in_utc, key in in_utc)
            for called, (key, kind) in zip(self.names, columns, strict=True)
        }

    @property
    def rows(self) -> str:
        """DuckDB's own `file_index` would give way to a column of that name."""
        options = "hive_partitioning = false, can_have_nan = true, filename = 'floodmark file'"
        reader = f"read_parquet({paths(self.local)}, {options})"
        index = f'list_position({texts(file.name for file in self.local)}, parse_filename("floodmark file"))'
        limit = f" LIMIT {self.files.work.row_limit}" if self.files.work.row_limit else ""
        return f"SELECT {self.slots}[{index}] AS {SLOT}, '' AS {LINE}, * FROM {reader}{limit}"

    def cut(self, values: Values, columns: Sequence[Column], found: Found, whole: bool) -> Cut:
        own = (each for each in columns if each.step in self._raws)
        return Cut(
            "true", {each.name: values.of(self._raws[each.step], each, Found(), (each.step,)) for each in own}
        )

    def survey(self, survey: ValueSurvey, rows: str, found: Found) -> None:
        for key, raw in self._raws.items():
            if survey.wants((key,)) and (long := self._too_long_in(raw, survey, (key,))):
                self.files.faults |= dict.fromkeys(
                    self.slots,
                    f"its column {long} has decimals of over {_MOST_DIGITS} digits, which DuckDB would "
                    "round. Deliver it as text, or with fewer digits",
                )
            if survey.wants((key,)) and survey.is_open(key):
                survey.typed(rows, raw, found.fields[key], (key,))

    def _too_long_in(self, raw: Typed, survey: ValueSurvey, path: tuple[str, ...]) -> str:
        if raw.type.id == "list":
            return self._too_long_in(raw.item(""), survey, path)
        if raw.type.id != "struct":
            is_long = raw.type.id == "double" and not self._too_long.isdisjoint([path[-1], "element"])
            return ".".join(path) if is_long else ""
        inner = ((each, (*path, key.lower())) for key, each in raw.fields().items())
        return next(
            filter(None, (self._too_long_in(each, survey, at) for each, at in inner if survey.wants(at))), ""
        )

    def find_damage(self) -> None:
        for slot, file in zip(self.slots, self.local, strict=True):
            try:
                self.files.cursor.rows(f"SELECT max(hash(COLUMNS(*))) FROM {parquet([file])}")
            except duckdb.OutOfMemoryException:
                raise
            except duckdb.Error as error:
                _note_damage(self.files, slot, file, error)


def _note_damage(files: ShareFiles, slot: int, file: Path, error: Exception) -> None:
    cause = message_of(error).replace(str(file), files.work.files[slot].name)
    files.faults[slot] = f"it is not a whole Parquet file ({cause}). Deliver it again"
