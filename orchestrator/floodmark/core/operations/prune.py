"""Free what no later run can need."""

from msgspec import Struct

from floodmark.core.batch.attempt import attempts
from floodmark.core.batch.summary import caches_of
from floodmark.core.context import Context
from floodmark.core.history import History
from floodmark.core.layout import (
    ATTEMPTS,
    BATCHES,
    CHECKPOINTS,
    PARTIALS,
    REJECTED,
    TOTALS,
    WITHDRAWN,
    work_folder,
)
from floodmark.core.plan.decisions import Request
from floodmark.core.run import run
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
    sizes = {file.path: file.size for file in [*_withdrawn(output, history), *_old_caches(output, history)]}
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
    groups = history.groups()
    used = {stored.path for record in groups.live.values() for stored in record.stored}
    emptied = {note.batch for note in groups.notes if note.withdrawn_files} - {
        each.batch for each in groups.live
    }
    found = []
    for file in output.walk(BATCHES) if history.batch else ():
        _, number, top, *_ = f"{file.path}/".split("/")
        batch = int(number) if number.isdecimal() else 0
        spare = top in (WITHDRAWN, PARTIALS) or (top == REJECTED and batch in emptied)
        if spare and 0 < batch <= history.batch and file.path not in used:
            found.append(file)
    return found


def _old_caches(output: Storage, history: History) -> list[FileInfo]:
    used, found = caches_of(history.summary), []
    for file in [*output.walk(TOTALS), *output.walk(CHECKPOINTS)] if history.batch else ():
        number = file.path.partition("/")[2].partition("-")[0]
        # A checkpoint has the number of the batch before the one that writes it.
        newest = history.batch - file.path.startswith(CHECKPOINTS)
        if file.path not in used and number.isdecimal() and int(number) <= newest:
            found.append(file)
    return found
