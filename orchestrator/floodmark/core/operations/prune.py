"""Free what no later run can need."""

from msgspec import Struct

from floodmark.core.batch.attempt import attempts
from floodmark.core.context import Context
from floodmark.core.history import History
from floodmark.core.layout import ATTEMPTS, REJECTED, TOTALS, WITHDRAWN, batch_folder, work_folder
from floodmark.core.plan.decisions import Request
from floodmark.core.run import run
from floodmark.records import Group
from floodmark.storage.base import FileInfo, Storage


class Pruned(Struct, frozen=True):
    pipeline: str
    dry_run: bool
    paths: list[str]
    """Relative to the output folder."""
    size: int


def prune(context: Context, *, dry_run: bool) -> Pruned:
    output = context.output
    history = History(output, context.ledger, repair=not dry_run)
    left = attempts(output)
    sizes = {file.path: file.size for file in [*_withdrawn(output, history), *_old_totals(output, history)]}
    sizes |= {
        f"{ATTEMPTS}/{token}": sum(file.size for file in output.walk(f"{ATTEMPTS}/{token}")) for token in left
    }
    if not dry_run:
        for token in left:
            context.engine.sweep(output, work_folder(token))
        if max(left.values(), default=0) > history.batch:
            # Its run may only be stalled. An empty batch takes the number, so that the attempt can never win.
            run(context, Request(republish=frozenset()))
        for path in sizes:
            output.delete(path)
    return Pruned(context.name, dry_run, sorted(sizes), sum(sizes.values()))


def _withdrawn(output: Storage, history: History) -> list[FileInfo]:
    groups = {group for manifest in history.manifests() for group in manifest.withdraws}
    found = []
    for batch in sorted({group.batch for group in groups}):
        folder, records = batch_folder(batch), history.manifest(batch).groups
        dead = [record for index, record in enumerate(records) if Group(batch, index) in groups]
        paths = {
            stored.path for record in dead for stored in [*record.partials.values(), *record.parts.values()]
        }
        if len(dead) == len(records):
            paths.add(f"{folder}/{REJECTED}")
        moved = f"{folder}/{WITHDRAWN}/"
        found += [file for file in output.walk(folder) if file.path in paths or file.path.startswith(moved)]
    return found


def _old_totals(output: Storage, history: History) -> list[FileInfo]:
    used = {partition.total.path for partition in history.summary.partitions.values() if partition.total}
    found = []
    for file in output.walk(TOTALS) if history.batch else ():
        number = file.path.removeprefix(f"{TOTALS}/").partition("-")[0]
        if file.path not in used and number.isdecimal() and int(number) <= history.batch:
            found.append(file)
    return found
