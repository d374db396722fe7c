"""The columns that a file's path gives: `filename`, and one for each `key=value` folder."""

import json
from collections.abc import Collection, Mapping, Sequence
from urllib.parse import unquote

from floodmark.jobs.sql.connection import paths
from floodmark.jobs.sql.input.layers import Layers
from floodmark.jobs.sql.input.lines import LINE, ShareFiles
from floodmark.jobs.sql.input.raw import Text
from floodmark.jobs.sql.input.relations import Fields
from floodmark.jobs.sql.state import FILENAME, SLOT
from floodmark.storage.local_names import to_os

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def folder_values(path: str) -> dict[str, str]:
    """Of two folders with one key, the inner counts."""
    pairs = (folder.partition("=") for folder in shown(path).split("/")[:-1])
    return {
        unquote(key): "" if value == _HIVE_NULL else unquote(value)
        for key, is_pair, value in pairs
        if key and is_pair
    }


def shown(path: str) -> str:
    """A byte that is not UTF-8 is spelt as `\\xe9`."""
    return to_os(path).encode(errors="surrogateescape").decode(errors="backslashreplace")


class PathRows(Fields):
    """It has one row for each range."""

    has_lines = False

    def __init__(self, files: ShareFiles, slots: Sequence[int], own: Mapping[int, Collection[str]]) -> None:
        """`own` has the names of each file's own columns, in lower case. Those come before a folder's."""
        super().__init__(files)
        self.slots, self._values, names = list(slots), {}, dict[str, str]()
        for slot in slots:
            found = folder_values(path) if "=" in (path := files.work.files[slot].name) else {}
            # A SQL job's own results have the column of such a folder in their files.
            found = {
                key: each
                for key, each in found.items()
                if key.lower().removeprefix("by_") not in own.get(slot, ())
            }
            names |= {key.lower(): key for key in found if key.lower() not in names}
            self._values[slot] = {key.lower(): each for key, each in found.items()}
        self.folders = list(names.values())
        self.names = self.folders

    def add_filename(self) -> None:
        self.names = [*self.folders, FILENAME]
        for slot, values in self._values.items():
            values[FILENAME] = shown(self.files.work.files[slot].name)

    @property
    def rows(self) -> str:
        keys = [key.lower() for key in self.names]
        file = self.files.copy(
            f"{json.dumps({'slot': slot, 'found': [values.get(key) or None for key in keys]})}\n".encode()
            for slot, values in self._values.items()
        )
        return (
            f"SELECT slot AS {SLOT}, '' AS {LINE}, found FROM read_ndjson({paths([file])}, "
            "columns = {slot: 'INTEGER', found: 'VARCHAR[]'}, hive_partitioning = false)"
        )

    def split(self, layers: Layers, wanted: Sequence[str]) -> tuple[str, dict[str, Text]]:
        return "true", {key: Text(layers.let(f"found[{self.names.index(key) + 1}]")) for key in wanted}
