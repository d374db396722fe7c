"""Check the manifests, the ledger and the results against each other, and mend what can be derived."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from msgspec import Struct

from floodmark.core.checksums import is_intact
from floodmark.core.context import Context
from floodmark.core.history import History
from floodmark.core.index import entries_of
from floodmark.core.layout import RESULTS, WITHDRAWN, batch_folder
from floodmark.core.manifests import RESTORE
from floodmark.core.operations.deep_verify import recompute
from floodmark.core.plan.decisions import Request, Selection
from floodmark.core.run import run
from floodmark.core.state import Groups, Inputs
from floodmark.core.strays import PART, find_strays
from floodmark.errors import Damaged, FloodmarkError, LedgerDamaged
from floodmark.findings import Finding
from floodmark.input.scope import digest_of
from floodmark.records import GroupRecord, Stored
from floodmark.remedies import REPAIR

_REPAIR = f"Run {REPAIR}."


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
        audit = _Audit(context, History(context.output, context.ledger, repair=False))
        findings = list(audit.findings())
        if repair and not all(finding.ok for finding in findings):
            failed, trouble = {finding.subject for finding in findings if not finding.ok}, _repair(context)
            audit = _Audit(context, History(context.output, context.ledger, repair=False))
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
    history = History(context.output, context.ledger, repair=True)
    if history.lost_batches or find_strays(context.output, history):
        run(context, Request(republish=frozenset()))
    History(context.output, context.ledger, repair=True).catch_up(rebuild=True)
    audit = _Audit(context, History(context.output, context.ledger, repair=False))
    list(audit.findings())
    for name, batch in audit.strays.items():
        context.output.move(f"{RESULTS}/{name}", f"{batch_folder(batch)}/{WITHDRAWN}/{name}")
    requests = (
        [Request(redo=Selection(batches=frozenset(audit.broken_batches)))] if audit.broken_batches else []
    )
    requests += [Request(republish=frozenset(audit.stale))] if audit.stale else []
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
    strays: dict[str, int] = field(default_factory=dict)

    def findings(self) -> Iterator[Finding]:
        inputs, groups = self._read_manifests()
        live = groups.live.values()
        yield Finding("manifests", True, f"{self.history.batch:,} batches, whole and consistent")
        yield self._ledger(inputs)
        yield from _or_ok(self._partials(live), "partial results", f"those of {len(live):,} jobs are intact")
        yield from _or_ok(self._results(live), "results", "they match the manifests")

    def _read_manifests(self) -> tuple[Inputs, Groups]:
        history, summary = self.history, self.history.summary
        inputs, groups = history.replay()
        held = sum(bool(content.hold) for content in inputs.contents.values())
        counted = {each.content for record in groups.live.values() for each in record.ranges}
        if (
            (digest_of(inputs.present().values()), held, len(groups.live))
            != (summary.digest, summary.held, summary.groups)
            or counted != {key for key, content in inputs.contents.items() if content.counted_in}
            or (inputs, groups) != (history.inputs(), history.groups())
        ):
            raise Damaged(
                f"The manifests do not add up to what the newest one says; one was edited. {RESTORE}"
            )
        return inputs, groups

    def _ledger(self, inputs: Inputs) -> Finding:
        history, head = self.history, self.history.index.head
        if not history.applied:
            return Finding("ledger", False, f"its head is not batch {history.batch}. {_REPAIR}")
        if not (history.newest and head and history.index.answers_for(history.newest.head)):
            return Finding("ledger", True, "the next batch will make its index")
        expected = set(entries_of(inputs.files.values(), inputs.contents.values()))
        found = set(self.context.ledger.scan(head.index))
        # A link stays when its content has moved on, which only costs a comparison.
        wrong = {entry.key for entry in expected - found} | {
            each.key for each in found - expected if each.batch
        }
        if wrong:
            return Finding("ledger", False, f"{len(wrong):,} of its entries are missing or wrong. {_REPAIR}")
        return Finding("ledger", True, f"its {len(inputs.files):,} files match the manifests")

    def _partials(self, live: Collection[GroupRecord]) -> Iterator[Finding]:
        for record in live:
            for stored in record.stored:
                if not is_intact(self.history.files, stored):
                    self.broken_batches.add(batch := record.group.batch)
                    remedy = f"Restore it, or run {REPAIR} to redo batch {batch}."
                    yield Finding(stored.path, False, f"it is missing or damaged. {remedy}")

    def _results(self, live: Collection[GroupRecord]) -> Iterator[Finding]:
        output, partitions = self.context.output, self.history.summary.partitions.values()
        expected = {
            name: checksum for partition in partitions for name, checksum in partition.results.items()
        }
        for record in live:
            expected |= {name: stored.checksum for name, stored in record.parts.items()}
        for name, checksum in sorted(expected.items()):
            if not is_intact(output, Stored(f"{RESULTS}/{name}", checksum)):
                self.stale.add(name)
                yield Finding(f"{RESULTS}/{name}", False, f"it is missing or was changed. {_REPAIR}")
        for partition in partitions:
            for stored in partition.files:
                if not is_intact(self.history.files, stored):
                    self.stale.update(partition.results)
                    yield Finding(stored.path, False, f"this running total is missing or damaged. {_REPAIR}")
        for file in output.walk(RESULTS) if self.history.batch else ():
            name = file.path.removeprefix(f"{RESULTS}/")
            if name not in expected and (part := PART.search(name)):
                if int(part["batch"]) <= self.history.batch:
                    self.strays[name] = int(part["batch"])
                yield Finding(file.path, False, f"it is not the output of any counted file. {_REPAIR}")


def _or_ok(failures: Iterator[Finding], subject: str, detail: str) -> list[Finding]:
    return list(failures) or [Finding(subject, True, detail)]
