"""What a query tells its caller."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import Struct

from floodmark.jobs.tables import Kind, Row


class Answer(Struct, frozen=True):
    columns: list[str]
    rows: list[Row]
    batches: dict[str, int]
    """For each pipeline that the query named, the batch whose results it read."""


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    is_json: bool
    """Its values are lists, structs or maps, as JSON text."""


@dataclass(frozen=True)
class OpenAnswer:
    """An answer that is complete, and whose rows are fetched as they are used."""

    columns: list[Column]
    count: int
    rows: Iterator[Row]
    batches: dict[str, int]

    def whole(self) -> Answer:
        return Answer([column.name for column in self.columns], list(self.rows), self.batches)
