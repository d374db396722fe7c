"""Keep what a job's mapper wrote, and run its reducer over all of that."""

import dataclasses
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from floodmark.common import logs
from floodmark.common.errors import JobFailed, SettingsError
from floodmark.engines import properties as names
from floodmark.engines.base import Engine, Outcome, Part, StreamingJob, Work
from floodmark.engines.local import LocalEngine, shuffle
from floodmark.engines.local.keys import Keys, RankedKeys, keys_of
from floodmark.jobs.all_lines import as_part, reading
from floodmark.jobs.base import Final, Total
from floodmark.jobs.local_shell import LocalShell
from floodmark.jobs.scripts.separators import rejoined, rejoins_of
from floodmark.jobs.scripts.silence import is_empty, wrote_nothing
from floodmark.jobs.scripts.spec import AGGREGATE
from floodmark.jobs.scripts.steps import MapOutputSteps
from floodmark.jobs.text_totals import TextTotals
from floodmark.storage.blocks import file_blocks
from floodmark_tasks.records import Rejoin
from floodmark_tasks.steps import save

MOST_REDUCED_HERE = 64 << 20
"""This machine reduces so many bytes in about the time that a job on YARN takes to start and end."""

_FOR_THE_INPUT = re.compile(
    r"stream\.(map\.input|recordreader)|textinputformat\.|key\.value\.separator|.*line\.?(recordreader|input)"
)
_BETWEEN_THE_STEPS = re.compile(r"stream\.(map\.output|reduce\.input|io\.)")


@dataclass(frozen=True, kw_only=True)
class MapOutput(TextTotals):
    """Its `final` has an engine run the reducer on the mapper's lines."""

    reducer: StreamingJob
    rejoins: Sequence[Rejoin]
    keys: Keys
    failures: list[str] = field(default_factory=list)
    """Why the combiner could not be used."""
    has_own_final = True

    def final(self, total: Total, engine: Engine, work: Work) -> Final:
        file = as_part(total)
        if not file.size:
            return Final({})
        with logs.stage("reducing"):
            outcome = self._reduce(engine, work, file)
        warnings = list(outcome.warnings)
        if all(map(is_empty, outcome.parts)):
            warnings = [wrote_nothing("the job's reducer read the output of its mapper", outcome)]
        if self.failures and not self.reducer.aggregates:
            warnings.append(f"the mapper's output is kept without combining it further. {self.failures[-1]}")
        self.failures.clear()
        files = {f"part-{number:05d}": part for number, part in enumerate(outcome.parts)}
        return Final(files, dataclasses.replace(outcome, warnings=warnings))

    def _reduce(self, engine: Engine, work: Work, total: Part) -> Outcome:
        """The parts are in the order of their reducers."""
        work = reading(total, work)
        assert total.size
        if not engine.is_local and total.size <= min(MOST_REDUCED_HERE, work.max_copy or MOST_REDUCED_HERE):
            # The reducer may need a program or a property that only the cluster has.
            with suppress(JobFailed, SettingsError):
                return self._reduced(LocalEngine(1), work)
        return self._reduced(engine, work)

    def _reduced(self, engine: Engine, work: Work) -> Outcome:
        outcome = engine.streaming(self.reducer, work)
        return dataclasses.replace(outcome, parts=rejoined(outcome.parts, self.rejoins, engine, work))

    def _new_shell(self, folder: Path, deadline: float | None) -> LocalShell:
        return _CombiningShell(self, folder, deadline)


class _CombiningShell(LocalShell):
    def __init__(self, totals: MapOutput, parent: Path, deadline: float | None) -> None:
        super().__init__(totals.ship, totals.environment, parent, deadline)
        self._keys, self._failures = totals.keys, totals.failures

    def shuffled(self, blocks: Iterable[bytes], command: str) -> Iterator[bytes]:
        mapped = save(blocks, self.new_file())
        self.sort(self._keys.records(file_blocks(mapped)), records := self.new_file())
        combined = shuffle.reduced(self._tasks, [records], command, {}, "combiner", self._keys)
        try:
            return file_blocks(save(combined, self.new_file()))
        except JobFailed as error:
            # A combiner may run any number of times, so one that works only on the nodes is left out.
            self._failures.append(str(error))
            return file_blocks(mapped)


class Halves:
    """A Streaming job, cut in two between its mapper and its reducer."""

    def __init__(self, job: StreamingJob, *, identity: bool) -> None:
        keys = _combining_keys(job)
        combiner = shlex.join([AGGREGATE, "--combine"]) if job.aggregates else job.combiner
        environment = names.variables({names.REDUCES: str(job.reducers)}) | dict(job.environment)
        self.combiner = command = (keys and combiner) or ""
        is_ranked = isinstance(keys, RankedKeys)
        # Only with the usual keys does a line come out of a shuffle as a mapper might have written it.
        shuffles = bool(command and job.combiner and not is_ranked)
        self._map = dataclasses.replace(
            job,
            combiner=job.combiner if shuffles else None,
            reducer="cat" if shuffles else None,
            aggregates=False,
            environment=environment,
        )
        reducer = dataclasses.replace(
            job,
            mapper="cat",
            combiner=None if command else job.combiner,
            encoding="utf-8",
            pack=True,
            properties={key: value for key, value in job.properties.items() if not _FOR_THE_INPUT.match(key)},
        )
        self.totals = MapOutput(
            MapOutputSteps(command),
            job.ship if command else {},
            names.variables(job.properties) | environment,
            on_cluster=not is_ranked,
            reducer=reducer,
            rejoins=rejoins_of(reducer, identity=identity),
            keys=keys or Keys(),
        )

    def map(self, engine: Engine, work: Work) -> Outcome:
        for name, value in self._map.properties.items():
            if _BETWEEN_THE_STEPS.match(name) and names.needs_hadoop(name, value):
                raise SettingsError(
                    f"With {name}={value} the mapper's output is not lines, so floodmark cannot keep it. "
                    "Give `merge`, or set `per_batch = true`."
                )
        return engine.streaming(self._map, work)


def _combining_keys(job: StreamingJob) -> Keys | None:
    """None unless a combiner's lines are cut as a mapper's are, in a way that this machine can copy."""
    if names.map_fields(job.properties) != names.reduce_fields(job.properties):
        return None
    try:
        return keys_of(job.properties, aggregates=job.aggregates)
    except SettingsError:
        return None
