"""A job made of the user's own mapper, reducer and merge commands."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from floodmark.common.findings import Finding
from floodmark.engines.base import Engine, Outcome, Work
from floodmark.jobs.base import Growth, Job, Measuring
from floodmark.jobs.scripts import ways
from floodmark.jobs.scripts.script import Script, ScriptResults
from floodmark.jobs.scripts.separators import rejoined
from floodmark.jobs.scripts.spec import IDENTITY_REDUCER
from floodmark.jobs.scripts.ways import ScriptWay, require_shape, was_per_batch
from floodmark.log.records import Summary
from floodmark.sources.verdict import Verdict, as_text

_MOST_REASONS = 50


@dataclass(frozen=True)
class _Mode:
    """What the output or a trial decides about how a script runs."""

    is_first: bool = False
    began_per_batch: bool = False
    """The output has files for each batch and records no way, so it goes on as it began."""
    is_trial: bool = False


class _ScriptInMode(Job):
    results = ScriptResults()

    def __init__(self, script: Script, mode: _Mode) -> None:
        self._script, self._mode = script, mode
        self._way = ScriptWay.ALONE if mode.began_per_batch else script.way
        self._halves = None if mode.began_per_batch or mode.is_trial else script.halves
        self.totals = self._halves.totals if self._halves else script.merged
        self.state = "" if mode.began_per_batch else self._way.value or script.shape
        self.fingerprint, self.encoding, self.results = script.fingerprint, script.encoding, script.results
        self.measuring = Measuring.NEVER if script.needs_hadoop else Measuring.IN_THE_JOB
        self.has_own_merge = self._way is ScriptWay.MERGED
        adds_up = script.job.pack and (self._way is not ScriptWay.ALONE or script.job.reducer is None)
        self.growth = Growth(adds_up if script.split is None else script.split)

    def for_output(self, summary: Summary) -> "_ScriptInMode":
        script = self._script
        began_per_batch = bool(script.halves) and script.spec.per_batch is None and was_per_batch(summary)
        return _ScriptInMode(script, _Mode(not summary.job_state, began_per_batch, self._mode.is_trial))

    def resume(self, summary: Summary, batch: int = 0, *, afresh: bool = False) -> Job:
        job = self.for_output(summary)
        if batch and not afresh:
            require_shape(job._way.value or job.state, summary)
        return job

    def parts(self) -> Mapping[str, object]:
        return self._script.parts

    def effect_of_change(self) -> str:
        if self._way is ScriptWay.REDUCED:
            return "The reducer then gets the earlier lines as the earlier mapper and combiner wrote them."
        return super().effect_of_change()

    def for_trial(self) -> Job:
        return _ScriptInMode(self._script, dataclasses.replace(self._mode, is_trial=True))

    def describe(self) -> list[str]:
        script = self._script
        if script.halves and self._way is ScriptWay.REDUCED:
            return ways.of_reduced(combines=bool(script.halves.combiner), is_first=self._mode.is_first)
        if self._way is ScriptWay.MERGED:
            return ways.of_merged(partitioned=bool(script.shape))
        reduces = script.spec.reducer not in (None, IDENTITY_REDUCER)
        return ways.of_alone(asked=bool(script.spec.per_batch)) if reduces else []

    def examine(self, head: bytes, whole: bool) -> Verdict:
        return dataclasses.replace(as_text(head, whole), splittable=self._script.split is not False)

    def check(self, engine: Engine) -> Iterable[Finding]:
        from floodmark.jobs.scripts.checks import program_findings

        return [*engine.check(pig=False), *program_findings(self._script.commands, self._script.job, engine)]

    def remedy(self, reason: str) -> str:
        return "The job's own script gave this reason."

    def run(self, engine: Engine, work: Work) -> Outcome:
        if self._halves:
            outcome = self._halves.map(engine, work)
            parts = outcome.parts
        else:
            outcome = engine.streaming(self._script.job, work)
            parts = rejoined(outcome.parts, self._script.rejoins, engine, work)
        counters = outcome.counters
        if reasons := _reasons(outcome):
            counters = counters | {self.results.rejects_counter: reasons}
        warnings = []
        if work.files and all(map(ways.is_empty, parts)):
            more = f" and {len(work.files) - 1:,} more" if len(work.files) > 1 else ""
            warnings.append(ways.wrote_nothing(f"the job read {work.files[0].path}{more}", outcome))
        return dataclasses.replace(outcome, parts=parts, counters=counters, warnings=warnings)


class ScriptJob(_ScriptInMode):
    def __init__(
        self,
        spec: Mapping[str, object],
        options: Mapping[str, object],
        base: Path,
        hadoop_properties: Mapping[str, str] = {},
    ) -> None:
        """Relative paths start at `base`."""
        super().__init__(Script(spec, options, base, hadoop_properties), _Mode())


def _reasons(outcome: Outcome) -> dict[str, int]:
    reasons = Counter[str]()
    for reject in outcome.rejects:
        known = reject.reason in reasons or len(reasons) < _MOST_REASONS
        reasons[reject.reason if known else "other reasons"] += 1
    return dict(reasons)
