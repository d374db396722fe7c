"""A job made of the user's own mapper, reducer and merge commands."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from floodmark.common.findings import Finding
from floodmark.engines.base import Engine, Outcome, Work
from floodmark.jobs.base import Growth, Measuring, Totals
from floodmark.jobs.scripts.script import Script, ScriptResults
from floodmark.jobs.scripts.separators import rejoined
from floodmark.jobs.scripts.silence import is_empty, wrote_nothing
from floodmark.jobs.scripts.spec import IDENTITY_REDUCER
from floodmark.jobs.ways import OwnJob, ScriptWay
from floodmark.sources.verdict import Verdict, as_text

_MOST_REASONS = 50


class ScriptJob(OwnJob):
    results = ScriptResults()

    def __init__(
        self,
        spec: Mapping[str, object],
        options: Mapping[str, object],
        base: Path,
        hadoop_properties: Mapping[str, str] = {},
    ) -> None:
        """Relative paths start at `base`."""
        self._script = script = Script(spec, options, base, hadoop_properties)
        self.fingerprint, self.encoding, self.results = script.fingerprint, script.encoding, script.results
        self.measuring = Measuring.NEVER if script.needs_hadoop else Measuring.IN_THE_JOB
        self.per_batch, self.shape = script.spec.per_batch, script.shape
        self.take(script.way)

    def take(self, way: ScriptWay) -> None:
        super().take(way)
        script = self._script
        adds_up = script.job.pack and (way is not ScriptWay.ALONE or script.job.reducer is None)
        self.growth = Growth(adds_up if script.split is None else script.split)

    def totals_for(self, way: ScriptWay) -> Totals | None:
        halves = self._script.halves
        return halves.totals if halves and way is ScriptWay.REDUCED else self._script.merged

    def parts(self) -> Mapping[str, object]:
        return self._script.parts

    def effect_of_change(self) -> str:
        if self.way is ScriptWay.REDUCED:
            return "The reducer then gets the earlier lines as the earlier mapper and combiner wrote them."
        return super().effect_of_change()

    def describe(self) -> list[str]:
        script = self._script
        if script.halves and self.way is ScriptWay.REDUCED:
            how = "The mapper's output is {} and each batch runs the reducer over all of it."
            if script.halves.combiner:
                return self.of_reduced(how.format("kept, combined,"))
            return self.of_reduced(f"{how.format('kept,')} A `combiner` would make it as small as its keys.")
        if self.way is ScriptWay.MERGED:
            return self.of_merged()
        return [] if script.spec.reducer in (None, IDENTITY_REDUCER) else self.of_alone("reducer")

    def examine(self, head: bytes, whole: bool) -> Verdict:
        return dataclasses.replace(as_text(head, whole), splittable=self._script.split is not False)

    def check(self, engine: Engine) -> Iterable[Finding]:
        from floodmark.jobs.scripts.checks import program_findings

        return [*engine.check(pig=False), *program_findings(self._script.commands, self._script.job, engine)]

    def remedy(self, reason: str) -> str:
        return "The job's own script gave this reason."

    def run(self, engine: Engine, work: Work) -> Outcome:
        if self._script.halves and self.stops_halfway:
            outcome = self._script.halves.map(engine, work)
            parts = outcome.parts
        else:
            outcome = engine.streaming(self._script.job, work)
            parts = rejoined(outcome.parts, self._script.rejoins, engine, work)
        counters = outcome.counters
        if reasons := _reasons(outcome):
            counters = counters | {self.results.rejects_counter: reasons}
        warnings = []
        if work.files and all(map(is_empty, parts)):
            more = f" and {len(work.files) - 1:,} more" if len(work.files) > 1 else ""
            warnings.append(wrote_nothing(f"the job read {work.files[0].path}{more}", outcome))
        return dataclasses.replace(outcome, parts=parts, counters=counters, warnings=warnings)


def _reasons(outcome: Outcome) -> dict[str, int]:
    reasons = Counter[str]()
    for reject in outcome.rejects:
        known = reject.reason in reasons or len(reasons) < _MOST_REASONS
        reasons[reject.reason if known else "other reasons"] += 1
    return dict(reasons)
