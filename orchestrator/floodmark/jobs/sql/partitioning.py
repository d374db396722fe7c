"""Cut rows by their value of `partition_by`, and name the folder of each value."""

import hashlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from floodmark.errors import SettingsError
from floodmark.jobs.sql.state import VALUE, Columns

if TYPE_CHECKING:
    from floodmark.jobs.sql.session import Cursor

MOST_PARTITIONS = 10_000
_NULL = "__HIVE_DEFAULT_PARTITION__"
_LONGEST_FOLDER = 240
_PARTITION = f"coalesce(left(sha256({VALUE}::VARCHAR), 20), 'null')"


def by_value(
    cursor: "Cursor", keyed: str, columns: Columns, scratch: Path
) -> Iterator[tuple[str, str | None, str]]:
    """For each value of VALUE: its partition's name, its text, and a query for its rows, in any order."""
    values = cursor.rows(
        f"SELECT {_PARTITION}, {VALUE}::VARCHAR "
        f"FROM (SELECT DISTINCT {VALUE} FROM ({keyed}) LIMIT {MOST_PARTITIONS + 1}) ORDER BY 2"
    )
    if len(values) > MOST_PARTITIONS:
        raise SettingsError(
            f"`partition_by` has over {MOST_PARTITIONS:,} values in one batch, and each would be a folder. "
            "Choose a column with fewer, such as a day."
        )
    if len(values) < 2:
        for partition, value in values:
            yield partition, value, f"SELECT * EXCLUDE ({VALUE}) FROM ({keyed})"
        return
    # A join names each row's piece far sooner than a digest of each row's value would.
    pieces = ", ".join(f"({number}, {_literal(value)})" for number, (_, value) in enumerate(values))
    numbered = (
        f"FROM ({keyed}) JOIN (VALUES {pieces}) AS pieces(floodmark_piece, floodmark_value) "
        f"ON {VALUE}::VARCHAR IS NOT DISTINCT FROM floodmark_value"
    )
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        cursor.write(numbered, (*columns, ("floodmark_piece", "INTEGER")), Path(folder), by="floodmark_piece")
        for number, (partition, value) in enumerate(values):
            files = sorted(Path(folder, f"floodmark_piece={number}").iterdir())
            yield partition, value, cursor.reading(files, columns, outdated=False)


def folder_of(column: str, value: str | None) -> str:
    """Escaped as Hive does it. So is the first letter of a text that would be taken for NULL."""
    escaped = _NULL if value is None else quote(value, safe="")
    if value is not None and value.upper() in (_NULL, "NULL"):
        escaped = f"%{ord(value[0]):02X}{escaped[1:]}"
    folder = f"{quote(column, safe='')}={escaped}"
    digest = hashlib.sha256(folder.encode()).hexdigest()[:20]
    return folder if len(folder) <= _LONGEST_FOLDER else f"{folder[: _LONGEST_FOLDER - 21]}-{digest}"


def _literal(value: str | None) -> str:
    """In hexadecimal, since a value may hold a NUL."""
    return "NULL" if value is None else f"decode(unhex('{value.encode().hex()}'))"
