"""What has been committed.

The ledger answers for single files and contents. The whole state comes from the newest checkpoint and the
manifests after it, and so does any answer that the ledger cannot be trusted to give.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import TypeVar

from floodmark import logs
from floodmark.core.commit import publish
from floodmark.core.committed import Committed
from floodmark.core.index import Index, Outdated, keys_of
from floodmark.core.privacy import readers_of_results
from floodmark.core.state import Inputs
from floodmark.errors import SettingsError
from floodmark.ledger.base import Ledger
from floodmark.records import Content, FileRecord, GroupRecord, Manifest
from floodmark.remedies import REDO_ALL
from floodmark.storage.base import Storage

T = TypeVar("T")

_MOST_TO_CATCH_UP = 100


class History(Committed):
    """The output folder as of its newest batch. It writes only if `repair` is set."""

    def __init__(self, output: Storage, ledger: Ledger, *, repair: bool) -> None:
        self._ledger, self._repair = ledger, repair
        self._links: dict[str, list[str]] | None = None
        self._by_content: dict[str, list[GroupRecord]] | None = None
        self._answered: dict[str, FileRecord | None] = {}
        self._doubted = False
        # The ledger is read first, so that another run's commit cannot put it ahead of `batches/`.
        self.index = Index(ledger)
        super().__init__(output)
        if repair and not self.applied and not self.lost_batches:
            self.catch_up()

    @property
    def applied(self) -> bool:
        return self.newest is None or self.index.is_at(self.newest.head)

    @property
    def lost_batches(self) -> int:
        """How far the ledger is ahead of `batches/`, as after a restore from a backup."""
        head = self.index.head
        ours = self.newest and head and head.output_id == self.newest.output_id
        return max(0, head.batch - self.batch) if head and ours else 0

    @property
    def is_format_1(self) -> bool:
        return self.summary.upgraded and self.summary.checkpoint is None

    def check_job(self, kind: str) -> None:
        """Refuse results that another kind of job made."""
        if self.newest and self.newest.job != kind:
            raise SettingsError(
                f"{self._output.url} holds the results of the job {self.newest.job}, not {kind}. "
                f"Correct `job` or `output`, or run {REDO_ALL} to process every file again."
            )

    def catch_up(self, *, rebuild: bool = False) -> None:
        """Finish what a dead run committed, and rebuild a ledger that is lost or another folder's."""
        if self.newest is None:
            return
        publish(self._output, self.newest)
        head = self.index.head
        near = head and not rebuild and 0 <= self.batch - head.batch <= _MOST_TO_CATCH_UP
        if head and near and self.index.answers_for(self.manifest(head.batch).head):
            self.index.advance(self.manifests(head.batch + 1), self.newest.head)
        else:
            self._rebuild()

    def extend(self, manifest: Manifest) -> None:
        """Apply a batch that has just been committed."""
        follows = self.newest and self.index.answers_for(self.newest.head) and not self._doubted
        self.newest, self._by_content, self.checkpoint_lost = manifest, None, False
        self._answered.clear()
        for state in (self._inputs, self._groups):
            if state is not None:
                state.add(manifest)
        if self._links is not None:
            self._link(self._links, manifest.contents)
        publish(self._output, manifest)
        if follows:
            self.index.advance([manifest], manifest.head)
        else:
            self._rebuild()

    def inputs(self) -> Inputs:
        if self._inputs is None:
            inputs = super().inputs()
            self._doubted |= any(inputs.files.get(path) != said for path, said in self._answered.items())
        return super().inputs()

    def mend_ledger(self) -> None:
        """Rebuild an index that has given a wrong answer, unless another run has moved it on."""
        if self._doubted and self._repair and self.applied:
            self._rebuild()

    def retried(self) -> list[str]:
        """The quarantined files that each run tries again, since they can become readable unchanged."""
        files = self.inputs().files.values() if self.summary.retried or self.is_format_1 else ()
        return [record.path for record in files if record.retry and not record.gone]

    def files_at(self, paths: Collection[str]) -> dict[str, FileRecord]:
        if self._inputs is None and (found := self._ask(self.index.files, paths)) is not None:
            self._answered.update((path, found.get(path)) for path in paths)
            return found
        files = self.inputs().files
        return {path: files[path] for path in paths if path in files}

    def contents(self, ids: Collection[str]) -> dict[str, Content]:
        if self._inputs is None and (found := self._ask(self.index.contents, ids)) is not None:
            return found
        contents = self.inputs().contents
        return {each: contents[each] for each in ids}

    def all_contents(self) -> Collection[Content]:
        return self.inputs().contents.values()

    def linked(self, keys: Collection[str]) -> dict[str, list[str]]:
        """The ids of the contents that are indexed under each key."""
        found = self._ask(self.index.linked, keys) if self._links is None else None
        if found is not None and self._inputs is None:
            return found
        contents = self.inputs().contents
        if found is not None:
            # A run that is ahead of this one may have linked contents that are not in its state.
            return {key: [each for each in ids if each in contents] for key, ids in found.items()}
        if self._links is None:
            self._links = self._link(defaultdict(list), contents.values())
        return {key: self._links[key] for key in keys if key in self._links}

    def groups_of(self, content: Content) -> list[GroupRecord]:
        if not content.counted_in:
            return []
        if self._by_content is None:
            self._by_content = self.groups().by_content()
        return self._by_content.get(content.id, [])

    def all_groups(self) -> Collection[GroupRecord]:
        return self.groups().live.values()

    def _ask(
        self, question: Callable[[Collection[str]], dict[str, T]], keys: Collection[str]
    ) -> dict[str, T] | None:
        """The ledger's answer, or None if it cannot be trusted."""
        if not keys or self.newest is None:
            return {}
        if self._doubted or not self.index.answers_for(self.newest.head):
            return None
        try:
            return question(keys)
        except Outdated:
            self._doubted = True
            return None

    def _rebuild(self) -> None:
        assert self.newest
        with logs.stage("rebuilding the ledger"):
            self._ledger.restrict(readers_of_results(self._output))
            self.index.rebuild(self.inputs(), self.newest.head)
        self._doubted = False

    @staticmethod
    def _link(links: dict[str, list[str]], contents: Iterable[Content]) -> dict[str, list[str]]:
        for content in contents:
            for key in keys_of(content):
                links[key].append(content.id)
        return links
