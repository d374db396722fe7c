"""Pack the folders of old batches into folds, which `log/folds.py` reads."""

import shutil
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from floodmark.common.errors import Damaged, Missing, StorageError, Unreadable
from floodmark.common.remedies import REPAIR
from floodmark.log.attempt import attempt_at
from floodmark.log.checksums import checksum_of, is_intact
from floodmark.log.folds import BatchFiles, Fold, member_of
from floodmark.log.layout import (
    BATCHES,
    MANIFEST,
    PARTIALS,
    SUBTOTALS,
    batch_folder,
    batch_of,
    fold_file,
    kind_of,
    manifest_file,
)
from floodmark.log.manifests import RESTORE, read_manifest
from floodmark.log.records import Manifest, Stored
from floodmark.storage.base import FileInfo, Storage
from floodmark.storage.blocks import BLOCK, file_blocks

MOST_BATCHES = 1000
ENOUGH_BYTES = 256 << 20
"""The last fold is written anew with further batches until it reaches one of these limits."""
_TRIES = 3


@dataclass(frozen=True)
class Step:
    """One fold, as it is to be."""

    batches: range
    paths: list[str]
    """The files that it is to hold. Empty if it is already as it should be."""
    replaces: list[str]
    """The folders and shorter folds that it makes needless."""


@dataclass(frozen=True)
class Folding:
    steps: list[Step]
    added: int
    """How many batches are folded for the first time."""
    dropped: dict[str, int]
    """The sizes of the files that leave the folds."""


def plan_folds(
    output: Storage, files: BatchFiles, loose: Sequence[FileInfo], is_spare: Callable[[str], bool], last: int
) -> Folding:
    """Fold the batches up to `last`, clear the folds of spare files, and finish what a dead fold left.

    The folds are listed after `loose` was, so a file that another command folds meanwhile is in one of them.
    """
    packed = _packed(files)
    dropped = {path: size for path, size in packed.items() if is_spare(path)}
    unpacked = {file.path: file.size for file in loose if not is_spare(file.path)}
    paths, sizes = defaultdict(list), Counter[int]()
    for path, size in (packed | unpacked).items():
        if path not in dropped:
            paths[batch := batch_of(path)].append(path)
            sizes[batch] += size
    changed = set(map(batch_of, [*unpacked, *dropped]))
    folders = {batch_of(f"{BATCHES}/{name}") for name in output.names(BATCHES)}
    steps = []
    for batches in _spans(files.folds, sizes, last):
        shorter = [each.file.path for each in files.listed if each.is_within(batches)]
        # Nothing that holds a needed file is deleted, except by the command that has just copied it.
        is_due = shorter != [fold_file(batches)] or not changed.isdisjoint(batches)
        manifests = {manifest_file(batch) for batch in batches}
        others = sorted({path for batch in batches for path in paths[batch]} - manifests)
        steps.append(
            Step(
                batches,
                [*sorted(manifests), *others] if is_due else [],
                [path for path in shorter if path != fold_file(batches)]
                + [batch_folder(batch) for batch in batches if batch in folders],
            )
        )
    return Folding(steps, max(0, last - (files.folds[-1].batches[-1] if files.folds else 0)), dropped)


def fold(output: Storage, files: BatchFiles, step: Step) -> None:
    for tries_left in reversed(range(_TRIES if step.paths else 0)):
        try:
            _put_in_place(output, files, step)
            break
        except StorageError:
            # A run that does not hold the lock sweeps this attempt away with those of dead runs.
            if not tries_left:
                raise
    for path in step.replaces:
        output.delete(path)


def _packed(files: BatchFiles) -> dict[str, int]:
    files.refresh()
    while True:
        try:
            return {path: size for each in files.folds for path, size in each.sizes().items()}
        except Unreadable as error:
            if not files.refresh():
                raise Damaged(f"Cannot read a fold: {error}. {RESTORE}") from error


def _spans(folds: Sequence[Fold], sizes: Counter[int], last: int) -> Iterator[range]:
    yield from (each.batches for each in folds[:-1])
    span = folds[-1].batches if folds else range(1, 1)
    size = sum(sizes[batch] for batch in span)
    for batch in range(span.stop, last + 1):
        if len(span) >= MOST_BATCHES or size >= ENOUGH_BYTES:
            yield span
            span, size = range(batch, batch), 0
        span, size = range(span.start, batch + 1), size + sizes[batch]
    if span:
        yield span


def _put_in_place(output: Storage, files: BatchFiles, step: Step) -> None:
    # No batch has the number 0, so the next run sweeps up after a crash.
    with attempt_at(output, 0) as attempt:
        _write(files, step.batches, step.paths, local := attempt.scratch / "fold")
        draft = Stored(f"{attempt.folder}/fold", checksum_of(file_blocks(local)))
        attempt.take(local, "fold")
        if not (is_intact(output, draft) and output.move(draft.path, fold_file(step.batches))):
            raise StorageError(
                f"{output.url}/{draft.path} was deleted or damaged while it was written. "
                "Nothing is lost. Run the command again."
            )


def _write(files: BatchFiles, batches: range, paths: Collection[str], to: Path) -> None:
    for batch in batches:
        read_manifest(files, batch, Manifest)
    with zipfile.ZipFile(to, "w") as archive:
        for path in paths:
            entry, top = zipfile.ZipInfo(member_of(path)), kind_of(path)
            entry.external_attr = 0o644 << 16
            entry.compress_type = zipfile.ZIP_STORED if top in (PARTIALS, SUBTOTALS) else zipfile.ZIP_DEFLATED
            try:
                with files.open(path) as source, archive.open(entry, "w", force_zip64=True) as target:
                    shutil.copyfileobj(source, target, BLOCK)
            except Unreadable as error:
                # Another prune has freed a file that is missing, and a subtotal is only a cache.
                if top == MANIFEST or not (isinstance(error, Missing) or top == SUBTOTALS):
                    raise Damaged(
                        f"Cannot fold {files.url}/{path}: {error}. Restore it from a backup, or run {REPAIR}."
                    ) from error
