"""JSON lines and JSON documents, of which DuckDB takes only the values that the query uses."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import duckdb

from floodmark.jobs.sql.connection import paths
from floodmark.jobs.sql.found import Found
from floodmark.jobs.sql.input.bad_lines import NOT_JSON, TOO_DEEP
from floodmark.jobs.sql.input.formats import is_json_document
from floodmark.jobs.sql.input.json_survey import JsonSurvey
from floodmark.jobs.sql.input.lines import GARBLED, LINE, Lines, ShareFiles, restored
from floodmark.jobs.sql.input.raw import Document, Json
from floodmark.jobs.sql.input.relations import Cut, Relation
from floodmark.jobs.sql.input.survey import ValueSurvey
from floodmark.jobs.sql.input.values import Values, any_of
from floodmark.jobs.sql.session import message_of
from floodmark.jobs.sql.state import SLOT, Column
from floodmark_streaming import lines, rejects

LONGEST = 64 << 20
"""The most bytes in one object."""
_DEEP = r'(?:\[ *|\{ *"[^"]*" *: *){200}'


def json_rows(files: ShareFiles, slots: Iterable[int]) -> list[Relation]:
    of_lines, documents = JsonLines(files), JsonDocuments(files)
    for slot in slots:
        blocks = files.blocks(slot, LONGEST)
        top = next(blocks, b"")
        if not files.work.files[slot].start and is_json_document(top):
            documents.add(slot, top, chain([top], blocks))
        else:
            of_lines.slots.append(slot)
            if not of_lines.lines.link(slot):
                of_lines.lines.add(slot, chain([top], blocks))
    return [each for each in (of_lines, documents) if each.slots]


class JsonLines(Relation):
    def __init__(self, files: ShareFiles) -> None:
        super().__init__(files)
        self.lines = Lines(files)

    @property
    def rows(self) -> str:
        return self.lines.sql

    def grown(self) -> set[int]:
        return self.lines.grown()

    def sample(self, rows: int) -> int:
        return rows if self.lines.longest == lines.MAX_LINE else 1

    def cut(self, values: Values, columns: Sequence[Column], found: Found, whole: bool) -> Cut:
        row = Json(
            Document(values.layers, values.layers.let(f"CASE WHEN {self._may_be_a_row} THEN {LINE} END"))
        )
        fields = values.fields_of(row, columns, found, ())
        lacks = (f"NOT {value.is_there}" for each, value in zip(columns, fields, strict=True) if each.always)
        novel = [
            values.new_keys(row, list(columns), fields, found, whole),
            *lacks,
            *(each.novel for each in fields),
        ]
        named = {each.name: value for each, value in zip(columns, fields, strict=True)}
        return Cut(f"({row.document.valid} IS NOT NULL)", named, any_of(novel))

    @property
    def _may_be_a_row(self) -> str:
        checks = [
            rf"CASE WHEN starts_with({LINE}, '{{') THEN true ELSE regexp_matches({LINE}, '^\s*\{{') END",
            f"CASE WHEN strlen({LINE}) < 1000 THEN true ELSE NOT regexp_matches({LINE}, '{_DEEP}') END",
            *[rf"NOT regexp_matches({LINE}, '{GARBLED}|\x{{10FE01}}')"] * self.lines.has_stand_ins,
        ]
        return " AND ".join(checks)

    def survey(self, survey: ValueSurvey, rows: str, found: Found) -> None:
        strict = f"CASE WHEN {self._may_be_a_row} THEN try(json({LINE})) END"
        objects = f"SELECT {SLOT}, {strict} AS object FROM ({rows})"
        JsonSurvey(survey, self.files, found).add(
            self.files.cursor.rows(f"FROM ({objects}) WHERE object IS NOT NULL"), self.spelling
        )

    def mend(self, unsound: Iterator[tuple[int, str]]) -> Sequence[Relation]:
        for slot, line in unsound:
            if (line := restored(line)).strip():
                reason = TOO_DEEP if re.search(_DEEP, line) else NOT_JSON
                self.files.bad.add(
                    slot, rejects.NOT_UTF8 if lines.is_garbled(line) else reason, lines.encode(line)
                )
        return ()


class JsonDocuments(JsonLines):
    """Files that hold an array of objects, or objects that span lines."""

    def __init__(self, files: ShareFiles) -> None:
        super().__init__(files)
        self._copies: dict[str, dict[int, Path]] = {"array": {}, "unstructured": {}}
        """By DuckDB's name for their form, and then by slot."""

    def add(self, slot: int, top: bytes, blocks: Iterable[bytes]) -> None:
        self.slots.append(slot)
        form = "array" if top.lstrip().startswith(b"[") else "unstructured"
        self._copies[form][slot] = self.files.copy(blocks)

    @property
    def rows(self) -> str:
        return " UNION ALL ".join(self._rows(form, copies) for form, copies in self._copies.items() if copies)

    @staticmethod
    def _rows(form: str, copies: dict[int, Path]) -> str:
        largest = min(LONGEST, max(1 << 20, *(2 * file.stat().st_size for file in copies.values())))
        return (
            f"SELECT {list(copies)}[file_index::INTEGER + 1] AS {SLOT}, json::VARCHAR AS {LINE} "
            f"FROM read_json_objects({paths(copies.values())}, format = '{form}', compression = 'none', "
            f"hive_partitioning = false, maximum_object_size = {largest})"
        )

    def find_damage(self) -> None:
        for form, copies in self._copies.items():
            for slot, file in copies.items():
                try:
                    self.files.cursor.rows(f"SELECT count({LINE}) FROM ({self._rows(form, {slot: file})})")
                except duckdb.InvalidInputException as error:
                    cause = re.split(r"\. (?:Try|Did)|\.$", message_of(error).partition(f'{file}"')[2])[0]
                    self.files.faults[slot] = (
                        f"it is not a whole JSON document ({cause.lstrip(', ')}). Deliver it again"
                    )
