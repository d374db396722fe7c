"""Let several tasks share a large file that holds no quote, since only a quoted field can span lines."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from floodmark.engines.base import Engine, Outcome, Source, StreamingJob, Work
from floodmark.sources.compression import content_blocks
from floodmark.sources.digests import Mark
from floodmark_streaming.table.schema import Layout

_WORTH_A_SPLIT = 1 << 20


def run_with_splits(engine: Engine, job: StreamingJob, work: Work) -> Outcome:
    """A gap is taken to hold no quote if the file's ends do not. If one does, the job runs again."""
    sources = [replace(each, splittable=True) if _may_split(each, work) else each for each in work.files]
    assumed = {each.path for each, given in zip(sources, work.files, strict=True) if each is not given}
    quoted = set[str]()

    def learn(path: str, pieces: Collection[Sequence[Mark]]) -> None:
        assert work.learn
        work.learn(path, pieces)
        if path in assumed and any(marks[0].quotes != marks[-1].quotes for marks in pieces):
            quoted.add(path)

    outcome = engine.streaming(job, replace(work, files=sources, learn=work.learn and learn))
    if not quoted:
        return outcome
    sources = [replace(each, splittable=False) if each.path in quoted else each for each in sources]
    again = engine.streaming(job, replace(work, files=sources))
    return replace(again, applications=[*outcome.applications, *again.applications])


def _may_split(source: Source, work: Work) -> bool:
    if source.splittable or source.span < _WORTH_A_SPLIT or not source.plain:
        return False
    # Only a task that has the start of a file knows its titles, and a cut could fall among them.
    if not source.layout or Layout.loads(source.layout).skip:
        return False
    if source.gap:
        return not source.gap.has_quotes
    # Scanning the whole file costs far less than classifying all of it on one core.
    for block in content_blocks(work.input, source.path, source.size, source.start):
        work.check_deadline()
        if b'"' in block:
            return False
    return True
