"""Totals that store the lines of all batches, for a job whose last step has to see them at once."""

import codecs
import dataclasses
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePosixPath

from floodmark.engines.base import Engine, Outcome, Part, Source, Work
from floodmark.jobs.base import Final, Total
from floodmark.jobs.text_totals import TextTotals
from floodmark.storage.blocks import stored_blocks, stored_range
from floodmark.storage.local import LocalStorage
from floodmark_tasks.steps import save


@dataclass(frozen=True, kw_only=True)
class AllLines(TextTotals):
    last_step: Callable[[Engine, Work, Part], Outcome]
    """Takes the total."""
    has_own_final = True

    def final(self, total: Total, engine: Engine, work: Work) -> Final:
        outcome = self.last_step(engine, work, as_part(total))
        files, numbers = {}, Counter[str]()
        for part in outcome.parts:
            name = f"part-{numbers[part.subfolder]:05d}{PurePosixPath(part.path).suffix}"
            files[f"{part.subfolder}/{name}".lstrip("/")] = part
            numbers[part.subfolder] += 1
        return Final(files, outcome)

    def same(self, one: Path, other: Path) -> bool:
        """Tasks may share the lines out differently each time."""
        with one.open("rb") as lines, other.open("rb") as others:
            return sum(map(hash, lines)) == sum(map(hash, others))


def as_part(total: Total) -> Part:
    file = total.file
    if isinstance(file, Path):
        return Part(LocalStorage(file.parent), file.name, size=file.stat().st_size)
    return file


def reading(total: Part, work: Work) -> Work:
    """The same work with a total as its input."""
    assert total.size
    size, bom = total.size, codecs.BOM_UTF8
    # An engine drops a BOM at the start of its input, so a line that starts with one needs another.
    if not work.stays_in_cluster([total]) and (
        b"".join(stored_range(total.storage, total.path, 0, min(len(bom), size))) == bom
    ):
        save(chain([bom], stored_blocks(total.storage, total.path)), work.scratch / "total")
        total, size = Part(LocalStorage(work.scratch), "total"), size + len(bom)
    return dataclasses.replace(work, input=total.storage, files=[Source(total.path, size, size)])
