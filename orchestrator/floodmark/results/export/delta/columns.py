"""A table's columns in Delta's types, its rows as Parquet, and the statistics by which readers skip files."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import accumulate
from pathlib import Path
from typing import Any

import msgspec
import pyarrow
from pyarrow import parquet

from floodmark.common.errors import SettingsError
from floodmark.jobs.tables import Decimals, Instant, Kind, Nested, Table

_NO_ZONE = "timestamp_ntz"
_TYPES: dict[Kind, str] = {
    str: "string",
    int: "long",
    float: "double",
    bool: "boolean",
    bytes: "binary",
    date: "date",
    time: "string",
    datetime: _NO_ZONE,
    Instant: "timestamp",
}
_ROW_GROUP_BYTES = 64 << 20
_COLUMNS_WITH_BOUNDS = 32
_LONGEST_BOUND = 64

Columns = list[tuple[str, Any]]
"""Each column's name and type, as a Delta schema has them in JSON."""


def columns_of(table: Table) -> Columns:
    seen: dict[str, str] = {}
    for name in table.columns:
        if (twin := seen.setdefault(name.lower(), name)) != name:
            raise SettingsError(f"Delta takes the columns {twin!r} and {name!r} for one. Rename one of them.")
    return [(name, _type_of(kind)) for name, kind in table.arrow_columns.items()]


def struct_of(columns: Columns) -> dict[str, object]:
    fields = [{"name": name, "type": kind, "nullable": True, "metadata": {}} for name, kind in columns]
    return {"type": "struct", "fields": fields}


def lacks_a_zone(kind: Any) -> bool:
    """Whether a type of a Delta schema is a timestamp with no zone, or has one in it."""
    if isinstance(kind, str):
        return kind == _NO_ZONE
    inside = [kind[key] for key in ("elementType", "keyType", "valueType") if key in kind]
    return any(map(lacks_a_zone, inside or [field["type"] for field in kind["fields"]]))


def batches_in(file: Path) -> Iterator[Any]:
    with parquet.ParquetFile(file) as reader:
        yield from reader.iter_batches(use_threads=False)


def write(file: Path, table: Table, batches: Iterable[Any]) -> tuple[int, str]:
    """Gives the number of rows, and the statistics for the log."""
    schema, waiting, size = table.arrow_schema(), [], 0
    with parquet.ParquetWriter(file, schema, compression="snappy") as writer:
        for batch in batches:
            waiting.append(batch)
            if (size := size + batch.nbytes) >= _ROW_GROUP_BYTES:
                writer.write_table(pyarrow.Table.from_batches(waiting))
                waiting, size = [], 0
        if waiting:
            writer.write_table(pyarrow.Table.from_batches(waiting))
    footer = parquet.read_metadata(file)
    return footer.num_rows, _statistics(table, footer)


def _type_of(kind: Kind | Nested) -> object:
    if not isinstance(kind, Nested):
        return f"decimal({kind.precision},{kind.scale})" if isinstance(kind, Decimals) else _TYPES[kind]
    members = [(name, _type_of(each)) for name, each in kind.members]
    if kind.form == "list":
        return {"type": "array", "elementType": members[0][1], "containsNull": True}
    if kind.form == "map":
        (_, key), (_, value) = members
        return {"type": "map", "keyType": key, "valueType": value, "valueContainsNull": True}
    return struct_of(members)


def _width(kind: Kind | Nested) -> int:
    """The number of columns in which Parquet stores a value."""
    return sum(_width(each) for _, each in kind.members) if isinstance(kind, Nested) else 1


def _statistics(table: Table, footer: Any) -> str:
    groups = [footer.row_group(at) for at in range(footer.num_row_groups)]
    least, greatest, nulls = {}, {}, {}
    places = accumulate(map(_width, table.arrow_columns.values()), initial=0)
    for (name, kind), at in zip(table.arrow_columns.items(), places, strict=False):
        if isinstance(kind, Nested) or at >= _COLUMNS_WITH_BOUNDS:
            continue
        found = [group.column(at).statistics for group in groups]
        if not all(each is not None and each.has_null_count for each in found):
            continue
        nulls[name] = sum(each.null_count for each in found)
        if bounds := _bounds(kind, [each for each in found if each.num_values]):
            least[name], greatest[name] = bounds
    facts = {"numRecords": footer.num_rows, "minValues": least, "maxValues": greatest, "nullCount": nulls}
    return msgspec.json.encode(facts).decode()


def _bounds(kind: Kind, groups: list[Any]) -> tuple[object, object] | None:
    """A float has none, since Parquet's leave NaN out. Nor has a decimal, which readers would round."""
    if not groups or not all(each.has_min_max for each in groups):
        return None
    if kind in (int, date, str, time):
        least, greatest = min(each.min for each in groups), max(each.max for each in groups)
        return (least, greatest) if max(len(str(least)), len(str(greatest))) <= _LONGEST_BOUND else None
    if kind in (datetime, Instant):
        # The log keeps milliseconds, so the bounds are rounded outwards.
        ends = min(each.min_raw for each in groups) // 1000, -(-max(each.max_raw for each in groups) // 1000)
        with suppress(OverflowError):
            first, last = (datetime(1970, 1, 1) + timedelta(milliseconds=each) for each in ends)
            zone = "Z" if kind is Instant else ""
            return first.isoformat("T", "milliseconds") + zone, last.isoformat("T", "milliseconds") + zone
    return None
