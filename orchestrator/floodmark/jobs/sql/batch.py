"""The SQL job while it makes one batch: it learns from each group, and keeps to what is stored."""

import tempfile
import threading
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from floodmark.engines.base import Outcome, Part, Work
from floodmark.errors import SettingsError
from floodmark.jobs.sql.columns import Found, Learning, listed, redeclared, type_of
from floodmark.jobs.sql.input.bad_lines import BadLines
from floodmark.jobs.sql.input.declared import declared_columns, load_lookup
from floodmark.jobs.sql.input.reading import Reading, Typing, mismatch
from floodmark.jobs.sql.input.relations import Files
from floodmark.jobs.sql.input.survey import Survey
from floodmark.jobs.sql.plan.query import Query
from floodmark.jobs.sql.plan.ways import WrongQuery, make_plan
from floodmark.jobs.sql.session import NULL_TYPE, Cursor, Session
from floodmark.jobs.sql.spec import Spec
from floodmark.jobs.sql.state import SLOT, Column, Columns, Plan, State, Way
from floodmark.storage.local import LocalStorage

_SHOWN = 40
_ROWS = "rows"


class Batch:
    def __init__(self, spec: Spec, fingerprint: str, recorded: State, number: int) -> None:
        self.state = recorded
        self._spec, self._fingerprint, self._number = spec, fingerprint, number
        self._session: Session | None = None
        self._lock = threading.Lock()

    def close(self) -> None:
        if self._session:
            self._session.close()
            self._session = None

    def session(self, scratch: Path | None = None) -> Session:
        """DuckDB spills into the first scratch folder that it is given, for as long as that exists."""
        with self._lock:
            if scratch and not (self._session and self._session.scratch.exists()):
                self.close()
                folder = Path(tempfile.mkdtemp(dir=scratch))
                self._session = Session(folder, self._spec.options.timezone)
                with self._session.cursor() as cursor:
                    for table in self._spec.lookups:
                        load_lookup(cursor, self._spec, table, folder)
            assert self._session
            return self._session

    def take_change(self, scratch: Path) -> None:
        """Check a job that is new or has changed, and plan it if its columns are known."""
        if self.state.fingerprint == self._fingerprint:
            return
        with self.session(scratch).cursor() as cursor:
            query, before = Query(cursor, self._spec.query, self._spec.lookups), self.state
            columns = redeclared(before.columns, declared_columns(cursor, self._spec))
            stored = before.plan if before.bound else None
            self.state = State(self._fingerprint, columns, None, before.bound, self._number if stored else 0)
            try:
                plan = make_plan(cursor, query, columns, self._spec.partition_by, _way(stored))
            except WrongQuery as error:
                if stored or self._spec.format == "combined":
                    raise SettingsError(_wrong(error, columns, {})) from None
                return
        if stored and (cause := _change_of_shape(stored, plan)):
            self.state = before
            raise SettingsError(
                f"The change cannot be accepted, since {cause}. Run `floodmark redo --all` to process every "
                "file again, or give the new job another output folder."
            )
        # With no column known, a `*` would stand for nothing.
        self.state = replace(self.state, plan=plan if columns or not query.takes_all else None)

    def run(self, work: Work) -> Outcome:
        session, file = self.session(work.scratch), work.scratch / _ROWS
        session.deadline = work.deadline
        self.take_change(work.scratch)
        with session.cursor() as cursor, closing(BadLines(work.scratch / "bad")) as bad:
            group = _Group(cursor, self._spec, self.state)
            files = group.files = Files(
                cursor, work, self._spec, lambda key: group.query.wants((key.lower(),)), bad
            )
            survey = Survey(
                cursor, group.query.wants, {each.name.lower(): each for each in self.state.columns}
            )

            def store(typing: Typing) -> None:
                if plan := group.plan:
                    cursor.write(plan.partial, ((SLOT.strip('"'), "INTEGER"), *plan.stored), file)

            typing = Reading(files, survey, group.settle, group.lack).read(store)
        bound = self.state.bound or file.exists()
        self.state = replace(self.state, columns=typing.columns, plan=group.plan, bound=bound)
        left_out = ", ".join(dict.fromkeys(typing.learning.left_out[:_SHOWN]))
        return Outcome(
            [Part(LocalStorage(work.scratch), _ROWS)] if file.exists() else [],
            bad.counters,
            passed_over=bad.headings,
            rejects=bad,
            warnings=[f"The input has new columns, which are left out until `columns` names them: {left_out}"]
            * bool(left_out),
        )


class _Group:
    """Settles the types and the plan for one group."""

    files: Files

    def __init__(self, cursor: Cursor, spec: Spec, state: State) -> None:
        self._cursor, self._spec, self._state, self._bound = cursor, spec, state, state.bound
        self.query = Query(cursor, spec.query, spec.lookups)
        self.plan = state.plan

    def lack(self, names: Sequence[str]) -> str:
        wanted = [each.name for each in self._state.columns if self.query.wants((each.name.lower(),))]
        if not (self._bound and wanted) or {*map(str.lower, wanted)} & {*map(str.lower, names)}:
            return ""
        return (
            f"it has none of the columns {', '.join(wanted[:_SHOWN])}, "
            f"but {', '.join(names[:_SHOWN])[:200]!r}. "
            "Check its header, or name it in `exclude`"
        )

    def settle(self, found: Found, typed: Sequence[int]) -> Typing:
        query, before = self.query, self._state
        learning = Learning(
            query.wants,
            lambda path: not query.computes_with(path),
            open=not (self._bound and before.columns),
            named=query.paths,
            typed_slots=frozenset(typed),
        )
        columns = learning.fields(before.columns, found)
        if learning.mismatches:
            return Typing(columns, (), learning)
        self.plan = before.plan if self._types(columns) == self._types(before.columns) else None
        if self.plan is None and not found.fields:
            # Every line was bad, so there is nothing to hold the query against.
            return Typing(columns, (("floodmark row", "BOOLEAN"),), learning)
        self.plan = self.plan or self._new_plan(columns, learning)
        return Typing(columns, self.plan.input, learning)

    def _types(self, columns: Sequence[Column]) -> Columns:
        return tuple((each.name, type_of(each)) for each in columns if self.query.wants((each.name.lower(),)))

    def _new_plan(self, columns: Sequence[Column], learning: Learning) -> Plan:
        before = self._state.plan if self._bound else None
        try:
            plan = make_plan(self._cursor, self.query, columns, self._spec.partition_by, _way(before))
        except (WrongQuery, SettingsError) as error:
            if before and learning.changers:
                causes = {
                    slot: f"{change}, which the query cannot take ({error})"
                    for slot, change in learning.changers.items()
                }
                raise mismatch(self.files, causes) from None
            raise (
                error
                if isinstance(error, SettingsError)
                else SettingsError(_wrong(error, columns, learning.texts))
            ) from None
        if before and (plan.way, plan.meaning) != (before.way, before.meaning):
            causes = {
                slot: f"{change}, and the stored rows cannot follow"
                for slot, change in learning.changers.items()
            }
            raise mismatch(self.files, causes)
        return plan


def _way(plan: Plan | None) -> Way | None:
    return plan.way if plan else None


def _change_of_shape(before: Plan, after: Plan) -> str:
    if before.way is not after.way or before.meaning != after.meaning:
        return (
            f"what is stored ({', '.join(before.meaning)}) is not what the job now needs "
            f"({', '.join(after.meaning)})"
        )
    for meaning, (_, old), (_, new) in zip(before.meaning, before.stored, after.stored, strict=False):
        if old not in (new, NULL_TYPE):
            return f"{meaning} is stored as {old}, and would become {new}"
    return ""


def _wrong(error: Exception, columns: Sequence[Column], texts: dict[tuple[str, ...], str]) -> str:
    names = list(listed(columns))
    shown = ", ".join(names[: 5 * _SHOWN]) + ", …" * (len(names) > 5 * _SHOWN)
    notes = "".join(
        f" {'.'.join(path)} is text because it holds {value!r}." for path, value in texts.items() if value
    )
    return (
        f"The query is wrong: {error}\nThe columns of `input` are: {shown or 'none'}.{notes} "
        "To add a column or to set its type, name it in `columns`."
    )
