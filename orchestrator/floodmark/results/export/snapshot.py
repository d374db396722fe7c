"""The results as of one batch. Every byte that is read is first held against that batch's manifest."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from floodmark.core.context import Context
from floodmark.core.history import History
from floodmark.core.totals import Merger
from floodmark.records import Checksum, Head
from floodmark.results.export.tables import Row, Table


class Snapshot:
    def __init__(self, context: Context, history: History, scratch: Path) -> None:
        assert history.newest
        self.head = history.newest.head
        self.output = context.output.url
        self._context, self._history, self._scratch = context, history, scratch
        partitions = sorted(history.summary.partitions.items())
        self._totals = {name: partition.total for name, partition in partitions if partition.total}
        self._merger = Merger(
            context.job.totals, history, context.output, lambda: Path(tempfile.mkdtemp(dir=scratch))
        )
        self._files: dict[str, Path] = {}

    @property
    def partitions(self) -> dict[str, Checksum]:
        """Those to which a counted file adds, in order."""
        return {name: total.checksum for name, total in self._totals.items()}

    def follows(self, earlier: Head) -> bool:
        """Whether that batch is in this output's past. Its id alone would pass a copy of the folder."""
        return earlier.batch <= self.head.batch and self._history.manifest(earlier.batch).head == earlier

    def rows(self, table: Table, partition: str | None = None) -> Iterator[Row]:
        for name in self._totals if partition is None else [partition]:
            if name not in self._files:
                self._files[name] = self._merger.merge(name, self._merger.counted([name])[name])
            with self._files[name].open("rb") as lines:
                yield from table.read(name, lines)
