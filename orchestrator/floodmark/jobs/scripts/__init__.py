"""A job made of the user's own mapper, reducer and merge commands."""

import codecs
import copy
import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from floodmark.engines import properties as names
from floodmark.engines.base import Engine, Outcome, Part, StreamingJob, Work
from floodmark.errors import SettingsError
from floodmark.findings import Finding
from floodmark.input.verdict import Verdict, as_text
from floodmark.jobs.base import Growth, Job, Measuring, files_in, fingerprint_of
from floodmark.jobs.results import DeclaredResults
from floodmark.jobs.scripts import ways
from floodmark.jobs.scripts.commands import Shipment
from floodmark.jobs.scripts.map_output import Steps
from floodmark.jobs.scripts.separators import rejoined, rejoins_of
from floodmark.jobs.scripts.spec import AGGREGATE, IDENTITY_REDUCER, Spec, is_hadoops, read_spec
from floodmark.jobs.scripts.totals import ScriptTotals, partitioning_of
from floodmark.jobs.scripts.ways import Way, require_shape, was_per_batch
from floodmark.records import Summary
from floodmark.storage.blocks import BLOCK
from floodmark.storage.local import LocalStorage

_MOST_REASONS = 50


class ScriptResults(DeclaredResults):
    rejects_counter = "rejected lines"


class ScriptJob(Job):
    totals: ScriptTotals | None
    results = ScriptResults()

    def __init__(
        self,
        spec: Mapping[str, object],
        options: Mapping[str, object],
        base: Path,
        hadoop_properties: Mapping[str, str] = {},
    ) -> None:
        """Relative paths start at `base`."""
        checked = read_spec(spec, base)
        self.encoding = codecs.lookup(checked.encoding).name
        aggregates = is_hadoops(checked.reducer, AGGREGATE, base)
        identity = checked.reducer == IDENTITY_REDUCER
        properties = names.current(hadoop_properties) | checked.properties
        properties.pop(names.REDUCES, None)
        lenient = properties.pop(names.EXIT_IS_FAILURE, "").strip().lower() == "false"
        shipment = Shipment(base, checked.files, checked.archives)
        partitioning = partitioning_of(
            checked.partition_by,
            checked.buckets,
            checked.merge is not None,
            checked.columns,
            names.separator(properties, names.KEY_SEPARATOR),
        )
        self.state = partitioning.shape if partitioning else ""

        def runnable(role: str, command: str | None) -> str | None:
            if command is None or (role == "reducer" and (aggregates or identity)):
                return "cat" if command == IDENTITY_REDUCER else command
            command = shipment.add_command(role, command)
            return f"( {command}\n) || true" if lenient and role != "merge" else command

        mapper, reducer, merge, combiner = (
            runnable(role, getattr(checked, role)) for role in ("mapper", "reducer", "merge", "combiner")
        )
        assert mapper
        ship, variables = shipment.shipped(), _variables(options) | checked.environment
        try:
            pack = not _asks_for_its_file(mapper, shipment.files) if checked.pack is None else checked.pack
            definition = [mapper, reducer, merge, variables, checked.reducers, pack, self.encoding]
            later = [*_later_keys(checked, combiner, identity), *filter(None, [self.state])]
            self.fingerprint = fingerprint_of([*definition, *later], shipment.files | shipment.archives)
        except OSError as error:
            raise SettingsError(f"job: cannot read {error.filename}: {error.strerror}.") from error
        # Python would otherwise read stdin by the locale, which differs between a terminal, cron and YARN.
        environment = {"PYTHONUTF8": "1", **variables}
        for_merge = names.variables(properties) | environment
        self.totals = None if merge is None else ScriptTotals(merge, ship, for_merge, partitioning)
        self.pipelines = self.totals.pipelines if self.totals and checked.merge_on_cluster else None
        # A property such as another record delimiter takes effect only where Hadoop reads the input.
        if not any(names.needs_hadoop(*each) for each in properties.items()):
            self.measuring = Measuring.IN_THE_JOB
        self.has_own_merge = merge is not None
        self._spec, self._is_first = checked, False
        stand_in = {AGGREGATE: Path(__file__).with_name("aggregate.py")} if aggregates else {}
        self._job = StreamingJob(
            mapper,
            reducer,
            ship | stand_in,
            environment,
            checked.reducers,
            self.encoding,
            pack=pack,
            combiner=combiner,
            aggregates=aggregates,
            properties=properties,
        )
        self._rejoins = rejoins_of(self._job, identity=identity)
        self.results = ScriptResults(checked.columns, self._rejoins[-1].fields.keys if self._rejoins else 0)
        self._commands = {
            "mapper": mapper,
            "combiner": combiner,
            "reducer": None if aggregates else reducer,
            "merge": merge,
        }
        is_alone = reducer is None or (identity if checked.per_batch is None else checked.per_batch)
        self._take(Way.MERGED if merge is not None else Way.ALONE if is_alone else Way.REDUCED)

    def _take(self, way: Way) -> None:
        self._way, self._steps, self.final, split = way, None, None, self._spec.split
        adds_up = self._job.pack and (way is not Way.ALONE or self._job.reducer is None)
        self.growth = Growth(adds_up if split is None else split)
        if way is not Way.MERGED:
            self.state, self.totals, self.pipelines = way.value, None, None
        if way is Way.REDUCED:
            self._steps = Steps(self._job, identity=self._spec.reducer == IDENTITY_REDUCER)
            self.totals, self.pipelines, self.final = self._steps.totals, self._steps.pipelines, self._reduce

    def for_output(self, summary: Summary) -> "ScriptJob":
        job = copy.copy(self)
        job._is_first = not summary.job_state
        if self._steps and self._spec.per_batch is None and was_per_batch(summary):
            job._take(Way.ALONE)
            job.state = ""
        return job

    def resume(self, summary: Summary, batch: int = 0, *, afresh: bool = False) -> "ScriptJob":
        job = self.for_output(summary)
        if batch and not afresh:
            require_shape(job._way.value or job.state, summary)
        return job

    def for_trial(self) -> "ScriptJob":
        job = copy.copy(self)
        if self._steps:
            job.totals = job.pipelines = job.final = None
        return job

    def describe(self) -> list[str]:
        if self._steps:
            return ways.of_reduced(combines=bool(self._steps.totals.command), is_first=self._is_first)
        if self._way is Way.MERGED:
            return ways.of_merged(partitioned=bool(self.state))
        reduces = self._spec.reducer not in (None, IDENTITY_REDUCER)
        return ways.of_alone(asked=bool(self._spec.per_batch)) if reduces else []

    def examine(self, head: bytes, whole: bool) -> Verdict:
        return dataclasses.replace(as_text(head, whole), splittable=self._spec.split is not False)

    def check(self, engine: Engine) -> Iterable[Finding]:
        from floodmark.jobs.scripts.checks import program_findings

        return [*engine.check(pig=False), *program_findings(self._commands, self._job, engine)]

    def remedy(self, reason: str) -> str:
        return "The job's own script gave this reason."

    def run(self, engine: Engine, work: Work) -> Outcome:
        if self._steps and self.final:
            outcome = self._steps.map(engine, work)
            parts = outcome.parts
        else:
            outcome = engine.streaming(self._job, work)
            parts = rejoined(outcome.parts, self._rejoins, engine, work)
        counters = outcome.counters
        if reasons := _reasons(outcome):
            counters = counters | {self.results.rejects_counter: reasons}
        warnings = []
        if work.files and all(map(_is_empty, parts)):
            more = f" and {len(work.files) - 1:,} more" if len(work.files) > 1 else ""
            warnings.append(_wrote_nothing(f"the job read {work.files[0].path}{more}", outcome))
        if self.totals and not (self.pipelines and work.is_for_chores(parts)):
            parts = [self.totals.partial(parts, work.scratch, work.deadline)]
        if self._steps and (failures := self._steps.totals.failures) and not self._job.aggregates:
            warnings.append(f"the mapper's output is kept without combining it further. {failures[-1]}")
            failures.clear()
        return dataclasses.replace(outcome, parts=parts, counters=counters, warnings=warnings)

    def _reduce(self, engine: Engine, work: Work, total: Path | Part) -> Outcome:
        assert self._steps
        if isinstance(total, Path):
            total = Part(LocalStorage(total.parent), total.name, size=total.stat().st_size)
        outcome = self._steps.reduce(engine, work, total)
        if total.size and all(map(_is_empty, outcome.parts)):
            warning = _wrote_nothing("the job's reducer read the output of its mapper", outcome)
            return dataclasses.replace(outcome, warnings=[warning])
        return outcome


def _later_keys(spec: Spec, combiner: str | None, identity: bool) -> list[object]:
    """They enter the fingerprint only where they are used, so that an earlier release's stays valid."""
    properties = {name: value for name, value in spec.properties.items() if not names.only_tunes(name, value)}
    keys = [combiner, identity, properties, bool(spec.archives)]
    return [keys] if any(keys) else []


def _reasons(outcome: Outcome) -> dict[str, int]:
    reasons = Counter[str]()
    for reject in outcome.rejects:
        known = reject.reason in reasons or len(reasons) < _MOST_REASONS
        reasons[reject.reason if known else "other reasons"] += 1
    return dict(reasons)


def _is_empty(part: Part) -> bool:
    info = part.storage.stat(part.path)
    return not (info and info.size)


def _wrote_nothing(what_ran: str, outcome: Outcome) -> str:
    last = " | ".join(filter(None, map(str.strip, outcome.stderr().splitlines()[-5:])))
    said = f"Its stderr ends with: {last}" if last else "Its stderr is empty too"
    return f"{what_ran}, and wrote nothing. If a script needs other files, name them in `files`. {said}"


def _variables(options: Mapping[str, object]) -> dict[str, str]:
    variables: dict[str, str] = {}
    for key, value in options.items():
        name = f"FLOODMARK_OPTION_{re.sub('[^A-Za-z0-9]', '_', key).upper()}"
        plain = msgspec.to_builtins(value)
        text = plain if isinstance(plain, str) else msgspec.json.encode(plain, order="sorted").decode()
        if name in variables:
            raise SettingsError(f"options: {key!r} and another option would both be {name}. Rename one.")
        if "\0" in text or len(text) > 30_000:
            raise SettingsError(
                f"options: {key!r} does not fit in an environment variable, which takes up to 30,000 "
                "characters and no NUL. Put it in a file, and name that in `files`."
            )
        variables[name] = text
    return variables


def _asks_for_its_file(mapper: str, ship: Mapping[str, Path]) -> bool:
    """In a mapper that gets several files, `map_input_file` would be wrong for all but the first."""
    if "map_input_file" in mapper:
        return True
    for top in ship.values():
        for file in files_in(top):
            with file.open("rb") as stream:
                if b"map_input_file" in stream.read(BLOCK):
                    return True
    return False
