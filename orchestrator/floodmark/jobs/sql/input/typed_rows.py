"""The two passes over a relation: a quick one for the usual rows, and one for the rows that it left."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from floodmark.jobs.sql.connection import name
from floodmark.jobs.sql.found import Found
from floodmark.jobs.sql.input.layers import Layers
from floodmark.jobs.sql.input.lines import LINE
from floodmark.jobs.sql.input.relations import Cut, Relation
from floodmark.jobs.sql.input.values import Values, any_of
from floodmark.jobs.sql.plan.query import Query
from floodmark.jobs.sql.state import SLOT, Column

SAMPLE = 2000
_SOUND, _MISFIT = '"floodmark sound"', '"floodmark misfit"'
_UNUSUAL = f"{_SOUND} AND {LINE} IS NOT NULL"
_WORTH_A_TRY = 1 << 20
"""From so many bytes on, the first rows are tried, to learn which columns have unusual spellings."""


@dataclass(frozen=True)
class Left:
    """What the quick pass has made of a relation. A row that it has left keeps its LINE."""

    relation: Relation
    table: str
    has_unsound: bool
    has_unusual: bool
    doubted: Collection[str]
    """The steps of the columns that may have an unusual spelling."""

    @property
    def usual(self) -> str:
        return f"FROM {self.table}" + f" WHERE {LINE} IS NULL" * (self.has_unsound or self.has_unusual)

    @property
    def unusual(self) -> str:
        return f"SELECT {SLOT}, {LINE} FROM {self.table} WHERE {_UNUSUAL}"

    def unsound(self) -> Iterator[tuple[int, str]]:
        rows = f"SELECT {SLOT}, {LINE} FROM {self.table} WHERE NOT {_SOUND} ORDER BY {SLOT}, rowid"
        return self.relation.files.cursor.stream(rows)


@dataclass(frozen=True)
class Passes:
    query: Query
    columns: Sequence[Column]
    """Those that the query uses."""
    found: Found
    whole: bool
    """Any new key of a JSON row may matter."""
    seeks_zones: bool
    only_sums: bool
    """No row is stored, so their order decides nothing."""

    def quick(self, relation: Relation) -> Left:
        files, doubted = relation.files, list[str]()
        is_large = sum(files.work.files[slot].span for slot in relation.slots) > _WORTH_A_TRY
        if is_large and relation.sample(SAMPLE) == SAMPLE:
            tried = self._quickly(relation, f"FROM ({relation.rows}) LIMIT {SAMPLE}", ())
            doubted = self._doubted(relation, f"({tried})", SAMPLE // 100)
        with files.cursor.in_any_order() if is_large and self.only_sums else nullcontext():
            table = files.table(self._quickly(relation, relation.rows, doubted))
        [(unsound, unusual)] = files.cursor.rows(
            f"SELECT count(*) FILTER (NOT {_SOUND}), count(*) FILTER ({_SOUND}) "
            f"FROM {table} WHERE {LINE} IS NOT NULL"
        )
        if any(each.always for each in self.columns):
            usual = files.cursor.rows(f"SELECT DISTINCT {SLOT} FROM {table} WHERE {LINE} IS NULL")
            self.found.usual_slots.update(slot for (slot,) in usual)
        doubted += self._doubted(relation, table, 0) if unusual else []
        return Left(relation, table, bool(unsound), bool(unusual), set(doubted))

    def careful(self, relation: Relation, rows: str, doubted: Collection[str]) -> tuple[str, str]:
        """Queries for the rows that fit, and for the slot, column and line of any others."""
        layers = Layers()
        cut = self._cut(relation, layers, doubted)
        whens = [
            f"WHEN {cut.values[each.name].misfit} THEN {place}"
            for place, each in enumerate(self.columns)
            if each.name in cut.values and cut.values[each.name].misfit != "false"
        ]
        misfit = f"CASE {' '.join(whens)} END" if whens else "NULL"
        typed = f"(SELECT {self._items(cut)}, {LINE}, {misfit} AS {_MISFIT} FROM ({layers.over_rows(rows)}))"
        if relation.has_lines:
            typed = relation.files.table(typed)
        misfits = f"SELECT {SLOT}, {_MISFIT}, {LINE} FROM {typed} WHERE {_MISFIT} IS NOT NULL"
        return f"FROM {typed} WHERE {_MISFIT} IS NULL", misfits if whens else ""

    def _doubted(self, relation: Relation, table: str, allowed: int) -> list[str]:
        """The SQL for unusual spellings is long, so only the columns that the quick pass left NULL get it."""
        counts = [
            f"count_if({'true' if each.fields else f'{name(each.name)} IS NULL'})" for each in self.columns
        ]
        [found] = relation.files.cursor.rows(
            f"SELECT {', '.join([*counts, 'count(*)'])} FROM {table} WHERE {_UNUSUAL}"
        )
        return [each.step for each, count in zip(self.columns, found, strict=False) if (count or 0) > allowed]

    def _quickly(self, relation: Relation, rows: str, doubted: Collection[str]) -> str:
        layers = Layers()
        cut = self._cut(relation, layers, doubted)
        sound = layers.let(cut.sound)
        is_left = any_of([f"NOT {sound}", cut.novel, *(each.misfit for each in cut.values.values())])
        return (
            f"SELECT {self._items(cut)}, {sound} AS {_SOUND}, CASE WHEN {is_left} THEN {LINE} END AS {LINE} "
            f"FROM ({layers.over_rows(rows)})"
        )

    def _cut(self, relation: Relation, layers: Layers, doubted: Collection[str]) -> Cut:
        values = Values(layers, relation.spelling, self.query, doubted, self.seeks_zones)
        return relation.cut(values, self.columns, self.found, self.whole)

    def _items(self, cut: Cut) -> str:
        values = dict.fromkeys((each.name for each in self.columns), "NULL")
        values |= {column: value.sql for column, value in cut.values.items()}
        return ", ".join([SLOT, *(f"{sql} AS {name(column)}" for column, sql in values.items())])
