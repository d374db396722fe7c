"""Refuse to take files from a Delta, Iceberg or Hudi table.

Such a table writes its rows again when it compacts or updates them, and keeps the old files for a while.
Only its own log says which files hold its rows, so a pipeline that took them all would count rows twice.
"""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress

from floodmark.common.errors import SettingsError, StorageError
from floodmark.storage.base import FileInfo, Folder, InputStorage, folders_above

_ICEBERG_LOG = "metadata"
_ICEBERG_ENDINGS = (".metadata.json", ".metadata.json.gz")
_KINDS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", _ICEBERG_LOG: "an Iceberg"}
"""By the name of the folder that holds the table's log."""
_OTHER_INPUT = "set `input` to the files that feed the table, or to a folder where its new rows are exported"


class TableInInput(SettingsError):
    def __init__(self, url: str, log: str, remedy: str = _OTHER_INPUT) -> None:
        super().__init__(
            f"{url} is {_KINDS[log]} table, as its {log}/ shows. Such a table writes its rows again in new "
            f"files when it is compacted or updated, so they would count twice. To go on, {remedy}."
        )


def may_be_log(folder: str) -> bool:
    return folder.rpartition("/")[2] in _KINDS


def refuse_tables_within(storage: InputStorage, logs: Iterable[str], taken: Sequence[FileInfo]) -> None:
    """`logs` are the folders of the input that `may_be_log`. A table that gives no file does no harm."""
    for folder in sorted(logs):
        table, _, log = folder.rpartition("/")
        if log == _ICEBERG_LOG and not _holds_log(storage, folder):
            continue
        if not table and taken:
            raise TableInInput(storage.url, log)
        if any(file.path.startswith(f"{table}/") for file in taken):
            remedy = f"add {json.dumps(f'/{table}', ensure_ascii=False)} to `exclude`, or {_OTHER_INPUT}"
            raise TableInInput(f"{storage.url.rstrip('/')}/{table}", log, remedy)


def refuse_table_around(source: Folder) -> None:
    """The input may be one partition of a table, or Iceberg's `data/`.

    The listing cannot show that, so this costs requests of its own, and a run with nothing to do skips it.
    """
    inner = source
    # A user may well be allowed to list the input and nothing above it.
    with suppress(StorageError):
        for folder in folders_above(source):
            # A table keeps no rows in a hidden folder.
            if inner.url.rpartition("/")[2].startswith((".", "_")):
                return
            for log in _KINDS:
                if _holds_log(folder, log):
                    raise TableInInput(folder.url, log)
            inner = folder


def _holds_log(storage: InputStorage, folder: str) -> bool:
    files = storage.walk(folder, skip=lambda path: True, denied=[])
    if folder.rpartition("/")[2] == _ICEBERG_LOG:
        return any(file.path.endswith(_ICEBERG_ENDINGS) for file in files)
    return bool(files)
