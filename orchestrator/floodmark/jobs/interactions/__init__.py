"""The `interactions` job: daily counts for each pair, by the scripts in `streaming/`."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path

from floodmark.engines.base import Engine, Outcome, StreamingJob, Work
from floodmark.findings import Finding
from floodmark.input.verdict import Verdict
from floodmark.jobs.bad_lines import verdict_of
from floodmark.jobs.base import Growth, fingerprint_of
from floodmark.jobs.bundled import script_command, script_files
from floodmark.jobs.interactions.options import read_options
from floodmark.jobs.interactions.results import InteractionsResults
from floodmark.jobs.interactions.totals import REDUCE, REDUCER, MonthTotals
from floodmark.jobs.range_packs import mapper_environment
from floodmark_streaming.interactions.options import Options, flags
from floodmark_streaming.interactions.reasons import REMEDIES
from floodmark_streaming.table.reader import Sample

_MAPPER = "interactions_mapper.py"


class InteractionsJob:
    growth = Growth(ranges=True)
    totals = MonthTotals()
    results = InteractionsResults()
    scripts = (_MAPPER, REDUCER)

    def __init__(self, options: Mapping[str, object], base: Path) -> None:
        self._options = read_options(options)
        arguments = flags(self._options)
        self.fingerprint = fingerprint_of(["interactions", arguments])
        self.encoding = self._options.encoding
        self._mapper = script_command(_MAPPER, arguments)

    def examine(self, head: bytes, whole: bool) -> Verdict:
        return verdict_of(_examine()(head, whole, self._options), whole, REMEDIES)

    def remedy(self, reason: str) -> str:
        return REMEDIES[reason]

    def run(self, engine: Engine, work: Work) -> Outcome:
        ship = script_files(*self.scripts)
        environment = mapper_environment(work)
        return engine.streaming(
            StreamingJob(self._mapper, REDUCE, ship, environment, encoding=self.encoding, framed=True), work
        )

    def check(self, engine: Engine) -> Iterable[Finding]:
        return engine.check(pig=False)


@cache
def _examine() -> Callable[[bytes, bool, Options], Sample]:
    """Imported on first use, because the mapper compiles many patterns that an idle run does not need."""
    from floodmark_streaming.interactions.tally import examine

    return examine
