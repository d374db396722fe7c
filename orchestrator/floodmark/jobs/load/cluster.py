"""Have tasks check and clean large files for Pig, so that their rows do not pass through floodmark."""

import shutil
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import Struct, structs

from floodmark.common.errors import FloodmarkError
from floodmark.engines.base import Engine, Part, Source, TasksCannotRead, Work
from floodmark.jobs.calls import Calls, Failure, NodesLack, raise_any, shares
from floodmark.jobs.load.options import LoadOptions
from floodmark.log.records import Heading
from floodmark.sources.headings import Headings

ROWS = "rows"
REJECTED = "rejected"
"""The subfolder of the part that holds the lines that did not fit."""


@dataclass(frozen=True)
class Cleaned:
    work: Work
    """The same work, on files of the rows that fit."""
    counts: Counter[str]
    rejected: list[Part]
    headings: Mapping[int, Headings]
    bad: Mapping[int, Mapping[str, int]]
    """By index into the files that were read, then by reason."""
    applications: tuple[str, ...] = ()


class _Read(Struct):
    counts: dict[str, int] = {}
    headings: dict[int, tuple[Heading, ...]] = {}
    bad: dict[int, dict[str, int]] = {}
    failure: Failure | None = None


def cleaned_in_tasks(options: LoadOptions, engine: Engine, work: Work) -> Cleaned:
    calls = Calls(engine, work, _clean, options.encoding)
    try:
        reads = calls(dict.fromkeys(shares(work), options))
    except NodesLack as lack:
        raise TasksCannotRead(str(lack)) from None
    raise_any([each.value.failure for each in reads.values() if each.value.failure])
    counts, headings = Counter[str](), dict[int, Headings]()
    bad = {share[slot]: found for share, each in reads.items() for slot, found in each.value.bad.items()}
    for share, each in reads.items():
        counts.update(each.value.counts)
        headings |= {share[slot]: Headings.of(found) for slot, found in each.value.headings.items()}
    rows = [each.files[ROWS] for each in reads.values()]
    sources = [Source(part.path, part.size or 0, part.size or 0) for part in rows]
    rejected = [replace(each.files[REJECTED], subfolder=REJECTED) for each in reads.values()]
    again = replace(work, input=rows[0].storage, files=sources)
    return Cleaned(again, counts, rejected, headings, bad, tuple(calls.applications))


def _clean(order: LoadOptions, work: Work, out: Path) -> _Read:
    """On a node."""
    from floodmark.jobs.load import LoadJob

    try:
        cleaned = LoadJob(structs.asdict(order), work.scratch).cleaned(work)
    except FloodmarkError as error:
        return _Read(failure=Failure.of(error))
    for name in (ROWS, REJECTED):
        shutil.move(work.scratch / name, out / name)
    headings = {slot: each.listed() for slot, each in cleaned.headings.items()}
    return _Read(cleaned.counts, headings, {slot: dict(each) for slot, each in cleaned.bad.items()})
