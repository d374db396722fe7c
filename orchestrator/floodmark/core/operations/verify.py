"""Check the manifests, the ledger and the results against each other, and mend what can be derived."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec import Struct

from floodmark.core.checksums import is_intact
from floodmark.core.context import Context
from floodmark.core.history import History, in_force
from floodmark.core.layout import RESULTS, WITHDRAWN, batch_folder
from floodmark.core.manifests import RESTORE
from floodmark.core.operations.recomputing import recompute
from floodmark.core.plan.decisions import Request, Selection
from floodmark.core.plan.scope import digest_of
from floodmark.core.run import run
from floodmark.errors import Damaged, FloodmarkError
from floodmark.findings import Finding
from floodmark.records import Group, Row, Stored

_REPAIR = "Run `floodmark verify --repair`."
_PART = re.compile(r"(?:^|/)part-(\d{6,})-\d+[^/]*$")


class Verification(Struct, frozen=True):
    pipeline: str
    findings: list[Finding]
    repaired: list[str] = []

    @property
    def ok(self) -> bool:
        return all(finding.ok for finding in self.findings)


def verify(context: Context, *, deep: bool, repair: bool) -> Verification:
    repaired: list[str] = []
    try:
        audit = _Audit(context, History(context.output, context.ledger, repair=False))
        findings = list(audit.findings())
        if repair and not all(finding.ok for finding in findings):
            failed, trouble = {finding.subject for finding in findings if not finding.ok}, _repair(context)
            audit = _Audit(context, History(context.output, context.ledger, repair=False))
            findings = [*audit.findings(), *trouble]
            repaired = sorted(failed - {finding.subject for finding in findings if not finding.ok})
        if deep and not audit.broken_batches:
            findings += recompute(context, audit.history)
    except Damaged as error:
        findings = [Finding("manifests", False, str(error))]
    return Verification(context.name, findings, repaired)


def _repair(context: Context) -> list[Finding]:
    """Results change only through a batch, so that a repair is as safe as a run."""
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
        rows, live = self._read_manifests()
        yield Finding("manifests", True, f"{self.history.batch:,} batches, whole and consistent")
        yield self._ledger(rows)
        yield from _or_ok(self._partials(live), "partial results", f"those of {len(live):,} jobs are intact")
        yield from _or_ok(self._results(live), "results", "they match the manifests")

    def _read_manifests(self) -> tuple[list[Row], set[Group]]:
        newest, summary = self.history.newest, self.history.summary
        rows: list[Row] = []
        live: set[Group] = set()
        for manifest in self.history.manifests():
            if newest and manifest.output_id != newest.output_id:
                raise Damaged(f"Batch {manifest.batch} was made for another output folder. {RESTORE}")
            rows += manifest.rows
            live.difference_update(manifest.withdraws)
            live.update(Group(manifest.batch, index) for index in range(len(manifest.groups)))
        current = in_force(rows).values()
        digest = digest_of(row.seen for row in current if not row.gone)
        if (len(rows), digest, live) != (
            summary.rows,
            summary.digest,
            {row.group for row in current if row.group},
        ):
            raise Damaged(
                f"The manifests do not add up to what the newest one says; one was edited. {RESTORE}"
            )
        return rows, live

    def _ledger(self, rows: list[Row]) -> Finding:
        newest = self.history.newest
        if not self.history.applied:
            return Finding("ledger", False, f"its head is not batch {self.history.batch}. {_REPAIR}")
        found = self.context.ledger.scan(newest.output_id) if newest else []
        wrong = {
            (row.path, row.batch)
            for row in {row for row in found if row.batch <= self.history.batch} ^ set(rows)
        }
        if wrong:
            return Finding("ledger", False, f"{len(wrong):,} of its rows are missing or wrong. {_REPAIR}")
        return Finding("ledger", True, f"its {len(rows):,} rows match the manifests")

    def _partials(self, live: set[Group]) -> Iterator[Finding]:
        for group, record in self.history.records(live):
            for stored in [*record.partials.values(), *record.parts.values()]:
                if not is_intact(self.context.output, stored):
                    self.broken_batches.add(group.batch)
                    remedy = f"Restore it, or run `floodmark verify --repair` to redo batch {group.batch}."
                    yield Finding(stored.path, False, f"it is missing or damaged. {remedy}")

    def _results(self, live: set[Group]) -> Iterator[Finding]:
        output, partitions = self.context.output, self.history.summary.partitions.values()
        expected = {
            name: checksum for partition in partitions for name, checksum in partition.results.items()
        }
        for _, record in self.history.records(live):
            expected |= {name: stored.checksum for name, stored in record.parts.items()}
        for name, checksum in sorted(expected.items()):
            if not is_intact(output, Stored(f"{RESULTS}/{name}", checksum)):
                self.stale.add(name)
                yield Finding(f"{RESULTS}/{name}", False, f"it is missing or was changed. {_REPAIR}")
        for partition in partitions:
            if partition.total and not is_intact(output, partition.total):
                self.stale.update(partition.results)
                yield Finding(
                    partition.total.path, False, f"this running total is missing or damaged. {_REPAIR}"
                )
        for file in output.walk(RESULTS) if self.history.batch else ():
            name = file.path.removeprefix(f"{RESULTS}/")
            if name not in expected and (part := _PART.search(name)) and int(part[1]) <= self.history.batch:
                self.strays[name] = int(part[1])
                yield Finding(file.path, False, f"it is not the output of any counted file. {_REPAIR}")


def _or_ok(failures: Iterator[Finding], subject: str, detail: str) -> list[Finding]:
    return list(failures) or [Finding(subject, True, detail)]
