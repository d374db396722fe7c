"""The key `columns` of a user's own job, which names the fields of its output."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from floodmark.errors import SettingsError
from floodmark.jobs.results import Results
from floodmark.validation import unknown

if TYPE_CHECKING:
    from floodmark.jobs.tables import Table

TYPES = ("text", "integer", "float", "boolean", "date", "timestamp")


class DeclaredResults(Results):
    """Lines of tab-separated fields. They are a table only if the user has named the fields."""

    null: bytes = rb"\N"
    """The field that is NULL in a column of any type."""

    def __init__(self, columns: Mapping[str, str] = {}, bare_key: int = 0) -> None:
        """`bare_key` is as for DelimitedReader."""
        self._bare_key = bare_key
        self._columns = {name: kind.strip().lower() for name, kind in columns.items()}
        seen = set()
        for name, kind in self._columns.items():
            if not (name.strip() and name.isprintable()):
                raise SettingsError(f"job: `columns`: {name!r} cannot be the name of a column. Rename it.")
            if kind not in TYPES:
                raise SettingsError(f"job: `columns`: {name} has the {unknown('type', kind, TYPES)}")
            if name.lower() in seen:
                raise SettingsError(f"job: `columns` has {name!r} twice, apart from case. Rename one.")
            seen.add(name.lower())

    def tables(self) -> Sequence["Table"]:
        if not self._columns:
            return ()
        from floodmark.jobs.delimited import KINDS, DelimitedReader
        from floodmark.jobs.tables import RESULT, Table

        remedy = "Correct `columns`, or correct the job or its input and `redo` the files."
        columns = {name: KINDS[kind] for name, kind in self._columns.items()}
        return [Table(RESULT, columns, DelimitedReader(b"\t", self.null, remedy, bare_key=self._bare_key))]
