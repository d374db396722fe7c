"""Logs, and CSV that is not regular, are cut into fields here, so that each line is accounted for."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing

from floodmark.jobs.base import LayoutChanged
from floodmark.jobs.sql.input import access_log
from floodmark.jobs.sql.input.bad_lines import NO_MATCH, NOT_A_LOG_LINE
from floodmark.jobs.sql.input.formats import CsvRows, Fields
from floodmark.jobs.sql.input.relations import KEPT_OF_A_LINE, LINE, Files, Relation, read_csv
from floodmark.jobs.sql.input.values import Flavour
from floodmark.jobs.sql.state import SLOT
from floodmark_streaming import lines, rejects
from floodmark_streaming.frames import Frame
from floodmark_streaming.table.reader import Omitted, Reader
from floodmark_streaming.table.schema import BAD, BLANK

_Row = tuple[int, str, Fields]
"""With its slot and its first line."""


def csv_rows(files: Files, slots: Iterable[int]) -> list[Relation]:
    return _relations(files, (row for slot in slots for row in _of_csv(files, slot)))


def log_rows(files: Files, slots: Iterable[int]) -> list[Relation]:
    return _relations(files, (row for slot in slots for row in _of_log(files, slot)))


def _of_csv(files: Files, slot: int) -> Iterator[_Row]:
    source, reader = files.work.files[slot], Reader(CsvRows(files.spec))
    if source.start and not source.layout:
        raise LayoutChanged([source.path])  # It begins like JSON, so its header was not noted.
    reader.start(Frame(slot, not source.start, source.layout))
    rest = lines.Lines([], lines.whole_lines(files.blocks(slot)))
    for line in rest:
        row = reader.read(line, rest)
        if not isinstance(row, Omitted):
            yield slot, line, row
        elif row.reason == rejects.CHANGED_HEADER and source.layout:
            raise LayoutChanged([source.path])
        elif row.kind == BAD:
            files.bad.add(slot, row.reason, lines.encode(line))
        elif row.kind != BLANK:
            files.bad.pass_over(slot, row.kind, lines.encode(line))


def _of_log(files: Files, slot: int) -> Iterator[_Row]:
    pattern = files.spec.pattern
    names = tuple(pattern.groupindex if pattern else access_log.COLUMNS)
    for line in lines.Lines([], lines.whole_lines(files.blocks(slot))):
        if not line.strip():
            continue
        if lines.is_too_long(line):
            files.bad.add(slot, rejects.TOO_LONG, lines.encode(line))
        elif pattern and (found := pattern.search(line)):
            yield slot, line, (names, list(found.groupdict("").values()))
        elif not pattern and (values := access_log.fields_of(line)):
            yield slot, line, (names, values)
        else:
            files.bad.add(slot, NO_MATCH if pattern else NOT_A_LOG_LINE, lines.encode(line))


def _relations(files: Files, rows: Iterable[_Row]) -> list[Relation]:
    tables: dict[Sequence[str], _Table] = {}
    with ExitStack() as stack:
        for slot, line, (keys, values) in rows:
            if keys not in tables:
                tables[keys] = stack.enter_context(closing(_Table(files, keys)))
            tables[keys].add(slot, line, values)
    return [table.relation for table in tables.values()]


class _Table:
    """The wanted fields of the rows below one header, written as strict CSV."""

    def __init__(self, files: Files, keys: Sequence[str]) -> None:
        self._files, self._keys, self._file = files, keys, files.new_file()
        self._wanted = [index for index, key in enumerate(keys) if files.wants(key)]
        self._slots = set[int]()
        self._stream = self._file.open("w", encoding="utf-8", errors="replace", newline="")
        self._write = csv.writer(self._stream, lineterminator="\n").writerow

    def add(self, slot: int, line: str, values: list[str]) -> None:
        chosen = [values[index] for index in self._wanted]
        if lines.is_garbled("".join(chosen)):
            self._files.bad.add(slot, rejects.NOT_UTF8, lines.encode(line))
        else:
            self._write([slot, line[:KEPT_OF_A_LINE], *chosen])
            self._slots.add(slot)

    def close(self) -> None:
        self._stream.close()

    @property
    def relation(self) -> Relation:
        values = {self._keys[index].lower(): f"c{index}" for index in self._wanted}
        columns = {SLOT: "INTEGER"} | dict.fromkeys([LINE, *values.values()], "VARCHAR")
        sql = f"FROM {read_csv([self._file], columns, ',')}"
        return Relation(sql, Flavour.TEXT, self._keys, self._files.with_nulls(values), sorted(self._slots))
