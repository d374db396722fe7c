"""Free what no later run can need."""

from collections.abc import Callable, Mapping

from msgspec import Struct, structs

from floodmark.ledger.history import History
from floodmark.log.attempt import attempts, discard_decided
from floodmark.log.layout import (
    ATTEMPTS,
    BATCHES,
    CHECKPOINTS,
    KEPT,
    MANIFEST,
    PARTIALS,
    REJECTED,
    STAGED,
    SUBTOTALS,
    TOTALS,
    WITHDRAWN,
    attempt_folder,
    batch_of,
    fold_file,
    kind_of,
    work_folder,
)
from floodmark.log.reading import Log
from floodmark.plan.decisions import Request
from floodmark.run import retention
from floodmark.run.batch.summary import caches_of
from floodmark.run.context import Context
from floodmark.run.loop import run
from floodmark.run.recovery import recovered
from floodmark.storage.base import FileInfo, Storage


class Pruned(Struct, frozen=True):
    pipeline: str
    dry_run: bool
    paths: list[str]
    """Relative to the output folder. A folded file has the path that it had before, and a Delta table's
    file its URL."""
    size: int
    folded: int = 0
    """How many batches were newly folded."""
    folds: list[str] = []
    """The ZIP files that were written."""

    def including(self, sizes: Mapping[str, int]) -> "Pruned":
        """With some more files that were freed."""
        return structs.replace(self, paths=[*self.paths, *sizes], size=self.size + sum(sizes.values()))


def prune(context: Context, *, dry_run: bool, fold: bool = False) -> Pruned:
    from floodmark.operations import fold as folding

    output = context.output
    history = History(output, context.ledger) if dry_run else recovered(context)
    expired = {pack.path: pack.size for pack in retention.expired(context.keep, history)}
    joined = retention.to_join(context.keep, history.packs()) if fold else []
    if (expired or joined) and not dry_run:
        run(context, Request(republish=frozenset(), repack=joined))
        history = recovered(context)
    left = attempts(output)
    loose, is_spare = output.walk(BATCHES) if history.batch else [], _spare_files(history)
    spare = [*(file for file in loose if is_spare(file.path)), *_old_caches(output, history)]
    spare += _stray_packs(loose, history)
    sizes = {file.path: file.size for file in spare}
    undecided = [attempt_folder(token) for token, batch in left.items() if batch > history.batch]
    folders = [*(f"{ATTEMPTS}/{token}" for token in left), *undecided]
    freed = {folder: sum(file.size for file in output.walk(folder)) for folder in folders}
    plan = folding.Folding([], 0, {})
    if history.batch:
        # The newest batch keeps its folder, since it may not be applied yet.
        plan = folding.plan_folds(output, history.files, loose, is_spare, history.batch - 1 if fold else 0)
    if not dry_run:
        for token in left:
            context.engine.sweep(output, work_folder(token))
        if undecided:
            # Its run may only be stalled. An empty batch takes the number, so that the attempt can never win.
            run(context, Request(republish=frozenset()))
        discard_decided(output, left, Log(output))
        for path in sizes:
            output.delete(path)
        for step in plan.steps:
            folding.fold(output, history.files, step)
    sizes |= (
        expired | plan.dropped | {path: size for path, size in freed.items() if size or not batch_of(path)}
    )
    written = [fold_file(step.batches) for step in plan.steps if step.paths]
    return Pruned(context.name, dry_run, sorted(sizes), sum(sizes.values()), plan.added, written)


def _spare_files(history: History) -> Callable[[str], bool]:
    """Tells of a path in `batches/` whether it holds only what was withdrawn, or never committed."""
    used, live = {stored.path for stored in history.subtotals().values()}, set[int]()
    for output in history.all_outputs():
        used.update(stored.path for stored in output.stored)
        live.add(output.group.batch)
    emptied = {note.batch for note in history.notes() if note.ranges} - live
    unapplied = f"{history.newest.staged}/" if history.newest and not history.is_published else "/"

    def is_spare(path: str) -> bool:
        batch, kind = batch_of(path), kind_of(path)
        if kind.startswith((STAGED, f".{MANIFEST}")):
            return 0 < batch <= history.batch and not path.startswith(unapplied)
        spare = kind in (WITHDRAWN, PARTIALS, SUBTOTALS) or (kind == REJECTED and batch in emptied)
        return spare and 0 < batch <= history.batch and path not in used

    return is_spare


def _stray_packs(loose: list[FileInfo], history: History) -> list[FileInfo]:
    """A backup that is restored over the output brings back packs that were deleted since.

    The log is asked and not the ledger, since a fault in that must not delete input that has no other copy.
    """
    numbers = {file: file.path.removeprefix(f"{KEPT}/").partition("-")[0] for file in loose}
    packs = [file for file, number in numbers.items() if number.isdecimal() and int(number) <= history.batch]
    if {file.path for file in packs} <= {pack.path for pack in history.packs()}:
        return []
    used = {pack.path for pack in history.replayed().packs()}
    return [file for file in packs if file.path not in used]


def _old_caches(output: Storage, history: History) -> list[FileInfo]:
    used, found = caches_of(history.partitions().values(), history.summary.checkpoint), []
    for file in [*output.walk(TOTALS), *output.walk(CHECKPOINTS)] if history.batch else ():
        number = file.path.partition("/")[2].partition("-")[0]
        # A checkpoint has the number of the batch before the one that writes it.
        newest = history.batch - file.path.startswith(CHECKPOINTS)
        if file.path not in used and number.isdecimal() and int(number) <= newest:
            found.append(file)
    return found
