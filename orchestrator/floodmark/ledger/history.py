"""What has been committed: the typed look-ups of files, contents, groups and partitions in the ledger."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import msgspec

from floodmark.common.errors import SettingsError
from floodmark.common.remedies import REDO_ALL
from floodmark.ledger.base import Entry
from floodmark.ledger.entries import Kind, batch_name, first_batch_of, group_name, surplus_links
from floodmark.ledger.index import Index, Outdated
from floodmark.ledger.indexed_log import IndexedLog
from floodmark.log import inventory
from floodmark.log.records import (
    BatchNote,
    Content,
    FileRecord,
    Group,
    GroupOutput,
    GroupRecord,
    Pack,
    Partition,
    Piece,
    Range,
    Records,
    Span,
    State,
    Stored,
    Subtotal,
)
from floodmark.storage.base import FileInfo

T = TypeVar("T")

_PAGE_BYTES = 2 << 20
_FIRST_PAGE_ROWS, _MOST_PAGE_ROWS = 16, 1024


class History(IndexedLog):
    """The output folder as of its newest batch. It writes only if `writes` is set."""

    _digests: inventory.Digests | None
    _partitions: dict[str, Partition] | None
    _outputs: list[GroupOutput] | None

    def check_job(self, kind: str) -> None:
        """Refuse results that another kind of job made."""
        if self.newest and self.newest.job != kind:
            raise SettingsError(
                f"{self._output.url} holds the results of the job {self.newest.job}, not {kind}. "
                f"Correct `job` or `output`, or run {REDO_ALL} to process every file again."
            )

    def restate(self) -> None:
        """Answer afresh, after `older` has been changed."""
        assert self.newest
        assert self.older
        self.newest = msgspec.structs.replace(self.newest, summary=self.older.summary(self.summary))
        self._stand_in = None
        self._forget_answers()

    def files_at(self, paths: Collection[str]) -> dict[str, FileRecord]:
        return self._get(Kind.FILE, paths, FileRecord)

    def check_files(self, paths: Sequence[str]) -> None:
        """Mend a ledger that lacks the record of a path in its inventory. That file would count again."""
        for start in range(0, len(paths), _MOST_PAGE_ROWS):
            self._get(Kind.FILE, paths[start : start + _MOST_PAGE_ROWS], msgspec.Raw, all_there=True)

    def files_under(self, prefix: str = "") -> Iterator[FileRecord]:
        return self._scan(Kind.FILE + prefix, FileRecord)

    def quarantined(self) -> list[FileRecord]:
        """Those that are still in the input."""
        records = self.files_at(self._tagged(Kind.QUARANTINED)).values()
        return [each for each in records if each.state is State.QUARANTINED and not each.gone]

    def retried(self) -> list[str]:
        """The quarantined files that each run tries again, since they can become readable unchanged."""
        return [each.path for each in self.quarantined() if each.retry] if self.summary.retried else []

    def contents(self, ids: Collection[str]) -> dict[str, Content]:
        return self._get(Kind.CONTENT, ids, Content, all_there=True)

    def all_contents(self) -> Iterator[Content]:
        return self._scan(Kind.CONTENT, Content)

    def held(self) -> list[Content]:
        found = self.contents(self._tagged(Kind.HELD)).values()
        return [each for each in found if each.hold or each.state is State.HELD]

    def flawed(self) -> list[Content]:
        """The contents that have bad lines or repeat another."""
        found = self.contents(self._tagged(Kind.FLAWED)).values()
        return [each for each in found if each.rejections or each.duplicate]

    def linked(self, keys: Collection[str]) -> dict[str, list[str]]:
        """The ids of the contents that are indexed under each key."""
        found = defaultdict(list)
        for entry in self._entries(Kind.LINK, keys):
            if first_batch_of(entry.member) <= self.batch:
                found[entry.key.removeprefix(Kind.LINK)].append(entry.member)
        for key, members in found.items():
            if surplus := surplus_links(Kind.LINK + key, members):
                self._surplus[Kind.LINK + key] = surplus
        return found

    def groups(self, groups: Iterable[Group]) -> dict[Group, GroupRecord]:
        """Those of them that are not withdrawn."""
        return {record.group: record for record in self._named_groups(list(map(group_name, groups)))}

    def ranges_of(self, content: Content) -> list[tuple[GroupRecord, Range]]:
        """The content's ranges in the results, each with its group, in the order of their batches."""
        if not content.counted_in:
            return []
        is_committed = content.counted_in <= self.batch
        return self._confirmed(
            lambda: self._read_ranges(content), lambda found: bool(found) or not is_committed
        )

    def groups_of(self, content: Content) -> list[GroupRecord]:
        """Those that have a range of the content."""
        return list({record.group: record for record, _ in self.ranges_of(content)}.values())

    def groups_in(self, batch: int) -> Iterator[GroupRecord]:
        return self._scan(Kind.GROUP + batch_name(batch), GroupRecord)

    def all_groups(self) -> Iterator[GroupRecord]:
        """In the order of their batches."""
        return self._scan(Kind.GROUP, GroupRecord)

    def all_outputs(self) -> Sequence[GroupOutput]:
        """The same without their ranges."""
        if self._outputs is None:
            self._outputs = self._confirmed(
                lambda: list(self._scan(Kind.OUTPUT, GroupOutput)),
                lambda found: len(found) == self.summary.groups,
            )
        return self._outputs

    def parts(self) -> dict[str, Stored]:
        """By name in `results/`, each part file's copy in its batch."""
        outputs = self.all_outputs() if self.summary.parts else ()
        return {name: stored for each in outputs for name, stored in each.parts.items()}

    def partitions(self) -> dict[str, Partition]:
        def look_up() -> dict[str, Partition]:
            return {
                name: each for page in self._pages(Kind.PARTITION, Partition) for name, each in page.items()
            }

        if self._partitions is None:
            count = self.summary.partitions
            self._partitions = self._confirmed(look_up, lambda found: len(found) == count) if count else {}
        return self._partitions

    def subtotals(self) -> dict[Span, Stored]:
        return {each.span: each.stored for each in self._scan(Kind.SUBTOTAL, Subtotal) if each.stored}

    def packs(self) -> Iterator[Pack]:
        """Those of kept input, with the oldest first."""
        return self._scan(Kind.PACK, Pack) if self.summary.kept_bytes else iter(())

    def packs_named(self, ids: Collection[str]) -> dict[str, Pack]:
        return self._get(Kind.PACK, ids, Pack)

    def pieces(self, contents: Collection[str]) -> dict[str, list[tuple[Pack, Piece]]]:
        """What is kept of these contents. Those of which nothing is kept are left out."""
        wanted, found = set(contents if self.summary.kept_bytes else ()), defaultdict(list)
        for pack in self.packs_named({entry.member for entry in self._entries(Kind.KEPT, wanted)}).values():
            for piece in pack.pieces:
                if piece.content in wanted:
                    found[piece.content].append((pack, piece))
        return dict(found)

    def notes(self) -> Iterator[BatchNote]:
        """One for each batch, in order."""
        return self._scan(Kind.NOTE, BatchNote)

    def state(self) -> Iterator[Records]:
        """All the records in force, page by page. Files and contents come last."""
        kinds: list[tuple[str, Kind, Any]] = [
            ("notes", Kind.NOTE, BatchNote),
            ("partitions", Kind.PARTITION, Partition),
            ("groups", Kind.GROUP, GroupRecord),
            ("subtotals", Kind.SUBTOTAL, Subtotal),
            ("packs", Kind.PACK, Pack),
            ("contents", Kind.CONTENT, Content),
            ("files", Kind.FILE, FileRecord),
        ]
        for name, kind, record in kinds:
            for page in self._pages(kind, record):
                found: Any = page if kind is Kind.PARTITION else list(page.values())
                yield Records(batch=self.batch, **{name: found})

    def known(self, keys: Collection[str]) -> set[str]:
        """Those of some entries' keys that have a record in force."""
        return {entry.key for entry in self._ask(lambda index: index.get(keys)) if entry.value}

    def listing_digests(self) -> inventory.Digests:
        """Of the buckets of the files that are on record as present."""

        def ask(index: Index) -> inventory.Digests:
            found = index.get([Kind.DIGESTS.value])
            digests = inventory.digests_in(found[0].value) if found else {}
            if inventory.digest_of(digests) != self.summary.listing:
                raise Outdated
            return digests

        if self._digests is None:
            self._digests = self._ask(ask) if self.batch else {}
        return self._digests

    def listing_rows(self, buckets: Collection[int]) -> dict[int, bytes]:
        """Those of the buckets that are not empty."""
        digests = self.listing_digests()
        wanted = {f"{Kind.BUCKET}{each}": each for each in buckets if each in digests}

        def ask(index: Index) -> dict[int, bytes]:
            rows = {wanted[entry.key]: entry.value for entry in index.get(wanted)}
            if any(inventory.digest_of_row(rows.get(each, b"")) != digests[each] for each in wanted.values()):
                raise Outdated
            return rows

        return self._ask(ask) if wanted else {}

    def present(self) -> Iterator[FileInfo]:
        """The files that are on record as present, as they were last listed."""
        rows = self.listing_rows(self.listing_digests())
        return (file for row in rows.values() for file in inventory.files_in(row))

    def _forget_answers(self) -> None:
        self._digests = self._partitions = self._outputs = None
        self._groups: dict[str, GroupRecord] = {}
        self._by_content = defaultdict[str, list[tuple[GroupRecord, Range]]](list)
        self._batches_read: set[int] = set()

    def _confirmed(self, look_up: Callable[[], T], is_whole: Callable[[T], bool]) -> T:
        """Look again in a sound index if entries are missing, since that would give wrong results."""

        def ask(_: Index) -> T:
            if is_whole(found := look_up()):
                return found
            self._forget_answers()
            raise Outdated

        return self._ask(ask) if self.batch else look_up()

    def _read_ranges(self, content: Content) -> list[tuple[GroupRecord, Range]]:
        first, later = first_batch_of(content.id), list[str]()
        if first not in self._batches_read:
            self._batches_read.add(first)
            self._keep(self.groups_in(first))
        if content.counted_in > first:
            later = [entry.member for entry in self._entries(Kind.COUNTED, [content.id])]
        self._named_groups([name for name in later if name < batch_name(self.batch + 1)])
        return sorted(self._by_content[content.id], key=lambda each: each[0].group)

    def _named_groups(self, names: Sequence[str]) -> list[GroupRecord]:
        self._keep(self._get(Kind.GROUP, {*names} - self._groups.keys(), GroupRecord).values())
        return [self._groups[name] for name in names if name in self._groups]

    def _keep(self, records: Iterable[GroupRecord]) -> None:
        for record in records:
            if self._groups.setdefault(group_name(record.group), record) is record:
                for each in record.ranges:
                    self._by_content[each.content].append((record, each))

    def _tagged(self, kind: Kind) -> list[str]:
        names = [entry.key.removeprefix(kind) for page in self._entry_pages(kind, list) for entry in page]
        return [name for name in names if kind is Kind.QUARANTINED or first_batch_of(name) <= self.batch]

    def _entries(self, kind: Kind, names: Collection[str]) -> list[Entry]:
        keys = [kind + name for name in names]
        return self._ask(lambda index: index.get(keys)) if keys and self.batch else []

    def _get(
        self, kind: Kind, names: Collection[str], record: type[T], *, all_there: bool = False
    ) -> dict[str, T]:
        def ask(index: Index) -> dict[str, T]:
            found = _decoded(index.get([kind + name for name in names]), kind, record)
            if all_there and len(found) < len(set(names)):
                raise Outdated
            return found

        return self._ask(ask) if names and self.batch else {}

    def _scan(self, prefix: str, record: type[T]) -> Iterator[T]:
        return (each for page in self._pages(prefix, record) for each in page.values())

    def _pages(self, prefix: str, record: type[T]) -> Iterator[dict[str, T]]:
        return self._entry_pages(prefix, lambda entries: _decoded(entries, prefix, record))

    def _entry_pages(self, prefix: str, decode: Callable[[list[Entry]], T]) -> Iterator[T]:
        """A page has fewer rows where they are long."""
        after, limit = "", _FIRST_PAGE_ROWS

        def ask(index: Index) -> tuple[list[Entry], T]:
            return (entries := index.scan(prefix, after, limit)), decode(entries)

        while self.batch and (found := self._ask(ask))[0]:
            entries, page = found
            yield page
            size = sum(len(each.value) for each in entries)
            limit = max(1, min(4 * limit, _MOST_PAGE_ROWS, len(entries) * _PAGE_BYTES // (size or 1)))
            after = entries[-1].key


def _decoded(entries: Iterable[Entry], prefix: str, record: type[T]) -> dict[str, T]:
    """By the rest of their keys. An empty entry stands for a record that has ended."""
    decode, start = msgspec.json.Decoder(record).decode, len(prefix)
    return {entry.key[start:]: decode(entry.value) for entry in entries if entry.value}
