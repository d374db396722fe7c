"""Make a Delta table equal to a snapshot, in one new version. Its data files are written first."""

import json
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from floodmark.common.errors import FloodmarkError, StorageError
from floodmark.jobs.tables import Table
from floodmark.results.export.base import Loaded
from floodmark.results.export.delta import columns, ownership
from floodmark.results.export.delta.columns import Columns
from floodmark.results.export.delta.log import Action, DeltaLog, Overtaken, open_log
from floodmark.results.export.delta.plan import DataFile, Extent, extent_in, joined, plan, sources_of
from floodmark.results.snapshot import Snapshot
from floodmark.storage.base import Storage

_TRIES = 10


def update(folder: Storage, snapshot: Snapshot, table: Table, replace: bool) -> Loaded:
    """The loser of a race starts again from the winner's version, and mostly finds nothing left to do."""
    for _ in range(_TRIES - 1):
        with suppress(Overtaken):
            return _try(folder, snapshot, table, replace)
    return _try(folder, snapshot, table, replace)


def _try(folder: Storage, snapshot: Snapshot, table: Table, replace: bool) -> Loaded:
    with open_log(folder) as log:
        ownership.require_usable(log)
        loaded = _Update(log, snapshot).run(table, replace)
        log.keep_checkpoint()
        return loaded


class _Update:
    def __init__(self, log: DeltaLog, snapshot: Snapshot) -> None:
        self._log, self._snapshot = log, snapshot
        self._live, self._columns = log.sizes_and_rows(), ownership.columns_in(log)
        self._added: list[DataFile] = []
        self._additions: list[Action] = []
        self._now = time.time_ns() // 10**6

    def run(self, table: Table, replace: bool) -> Loaded:
        log, snapshot = self._log, self._snapshot
        batch = ownership.exported_batch(log, self._live, snapshot) if log.table and not replace else 0
        files = [
            DataFile(extent, path, *found)
            for path, found in self._live.items()
            if (extent := extent_in(path))
        ]
        if batch > snapshot.batch:
            return Loaded(sum(file.rows for file in files), 0)
        view, table = self._view(table, batch)
        wanted = columns.columns_of(table) or self._columns
        if not wanted:
            return Loaded(0, 0)
        sources = sources_of(table.partitions(view), view.is_part)
        usable = files if batch and wanted == self._columns else []
        todo = plan(usable, sources, only_new_parts=view is not snapshot)
        if not table.columns:
            # No new file shows the columns that a merge would write, so it waits for one.
            todo = todo._replace(kept=[*todo.kept, *chain(*todo.merges)], merges=[])
        merged = {file.path for crowd in todo.merges for file in crowd}
        is_same = wanted == self._columns and not todo.writes and len(todo.kept) + len(merged) == len(files)
        if is_same and batch == snapshot.batch:
            return Loaded(sum(file.rows for file in files), 0)
        if not batch:
            ownership.require_writable(log.folder)
            log.folder.make_folder("")
        if not batch or batch < snapshot.audience.narrowed_in:
            # All that a table holds is reached through its folder.
            log.folder.restrict("", snapshot.readers)
        try:
            for run in todo.writes:
                batches = table.arrow_batches(view, [source.name for source in run])
                self._add(joined(run), table, batches, is_new=True)
            written = sum(file.rows for file in self._added)
            for crowd in todo.merges:
                self._add(joined(crowd), table, self._batches_in(crowd), is_new=False)
            self._draft(wanted, todo.kept, merged)
        except BaseException:
            self._discard()
            raise
        try:
            log.commit()
        except Overtaken:
            self._discard()
            raise
        return Loaded(sum(file.rows for file in [*todo.kept, *self._added]), written)

    def _view(self, table: Table, batch: int) -> tuple[Snapshot, Table]:
        """The results without the part files that the table has, if those can stay. Otherwise all."""
        if batch and (view := self._snapshot.since(batch)):
            found = table.as_of(view)
            if columns.columns_of(found) in ([], self._columns):
                return view, found
        return self._snapshot, table.as_of(self._snapshot)

    def _add(self, extent: Extent, table: Table, batches: Iterable[Any], *, is_new: bool) -> None:
        draft, path = self._log.copy / ".writing", extent.new_path()
        rows, statistics = columns.write(draft, table, batches)
        size = draft.stat().st_size
        self._added.append(DataFile(extent, path, size, rows))
        self._log.folder.take(draft, path)
        facts = {"size": size, "modificationTime": self._now, "dataChange": is_new, "stats": statistics}
        self._additions.append({"add": {"path": path, "partitionValues": {}, **facts}})

    def _batches_in(self, files: Sequence[DataFile]) -> Iterator[Any]:
        for file in files:
            copy = self._log.copy / file.path
            if not self._log.fetch(file.path) or copy.stat().st_size != file.size:
                raise ownership.damaged(self._log, file.path)
            try:
                yield from columns.batches_in(copy)
            except (OSError, ValueError):
                raise ownership.damaged(self._log, file.path) from None
            copy.unlink()

    def _draft(self, wanted: Columns, kept: Sequence[DataFile], merged: set[str]) -> None:
        """A merge is marked as no change of data, so that a stream that reads the table passes over it."""
        snapshot, paths = self._snapshot, {file.path for file in [*kept, *self._added]}
        removals = [
            {"remove": {"path": path, "deletionTimestamp": self._now, "dataChange": path not in merged}}
            for path in self._live
            if path not in paths
        ]
        info = {
            "timestamp": self._now,
            "operation": "WRITE",
            "operationParameters": {"mode": "Overwrite" if len(removals) > len(merged) else "Append"},
            "userMetadata": json.dumps({"output": snapshot.output, "batch": snapshot.batch}),
            "engineInfo": "floodmark",
            "txnId": str(uuid.uuid4()),
        }
        # These have no time, since a table's settings can make a transaction that has one expire.
        notes = [
            {"txn": {"appId": name, "version": number}}
            for name, number in ownership.notes_for(snapshot.head, paths, wanted).items()
        ]
        self._log.draft(
            [{"commitInfo": info}, *self._definition(wanted), *notes, *removals, *self._additions]
        )
        if self._log.sizes_and_rows().keys() != paths:
            raise FloodmarkError(
                "floodmark cannot take the table's files out of it. Export to another folder."
            )

    def _definition(self, wanted: Columns) -> Iterator[Action]:
        """The protocol and the metadata, where they change. The table keeps its id and its settings."""
        before = self._log.table
        version, features = 1, None
        if before:
            version, features = before.protocol().min_writer_version, before.protocol().writer_features
        schema = columns.struct_of(wanted)
        if columns.lacks_a_zone(schema) and ownership.NO_ZONE_FEATURE not in (features or ()):
            yield {
                "protocol": {
                    "minReaderVersion": 3,
                    "minWriterVersion": 7,
                    "readerFeatures": [ownership.NO_ZONE_FEATURE],
                    "writerFeatures": [*ownership.PLAIN_FEATURES, ownership.NO_ZONE_FEATURE],
                }
            }
        elif version == 1:
            yield {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}
        old = before.metadata() if before else None
        if old and wanted == self._columns and not old.partition_columns and self._log.noted(ownership.BATCH):
            return
        yield {
            "metaData": {
                "id": old.id if old else str(uuid.uuid4()),
                "name": old and old.name,
                "description": old and old.description,
                "format": {"provider": "parquet", "options": {}},
                "schemaString": json.dumps(schema),
                "partitionColumns": [],
                "configuration": old.configuration if old else {},
                "createdTime": old.created_time if old else self._now,
            }
        }

    def _discard(self) -> None:
        """Delete the files of a version that is certain never to be committed. `prune` gets any others."""
        with suppress(StorageError):
            for file in self._added:
                self._log.folder.delete(file.path)
