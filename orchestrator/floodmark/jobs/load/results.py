"""The `load` job's rows as a table, with the columns of its schema."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from floodmark.jobs.load.schema import Column
from floodmark.jobs.results import Results

if TYPE_CHECKING:
    from floodmark.jobs.tables import Table

REJECTED = "rejected"
"""The subfolder of the part that holds the lines that did not fit."""


class LoadResults(Results):
    rejects_folder = REJECTED

    def __init__(self, columns: Sequence[Column] = (), delimiter: str = ";") -> None:
        self._columns, self._delimiter = columns, delimiter

    def tables(self) -> Sequence["Table"]:
        from floodmark.jobs.delimited import DelimitedReader
        from floodmark.jobs.tables import RESULT, Instant, Kind, Table

        # A biginteger or bigdecimal stays text, since it may have more digits than any target's numbers.
        kinds = {
            "int": int,
            "long": int,
            "float": float,
            "double": float,
            "boolean": bool,
            "datetime": Instant,
        }
        columns: dict[str, Kind] = {column.name: kinds.get(column.type, str) for column in self._columns}
        remedy = "If it was loaded with other options, run `floodmark redo --all`."
        return [Table(RESULT, columns, DelimitedReader(self._delimiter.encode(), b"", remedy, REJECTED))]
