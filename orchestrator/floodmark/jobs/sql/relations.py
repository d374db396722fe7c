"""Show a group's files to DuckDB, as relations whose values have no type yet.

DuckDB reads a large CSV file by itself while it is *regular*: every line is a row. Any other goes through
floodmark's table reader, which accounts for each line, and DuckDB gets the rows that it gives.
"""

import csv
import mmap
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import duckdb

from floodmark.engines import feed
from floodmark.engines.base import StreamingJob, Work
from floodmark.input.compression import content_blocks
from floodmark.jobs.base import LayoutChanged
from floodmark.jobs.sql import access_log
from floodmark.jobs.sql.bad_lines import NO_MATCH, NOT_A_LOG_LINE, NOT_JSON, BadLines
from floodmark.jobs.sql.connection import name, paths, text, texts
from floodmark.jobs.sql.formats import CsvRows, Fields
from floodmark.jobs.sql.session import Cursor, message_of, parquet
from floodmark.jobs.sql.spec import Spec
from floodmark.jobs.sql.state import SLOT
from floodmark.jobs.sql.values import Flavour, pointer
from floodmark_streaming import lines, rejects
from floodmark_streaming.frames import Frame
from floodmark_streaming.table import fields
from floodmark_streaming.table.reader import Omitted, Reader
from floodmark_streaming.table.schema import BAD, BLANK, Layout

LINE = '"floodmark line"'
SMALL = 16 << 10
"""Below this many bytes, the table reader is done with a file before DuckDB has opened it."""
MOST_COLUMNS = 2000
_SHOWN = rejects.KEPT_BYTES + 1
_STRICT = f"auto_detect = false, hive_partitioning = false, compression = 'none', max_line_size = {4 * lines.MAX_LINE}"
_BUFFER = f"buffer_size = {8 * lines.MAX_LINE}"


@dataclass(frozen=True)
class Relation:
    sql: str
    """A query that gives SLOT, LINE, and the values."""
    flavour: Flavour
    names: Sequence[str]
    """Of all columns, as the files spell them."""
    values: dict[str, str]
    """The SQL for each column that is wanted, by its name in lower case."""
    slots: Sequence[int]
    types: dict[str, str] = field(default_factory=dict)
    """Parquet's own."""
    irregular: str = ""
    """For CSV that DuckDB reads by itself: true for a row that the table reader might take otherwise."""


@dataclass
class Files:
    cursor: Cursor
    work: Work
    spec: Spec
    wants: Callable[[str], bool]
    bad: BadLines
    faults: dict[int, str] = field(default_factory=dict)
    _serial: Iterator[int] = field(default_factory=count)
    _local: dict[int, Path] = field(default_factory=dict)

    def may_be_regular(self, slot: int) -> bool:
        source = self.work.files[slot]
        if source.span < SMALL or not source.layout or (layout := Layout.loads(source.layout)).wrapped:
            return False
        if layout.quoting == fields.CSV:
            return True
        with (
            self._csv_file(slot).open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            return data.find(b'"') < 0

    def regular(self, slots: Iterable[int]) -> list[Relation]:
        """One relation for each header."""
        alike = defaultdict(list)
        for slot in slots:
            source = self.work.files[slot]
            layout = Layout.loads(source.layout)
            alike[layout.delimiter, layout.keys, bool(layout.skip and not source.start)].append(slot)
        return [self._regular(each, *layout) for layout, each in alike.items()]

    def grown(self, slots: Iterable[int]) -> list[int]:
        """Those that DuckDB may have read beyond their range's end."""
        return [
            slot
            for slot in slots
            if (file := self._local[slot]).is_symlink()
            and not (file.exists() and file.stat().st_size == self.work.files[slot].size)
        ]

    def csv_rows(self, slots: Iterable[int]) -> list[Relation]:
        return self._text_rows((slot, *row) for slot in slots for row in self._csv_rows(slot))

    def log_rows(self, slots: Iterable[int]) -> list[Relation]:
        return self._text_rows((slot, *row) for slot in slots for row in self._log_rows(slot))

    def json_rows(self, slots: Sequence[int]) -> list[Relation]:
        if not slots:
            return []
        file, table = self._new_file(), f"floodmark_json_{next(self._serial)}"
        with file.open("wb") as stream:
            for slot in slots:
                stream.writelines(self._json_lines(slot))
        columns = "{slot: 'INTEGER', line: 'VARCHAR'}"
        read = f"read_csv({paths([file])}, columns = {columns}, delim = chr(1), quote = '', escape = '', header = false, {_STRICT}, {_BUFFER})"
        is_object = "(starts_with(ltrim(line, ' ' || chr(9)), '{') AND json_valid(line))"
        keys, some_bad = dict[str, None](), False
        listed = f"SELECT CASE WHEN {is_object} THEN json_keys(line) END, min(slot) FROM {read} GROUP BY 1 ORDER BY 2, 1"
        for found, slot in self.cursor.stream(listed):
            some_bad = some_bad or found is None
            keys |= dict.fromkeys(each for each in found or () if each and "\0" not in each)
            if len(keys) > MOST_COLUMNS:
                self.faults[slot] = f"its objects have over {MOST_COLUMNS:,} keys. Put them under one key"
                return []
        for slot, line in self.cursor.stream(f"FROM {read} WHERE NOT {is_object}") if some_bad else ():
            self.bad.add(slot, NOT_JSON, line.encode())
        wanted = [key for key in keys if self.wants(key)]
        self.cursor.rows(
            f"CREATE TEMP TABLE {table} AS SELECT slot AS {SLOT}, left(line, {_SHOWN}) AS {LINE}, "
            f"json_extract(line, {texts(map(pointer, wanted or ['-']))}) AS found FROM {read}"
            + f" WHERE {is_object}"
            * some_bad
        )
        spelled = defaultdict(list)
        for index, key in enumerate(wanted, 1):
            spelled[key.lower()].append(f"found[{index}]")
        values = {key: f"coalesce({', '.join(each)})" for key, each in spelled.items()}
        return [Relation(f"FROM {table}", Flavour.JSON, list(keys), values, slots)]

    def parquet_rows(self, slots: Iterable[int]) -> list[Relation]:
        alike = defaultdict(list)
        for slot in slots:
            source = self.work.files[slot]
            blocks = content_blocks(self.work.input, source.path, source.size)
            self._local[slot] = self._linked(slot) or self._copy(blocks)
            try:
                alike[self.cursor.describe(f"FROM {parquet([self._local[slot]])}")].append(slot)
            except (duckdb.InvalidInputException, duckdb.IOException, duckdb.NotSupportedError) as error:
                cause = message_of(error).replace(str(self._local[slot]), source.path)
                self.faults[slot] = f"it is not a whole Parquet file ({cause}). Deliver it again"
        limit = f" LIMIT {self.work.row_limit}" if self.work.row_limit else ""
        return [
            Relation(
                f"SELECT {_slot_of(each)}, '' AS {LINE}, * FROM {parquet([self._local[slot] for slot in each])}{limit}",
                Flavour.TYPED,
                [column for column, _ in columns],
                {column.lower(): name(column) for column, _ in columns if self.wants(column)},
                each,
                {column.lower(): kind for column, kind in columns},
            )
            for columns, each in alike.items()
        ]

    def _regular(self, slots: list[int], delimiter: str, keys: tuple[str, ...], header: bool) -> Relation:
        columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(len(keys)))
        read = (
            f"read_csv({paths(map(self._csv_file, slots))}, columns = {{{columns}}}, delim = {text(delimiter)}, "
            f"quote = '\"', escape = '\"', header = {header}, {_STRICT}, {_BUFFER})"
        )
        values = {key.lower(): f"c{index}" for index, key in enumerate(keys) if self.wants(key)}
        # A blank row or a second header shows in any of its fields, so only the wanted ones are looked at.
        # The table reader then decides. It also ends lines alike, in a quoted field too.
        looked_at = list(values.values()) or ["c0"]
        odd = sorted({"", *(spell(key) for key in keys for spell in (str, str.lower, str.upper, str.title))})
        blank_or_name = (
            f"({each} IS NULL OR {each} IN {tuple_of(odd)} OR {each} < '!')" for each in looked_at
        )
        irregular = " OR ".join(
            [f"({' AND '.join(blank_or_name)})", *(f"contains({each}, chr(13))" for each in values.values())]
        )
        sql = f"SELECT {_slot_of(slots)}, '' AS {LINE}, * FROM {read}"
        return Relation(sql, Flavour.TEXT, keys, values, slots, irregular=f"coalesce({irregular}, false)")

    def _csv_file(self, slot: int) -> Path:
        """A local file with the range alone, and with no title."""
        if slot not in self._local:
            source = self.work.files[slot]
            titles = 0 if source.start else max(0, Layout.loads(source.layout).skip - 1)
            link = self._linked(slot) if not titles and self.spec.options.encoding == "utf-8" else None
            self._local[slot] = link or self._copy(_without_lines(self._blocks(slot), titles))
        return self._local[slot]

    def _linked(self, slot: int) -> Path | None:
        """The link has a plain name, so that no file's own reaches the SQL."""
        source = self.work.files[slot]
        file = self.work.input.local_path(source.path)
        if not (file and source.plain and not source.start and source.content is None):
            return None
        if not (file.is_file() and file.stat().st_size == source.size):
            return None
        (link := self._new_file()).symlink_to(file.absolute())
        return link

    def _copy(self, blocks: Iterable[bytes]) -> Path:
        with (file := self._new_file()).open("wb") as stream:
            stream.writelines(blocks)
        return file

    def _new_file(self) -> Path:
        return self.work.scratch / f"input-{next(self._serial)}"

    def _blocks(self, slot: int) -> Iterator[bytes]:
        reading = StreamingJob(mapper="", encoding=self.spec.options.encoding)
        for block in feed.task_blocks(reading, self.work, [feed.whole(self.work, slot)]):
            self.work.check_deadline()
            yield block

    def _csv_rows(self, slot: int) -> Iterator[tuple[str, Fields]]:
        source, reader = self.work.files[slot], Reader(CsvRows(self.spec))
        reader.start(Frame(slot, not source.start, source.layout))
        rest = lines.Lines([], lines.whole_lines(self._blocks(slot)))
        for line in rest:
            row = reader.read(line, rest)
            if not isinstance(row, Omitted):
                yield line, row
            elif row.reason == rejects.CHANGED_HEADER and source.layout:
                raise LayoutChanged([source.path])
            elif row.kind == BAD:
                self.bad.add(slot, row.reason, lines.encode(line))
            elif row.kind != BLANK:
                self.bad.pass_over(slot, row.kind, lines.encode(line))

    def _log_rows(self, slot: int) -> Iterator[tuple[str, Fields]]:
        pattern = self.spec.pattern
        names = tuple(pattern.groupindex if pattern else access_log.COLUMNS)
        for line in lines.Lines([], lines.whole_lines(self._blocks(slot))):
            if lines.is_too_long(line):
                self.bad.add(slot, rejects.TOO_LONG, lines.encode(line))
            elif pattern and (found := pattern.search(line)):
                yield line, (names, list(found.groupdict("").values()))
            elif not pattern and (values := access_log.fields_of(line)):
                yield line, (names, values)
            elif line.strip():
                self.bad.add(slot, NO_MATCH if pattern else NOT_A_LOG_LINE, lines.encode(line))

    def _text_rows(self, rows: Iterable[tuple[int, str, Fields]]) -> list[Relation]:
        """Write the wanted fields as strict CSV, one file for each header."""
        opened: dict[Sequence[str], tuple[Path, Callable[[list[object]], object], list[int], set[int]]] = {}
        with ExitStack() as stack:
            for slot, line, (keys, values) in rows:
                if keys not in opened:
                    stream = stack.enter_context(
                        (file := self._new_file()).open("w", encoding="utf-8", errors="replace", newline="")
                    )
                    wanted = [index for index, key in enumerate(keys) if self.wants(key)]
                    opened[keys] = file, csv.writer(stream, lineterminator="\n").writerow, wanted, set()
                _, write, wanted, slots = opened[keys]
                chosen = [values[index] for index in wanted]
                if lines.is_garbled("".join(chosen)):
                    self.bad.add(slot, rejects.NOT_UTF8, lines.encode(line))
                else:
                    write([slot, line[:_SHOWN], *chosen])
                    slots.add(slot)
        return [_written(file, keys, wanted, slots) for keys, (file, _, wanted, slots) in opened.items()]

    def _json_lines(self, slot: int) -> Iterator[bytes]:
        """Each line after its slot and the byte 1, which valid JSON cannot hold."""
        start = b"%d\x01" % slot
        for block in lines.whole_lines(self._blocks(slot)):
            found = [line for line in block.split(b"\n") if line.strip()]
            if (
                b"\x01" in block
                or max(map(len, found), default=0) > lines.MAX_LINE
                or lines.is_garbled(lines.decode(block))
            ):
                found = [line for line in found if self._is_text(slot, line)]
            yield b"".join([start, (b"\n" + start).join(found), b"\n"]) if found else b""

    def _is_text(self, slot: int, line: bytes) -> bool:
        faults = {
            rejects.TOO_LONG: len(line) > lines.MAX_LINE,
            rejects.NOT_UTF8: lines.is_garbled(lines.decode(line)),
            NOT_JSON: b"\x01" in line,
        }
        if reason := next(filter(faults.get, faults), None):
            self.bad.add(slot, reason, line)
        return not reason


def tuple_of(values: Iterable[str]) -> str:
    return f"({texts(values)[1:-1]})"


def _written(file: Path, keys: Sequence[str], wanted: list[int], slots: set[int]) -> Relation:
    columns = ", ".join(
        [f"{SLOT}: 'INTEGER'", f"{LINE}: 'VARCHAR'", *(f"c{index}: 'VARCHAR'" for index in wanted)]
    )
    dialect = r"""delim = ',', quote = '"', escape = '"', new_line = '\n', header = false"""
    sql = f"FROM read_csv({paths([file])}, columns = {{{columns}}}, {dialect}, {_STRICT}, {_BUFFER})"
    return Relation(
        sql, Flavour.TEXT, keys, {keys[index].lower(): f"c{index}" for index in wanted}, sorted(slots)
    )


def _slot_of(slots: Sequence[int]) -> str:
    in_order = slots[-1] - slots[0] == len(slots) - 1 and list(slots) == sorted(slots)
    return (
        f"file_index::INTEGER + {slots[0]} AS {SLOT}"
        if in_order
        else f"{list(slots)}[file_index::INTEGER + 1] AS {SLOT}"
    )


def _without_lines(blocks: Iterable[bytes], first: int) -> Iterator[bytes]:
    for block in blocks:
        while first and block:
            _, ended, block = block.partition(b"\n")
            first -= len(ended)
        yield block
