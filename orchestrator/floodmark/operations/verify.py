"""Check the manifests, the ledger and the results against each other, and mend what can be derived."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import zip_longest

from msgspec import Struct

from floodmark.common.errors import Damaged, FloodmarkError, LedgerDamaged
from floodmark.common.findings import Finding
from floodmark.common.remedies import REPAIR
from floodmark.ledger.base import Ledger
from floodmark.ledger.entries import KEPT_LINKS, Kind, entries_of
from floodmark.ledger.history import History
from floodmark.ledger.indexed_log import does_not_add_up
from floodmark.log import inventory
from floodmark.log.checksums import is_intact
from floodmark.log.commit import publish
from floodmark.log.layout import PART, RESULTS, WITHDRAWN, batch_folder
from floodmark.log.records import GroupOutput, State, Stored
from floodmark.operations.deep_verify import recompute
from floodmark.plan.decisions import Request, Selection
from floodmark.run.context import Context
from floodmark.run.loop import run
from floodmark.run.recovery import recovered
from floodmark.run.strays import find_strays
from floodmark.sources.kept import is_sound

_REPAIR = f"Run {REPAIR}."
_ROWS_AT_ONCE = 200
_SERIAL_DIGITS = 5


class Verification(Struct, frozen=True):
    pipeline: str
    findings: list[Finding]
    repaired: list[str] = []

    @property
    def ok(self) -> bool:
        return all(finding.ok for finding in self.findings)


def verify(context: Context, *, deep: bool, repair: bool) -> Verification:
    try:
        return _verify(context, deep, repair, [])
    except LedgerDamaged:
        if not repair:
            raise
    context.ledger.discard()
    return _verify(context, deep, repair, ["ledger"])


def _verify(context: Context, deep: bool, repair: bool, repaired: list[str]) -> Verification:
    try:
        audit = _Audit(context, History(context.output, context.ledger))
        findings = list(audit.findings())
        if repair and not all(finding.ok for finding in findings):
            failed, trouble = {finding.subject for finding in findings if not finding.ok}, _repair(context)
            audit = _Audit(context, History(context.output, context.ledger))
            findings = [*audit.findings(), *trouble]
            repaired = sorted(
                failed.union(repaired) - {finding.subject for finding in findings if not finding.ok}
            )
        if deep and not audit.broken_batches:
            findings += recompute(context, audit.history)
    except Damaged as error:
        findings = [Finding("manifests", False, str(error))]
    return Verification(context.name, findings, repaired)


def _repair(context: Context) -> list[Finding]:
    """Results change only through a batch, so that a repair is as safe as a run."""
    history = recovered(context)
    if history.lost_batches or find_strays(context.output, history):
        run(context, Request(republish=frozenset()))
    if (history := recovered(context)).newest:
        publish(context.output, history.newest)
        history.rebuild(from_checkpoint=False)
    audit = _Audit(context, History(context.output, context.ledger))
    list(audit.findings())
    for name, batch in audit.strays.items():
        context.output.move(f"{RESULTS}/{name}", f"{batch_folder(batch)}/{WITHDRAWN}/{name}")
    requests = (
        [Request(redo=Selection(batches=frozenset(audit.broken_batches)))] if audit.broken_batches else []
    )
    requests += [Request(republish=frozenset(audit.stale))] if audit.stale else []
    if audit.broken_packs:
        requests.append(Request(republish=frozenset(), repack=[[key] for key in audit.broken_packs]))
    trouble = []
    for request in requests:
        try:
            run(context, request)
        except FloodmarkError as error:
            trouble.append(Finding("repair", False, str(error)))
    return trouble


@dataclass
class _Audit:
    context: Context
    history: History
    stale: set[str] = field(default_factory=set)
    """Result files to write again."""
    broken_batches: set[int] = field(default_factory=set)
    broken_packs: list[str] = field(default_factory=list)
    strays: dict[str, int] = field(default_factory=dict)

    def findings(self) -> Iterator[Finding]:
        truth = self.history = self.history.replayed(from_checkpoint=False)
        _check_summary(truth)
        live = truth.all_outputs()
        yield Finding("manifests", True, f"{truth.batch:,} batches, whole and consistent")
        yield self._ledger(truth)
        yield from _or_ok(self._partials(live), "partial results", f"those of {len(live):,} jobs are intact")
        yield from _or_ok(self._results(), "results", "they match the manifests")
        if truth.summary.kept_bytes:
            yield from _or_ok(self._packs(), "kept input", "it is intact")

    def _packs(self) -> Iterator[Finding]:
        for pack in self.history.packs():
            if not all(is_sound(self.context.output, (pack.path, piece)) for piece in pack.pieces):
                self.broken_packs.append(pack.id)
                remedy = f"Restore it, or run {REPAIR} to do without it."
                yield Finding(pack.path, False, f"this kept input is missing or damaged. {remedy}")

    def _ledger(self, truth: History) -> Finding:
        ledger, head = self.context.ledger, truth.index.head
        if self.context.output.is_bucket and truth.is_published and not (truth.applied or truth.lost_batches):
            return Finding("ledger", True, "the next batch will bring it up to date")
        if not truth.applied:
            return Finding("ledger", False, f"its head is not batch {truth.batch}. {_REPAIR}")
        if not (truth.newest and head and truth.index.answers_for(truth.newest.head)):
            return Finding("ledger", True, "the next batch will make its index")
        wrong = files = 0
        for page in truth.state():
            expected = {(each.key, each.member, each.value) for each in entries_of(page)}
            found = ledger.get(head.index, {key for key, _, _ in expected})
            missing = expected.difference((each.key, each.member, each.value) for each in found)
            # A digest that many contents share keeps only the links to the newest.
            links = Counter(each.key for each in found if each.key.startswith(Kind.LINK))
            wrong += len({key for key, _, _ in missing if links[key] < KEPT_LINKS})
            files += len(page.files)
        if wrong := wrong or _other_faults(ledger, head.index, truth):
            return Finding("ledger", False, f"{wrong:,} of its entries are missing or wrong. {_REPAIR}")
        return Finding("ledger", True, f"its {files:,} files match the manifests")

    def _partials(self, live: Collection[GroupOutput]) -> Iterator[Finding]:
        for record in live:
            for stored in record.stored:
                if not is_intact(self.history.files, stored):
                    self.broken_batches.add(batch := record.group.batch)
                    remedy = f"Restore it, or run {REPAIR} to redo batch {batch}."
                    yield Finding(stored.path, False, f"it is missing or damaged. {remedy}")

    def _results(self) -> Iterator[Finding]:
        output, partitions = self.context.output, self.history.partitions().values()
        expected = {
            name: checksum for partition in partitions for name, checksum in partition.results.items()
        }
        expected |= {name: stored.checksum for name, stored in self.history.parts().items()}
        for name, checksum in sorted(expected.items()):
            if not is_intact(output, Stored(f"{RESULTS}/{name}", checksum)):
                self.stale.add(name)
                yield Finding(f"{RESULTS}/{name}", False, f"it is missing or was changed. {_REPAIR}")
        for partition in partitions:
            if (stored := partition.file) and not is_intact(self.history.files, stored):
                self.stale.update(partition.results)
                yield Finding(stored.path, False, f"this running total is missing or damaged. {_REPAIR}")
        for file in output.walk(RESULTS) if self.history.batch else ():
            name = file.path.removeprefix(f"{RESULTS}/")
            if name not in expected and (part := PART.search(name)):
                if int(part["batch"]) <= self.history.batch:
                    self.strays[name] = int(part["batch"])
                yield Finding(file.path, False, f"it is not the output of any counted file. {_REPAIR}")


def _check_summary(truth: History) -> None:
    """The newest manifest and its checkpoint must say what all the manifests add up to."""
    summary, groups = truth.summary, sum(1 for _ in truth.all_outputs())
    in_groups = _as_bits(each.content for record in truth.all_groups() for each in record.ranges)
    counted = _as_bits(content.id for content in truth.all_contents() if content.counted_in)
    files = sum(bits.bit_count() for bits in counted.values())
    files += sum(record.state is State.COUNTED for record in truth.files_under())
    held = sum(bool(content.hold) for content in truth.held())
    truth.listing_digests()
    if (held, groups, files, counted) != (summary.held, summary.groups, summary.counted, in_groups):
        raise does_not_add_up()
    if summary.checkpoint and any(
        one != other for one, other in zip_longest(_all_of(truth), _all_of(truth.replayed()))
    ):
        raise does_not_add_up()


def _as_bits(ids: Iterable[str]) -> dict[str, int]:
    """A set of contents that takes little memory: for each batch, one bit for each serial."""
    found = defaultdict[str, int](int)
    for each in ids:
        batch, _, serial = each.partition(".")
        if serial.isdecimal() and len(serial) <= _SERIAL_DIGITS:
            found[batch] |= 1 << int(serial)
        else:
            found[each] = 1
    return found


def _all_of(history: History) -> Iterator[tuple[str, bytes]]:
    entries = (each for page in history.state() for each in entries_of(page))
    return ((each.key, each.value) for each in entries if each.value)


def _other_faults(ledger: Ledger, index: str, truth: History) -> int:
    """How many records an index has that no manifest has, and how many rows of its inventory are wrong."""
    digests = truth.listing_digests()
    rows = {f"{Kind.BUCKET}{bucket}": row for bucket, row in truth.listing_rows(digests).items()}
    found = {each.key: each.value for each in ledger.get(index, [*rows, Kind.DIGESTS.value])}
    faults = sum(found.get(key) != row for key, row in rows.items())
    faults += bool(digests) and found.get(Kind.DIGESTS) != inventory.as_digests_row(digests)
    for kind in (Kind.PARTITION, Kind.GROUP, Kind.OUTPUT, Kind.SUBTOTAL, Kind.PACK, Kind.CONTENT, Kind.FILE):
        after = ""
        while entries := ledger.scan(index, kind, after, _ROWS_AT_ONCE):
            after, keys = entries[-1].key, {each.key for each in entries if each.value}
            faults += len(keys - truth.known(keys))
    return faults


def _or_ok(failures: Iterator[Finding], subject: str, detail: str) -> list[Finding]:
    return list(failures) or [Finding(subject, True, detail)]
