"""A DuckDB that installs nothing and reaches no network, and quoting for what goes into its SQL."""

import glob
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from floodmark.common import waiting
from floodmark.common.errors import SettingsError, missing_extra

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_MOST_THREADS = 4
"""Each thread needs memory that cannot be spilled."""


def connect(scratch: Path, timezone: str = "UTC", files: Iterable[Path] | None = ()) -> "DuckDBPyConnection":
    """It may write under `scratch`, and also read `files`. With None for those, it may use any local file."""
    try:
        import duckdb
    except ModuleNotFoundError:
        raise missing_extra("duckdb", "The SQL job") from None
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            # Its time grows with the square of the columns, and `input/layers.py` shares the steps already.
            "disabled_optimizers": "common_subexpressions",
            "enable_external_file_cache": False,
            "memory_limit": f"{waiting.memory()}B",
            "threads": min(waiting.workers(), _MOST_THREADS),
            "temp_directory": str(scratch / "spill"),
        }
    )
    try:
        connection.execute(f"SET GLOBAL TimeZone = {text(timezone)}; SET GLOBAL Calendar = 'gregorian'")
    except duckdb.Error:
        raise SettingsError(
            f"options: unknown `timezone` {timezone!r}. Give a name such as Europe/Berlin or UTC."
        ) from None
    connection.execute("SET enable_progress_bar = false")
    if files is not None:
        connection.execute(
            f"SET allowed_directories = {texts([scratch])}; SET allowed_paths = {texts(files)}::VARCHAR[]; "
            "SET enable_external_access = false"
        )
    return connection


def name(identifier: str) -> str:
    return '"{}"'.format(identifier.replace('"', '""'))


def text(value: str | Path) -> str:
    return "'{}'".format(str(value).replace("'", "''"))


def texts(values: Iterable[str | Path]) -> str:
    return f"[{', '.join(map(text, values))}]"


def paths(files: Iterable[Path]) -> str:
    """For DuckDB's readers, which take each path for a glob."""
    return texts(glob.escape(str(file)) for file in files)
