"""The SQL job while it makes one batch: it learns from each group, and keeps to what is stored."""

import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

from msgspec.structs import replace

from floodmark.common.errors import SettingsError
from floodmark.common.remedies import REDO_ALL
from floodmark.engines.base import Outcome, Part, Work
from floodmark.jobs.sql import arrivals, witnesses
from floodmark.jobs.sql.columns import redeclared
from floodmark.jobs.sql.description import warnings_of, wrong_query
from floodmark.jobs.sql.found import Found
from floodmark.jobs.sql.group_types import GroupTypes
from floodmark.jobs.sql.input.bad_lines import RejectedLines
from floodmark.jobs.sql.input.declared import declared_columns, load_lookup
from floodmark.jobs.sql.input.lines import ShareFiles
from floodmark.jobs.sql.input.reading import InputReading, Typing
from floodmark.jobs.sql.plan.query import Query
from floodmark.jobs.sql.plan.ways import WrongQuery, make_plan
from floodmark.jobs.sql.restating import with_lookups
from floodmark.jobs.sql.session import NULL_TYPE, Cursor, Session
from floodmark.jobs.sql.spec import SqlSpec
from floodmark.jobs.sql.state import FILENAME, SLOT, Column, QueryPlan, QueryWay, SqlState
from floodmark.storage.local import LocalStorage

ROWS, BAD = "rows", "bad"


class SqlBatch:
    def __init__(self, spec: SqlSpec, fingerprint: str, recorded: SqlState, number: int) -> None:
        self.state = recorded
        self.found = Found()
        """What the last group's files hold, as far as they were read."""
        self.tally: witnesses.Tally = {}
        self._spec, self._fingerprint, self._number = spec, fingerprint, number
        self._session: Session | None = None
        self._lock = threading.Lock()

    def close(self) -> None:
        if self._session:
            self._session.close()
            self._session = None

    def interrupt(self) -> None:
        if self._session:
            self._session.deadline = 0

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

    @property
    def spec(self) -> SqlSpec:
        return self._spec

    def take_lookups(self, scratch: Path, versions: Mapping[str, str]) -> None:
        """Note the lookups' rows, unless these are the versions on record."""
        if versions != {name: each.version for name, each in self.state.lookups.items()}:
            same_job = self.state.fingerprint == self._fingerprint
            with self.session(scratch).cursor() as cursor:
                self.state = with_lookups(cursor, self._spec, self.state, versions, same_job=same_job)

    def take_change(self, scratch: Path) -> None:
        """Check a job that is new or has changed, and plan it if its columns are known."""
        before, stored = self.state, self.state.stored_plan
        if before.fingerprint == self._fingerprint:
            return
        with self.session(scratch).cursor() as cursor:
            query, plan = Query.of(cursor, self._spec), None
            columns = redeclared(
                before.columns, declared_columns(cursor, self._spec, before.columns if stored else ())
            )
            known, named = bool(stored), arrivals.names_in(query)
            columns = tuple(each for each in columns if not each.awaited or each.step in named)
            if (FILENAME,) in query.paths and known and FILENAME not in {each.step for each in columns}:
                columns = (*columns, Column(FILENAME, "VARCHAR", of_path=True))
            try:
                if stored:
                    columns, plan = arrivals.plan_awaiting(
                        cursor, query, columns, self._spec.partition_by, stored
                    )
                # Until the files have been seen, a `*` would stand for too little.
                elif not query.takes_all:
                    plan = make_plan(cursor, query, columns, self._spec.partition_by, stored)
            except WrongQuery as error:
                if known:
                    raise SettingsError(wrong_query(error, columns, {})) from None
        if stored and plan and (cause := _change_of_shape(stored, plan, before.columns)):
            raise SettingsError(
                f"The change cannot be accepted, since {cause}. Run {REDO_ALL} to process every "
                "file again, or give the new job another output folder."
            )
        self.state = replace(
            before,
            fingerprint=self._fingerprint,
            columns=columns,
            plan=plan,
            since=self._number if stored else 0,
        )

    def require_awaited(self) -> None:
        """A name that not even the batch's own files have is a slip."""
        columns = self.state.columns
        if self.state.bound and (names := ", ".join(arrivals.awaited_in(columns))):
            known = [each for each in columns if not each.awaited]
            raise SettingsError(wrong_query(WrongQuery(f"no file has the column {names}."), known, {}))

    def plan_of_nothing(self, scratch: Path) -> QueryPlan | None:
        """While no file has had a row, each name in the query is taken for a column that is all NULL."""
        self.take_change(scratch)
        if self.state.plan:
            return self.state.plan
        with self.session(scratch).cursor() as cursor, suppress(WrongQuery, SettingsError):
            query, columns = Query.of(cursor, self._spec), self.state.columns
            names = {path[0] for path in query.paths} - query.tables - {each.name.lower() for each in columns}
            if columns := (*columns, *map(Column, [] if query.takes_all else sorted(names))):
                return make_plan(cursor, query, columns, self._spec.partition_by, None)
        return None

    def begin(self, work: Work) -> Session:
        session = self.session(work.scratch)
        session.deadline = work.deadline
        self.take_change(work.scratch)
        return session

    def run(self, work: Work, first_slot: int = 0) -> Outcome:
        """The slots in the rows start from `first_slot`."""
        session, file = self.begin(work), work.scratch / ROWS
        with session.cursor() as cursor, closing(RejectedLines(work.scratch / BAD)) as bad:
            types, pieces = GroupTypes(cursor, self._spec, self.state), dict[range, Path]()
            reading = InputReading(
                ShareFiles(cursor, work, self._spec, bad), types.query, self.state.columns, types.settle
            )
            self.found, self.tally = reading.found, {}

            def store(share: range, typing: Typing) -> None:
                plan = typing.plan
                assert plan
                shifted = f"SELECT * REPLACE ({SLOT} + {first_slot} AS {SLOT}) FROM ({plan.partial})"
                pieces[share] = work.scratch / f"{ROWS}-{share.start}"
                cursor.write(shifted if first_slot else plan.partial, plan.with_slot, pieces[share])
                used = [each for each in typing.columns if each.name in dict(plan.input)]
                witnesses.tally(cursor, used, share, self.tally)

            typing = reading.read(store)
            if typing.plan:
                join(cursor, list(pieces.values()), typing.plan, file)
        self.take(typing, work, bound=file.exists())
        return Outcome(
            [Part(LocalStorage(work.scratch), ROWS)] if file.exists() else [],
            bad.counters,
            passed_over=bad.headings,
            rejects=bad,
            warnings=[
                *warnings_of(typing.learning),
                *(f"{work.files[slot].name}: {each}" for slot, each in bad.warnings.items()),
            ],
        )

    def take(self, typing: Typing, work: Work, *, bound: bool) -> None:
        """Record what a group has shown."""
        columns = witnesses.noted(
            typing.columns, self.found, self.tally, [each.origin for each in work.files]
        )
        self.state = replace(self.state, columns=columns, plan=typing.plan, bound=self.state.bound or bound)


def join(cursor: Cursor, pieces: Sequence[Path], plan: QueryPlan, file: Path) -> None:
    """Make one file of the rows that were stored for several shares."""
    if len(pieces) == 1:
        pieces[0].rename(file)
    elif pieces:
        cursor.write(cursor.reading(pieces, plan.with_slot, outdated=False), plan.with_slot, file)


def _change_of_shape(before: QueryPlan, after: QueryPlan, recorded: Sequence[Column]) -> str:
    gained = arrivals.gained(before, after)
    if gained is None:
        old, new = (", ".join(each.meaning) for each in (before, after))
        return f"the stored rows hold {old}, and the job now needs {new}"
    # The query would run over the earlier rows too, and take their lost values for NULL.
    if after.keeps_columns and (lost := [each.name for each in recorded if each.name in gained]):
        return f"counted files had the column {lost[0]}, which was not stored"
    has_states = after.way is QueryWay.GROUPS and not after.keeps_columns
    meanings = before.meaning if has_states else [column for column, _ in before.stored]
    for meaning, (column, old) in zip(meanings, before.stored, strict=False):
        new = dict(after.stored).get(column, old)
        if old not in (new, NULL_TYPE) and not (old in ("BIGINT", "HUGEINT") and new == "DOUBLE"):
            return f"{meaning} is stored as {old}, and would become {new}"
    return ""
