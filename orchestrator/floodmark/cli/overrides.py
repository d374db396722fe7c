"""Keep a run with another output or job away from what the settings keep outside the output."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from floodmark.common.errors import SettingsError
from floodmark.settings.file import SettingsFile
from floodmark.settings.model import anchored, scheme_of
from floodmark.settings.places import local_path

_FOR_THE_RESULTS = ("export", "after_commit", "on_attention")


def left_alone(file: SettingsFile, name: str | None, merged: Mapping[str, Any], base: Path) -> list[str]:
    """The settings' keys that do not hold for `merged`, a pipeline's keys with the flags laid over them.

    Exports and hooks belong to the results of one job in one output. The ledger belongs to the output, and
    also holds the last run, which `status`, the metrics and the report show. `base` is where the paths of the
    merged job start.
    """
    names = [name] if name in file.pipelines else file.pipelines
    tables = [file.table(each) if each == name else file.shared | file.pipelines[each] for each in names]
    if not tables:
        return []
    same_output = [table for table in tables if _same_output(table, file.base, merged, base)]
    if not same_output:
        return [*_FOR_THE_RESULTS, "ledger"]
    return (
        [] if any(_same_job(table, file.base, merged, base) for table in same_output) else [*_FOR_THE_RESULTS]
    )


def _same_output(table: Mapping[str, Any], folder: Path, merged: Mapping[str, Any], base: Path) -> bool:
    if not isinstance(table.get("output"), str):
        return True
    try:
        return _output_of(table, folder) == _output_of(merged, base)
    except SettingsError:
        # The pipeline itself reports a place that cannot be used.
        return bool(table["output"] == merged["output"])


def _output_of(table: Mapping[str, Any], base: Path) -> object:
    """A path in HDFS is another place if it is reached through other NameNodes."""
    place = str(anchored({"output": table["output"]}, base)["output"])
    if scheme_of(place) in ("", "file"):
        return os.path.realpath(local_path(place))
    nodes = table.get("webhdfs", ())
    return place.rstrip("/"), sorted(map(str, nodes)) if isinstance(nodes, list | tuple) else [nodes]


def _same_job(table: Mapping[str, Any], folder: Path, merged: Mapping[str, Any], base: Path) -> bool:
    if "job" not in table:
        return True
    # In another folder, the same words name other scripts.
    same_scripts = isinstance(table["job"], str) or os.path.samefile(folder, base)
    same_options = table.get("options", {}) == merged.get("options", {})
    return same_scripts and same_options and table["job"] == merged["job"]
