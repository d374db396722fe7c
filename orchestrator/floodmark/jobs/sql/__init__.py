"""The SQL job: one DuckDB query over the input, kept up to date from the new files alone.

`plan` chooses one of three ways, `input` makes the table `input` of a group's files, and `totals`
stores, merges and writes the rows. DuckDB is imported only when a batch needs it.
"""

import copy
import dataclasses
import tempfile
import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from floodmark.common.errors import FloodmarkError, SettingsError, missing_extra
from floodmark.common.findings import Finding
from floodmark.common.remedies import ACCEPT_CHANGE, REDO_ALL, Remedy
from floodmark.engines.base import Engine, Outcome, Work
from floodmark.jobs.base import Counted, Growth, Job, Measuring, fingerprint_of
from floodmark.jobs.sql import changes, witnesses
from floodmark.jobs.sql.description import describe, reach_of_change
from floodmark.jobs.sql.input import bad_lines, formats
from floodmark.jobs.sql.lookups import Copies
from floodmark.jobs.sql.results import SqlResults
from floodmark.jobs.sql.spec import read_spec
from floodmark.jobs.sql.state import Column, Layout, SqlState
from floodmark.jobs.sql.totals import SqlTotals
from floodmark.log.records import Summary
from floodmark.sources.verdict import Verdict
from floodmark.storage.base import InputStorage

if TYPE_CHECKING:
    from floodmark.jobs.sql.batch import SqlBatch

_beginning = threading.Lock()


class SqlJob(Job):
    measuring = Measuring.IN_THE_JOB
    results = SqlResults()
    totals: SqlTotals

    def __init__(self, table: Mapping[str, object], options: Mapping[str, object], base: Path) -> None:
        self._spec, self._lookups = read_spec(table, options, base)
        self.results = SqlResults(self._spec.query)
        self.encoding = self._spec.options.encoding
        self.timezone = self._spec.options.timezone
        self.growth = Growth(ranges=True, quoted=self._spec.may_quote)
        self.fingerprint = fingerprint_of(self._spec.definition)
        self.joins = [each.output.url for each in self._lookups.upstreams.values()]
        self._begin(SqlState(layout=Layout(prefixed=True)), 0)

    def is_known_by(self, fingerprint: str) -> bool:
        return fingerprint == self.fingerprint or fingerprint == self._fingerprint_with_lookups

    @cached_property
    def _fingerprint_with_lookups(self) -> str:
        """The fingerprint of an output whose stored rows are already joined with the lookups."""
        return self._lookups.fingerprint_with_contents(self._spec.definition)

    def is_behind(self, summary: Summary) -> bool:
        if not self._lookups:
            return False
        recorded = msgspec.json.decode(summary.job_state or "{}", type=SqlState).lookups
        versions = {name: each.version for name, each in recorded.items()}
        return bool(versions) and versions != self._lookups.versions()

    def doubt(self) -> str:
        for name, now in self._state.lookups.items():
            before = self._recorded.lookups.get(name)
            if before and self._recorded.bound and now.count * 2 < before.count:
                return (
                    f"The lookup {name} has gone from {before.count:,} rows to {now.count:,}, so it may be "
                    f"half written. Complete it, or run {ACCEPT_CHANGE} to go on with these rows."
                )
        return ""

    def resume(self, summary: Summary, batch: int = 0, *, afresh: bool = False) -> "SqlJob":
        recorded = msgspec.json.decode(summary.job_state or "{}", type=SqlState)
        layout = recorded.layout if recorded.fingerprint else Layout(prefixed=True)
        if afresh:
            # A column that the remaining files lack is still NULL, and no mistake in the query.
            same = self.is_known_by(recorded.fingerprint)
            # A changed query may name one that only the later files have.
            names = (
                Column(each.name, awaited=not same) for each in recorded.columns if same or not each.of_path
            )
            recorded = SqlState(columns=tuple(names))
            layout = Layout(layout.prefixed)
        if batch:
            recorded = replace(self._with_rename(recorded), whole_since=recorded.whole_since or batch)
        job, stored, joined = copy.copy(self), recorded.stored_plan, self._lookups.named
        if stored and joined and not stored.keeps_columns:
            job.fingerprint, joined = self._fingerprint_with_lookups, []
        elif stored and self.is_known_by(recorded.fingerprint):
            recorded = replace(recorded, fingerprint=self.fingerprint)
        job._begin(replace(recorded, layout=layout), batch)
        if batch and (afresh or joined or recorded.fingerprint != job.fingerprint):
            job._take_changes(joined)
        if job._begun and recorded.fingerprint != job.fingerprint:
            changed = self.changed_parts(summary)
            job._begun.state = changes.accepted(recorded, job._begun.state, changed)
        return job

    def parts(self) -> Mapping[str, object]:
        return changes.parts_of(self._spec, self._lookups.files)

    def guess_change(self, fingerprint: str) -> str:
        for part, spec in changes.without_one_part(self._spec):
            if self._lookups.fingerprint_with_contents(spec.definition) == fingerprint:
                return part
        return ""

    def effect_of_change(self) -> str:
        return reach_of_change(self._state)

    def _take_changes(self, lookups: Collection[str]) -> None:
        """Those of the job itself, and those of some lookups."""
        batch = self._batch()
        versions = {name: self._copies.versions[name] for name in lookups} if self._copies else {}
        with tempfile.TemporaryDirectory(prefix="floodmark-") as scratch, closing(batch):
            batch.take_lookups(Path(scratch), versions)
            batch.take_change(Path(scratch))

    def _with_rename(self, recorded: SqlState) -> SqlState:
        """A column that no counted file has had can be renamed with no change of the job."""
        before, now = recorded.rename, dict(self._spec.rename)
        columns = {each.step for each in recorded.columns if recorded.bound and (each.type or not each.late)}
        for old, new in now.items():
            if before.get(old, old).lower() != new.lower() and old in columns | before.keys() and columns:
                raise SettingsError(
                    f"`rename` changes how {old} is read, and counted files have that column. "
                    f"Run {REDO_ALL} to process every file again."
                )
        return replace(recorded, rename=now)

    def takes_more_than(self, summary: Summary) -> bool:
        return msgspec.json.decode(summary.job_state or "{}", type=SqlState).rename != self._spec.rename

    def withdraw(self, contents: Collection[str]) -> str:
        state = self._state
        types = witnesses.unfounded(state.columns, contents)
        state = replace(state, columns=witnesses.without(state.columns, contents))
        if self._begun:
            self._begun.state = state
        else:
            self._recorded = state
        return "".join(
            f"{column} is {kind} because of files that leave the results, and may not be without them. "
            f"With those files corrected or deleted, {Remedy('redo', '--all', '--drop-missing')} "
            "finds the types again. To keep the type, name it in `columns`."
            for column, kind in list(types.items())[:1]
        )

    def check_batch(self) -> None:
        if self._begun:
            self._begun.require_awaited()

    def left_out(self, summary: Summary, storage: InputStorage, files: Sequence[Counted]) -> dict[str, str]:
        state = msgspec.json.decode(summary.job_state or "{}", type=SqlState)
        older = [each.source for each in files if not 0 < state.whole_since <= each.batch]
        if not (older and state.bound):
            return {}
        if find_spec("duckdb") is None:
            raise missing_extra("duckdb", "The SQL job")
        from floodmark.jobs.sql.dropped import dropped_from

        return dropped_from(self._spec, self._lookups.named, state, storage, older)

    def _begin(self, recorded: SqlState, number: int) -> None:
        self._recorded, self._number = recorded, number
        self._begun: SqlBatch | None = None
        self._copies: Copies | None = None
        self.totals = SqlTotals(
            self._batch, self._spec.partition_by, number, self._outdated, self._restated, recorded.layout
        )

    @property
    def state(self) -> str:  # type: ignore[override]
        return msgspec.json.encode(replace(self._state, layout=self.totals.layout)).decode()

    def close(self) -> None:
        if self._begun:
            self._begun.close()
        if self._copies:
            self._copies.discard()

    def examine(self, head: bytes, whole: bool) -> Verdict:
        return formats.examine(head, whole, self._spec)

    def remedy(self, reason: str) -> str:
        return bad_lines.remedy(reason)

    def run(self, engine: Engine, work: Work) -> Outcome:
        batch = self._batch()
        if work.files and work.learn and engine.can_call():
            from floodmark.jobs.sql.cluster import run_in_tasks

            return run_in_tasks(batch, batch.spec, engine, work)
        return batch.run(work)

    def describe(self) -> list[str]:
        notes = describe(self._state, self._spec.partition_by)
        changed = [
            name for name in self._state.lookups_unlike(self._recorded) if name in self._recorded.lookups
        ]
        if notes and changed:
            notes[0] += f" The result was restated, since the lookup {', '.join(changed)} has changed."
        return notes

    def preview(self, outcome: Outcome, folder: Path) -> list[bytes] | None:
        return self.totals.preview(outcome.parts, folder)

    def check(self, engine: Engine) -> Iterable[Finding]:
        try:
            self.resume(Summary(), 1).close()
        except FloodmarkError as error:
            return [Finding("query", False, str(error))]
        return [
            Finding("query", True, f"DuckDB accepts it. {Remedy('try')} holds it against the input's columns")
        ]

    @property
    def _state(self) -> SqlState:
        return self._begun.state if self._begun else self._recorded

    def _outdated(self) -> bool:
        before, now = self._recorded, self._state
        if now.lookups_unlike(before):
            return True
        return (before.fingerprint, before.plan and before.plan.result, before.layout) != (
            now.fingerprint,
            now.plan and now.plan.result,
            self.totals.layout,
        )

    def _restated(self) -> bool:
        """Whether the earlier groups' partials were joined or cut otherwise than they would be now."""
        before, now = self._recorded.stored_plan, self._state.plan
        if not (before and now and (now.joining or before.by_days)):
            return False
        if self._recorded.fingerprint != self._state.fingerprint:
            return True
        if now.joining:
            return before.joining != now.joining or bool(self._state.lookups_unlike(self._recorded))
        return before.keyed != now.keyed

    def _batch(self) -> "SqlBatch":
        # The threads that make result files may be the first to ask, and must share one copy of the lookups.
        with _beginning:
            self._begun = self._begun or self._new_batch()
        return self._begun

    def _new_batch(self) -> "SqlBatch":
        if find_spec("duckdb") is None:
            raise missing_extra("duckdb", "The SQL job")
        from floodmark.jobs.sql.batch import SqlBatch

        self._copies = self._lookups.copies() if self._lookups else None
        spec = dataclasses.replace(self._spec, lookups=self._copies.files if self._copies else {})
        return SqlBatch(spec, self.fingerprint, self._recorded, self._number)
