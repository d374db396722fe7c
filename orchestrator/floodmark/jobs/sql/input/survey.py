"""Ask DuckDB which kinds of value some rows hold in each column."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from floodmark.jobs.sql.columns import HOLD_ANYTHING
from floodmark.jobs.sql.connection import text
from floodmark.jobs.sql.found import Found, Path
from floodmark.jobs.sql.input.layers import Layers
from floodmark.jobs.sql.input.raw import Text, Typed
from floodmark.jobs.sql.input.spellings import Spelling
from floodmark.jobs.sql.session import Cursor
from floodmark.jobs.sql.state import SLOT, Column, Note

EXAMPLE = 40
_KINDS_OF_TYPES = {"VARCHAR": "text", "BOOLEAN": "boolean", "DATE": "date", "TIMESTAMP": "timestamp"}
_KINDS_OF_TYPES |= {
    "FLOAT": "float",
    "DOUBLE": "float",
    "TIMESTAMP_MS": "timestamp",
    "TIMESTAMP_S": "timestamp",
}


@dataclass(frozen=True)
class ValueSurvey:
    cursor: Cursor
    wants: Callable[[Path], bool]
    recorded: Mapping[str, Column]
    """By name in lower case."""

    def is_open(self, key: str) -> bool:
        """Whether a column's values could change anything."""
        column = self.recorded.get(key)
        return not (column and column.type in HOLD_ANYTHING)

    def texts(self, rows: str, raws: Mapping[str, Text], spelling: Spelling, found: Found) -> None:
        if values := {key: raw.sql for key, raw in raws.items()}:
            stacked = (
                f"SELECT {SLOT}, unnest(range({len(values)})) AS place, "
                f"unnest([{', '.join(values.values())}]) AS raw FROM ({rows})"
            )
            self.stacked(stacked, [found.fields[key] for key in values], spelling)

    def stacked(
        self, rows: str, places: Sequence[Found], spelling: Spelling, *, numbers: bool = True
    ) -> None:
        """`rows` gives SLOT, `raw`, and `place`, which is an index into `places`."""
        layers = Layers()
        _, kind, note = spelling.survey(layers, "raw", numbers=numbers)
        distinct = f"SELECT DISTINCT * FROM ({rows}) WHERE raw IS NOT NULL"
        self._note(f"SELECT {SLOT}, place, {kind}, {note}, raw FROM ({layers.over_rows(distinct)})", places)

    def typed(self, rows: str, raw: Typed, found: Found, path: Path) -> None:
        """For a column of a Parquet file, or something within one."""
        own, note = str(raw.type), text(Note.ZONED) if raw.is_zoned else "NULL"
        kind = text({"struct": "object", "list": "array"}.get(raw.type.id) or _KINDS_OF_TYPES.get(own, own))
        if re.fullmatch(r"U?(TINYINT|SMALLINT|INTEGER)|BIGINT", own):
            kind = f"if({raw.sql} BETWEEN -999999999999999 AND 999999999999999, 'integer', 'long')"
        elif own == "TIMESTAMP_NS":
            kind = f"if({raw.sql}::TIMESTAMP::TIMESTAMP_NS = {raw.sql}, 'timestamp', {kind})"
        firsts = (
            f"SELECT {SLOT}, {kind} AS kind, any_value({raw.sql}) AS value FROM ({rows}) "
            f"WHERE {raw.sql} IS NOT NULL GROUP BY 1, 2"
        )
        self._note(f"SELECT {SLOT}, 0, kind, {note}, value::VARCHAR FROM ({firsts})", [found])
        if raw.type.id == "struct":
            for key, inner in raw.fields().items():
                if self.wants((*path, key.lower())):
                    self.typed(rows, inner, found.field(key), (*path, key.lower()))
                else:
                    found.field(key)
        elif raw.type.id == "list":
            items = f"SELECT {SLOT}, unnest({raw.sql}) AS item FROM ({rows})"
            self.typed(items, raw.item("item"), found.field(""), path)

    def _note(self, rows: str, places: Sequence[Found]) -> None:
        examples = (
            f"SELECT slot, place, kind, note, min(left(value, {EXAMPLE})) FROM ({rows}) "
            "AS found(slot, place, kind, note, value) WHERE kind IS NOT NULL GROUP BY ALL ORDER BY ALL"
        )
        for slot, place, kind, note, example in self.cursor.rows(examples):
            places[place].kinds.setdefault(kind, {}).setdefault(slot, example)
            if note:
                places[place].notes.setdefault(note, {}).setdefault(slot, example)
