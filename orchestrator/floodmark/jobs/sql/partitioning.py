"""Cut rows by their value of `partition_by`, and name the folder of each value."""

import hashlib
import re
import tempfile
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from floodmark.common.errors import SettingsError
from floodmark.jobs.sql.state import VALUE, Columns

if TYPE_CHECKING:
    from floodmark.jobs.sql.session import Cursor

MOST_PARTITIONS = 10_000
_SPANS = 128
_NULL = "__HIVE_DEFAULT_PARTITION__"
_LONGEST_FOLDER = 240
_LONGEST_KEY = 80
_PLAIN = re.compile(r"[^\W\d_].*|0|-?[1-9][0-9]{0,17}|[0-9]{4}-[0-9]{2}", re.DOTALL)
"""A word, an integer that fits 64 bits, or a month."""
_MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}( [0-9]{2}:[0-9]{2}:[0-9]{2})?")
_PARTITION = f"coalesce(left(sha256({VALUE}::VARCHAR), 20), 'null')"


def by_value(
    cursor: "Cursor", keyed: str, columns: Columns, scratch: Path, *, are_folders: bool = True
) -> Iterator[tuple[str, str | None, str]]:
    """For each value of VALUE: its partition's name, its text, and a query for its rows, in any order."""
    limit = f" LIMIT {MOST_PARTITIONS + 1}" if are_folders else ""
    values = cursor.rows(
        f"SELECT {_PARTITION}, {VALUE}::VARCHAR "
        f"FROM (SELECT DISTINCT {VALUE} FROM ({keyed}){limit}) ORDER BY 2"
    )
    if are_folders and len(values) > MOST_PARTITIONS:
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


def days_in_a_span(cursor: "Cursor", keyed: str) -> int:
    """As few as cut these rows into about _SPANS pieces, whatever their stray dates. 0 if none has a date."""
    [(quartiles,)] = cursor.rows(f"SELECT approx_quantile({VALUE}, [0.25, 0.75]) FROM ({keyed})")
    return int(2 * (quartiles[1] - quartiles[0]) // _SPANS + 1) if quartiles else 0


def folder_of(column: str, value: str | None, columns: Collection[str]) -> str:
    """`by_<column>=<value>`. `columns` are those of the result, in lower case.

    Readers make a column of such a folder, and guess its type. If it had the name of one in the files,
    pyarrow would fail and Spark would prefer its guess. With no `=`, Spark would not look into the folder.
    """
    key = f"by_{column}"
    while key.lower() in columns:
        key = f"by_{key}"
    key = _escaped(key, _LONGEST_KEY)
    return f"{key}={_escaped(_label(value), _LONGEST_FOLDER - len(key) - 1)}"


def _label(value: str | None) -> str:
    """A text for which no reader's guess fails. pandas takes neither Hive's NULL, nor `007` beside `7`."""
    if value is None:
        return "_null"
    is_plain = _PLAIN.fullmatch(value) or _is_moment(value)
    return value if is_plain else f"_{value}"


def _is_moment(value: str) -> bool:
    try:
        return bool(_MOMENT.fullmatch(value) and datetime.fromisoformat(value))
    except ValueError:
        return False


def _escaped(text: str, longest: int) -> str:
    """In ASCII, since Spark silently passes over any other folder unless its locale is UTF-8."""
    if len(whole := quote(text, safe="")) <= longest:
        return whole
    ending = f"-{hashlib.sha256(text.encode()).hexdigest()[:20]}"
    # pyarrow fails on a name that is cut within a character.
    sizes = accumulate(len(quote(each, safe="")) for each in text[:longest])
    return quote(text[: sum(size + len(ending) <= longest for size in sizes)], safe="") + ending


def unprefixed_folder_of(column: str, value: str | None) -> str:
    """`<column>=<value>`, for an output that began with such folders. No name may ever change."""
    escaped = _NULL if value is None else quote(value, safe="")
    if value is not None and value.upper() in (_NULL, "NULL"):
        escaped = f"%{ord(value[0]):02X}{escaped[1:]}"
    folder = f"{quote(column, safe='')}={escaped}"
    digest = hashlib.sha256(folder.encode()).hexdigest()[:20]
    return folder if len(folder) <= _LONGEST_FOLDER else f"{folder[: _LONGEST_FOLDER - 21]}-{digest}"


def _literal(value: str | None) -> str:
    """In hexadecimal, since a value may hold a NUL."""
    return "NULL" if value is None else f"decode(unhex('{value.encode().hex()}'))"
