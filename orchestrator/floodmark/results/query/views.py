"""Give DuckDB a pipeline's table as a view, over a private copy of one batch's results."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from duckdb import DuckDBPyConnection

from floodmark.common.errors import FloodmarkError, SettingsError
from floodmark.common.remedies import Remedy
from floodmark.jobs.sql.connection import name
from floodmark.results.query.names import Named, Source
from floodmark.results.snapshot import Snapshot, read_unlocked


@dataclass
class _Copy:
    batch: int = 0
    selects: dict[int, str] = field(default_factory=dict)
    """By a table's place, the SQL that reads its copy."""


class Views:
    def __init__(self, connection: DuckDBPyConnection, scratch: Path) -> None:
        self._connection, self._scratch = connection, scratch
        self._copies: dict[Source, _Copy] = {}
        self._named: dict[str, Named] = {}
        self.timezones: dict[str, str] = {}
        """Of the pipelines that were read and have one, by name."""

    @property
    def batches(self) -> dict[str, int]:
        return {source.name: copy.batch for source, copy in self._copies.items()}

    def has(self, view: str) -> bool:
        return view in self._named

    def add(self, view: str, named: Named) -> None:
        source = named.source
        self._named[view] = named
        with source.opened() as context:
            if not source.tables:
                raise SettingsError(
                    f"The results of {source.name} are no table yet. Name their tab-separated fields in "
                    '`job`, as in columns = { word = "text", n = "integer" }, or with --column word=text '
                    "--column n=integer."
                )
            self._copies[source] = read_unlocked(context, lambda snapshot: self._copy(source, snapshot))
            if context.job.timezone:
                self.timezones[source.name] = context.job.timezone
        for each, table in self._named.items():
            if table.source is source:
                select = self._copies[source].selects[table.place]
                self._connection.execute(f"CREATE OR REPLACE VIEW {name(each)} AS {select}")

    def _copy(self, source: Source, snapshot: Snapshot) -> _Copy:
        """If a run has committed since another table of this pipeline was copied, that is copied again."""
        earlier = self._copies.get(source, _Copy())
        selects = dict(earlier.selects) if earlier.batch == snapshot.batch else {}
        for place in {each.place for each in self._named.values() if each.source is source} - selects.keys():
            table = source.tables[place].as_of(snapshot)
            if not (snapshot.batch and table.columns):
                raise FloodmarkError(f"{snapshot.output} has no results yet. Run {Remedy('run')}.")
            selects[place] = table.copy_for_duckdb(snapshot, Path(tempfile.mkdtemp(dir=self._scratch)))
        return _Copy(snapshot.batch, selects)
