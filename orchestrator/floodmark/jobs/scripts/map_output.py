"""Keep what a job's mapper wrote, and run its reducer over all of that."""

import codecs
import dataclasses
import re
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from floodmark.engines import properties as names
from floodmark.engines.base import Engine, Outcome, Part, Source, StreamingJob, Work
from floodmark.engines.local import LocalEngine, shuffle
from floodmark.engines.local.keys import Keys, RankedKeys, keys_of
from floodmark.engines.local.tasks import Tasks
from floodmark.errors import JobFailed, SettingsError
from floodmark.jobs.base import TotalsPipelines
from floodmark.jobs.on_nodes import MERGE_SORTED, SORT, own_files
from floodmark.jobs.scripts.separators import rejoined, rejoins_of
from floodmark.jobs.scripts.spec import AGGREGATE
from floodmark.jobs.scripts.totals import ScriptTotals
from floodmark.storage.blocks import file_blocks, stored_blocks, stored_range
from floodmark.storage.local import LocalStorage

MOST_REDUCED_HERE = 64 << 20
"""This machine reduces so many bytes in about the time that a job on YARN takes to start and end."""

_FOR_THE_INPUT = re.compile(
    r"stream\.(map\.input|recordreader)|textinputformat\.|key\.value\.separator|.*line\.?(recordreader|input)"
)
_BETWEEN_THE_STEPS = re.compile(r"stream\.(map\.output|reduce\.input|io\.)")


@dataclass(frozen=True)
class MapOutput(ScriptTotals):
    """A partial result and a total are lines as a mapper writes them, sorted. `command` is any combiner."""

    keys: Keys = field(default_factory=Keys)
    failures: list[str] = field(default_factory=list)
    """Why the combiner could not be used."""

    @property
    def pipelines(self) -> TotalsPipelines:
        if self.command:
            return dataclasses.replace(super().pipelines, render="true")
        split = ['cat "$@"', SORT, 'cat >"$OUT/partials/total"']
        return TotalsPipelines(split, [MERGE_SORTED], "true", own_files())

    def merge(self, partials: Sequence[Path], total: Path, deadline: float | None) -> None:
        if self.command:
            super().merge(partials, total, deadline)
        else:
            shuffle.merge_sorted(partials, "cat", total, deadline=deadline)

    def render(self, partition: str, total: Path, folder: Path) -> None:
        """Nothing is written, since the results are what `Steps.reduce` makes of the total."""

    def _add_up(self, blocks: Iterable[bytes], total: Path, deadline: float | None) -> None:
        with shuffle.workspace(total.parent, deadline) as (group, folder):
            if self.command:
                mapped, records = folder / "mapped", folder / "records"
                shuffle.write(blocks, mapped)
                shuffle.sort_lines(group, self.keys.records(file_blocks(mapped)), records, folder)
                tasks = Tasks(group, folder, self.ship, self.environment)
                combined = shuffle.reduced(tasks, [records], self.command, {}, "combiner", self.keys)
                try:
                    shuffle.write(combined, kept := folder / "combined")
                except JobFailed as error:
                    # A combiner may run any number of times, so one that works only on the nodes is left out.
                    self.failures.append(str(error))
                    kept = mapped
                blocks = file_blocks(kept)
            shuffle.sort_lines(group, blocks, total, folder)


class Steps:
    """A Streaming job, cut in two between its mapper and its reducer."""

    def __init__(self, job: StreamingJob, *, identity: bool) -> None:
        keys = _combining_keys(job)
        combiner = shlex.join([AGGREGATE, "--combine"]) if job.aggregates else job.combiner
        environment = names.variables({names.REDUCES: str(job.reducers)}) | dict(job.environment)
        command = (keys and combiner) or ""
        self.totals = MapOutput(
            command, job.ship, names.variables(job.properties) | environment, keys=keys or Keys()
        )
        is_ranked = isinstance(keys, RankedKeys)
        self.pipelines = None if command and is_ranked else self.totals.pipelines
        # Only with the usual keys does a line come out of a shuffle as a mapper might have written it.
        shuffles = bool(command and job.combiner and not is_ranked)
        self._map = dataclasses.replace(
            job,
            combiner=job.combiner if shuffles else None,
            reducer="cat" if shuffles else None,
            aggregates=False,
            environment=environment,
        )
        self._reduce = dataclasses.replace(
            job,
            mapper="cat",
            combiner=None if command else job.combiner,
            encoding="utf-8",
            pack=True,
            properties={key: value for key, value in job.properties.items() if not _FOR_THE_INPUT.match(key)},
        )
        self._rejoins = rejoins_of(self._reduce, identity=identity)

    def map(self, engine: Engine, work: Work) -> Outcome:
        for name, value in self._map.properties.items():
            if _BETWEEN_THE_STEPS.match(name) and names.needs_hadoop(name, value):
                raise SettingsError(
                    f"With {name}={value} the mapper's output is not lines, so floodmark cannot keep it. "
                    "Give `merge`, or set `per_batch = true`."
                )
        return engine.streaming(self._map, work)

    def reduce(self, engine: Engine, work: Work, total: Part) -> Outcome:
        """The parts are in the order of their reducers."""
        if not total.size:
            return Outcome([])
        if not work.is_for_chores([total]):
            total = _with_its_first_bytes(total, work.scratch)
        assert total.size
        source = Source(total.path, total.size, total.size)
        work = dataclasses.replace(work, input=total.storage, files=[source])
        if not engine.is_local and total.size <= min(MOST_REDUCED_HERE, work.max_copy or MOST_REDUCED_HERE):
            # The reducer may need a program or a property that only the cluster has.
            with suppress(JobFailed, SettingsError):
                return self._reduced(LocalEngine(1), work)
        return self._reduced(engine, work)

    def _reduced(self, engine: Engine, work: Work) -> Outcome:
        outcome = engine.streaming(self._reduce, work)
        return dataclasses.replace(outcome, parts=rejoined(outcome.parts, self._rejoins, engine, work))


def _combining_keys(job: StreamingJob) -> Keys | None:
    """None unless a combiner's lines are cut as a mapper's are, in a way that this machine can copy."""
    if names.map_fields(job.properties) != names.reduce_fields(job.properties):
        return None
    try:
        return keys_of(job.properties, aggregates=job.aggregates)
    except SettingsError:
        return None


def _with_its_first_bytes(total: Part, scratch: Path) -> Part:
    """An engine drops a BOM at the start of its input, so a key that starts with one needs another."""
    bom = codecs.BOM_UTF8
    assert total.size
    if b"".join(stored_range(total.storage, total.path, 0, min(len(bom), total.size))) != bom:
        return total
    shuffle.write(chain([bom], stored_blocks(total.storage, total.path)), scratch / "total")
    return Part(LocalStorage(scratch), "total", size=total.size + len(bom))
