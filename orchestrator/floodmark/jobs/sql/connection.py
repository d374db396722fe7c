"""A DuckDB that reaches nothing but the files that it is given, and quoting for what goes into its SQL."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from floodmark.errors import SettingsError, missing_extra

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_MEMORY = "600MB"
"""Beyond this, DuckDB spills to the scratch folder. With its buffers and Python, a run stays under 1 GB."""
_MOST_THREADS = 4
"""Each thread needs memory that cannot be spilled."""


def connect(scratch: Path, timezone: str = "UTC", files: Iterable[Path] = ()) -> "DuckDBPyConnection":
    """It may write under `scratch`, and also read `files`, by their own names or through links."""
    try:
        import duckdb
    except ModuleNotFoundError:
        raise missing_extra("duckdb", "The SQL job") from None
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "memory_limit": _MEMORY,
            "threads": min(os.cpu_count() or 1, _MOST_THREADS),
            "temp_directory": str(scratch / "spill"),
        }
    )
    try:
        connection.execute(f"SET GLOBAL TimeZone = {text(timezone)}; SET GLOBAL Calendar = 'gregorian'")
    except duckdb.Error:
        raise SettingsError(
            f"options: unknown `timezone` {timezone!r}. Give a name such as Europe/Berlin or UTC."
        ) from None
    connection.execute(
        f"SET allowed_directories = {texts([scratch])}; SET allowed_paths = {texts(files)}::VARCHAR[]; "
        "SET enable_external_access = false; SET enable_progress_bar = false"
    )
    return connection


def name(identifier: str) -> str:
    return '"{}"'.format(identifier.replace('"', '""'))


def text(value: str | Path) -> str:
    return "'{}'".format(str(value).replace("'", "''"))


def texts(values: Iterable[str | Path]) -> str:
    return f"[{', '.join(map(text, values))}]"
