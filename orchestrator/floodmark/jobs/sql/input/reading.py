"""Make the table `input` of a group's files: learn the types, reject the lines that do not fit, and cast.

DuckDB cuts each line and types its values in one quick pass. Only the rows that it leaves are surveyed, and
Python sees only the lines that are not sound. If a survey changes a type, the files are read again.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import duckdb

from floodmark.common.errors import SettingsError
from floodmark.engines.base import UnfitFiles, Work
from floodmark.jobs.sql.columns import ANOTHER_TYPE, Learning, shown
from floodmark.jobs.sql.connection import name
from floodmark.jobs.sql.found import Found
from floodmark.jobs.sql.input.csv_rows import CsvLines
from floodmark.jobs.sql.input.decimals import Convention
from floodmark.jobs.sql.input.json_rows import JsonLines
from floodmark.jobs.sql.input.lines import ShareFiles, restored
from floodmark.jobs.sql.input.path_rows import PathRows
from floodmark.jobs.sql.input.relations import Relation
from floodmark.jobs.sql.input.shares import relations_of, shares_of
from floodmark.jobs.sql.input.survey import ValueSurvey
from floodmark.jobs.sql.input.typed_rows import SAMPLE, Passes
from floodmark.jobs.sql.plan.query import Query
from floodmark.jobs.sql.session import nothing
from floodmark.jobs.sql.state import SLOT, Column, Columns, Note, QueryPlan, QueryWay
from floodmark_streaming import lines, rejects

_Rows = tuple[Relation, str]
"""A query for some of a relation's rows."""


@dataclass(frozen=True)
class Typing:
    """The columns once some values are known, and the plan for them."""

    columns: tuple[Column, ...]
    plan: QueryPlan | None
    learning: Learning
    failure: SettingsError | None = None
    """Why the query does not fit these columns. A later file may still bring what it lacks."""

    def check(self, work: Work) -> None:
        learning = self.learning
        if causes := learning.faults or learning.mismatches:
            faults = {work.files[slot].path: cause for slot, cause in causes.items()}
            raise UnfitFiles(faults, () if learning.faults else faults.keys())
        if self.failure:
            raise self.failure


class _Again(Exception):
    """The share has to be read in another way."""


class InputReading:
    def __init__(
        self, files: ShareFiles, query: Query, recorded: Sequence[Column], settle: Callable[[Found], Typing]
    ) -> None:
        self._files, self._cursor, self._query, self._settle = files, files.cursor, query, settle
        self._survey = ValueSurvey(files.cursor, query.wants, {each.name.lower(): each for each in recorded})
        self.found = Found()
        self.found.know_twins(recorded)
        self._typing = settle(self.found)
        """The one by which files are read."""
        self._conventions: dict[int, Convention] = {}
        self._misfits: dict[int, str] = {}
        self._relations: list[Relation] = []

    def read(self, use: Callable[[range, Typing], object]) -> Typing:
        """`use` reads a share from the view `input`, which has SLOT. A later call for a share overrules."""
        files, shares = self._files, shares_of(self._files.work, self._files.spec)
        read_as: dict[range, object] = {}
        while any(read_as.get(share) != _essence(self._typing) for share in shares):
            read_as = {share: self._read_share(share, use) for share in shares}
            typing = self._settle(self.found)
            typing.learning.faults |= files.faults
            typing.learning.mismatches |= self._misfits
            typing.check(files.work)
            self._typing = typing
        return self._typing

    def _read_share(self, share: range, use: Callable[[range, Typing], object]) -> object:
        """Returns the essence of the typing with which it was used, if it was."""
        files = self._files
        while True:
            files.bad.rewind(share.start)
            with files.made:
                try:
                    is_used = self._try(share, use)
                except _Again:
                    continue
                except (duckdb.OutOfMemoryException, duckdb.InterruptException):
                    raise
                except duckdb.Error:
                    is_used = False
                    if not (self._has_damage() or self._grown()):
                        raise
                if not (grown := self._grown()):
                    return _essence(self._typing) if is_used else None
                files.grown |= grown

    def _try(self, share: range, use: Callable[[range, Typing], object]) -> bool:
        self._relations = relations = relations_of(self._files, share, self._conventions)
        paths = self._learn_from_tops(share, relations)
        passes, todo, quick = self._passes(), [each for each in relations if each.has_lines], []
        while todo:
            quick.append(done := passes.quick(todo.pop(0)))
            todo += done.relation.mend(done.unsound()) if done.has_unsound else ()
        left = [each for each in quick if each.has_unusual]
        before = _essence(self._typing)
        is_sound = self._learn([(each.relation, each.unusual) for each in left])
        if _essence(self._typing) != before:
            raise _Again
        if not is_sound:
            return False
        passes = self._passes()
        everything = {each.step for each in passes.columns}
        rows = [each.usual for each in quick]
        rows += [self._fitting(passes, each.relation, each.unusual, each.doubted) for each in left]
        rows += [
            self._fitting(passes, each, each.rows, everything) for each in relations if not each.has_lines
        ]
        if plan := self._typing.plan:
            of_paths = self._fitting(passes, paths, paths.rows, everything) if paths else ""
            self._show(plan.input, passes.columns, rows, of_paths)
            if not self._misfits:
                use(share, self._typing)
        return not self._misfits

    def _learn_from_tops(self, share: range, relations: Sequence[Relation]) -> PathRows | None:
        """Returns the columns of the files' paths, if the query uses any."""
        found, typing = self.found, self._typing
        is_untyped = not typing.plan or any(not each.type for each in self._passes().columns)
        samples: list[_Rows] = []
        for relation in relations:
            known = {each.step for each in typing.columns} if self._files.spec.format == "combined" else ()
            # An output keeps to the columns that this format had when it began.
            names = [
                key for key in relation.names if typing.learning.open or not known or key.lower() in known
            ]
            for key in names:
                found.field(key)
            for slot in relation.slots if relation.names else ():
                found.note_names(slot, names)
            if not relation.has_lines:
                samples.append((relation, relation.rows))
            elif is_untyped or (isinstance(relation, JsonLines) and not share.start):
                samples.append(
                    (
                        relation,
                        f"FROM ({relation.rows}) LIMIT {relation.sample(SAMPLE if is_untyped else 20)}",
                    )
                )
        self._look_at(samples)
        headers = (
            {slot: found.names[slot][0] for slot in share if slot in found.names.keys() - found.json_slots}
            if any("=" in self._files.work.files[slot].path for slot in share)
            else {}
        )
        paths = PathRows(self._files, share, headers)
        for key in paths.names:
            found.field(key)
            found.folders.add(key.lower())
        is_wanted = any(self._query.wants((key.lower(),)) for key in paths.names)
        self._learn([(paths, paths.rows)] if is_wanted else [])
        if any(each.of_path for each in self._typing.columns):
            paths.add_filename()
            return paths
        return paths if is_wanted else None

    def _look_at(self, some: Sequence[_Rows]) -> None:
        for relation, rows in some:
            if not isinstance(relation, CsvLines):
                relation.survey(self._survey, rows, self.found)
                continue
            # What these rows hold is not known until their file's decimal mark is.
            found = Found()
            for key in relation.names:
                found.field(key)
            relation.survey(self._survey, rows, found)
            if undecided := found.everywhere(Note.UNDECIDED):
                own = [each for each in self._relations if isinstance(each, CsvLines)]
                for each in (relation, *own):
                    self._conventions |= each.decide_conventions(undecided)
                raise _Again
            self.found.add(found)

    def _learn(self, some: Sequence[_Rows]) -> bool:
        """Returns whether all files so far can be read, and the query fits them."""
        self._look_at(some)
        typing = self._settle(self.found)
        learning = typing.learning
        if learning.open or not learning.mismatches:
            self._typing = typing
        return not (learning.mismatches or learning.faults or typing.failure or self._files.faults)

    def _passes(self) -> Passes:
        typing, query = self._typing, self._query
        columns = [each for each in typing.columns if query.wants((each.step,))]
        seeks_zones = typing.learning.open and typing.learning.instants
        plan = typing.plan
        only_sums = plan is not None and plan.way is QueryWay.GROUPS and not plan.keeps_columns
        return Passes(query, columns, self.found, query.takes_all or not plan, seeks_zones, only_sums)

    def _fitting(self, passes: Passes, relation: Relation, rows: str, doubted: Collection[str]) -> str:
        """Reject the lines that do not fit a declared type. If the type was found, the file is to be held."""
        fitting, misfits = passes.careful(relation, rows, doubted)
        if misfits and not relation.has_lines:
            misfits = f"SELECT DISTINCT * FROM ({misfits})"
        for slot, place, line in self._cursor.stream(misfits) if misfits else ():
            column = passes.columns[place]
            reason = f"{column.name} is not of type {shown(column)}"
            if relation.has_lines and column.declared:
                escaped = rejects.escape(reason.encode()).decode()
                self._files.bad.add(slot, escaped, lines.encode(restored(line)))
            else:
                self._misfits[slot] = f"a value in its column {reason}. {ANOTHER_TYPE}"
        return fitting

    def _show(self, wanted: Columns, columns: Sequence[Column], rows: Sequence[str], paths: str) -> None:
        """A value in a row comes before that of its file's path."""
        read = {each.name: each for each in columns}
        values = {key: f"{name(key) if key in read else 'NULL'}::{kind}" for key, kind in wanted}
        items = ", ".join([*(f"{sql} AS {name(key)}" for key, sql in values.items()), SLOT])
        empty = f"SELECT *, 0 AS {SLOT} FROM ({nothing(wanted)})"
        own = " UNION ALL ".join(f"SELECT {items} FROM ({each})" for each in rows) or empty
        if paths:
            of_path = {key for key, each in read.items() if each.of_path or each.step in self.found.folders}
            merged = {key: f"own.{name(key)}" for key, _ in wanted}
            for key, kind in (each for each in wanted if each[0] in of_path):
                first = "NULL" if read[key].of_path else merged[key]
                merged[key] = f"coalesce({first}, path.{name(key)}::{kind}) AS {name(key)}"
            joined = f"({own}) AS own LEFT JOIN ({paths}) AS path USING ({SLOT})"
            own = f"SELECT {', '.join(merged.values())}, {SLOT} FROM {joined}"
        self._cursor.view("input", own)

    def _has_damage(self) -> bool:
        for relation in self._relations:
            relation.find_damage()
        return any(slot in self._files.faults for each in self._relations for slot in each.slots)

    def _grown(self) -> set[int]:
        return {slot for each in self._relations for slot in each.grown()}


def _essence(typing: Typing) -> object:
    """All that decides the stored rows."""

    def of(columns: Sequence[Column]) -> object:
        return [
            (each.name, each.type, each.key, each.order, of(each.fields)) for each in columns if each.type
        ]

    return of(typing.columns), typing.plan
