"""What has been committed: asked of the ledger where it can be trusted, and otherwise of the manifests."""

from collections.abc import Collection, Iterable, Iterator

from floodmark.core.commit import apply
from floodmark.core.layout import batch_folder
from floodmark.core.manifests import RESTORE, newest_batch, read_manifest
from floodmark.core.plan.scope import digest_of
from floodmark.errors import Damaged, SettingsError
from floodmark.ledger.base import Ledger
from floodmark.records import Group, GroupRecord, Manifest, Row, Summary
from floodmark.storage.base import FileInfo, Storage


class History:
    """The output folder as of its newest batch. It writes only if `repair` is set."""

    def __init__(self, output: Storage, ledger: Ledger, *, repair: bool) -> None:
        self._output = output
        self._ledger = ledger
        self._repair = repair
        self._rows: dict[str, Row] | None = None
        # The ledger is read first, so that another run's commit cannot put it ahead of `batches/`.
        self._head = ledger.head()
        number = newest_batch(output)
        self.newest = read_manifest(output, number) if number else None
        head = self._head
        if self.newest and head and head.output_id == self.newest.output_id and head.batch > number:
            missing = f"{output.url}/{batch_folder(number + 1)}"
            raise Damaged(f"The ledger is at batch {head.batch}, but {missing} is missing. {RESTORE}")
        if repair and not self.applied:
            self.catch_up()

    @property
    def batch(self) -> int:
        return self.newest.batch if self.newest else 0

    @property
    def summary(self) -> Summary:
        return self.newest.summary if self.newest else Summary(digest=digest_of([]))

    @property
    def applied(self) -> bool:
        return self.newest is None or self._head == self.newest.head

    def check_job(self, kind: str) -> None:
        """Refuse results that another kind of job made."""
        if self.newest and self.newest.job != kind:
            raise SettingsError(
                f"{self._output.url} holds the results of the job {self.newest.job}, not {kind}. "
                "Correct `job` or `output`, or run `floodmark redo --all` to process every file again."
            )

    def manifest(self, batch: int) -> Manifest:
        return self.newest if self.newest and batch == self.batch else read_manifest(self._output, batch)

    def manifests(self, first: int = 1) -> Iterator[Manifest]:
        return map(self.manifest, range(first, self.batch + 1))

    def records(self, groups: Iterable[Group]) -> Iterator[tuple[Group, GroupRecord]]:
        manifest = None
        for group in sorted(groups):
            if manifest is None or manifest.batch != group.batch:
                manifest = self.manifest(group.batch)
            yield group, manifest.groups[group.index]

    def catch_up(self, *, rebuild: bool = False) -> None:
        """Finish what a dead run committed, and rebuild a ledger that is lost or another folder's."""
        if self.newest is None:
            return
        head = self._head
        trusted = head and not rebuild and head.batch <= self.batch and head == self.manifest(head.batch).head
        for manifest in self.manifests(head.batch + 1 if head and trusted else 1):
            if manifest is not self.newest:
                self._ledger.put(manifest.output_id, manifest.rows)
        self.extend(self.newest)

    def extend(self, manifest: Manifest) -> None:
        """Apply a batch that has just been committed."""
        apply(self._output, self._ledger, manifest, self._head)
        self.newest, self._head = manifest, manifest.head
        if self._rows is not None:
            self._rows.update((row.path, row) for row in manifest.rows)

    def rows(self) -> dict[str, Row]:
        """The row in force for every path."""
        if self._rows is None:
            self._rows = self._scan() if self.newest else {}
        return self._rows

    def present(self) -> dict[str, FileInfo]:
        return {path: row.seen for path, row in self.rows().items() if not row.gone}

    def live_groups(self) -> set[Group]:
        return {row.group for row in self.rows().values() if row.group}

    def lookup(self, paths: Collection[str]) -> dict[str, Row]:
        """The rows in force for some paths. Unlike `rows`, it takes the ledger's word."""
        if not paths or self.newest is None:
            return {}
        if self._rows is not None or not self.applied:
            rows = self.rows()
            return {path: rows[path] for path in paths if path in rows}
        return in_force(self._known(self._ledger.lookup(self.newest.output_id, paths)))

    def with_content(self, digests: Collection[str]) -> Collection[Row]:
        """Rows that may have a share with one of these digests."""
        if not digests or self.newest is None:
            return ()
        if not self.applied:
            return self.rows().values()
        return self.lookup(self._ledger.paths_with(self.newest.output_id, digests)).values()

    def _scan(self) -> dict[str, Row]:
        assert self.newest
        if self.applied:
            found = self._known(self._ledger.scan(self.newest.output_id))
            rows = in_force(found)
            present = [row.seen for row in rows.values() if not row.gone]
            if len(found) == self.summary.rows and digest_of(present) == self.summary.digest:
                return rows
        if self._repair:
            self.catch_up(rebuild=True)
        return in_force(row for manifest in self.manifests() for row in manifest.rows)

    def _known(self, rows: list[Row]) -> list[Row]:
        """Leave out what other runs have committed since."""
        batch = self.batch
        return [row for row in rows if row.batch <= batch]


def in_force(rows: Iterable[Row]) -> dict[str, Row]:
    return {row.path: row for row in sorted(rows, key=lambda row: row.batch)}
