"""Values as a file holds them, before they have a column's type: as text, as JSON, or typed by Parquet."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import cast

from duckdb.sqltypes import DuckDBPyType

from floodmark.jobs.sql.connection import text, texts
from floodmark.jobs.sql.input.layers import Layers


@dataclass(frozen=True)
class Text:
    sql: str
    instant: str = ""
    """The same as a TIMESTAMPTZ, where a log's format says how to read it."""
    untrimmed: str = ""
    """The same with any padding still round it, and empty for NULL, where that is quicker to get."""


class Document:
    """JSON that DuckDB parses once for all the values that are taken from it."""

    def __init__(self, layers: Layers, source: str) -> None:
        self._pointers = {"/-": 1}
        self._found = layers.let(lambda: f"try(json_extract({source}, {texts(self._pointers)}))::VARCHAR[]")
        self.valid = layers.let(f"CASE WHEN {self._found} IS NOT NULL THEN {source} END")
        """The source, or NULL if it is no JSON."""

    def at(self, pointer: str) -> str:
        return f"{self._found}[{self._pointers.setdefault(pointer, len(self._pointers) + 1)}]"


@dataclass(frozen=True)
class Json:
    document: Document
    pointers: Sequence[str] = ("",)
    """One for each way in which its keys are spelt."""

    def field(self, spellings: Collection[str]) -> "Json":
        keys = [key.replace("~", "~0").replace("/", "~1") for key in spellings]
        return Json(self.document, [f"{above}/{key}" for above in self.pointers for key in keys])

    @property
    def candidates(self) -> list[str]:
        """The JSON under each spelling, or NULL for none and for `null`."""
        return [f"nullif({self.document.at(each)}, 'null')" for each in self.pointers]

    @property
    def is_there(self) -> str:
        return f"({' OR '.join(f'{self.document.at(each)} IS NOT NULL' for each in self.pointers)})"

    def ask(self, function: str, nothing: str) -> str:
        """What `json_type` or `json_keys` says of it. This parses the document again."""
        found = (
            f"nullif({function}({self.document.valid}, {text(each)}), {nothing})" for each in self.pointers
        )
        return f"coalesce({', '.join(found)})"


@dataclass(frozen=True)
class Typed:
    sql: str
    type: DuckDBPyType
    in_utc: Collection[str] = ()
    """The names of the file's INT96 columns. Those are instants, though DuckDB gives them no zone."""
    is_instant: bool = False

    def fields(self) -> dict[str, "Typed"]:
        """Of a struct, by their names."""
        return {
            key: Typed(f"struct_extract({self.sql}, {text(key)})", inner, self.in_utc, key in self.in_utc)
            for key, inner in cast(list[tuple[str, DuckDBPyType]], self.type.children)
        }

    def item(self, sql: str) -> "Typed":
        """Of a list."""
        inner = cast(DuckDBPyType, self.type.children[0][1])
        return Typed(sql, inner, self.in_utc, not {"element", "array"}.isdisjoint(self.in_utc))

    @property
    def value(self) -> str:
        return f"timezone('UTC', {self.sql})" if self.is_zoned else self.sql

    @property
    def is_zoned(self) -> bool:
        return self.is_instant and self.type.id == "timestamp"


Raw = Text | Json | Typed
