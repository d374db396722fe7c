"""The `interactions` job: daily counts for each pair, by the scripts in `streaming/`."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from floodmark.engines.base import Engine, Outcome, StreamingJob, Work
from floodmark.jobs.bad_lines import verdict_of
from floodmark.jobs.base import Growth, Job, Measuring, fingerprint_of, named
from floodmark.jobs.bundled import script_command, script_files
from floodmark.jobs.interactions.options import read_options
from floodmark.jobs.interactions.steps import Months
from floodmark.jobs.interactions.totals import REDUCE, REDUCER, MonthTotals
from floodmark.jobs.range_packs import mapper_environment
from floodmark.jobs.results import PageOptions, Results
from floodmark.sources.verdict import Verdict
from floodmark_streaming.interactions.options import Options, flags
from floodmark_streaming.interactions.reasons import REMEDIES

if TYPE_CHECKING:
    from floodmark.jobs.tables import Snapshot, Table
    from floodmark_streaming.table.reader import Sample

_MAPPER = "interactions_mapper.py"


class InteractionsResults(Results):
    rejects_counter = "bad lines"
    assets = Path(__file__).with_name("assets")

    def __init__(self, undirected: bool = False) -> None:
        self._undirected = undirected

    def tables(self) -> Sequence["Table"]:
        from floodmark.jobs.interactions import tables

        return tables.INTERACTIONS, tables.WIDE

    def figures(self, snapshot: "Snapshot", options: PageOptions) -> object:
        from floodmark.jobs.interactions.figures import summarise

        return summarise(snapshot.result_files(), options, self._undirected)


class InteractionsJob(Job):
    growth = Growth(ranges=True)
    totals = MonthTotals(Months(REDUCE), script_files(REDUCER))
    measuring = Measuring.IN_THE_JOB
    results = InteractionsResults()
    scripts = (_MAPPER, REDUCER)

    def __init__(self, options: Mapping[str, object], base: Path) -> None:
        self._options = read_options(options)
        arguments = flags(self._options)
        self.fingerprint = fingerprint_of(["interactions", arguments])
        self.encoding = self._options.encoding
        self.timezone = self._options.timezone
        self.results = InteractionsResults(self._options.undirected)
        self._mapper = script_command(_MAPPER, arguments)

    def parts(self) -> Mapping[str, object]:
        return named("the option", self._options._asdict())

    def examine(self, head: bytes, whole: bool) -> Verdict:
        return verdict_of(_examine()(head, whole, self._options), whole, REMEDIES)

    def remedy(self, reason: str) -> str:
        return REMEDIES[reason]

    def run(self, engine: Engine, work: Work) -> Outcome:
        ship = script_files(*self.scripts)
        environment = mapper_environment(work)
        job = StreamingJob(
            self._mapper,
            REDUCE,
            ship,
            environment,
            encoding=self.encoding,
            framed=True,
            scales=True,
        )
        return engine.streaming(job, work)


@cache
def _examine() -> Callable[[bytes, bool, Options], "Sample"]:
    """Imported on first use, because the mapper compiles many patterns that an idle run does not need."""
    from floodmark_streaming.interactions.tally import examine

    return examine
