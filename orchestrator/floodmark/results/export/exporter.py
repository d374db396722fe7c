"""Export a pipeline's newest batch to some destinations. The caller holds the pipeline's lock."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache

from floodmark.common.errors import FloodmarkError, SettingsError
from floodmark.common.findings import Finding
from floodmark.common.remedies import Remedy
from floodmark.log.records import Head
from floodmark.results.export.base import Target
from floodmark.results.export.database_url import has_variables
from floodmark.results.export.outcomes import Exported
from floodmark.results.export.receipts import is_recent, read_receipts, receipt, write_receipts
from floodmark.results.export.tables import tables_for
from floodmark.results.export.targets import is_database, target_of
from floodmark.results.snapshot import Snapshot, open_snapshot
from floodmark.run.context import Context
from floodmark.settings.destinations import Destination
from floodmark.settings.model import Settings, scheme_of
from floodmark.sources.reader import Progress


class Exporter:
    def __init__(self, context: Context, settings: Settings, destinations: Sequence[Destination]) -> None:
        """Refuse wrong destinations, but expand no variable yet: `status` must work without a password."""
        self._context, self._settings, self._destinations = context, settings, destinations
        self.files: list[str] = []
        """The files that are written whole and the Delta tables, so that nothing else can share one."""
        columns: dict[tuple[str, str], object] = {}
        for destination in destinations:
            for table in tables_for(context, destination):
                if columns.setdefault((destination.to, table.name), table.schema) != table.schema and (
                    is_database(destination.to) or scheme_of(destination.to) == "hbase"
                ):
                    raise SettingsError(
                        f"`export` gives two tables of one target the name {table.name}. Rename one."
                    )
            if is_database(destination.to) and has_variables(destination.to):
                continue
            for file in self._target(destination).files:
                if file in self.files:
                    raise SettingsError(f"`export` names {file} twice. Give each a file of its own.")
                self.files.append(file)

    def export(self, progress: Progress, *, replace: bool = False) -> list[Exported]:
        """A destination that fails does not stop the others."""
        done: list[Exported] = []
        failures: list[FloodmarkError] = []
        with open_snapshot(self._context) as snapshot:
            if not snapshot.batch:
                raise FloodmarkError(f"{self._context.output.url} has no results yet. Run {Remedy('run')}.")
            for destination in self._destinations:
                with _noting(failures):
                    done += self._load(snapshot, destination, progress, replace)
        _raise_all(failures)
        return done

    def catch_up(self, progress: Progress, head: Head | None = None) -> None:
        """Export to the destinations that have no receipt for the newest batch, which `head` may give."""
        output, failures = self._context.output, list[FloodmarkError]()
        with ExitStack() as stack:
            # A snapshot asks the ledger, so none is opened while all the receipts hold.
            snapshot = cache(lambda: stack.enter_context(open_snapshot(self._context)))
            if head is None and not snapshot().batch:
                return
            before, after = read_receipts(output), {}
            for index, destination in enumerate(self._destinations):
                with _noting(failures):
                    proof, sees_changes = self._receipt(head or snapshot().head, index)
                    # To check a server takes the ledger, which an idle run on a bucket must do without.
                    if proof in before and (sees_changes or output.is_bucket or is_recent(before[proof])):
                        after[proof] = before[proof]
                        continue
                    self._load(snapshot(), destination, progress, replace=False)
                    after[self._receipt(snapshot().head, index)[0]] = time.time()
            if after != before:
                write_receipts(output, after)
        _raise_all(failures)

    def check(self) -> Iterator[Finding]:
        for destination in self._destinations:
            try:
                with self._reaching(destination) as target:
                    target.check()
            except FloodmarkError as error:
                yield Finding("export", False, str(error))
            else:
                yield Finding("export", True, target.shown)

    def vacuum(self, *, dry_run: bool) -> dict[str, int]:
        """Free the expired files of the Delta tables. Gives the size of each by its URL."""
        freed: dict[str, int] = {}
        failures: list[FloodmarkError] = []
        for destination in self._destinations:
            # A database has no such files, and its URL may need a password that `prune` does not get.
            if not is_database(destination.to):
                with _noting(failures), self._reaching(destination, "vacuum") as target:
                    freed |= target.vacuum(dry_run=dry_run)
        _raise_all(failures)
        return freed

    def _target(self, destination: Destination) -> Target:
        return target_of(destination, self._context, self._settings)

    def _receipt(self, head: Head, index: int) -> tuple[str, bool]:
        """The receipt, and whether it would change if someone else changed the target."""
        destination = self._destinations[index]
        with self._reaching(destination) as target:
            stamp = target.stamp()
        tables = [(table.name, table.schema) for table in tables_for(self._context, destination)]
        form = destination.table, destination.escape_formulas
        return receipt(index, target.shown, tables, form, stamp, head), stamp is not None

    def _load(
        self, snapshot: Snapshot, destination: Destination, progress: Progress, replace: bool
    ) -> list[Exported]:
        with self._reaching(destination) as target:
            progress(0, f"exporting to {target.shown}")
            loaded = target.load(snapshot, tables_for(self._context, destination), replace=replace)
        name, batch = self._context.name, snapshot.batch
        return [Exported(name, target.shown, table, batch, *counts) for table, counts in loaded.items()]

    @contextmanager
    def _reaching(self, destination: Destination, verb: str = "export to") -> Iterator[Target]:
        target = self._target(destination)
        try:
            yield target
        except FloodmarkError as error:
            error.args = (f"Cannot {verb} {target.shown}: {error}",)
            raise
        except OSError as error:
            where = f" ({error.filename})" if error.filename else ""
            raise FloodmarkError(f"Cannot {verb} {target.shown}: {error.strerror or error}{where}.") from None


@contextmanager
def _noting(failures: list[FloodmarkError]) -> Iterator[None]:
    try:
        yield
    except FloodmarkError as error:
        failures.append(error)


def _raise_all(failures: list[FloodmarkError]) -> None:
    if failures:
        gravest = max(failures, key=lambda error: error.exit_code)
        gravest.args = ("\n".join(map(str, failures)),)
        raise gravest
