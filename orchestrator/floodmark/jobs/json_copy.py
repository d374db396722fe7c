"""Hand rows from Python to DuckDB, with no library but those that floodmark always has.

Each chunk of rows is one line of JSON, with a list for each column. Neither side then works row by row.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time
from pathlib import Path

import msgspec

from floodmark.jobs.sql.connection import name, paths
from floodmark.jobs.tables import Decimals, Instant, Kind, Row

_TYPES: dict[Kind, str] = {
    str: "VARCHAR",
    int: "BIGINT",
    float: "DOUBLE",
    bool: "BOOLEAN",
    date: "DATE",
    time: "TIME",
    datetime: "TIMESTAMP",
    Instant: "TIMESTAMPTZ",
}
_SHORTEST_LIMIT = 1 << 20


def write_copy(columns: Mapping[str, Kind], chunks: Iterable[Sequence[Row]], file: Path) -> str:
    """Returns the SELECT that reads the rows back, in their order."""
    keys, longest = [f"c{place}" for place in range(len(columns))], _SHORTEST_LIMIT
    with file.open("wb") as out:
        for chunk in chunks:
            lists = map(_exact, columns.values(), zip(*chunk, strict=True))
            line = msgspec.json.encode(dict(zip(keys, lists, strict=True))) + b"\n"
            longest = max(longest, out.write(line))
    values = (
        f"{_typed(f'unnest({key})', kind)} AS {name(column)}"
        for key, (column, kind) in zip(keys, columns.items(), strict=True)
    )
    types = ", ".join(f"{key}: 'VARCHAR[]'" for key in keys)
    return (
        f"SELECT {', '.join(values)} FROM read_json({paths([file])}, format = 'newline_delimited', "
        f"columns = {{{types}}}, maximum_object_size = {2 * longest}, hive_partitioning = false)"
    )


def _exact(kind: Kind, values: Sequence[object]) -> Sequence[object]:
    """JSON has no number for NaN or infinity."""
    return [None if value is None else repr(value) for value in values] if kind is float else values


def _typed(text: str, kind: Kind) -> str:
    if isinstance(kind, Decimals):
        return f"{text}::DECIMAL({kind.precision}, {kind.scale})"
    return f"from_base64({text})" if kind is bytes else f"{text}::{_TYPES[kind]}"
