"""CSV, which DuckDB cuts into fields. The table reader gets only the lines that DuckDB finds unsound."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby

from floodmark.jobs.base import LayoutChanged
from floodmark.jobs.sql.connection import text
from floodmark.jobs.sql.input import csv_records, decimals, total_rows
from floodmark.jobs.sql.input.decimals import Convention
from floodmark.jobs.sql.input.formats import CsvRows, Dialect
from floodmark.jobs.sql.input.layers import Layers
from floodmark.jobs.sql.input.lines import LINE, ShareFiles, restored
from floodmark.jobs.sql.input.patterns import literal
from floodmark.jobs.sql.input.raw import Text
from floodmark.jobs.sql.input.relations import Fields, Relation
from floodmark.jobs.sql.state import SLOT
from floodmark_streaming import lines, rejects
from floodmark_streaming.frames import Frame
from floodmark_streaming.table import fields
from floodmark_streaming.table.reader import Omitted, Reader
from floodmark_streaming.table.schema import BAD, BLANK, Layout

_APART = "chr(1)"
"""No line holds this character."""


@dataclass(frozen=True)
class _Shape:
    keys: tuple[str, ...]
    delimiter: str
    quoting: str
    convention: Convention
    mended: bool = False
    """The table reader has written these lines, and found each to be a row."""


class CsvFiles:
    """Sorts a share's files by their shape."""

    def __init__(self, files: ShareFiles, conventions: Mapping[int, Convention]) -> None:
        """`conventions` has those that a file's top left open, and a look at all of it has decided."""
        self.files, self.conventions = files, conventions
        self.relations: dict[_Shape, CsvLines] = {}

    def add(self, slot: int) -> None:
        files, source = self.files, self.files.work.files[slot]
        if not source.layout or Layout.loads(source.layout).wrapped:
            if source.start and not source.layout:
                raise LayoutChanged([source.path])  # It begins like JSON, so its header was not noted.
            self.read(slot, lines.Lines([], files.blocks(slot)), not source.start, source.layout)
            return
        layout = Layout.loads(source.layout)
        skip, quotes = 0 if source.start else layout.skip, layout.quoting != fields.NEVER
        shape = _Shape(layout.keys, layout.delimiter, layout.quoting, self._convention(slot, layout))
        own, blocks = self._relation(shape, slot).lines, files.blocks(slot)
        top = next(blocks, b"")
        header = [lines.decode(line) for line in top.split(b"\n", skip)[:skip]]
        self.read(slot, lines.Lines(header), True, source.layout)
        escaped = Dialect.loads(layout.variant).escaped
        if skip > 1 or escaped or not own.link(slot, bool(skip), csv_records.is_plain if quotes else bool):
            blocks = csv_records.without_lines(chain([top], blocks), skip)
            if quotes:
                blocks = csv_records.with_doubled_quotes(blocks, layout.delimiter, escaped=escaped)
                blocks = csv_records.one_line_each(blocks, layout)
            own.add(slot, blocks)

    def read(self, slot: int, rest: lines.Lines, from_top: bool, layout: str) -> None:
        """Give lines to the table reader, and its rows to DuckDB."""
        files, reader = self.files, Reader(CsvRows(self.files.spec))
        reader.start(Frame(slot, from_top, layout))
        for line in rest:
            row = reader.read(line, rest)
            if not isinstance(row, Omitted):
                assert reader.layout
                self._add_row(slot, row[1], reader.layout)
            elif row.reason == rejects.CHANGED_HEADER and layout:
                raise LayoutChanged([files.work.files[slot].path])
            elif row.kind == BAD:
                files.bad.add(slot, row.reason, lines.encode(line))
            elif row.kind != BLANK:
                files.bad.pass_over(slot, row.kind, lines.encode(line))

    def _add_row(self, slot: int, values: list[str], layout: Layout) -> None:
        shape = _Shape(layout.keys, layout.delimiter, fields.CSV, self._convention(slot, layout), mended=True)
        record = csv_records.as_line(values[: layout.width], layout.delimiter)
        self._relation(shape, slot).lines.add(slot, [lines.encode(f"{record}\n")])

    def _convention(self, slot: int, layout: Layout) -> Convention:
        found = self.conventions.get(slot) or Dialect.loads(layout.variant).convention
        found = found or decimals.of_top("", layout.delimiter)
        given = self.files.spec.options.decimal
        return Convention(given) if given and found not in (Convention.POINT, Convention.COMMA) else found

    def _relation(self, shape: _Shape, slot: int) -> "CsvLines":
        if shape not in self.relations:
            self.relations[shape] = CsvLines(self, shape)
        relation = self.relations[shape]
        relation.slots += [slot] * (slot not in relation.slots[-1:])
        return relation


class CsvLines(Fields):
    def __init__(self, owner: CsvFiles, shape: _Shape) -> None:
        super().__init__(owner.files)
        self._conventions, self._shape = owner.conventions, shape
        self.names = [owner.files.spec.renamed(key, shape.keys) for key in shape.keys]
        self.spelling = replace(self.spelling, convention=shape.convention)
        self._totals: dict[int, str] = {}

    @property
    def rows(self) -> str:
        return total_rows.without(super().rows, self._totals)

    def pass_over_totals(self) -> None:
        shape = self._shape
        candidates = total_rows.candidates(self.files, self.lines.last, shape.delimiter, len(shape.keys))
        if candidates:
            layers = Layers()
            _, values = self.split(layers, self.names)
            rows, columns = layers.over_rows(self.rows), [each.sql for each in values.values()]
            self._totals = total_rows.proved(self.files, candidates, rows, columns, self.spelling)

    def decide_conventions(self, slots: Iterable[int]) -> dict[int, Convention]:
        """Look through all the fields of these files for the mark that is decimal."""
        delimiter = self._shape.delimiter
        shown = (
            f"bool_or(regexp_matches({LINE}, {text(decimals.evidence(mark, delimiter))}))" for mark in ".,"
        )
        rows = (
            f"SELECT {SLOT}, {', '.join(shown)} FROM ({self.rows}) WHERE {SLOT} IN {sorted(slots)} GROUP BY 1"
        )
        return {
            slot: decimals.decided(point, comma, delimiter)
            for slot, point, comma in self.files.cursor.rows(rows)
        }

    def split(self, layers: Layers, wanted: Sequence[str]) -> tuple[str, dict[str, Text]]:
        shape, width = self._shape, len(self.names)
        quotes = self.lines.has_quotes and shape.quoting != fields.NEVER
        found = layers.let(
            self._with_quotes() if quotes else f"string_split({LINE}, {text(shape.delimiter)})"
        )
        beyond = f"trim(array_to_string({found}[{width + 1}:], ''), {text(fields.PADDING)})"
        fits = f"CASE WHEN len({found}) > {width} THEN {beyond} = '' ELSE len({found}) = {width} END"
        self.doubt = "" if shape.mended else self._may_be_no_row(f"{found}[1]")
        places, values = {key: place for place, key in enumerate(self.names, 1)}, {}
        for key in wanted:
            value = field = layers.let(f"{found}[{places[key]}]")
            may_be_padded = f"{value} < '!' OR ends_with({value}, ' ')"
            bare = f"CASE WHEN {value} <> '' THEN nullif(trim({value}, ' '), '') END"
            value = layers.let(f"CASE WHEN {may_be_padded} THEN {bare} ELSE {value} END")
            if quotes:
                bare = f"""replace({value}[2:-2], '""', '"')"""
                whens = f"""WHEN {value} = '""' THEN NULL WHEN starts_with({value}, '"') THEN {bare}"""
                value = layers.let(f"CASE {whens} ELSE {value} END")
            values[key] = Text(value, untrimmed="" if quotes else field)
        return f"coalesce({fits}, false)", values

    def _with_quotes(self) -> str:
        """The fields with their quotes, or NULL for a line whose quotes the table reader has to judge."""
        delimiter, end = text(self._shape.delimiter), literal(self._shape.delimiter)
        pad = "" if self._shape.delimiter == " " else " *"

        def has_only(quoted: str, bare: str) -> str:
            field = f'(?:{pad}"(?:{quoted}|"")*"{pad}|{bare})'
            return f"regexp_full_match({LINE}, {text(f'{field}(?:{end}{field})*')})"

        plain, split = f"""NOT contains({LINE}, '"')""", f"string_split({LINE}, {delimiter})"
        if self._shape.quoting == fields.NEEDED:
            return f"CASE WHEN {plain} THEN {split} END"
        simple = has_only(f'[^"{end}]', rf'{pad}(?:[^"{end} \t\xa0\x{{feff}}][^{end}]*)?')
        outside = (
            f"if(floodmark_place % 2 = 1, replace(floodmark_part, {delimiter}, {_APART}), floodmark_part)"
        )
        parts = f"""string_split({LINE}, '"')"""
        parts = f"list_transform({parts}, lambda floodmark_part, floodmark_place: {outside})"
        marked = f"""string_split(array_to_string({parts}, '"'), {_APART})"""
        strict = has_only('[^"]', f'[^"{end}]*') if self._shape.quoting == fields.CSV else "false"
        return f"CASE WHEN {plain} OR {simple} THEN {split} WHEN {strict} THEN {marked} END"

    def _may_be_no_row(self, first: str) -> str:
        """True for a blank row, and for one that starts with a column's name, as a later header does."""
        padding = r' \t\xa0\x{feff}"'
        names = f"(?i)[{padding}]*({'|'.join(map(literal, self._shape.keys))})?[{padding}]*"
        blank = f"[{padding}{literal(self._shape.delimiter)}]*"
        return (
            f"CASE WHEN NOT regexp_full_match({first}, {text(names)}) THEN false "
            f"WHEN regexp_full_match({first}, '[{padding}]*') THEN regexp_full_match({LINE}, {text(blank)}) "
            "ELSE true END"
        )

    def mend(self, unsound: Iterator[tuple[int, str]]) -> Sequence[Relation]:
        if self._shape.mended:
            return super().mend(unsound)
        mended = CsvFiles(self.files, self._conventions)
        for slot, own in groupby(unsound, key=lambda each: each[0]):
            layout = self.files.work.files[slot].layout
            for _, line in own:
                mended.read(slot, lines.Lines(restored(line).split("\n")), False, layout)
        return list(mended.relations.values())
