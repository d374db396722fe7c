"""Whose table it is, and whether floodmark may write there.

Each version notes three numbers as application transactions, which checkpoints keep: the batch, a digest of
that batch's identity, and a digest of the files and columns. Any other writer's change breaks the last.
"""

import json
from collections.abc import Iterable
from contextlib import suppress

from floodmark.common.errors import FloodmarkError, SettingsError, StorageError
from floodmark.common.remedies import Remedy
from floodmark.log.records import Head
from floodmark.results.export.delta import LOG
from floodmark.results.export.delta.columns import Columns
from floodmark.results.export.delta.log import DeltaLog
from floodmark.results.export.delta.plan import digest_of, extent_in
from floodmark.results.snapshot import Snapshot
from floodmark.storage.base import Storage, folders_above

BATCH, _HEAD, _CONTENT = "floodmark", "floodmark.head", "floodmark.content"
NO_ZONE_FEATURE = "timestampNtz"
PLAIN_FEATURES = ("appendOnly", "invariants")
"""Those that writer version 2 implies."""
_REMEDY = (
    "It was left as it is. Export to another folder, "
    f"or give up its rows with {Remedy('export', '--replace')}."
)


def notes_for(head: Head, paths: Iterable[str], columns: Columns) -> dict[str, int]:
    return {BATCH: head.batch, _HEAD: _identity(head), _CONTENT: _content(paths, columns)}


def columns_in(log: DeltaLog) -> Columns:
    fields = json.loads(log.table.schema().to_json())["fields"] if log.table else []
    return [(field["name"], field["type"]) for field in fields]


def require_usable(log: DeltaLog) -> None:
    """Refuse what not even `--replace` makes right."""
    if not log.table:
        _require_free_folder(log)
        return
    protocol, settings = log.table.protocol(), log.table.metadata().configuration
    features = {str(each) for each in protocol.writer_features or ()} - {NO_ZONE_FEATURE, *PLAIN_FEATURES}
    if settings.get("delta.appendOnly", "").lower() == "true":
        features.add("delta.appendOnly")
    if features or protocol.min_writer_version not in (1, 2, 7):
        needs = ", ".join(sorted(features)) or f"writer version {protocol.min_writer_version}"
        raise SettingsError(
            f"The table {log.folder.url} needs {needs}, which floodmark does not write. "
            "Export to another folder, or delete this one."
        )


def require_writable(folder: Storage) -> None:
    """Racing exports are safe only where creating a file that exists fails, which this check tries."""
    for finding in folder.check(writing=True):
        if not finding.ok:
            raise StorageError(finding.detail)


def noted_batch(log: DeltaLog, paths: Iterable[str]) -> int:
    """Refuse a table that is not as an export left it."""
    batch, table = log.noted(BATCH), f"The table {log.folder.url}"
    if batch is None:
        raise SettingsError(f"{table} was not written by floodmark. {_REMEDY}")
    if log.noted(_CONTENT) != _content(paths, columns_in(log)):
        raise SettingsError(f"{table} has been changed by another program since batch {batch}. {_REMEDY}")
    return batch


def exported_batch(log: DeltaLog, paths: Iterable[str], snapshot: Snapshot) -> int:
    """The batch of this output that the table holds, which may be later than the snapshot's."""
    batch, table = noted_batch(log, paths), f"The table {log.folder.url}"
    if not (head := snapshot.head_of(batch)) or log.noted(_HEAD) != _identity(head):
        raise SettingsError(
            f"{table} has the results of another output, or of an earlier folder at {snapshot.output}, "
            f"up to its batch {batch}. {_REMEDY}"
        )
    return batch


def damaged(log: DeltaLog, path: str) -> FloodmarkError:
    return FloodmarkError(
        f"{log.folder.url}/{path} is missing or damaged. "
        f"Write the table afresh with {Remedy('export', '--replace')}."
    )


def _require_free_folder(log: DeltaLog) -> None:
    """A vacuum by any other program would delete all else in a table's folder."""
    folder = log.folder
    others = [name for name in folder.names("") if not (name.startswith((".", "_")) or extent_in(name))]
    if others:
        raise SettingsError(
            f"{folder.url} holds {min(others)!r}, and a Delta table needs a folder of its own. Name another."
        )
    # A user may well be allowed to list the table's folder and nothing above it.
    for above in folders_above(folder):
        with suppress(StorageError):
            if above.walk(LOG, skip=lambda path: True, denied=[]):
                raise SettingsError(f"{folder.url} is inside the Delta table {above.url}. Export elsewhere.")


def _identity(head: Head) -> int:
    return digest_of(head.output_id, head.batch, head.token)


def _content(paths: Iterable[str], columns: Columns) -> int:
    return digest_of(json.dumps([sorted(paths), columns], sort_keys=True))
