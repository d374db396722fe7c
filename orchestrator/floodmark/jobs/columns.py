"""The key `columns` of a user's own job, which names the fields of its output."""

from collections.abc import Mapping
from datetime import date, datetime

from floodmark.common.errors import SettingsError
from floodmark.common.validation import unknown
from floodmark.jobs.delimited import DelimitedTable
from floodmark.jobs.tables import RESULT, Kind, Table

_KINDS: dict[str, Kind] = {
    "text": str,
    "integer": int,
    "float": float,
    "boolean": bool,
    "date": date,
    "timestamp": datetime,
}
_REMEDY = "Correct `columns`, or correct the job or its input and `redo` the files."


def declared_table(declared: Mapping[str, str], null: bytes, bare_key: int) -> Table:
    columns: dict[str, Kind] = {}
    for name, kind in declared.items():
        if not (name.strip() and name.isprintable()):
            raise SettingsError(f"job: `columns`: {name!r} cannot be the name of a column. Rename it.")
        if name.lower() in map(str.lower, columns):
            raise SettingsError(f"job: `columns` has {name!r} twice, apart from case. Rename one.")
        if kind.lower() not in _KINDS:
            raise SettingsError(f"job: `columns`: {name} has the {unknown('type', kind, _KINDS)}")
        columns[name] = _KINDS[kind.lower()]
    return DelimitedTable(RESULT, columns, b"\t", null, _REMEDY, bare_key=bare_key)
