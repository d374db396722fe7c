"""Choose how a query is kept up to date. A rewrite must give the query's own names and types."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, product

import duckdb
from msgspec.structs import replace

from floodmark.common.errors import SettingsError
from floodmark.common.validation import unknown
from floodmark.jobs.sql.columns import type_of
from floodmark.jobs.sql.connection import name
from floodmark.jobs.sql.plan.days import time_key
from floodmark.jobs.sql.plan.groups import Groups, key_name
from floodmark.jobs.sql.plan.query import Query
from floodmark.jobs.sql.plan.shape import Shape, Unclear
from floodmark.jobs.sql.plan.syntax import Node, is_a
from floodmark.jobs.sql.session import NULL_TYPE, Cursor, message_of, nothing
from floodmark.jobs.sql.state import SLOT, STORED, VALUE, Column, Columns, QueryPlan, QueryWay

NO_COLUMN = (("floodmark row", "BOOLEAN"),)
"""A table needs a column, also for a query that uses none."""
_STAND_INS = (NULL_TYPE, "TIMESTAMP", "VARCHAR", "BIGINT", "JSON", "JSON[]")
"""For a column that has no type yet, since many functions refuse to choose one for a bare NULL."""
_MOST_TRIES = 200
_PARTITION_TYPES = re.compile(
    r'VARCHAR|BOOLEAN|DATE|TIMESTAMP.*|U?\w*INT(EGER)?|DECIMAL\(.*\)|ENUM\(.*\)|"NULL"'
)
_CHANGED_BY_PARQUET = re.compile(r"\b(INTERVAL|TIME WITH|UNION|VARIANT|BIGNUM|BIT|GEOMETRY)\b")


class WrongQuery(Exception):
    """The query does not fit the columns. The message is DuckDB's."""


def make_plan(
    cursor: Cursor, query: Query, columns: Sequence[Column], partition_by: str, stored: QueryPlan | None
) -> QueryPlan:
    """`stored` is the plan of any rows that are stored already."""
    query = query.for_columns(columns)
    used, result = _bind(cursor, query, [each for each in columns if query.wants((each.name.lower(),))])
    planner = _Planner(cursor, query, used, result, _partition_index(result, partition_by), stored)
    shape = None
    try:
        shape = Shape(cursor, query)
        plan = planner.incremental(shape)
    except Unclear as unclear:
        return planner.recompute(shape, str(unclear))
    except duckdb.ProgrammingError as error:
        return planner.recompute(shape, f"DuckDB cannot compute it in steps ({message_of(error)})")
    if stored and stored.way is QueryWay.RECOMPUTE:
        return planner.recompute(shape, "its rows were stored for that")
    if query.reads_stream and not stored:
        # Making each group's partials again for each batch of that pipeline would cost far more.
        return planner.recompute(shape, "it joins another pipeline's results")
    if stored.joining if stored else query.reads_lookup:
        return replace(planner.of_columns(plan.way, plan.why), joining=plan)
    return plan


def _bind(cursor: Cursor, query: Query, columns: Sequence[Column]) -> tuple[Columns, Columns]:
    """The types with which the query binds, and its result. Leaves an empty view `input`."""
    failures = []
    for used in islice(_typings(columns), _MOST_TRIES):
        cursor.view("input", nothing(used))
        try:
            return used, _checked(cursor.describe(query.sql))
        except (duckdb.ProgrammingError, duckdb.DataError, duckdb.NotSupportedError) as error:
            failures.append(error)
            if "Referenced column" in str(error):
                break
    raise WrongQuery(message_of(failures[0]))


def _typings(columns: Sequence[Column]) -> Iterator[Columns]:
    """All that is untyped gets the same stand-in first, and then each column gets its own."""
    untyped = [each.name for each in columns if type_of(each) != type_of(each, "")]
    alike = [(stand_in,) * len(untyped) for stand_in in (_STAND_INS if untyped else _STAND_INS[:1])]
    for choices in (alike, product(_STAND_INS, repeat=len(untyped)) if len(untyped) > 1 else ()):
        for choice in choices:
            chosen = dict(zip(untyped, choice, strict=True))
            yield (
                tuple((each.name, type_of(each, chosen.get(each.name, ""))) for each in columns) or NO_COLUMN
            )


def _checked(result: Columns) -> Columns:
    names = [column.lower() for column, _ in result]
    for column, kind in result:
        if names.count(column.lower()) > 1:
            raise SettingsError(f"The query gives two columns the name {column!r}. Rename one with AS.")
        if kind != "INTERVAL" and re.search(r"\bINTERVAL(?=[,)\[])", kind):
            raise SettingsError(f"Parquet would round the intervals in {column!r}. Put epoch(…) round each.")
    return result


def _partition_index(result: Columns, partition_by: str) -> int | None:
    if not partition_by:
        return None
    names = [column.lower() for column, _ in result]
    if partition_by.lower() not in names:
        raise SettingsError(
            f"`partition_by` must be in the query's result: {unknown('column', partition_by, names)}"
        )
    index = names.index(partition_by.lower())
    if not _PARTITION_TYPES.fullmatch(result[index][1]):
        raise SettingsError(
            "`partition_by` needs text, an integer, a date or a timestamp, "
            f"but {partition_by} is {result[index][1]}."
        )
    return index


@dataclass(frozen=True)
class _Planner:
    cursor: Cursor
    query: Query
    input: Columns
    result: Columns
    partition: int | None
    stored: QueryPlan | None

    def incremental(self, shape: Shape) -> QueryPlan:
        self.cursor.view("input", f"SELECT *, 0 AS {SLOT} FROM ({nothing(self.input)})")
        plan = self._groups(shape) if shape.aggregates or "DISTINCT" in shape.modifiers else self._rows(shape)
        self.cursor.view(STORED, nothing(plan.stored))
        if self.cursor.describe(plan.merge) != plan.stored or self.cursor.describe(plan.final) != self.result:
            raise Unclear("its columns would get other types if it were computed in steps")
        return plan

    def of_columns(self, way: QueryWay, why: str) -> QueryPlan:
        """A plan that stores the columns which the query uses."""
        return QueryPlan(
            way=way,
            why=why,
            input=self.input,
            result=self.result,
            stored=self.input,
            partial=f"SELECT {SLOT}, {', '.join(name(column) for column, _ in self.input)} FROM input",
            final=self.query.sql,
            meaning=tuple(column.lower() for column, _ in self.input),
        )

    def recompute(self, shape: Shape | None, cause: str) -> QueryPlan:
        plan = self.of_columns(QueryWay.RECOMPUTE, cause)
        if self.partition is None:
            with suppress(Unclear):
                if shape and shape.aggregates and self._may_cut and (key := time_key(shape, self.result)):
                    value, table = self._of_stored_columns(shape, key.item)
                    keyed = f"SELECT *, {key.day_number(value)} AS {VALUE} FROM {table}"
                    return replace(plan, keyed=keyed, by_days=key.column)
            return plan
        try:
            if shape is None:
                raise Unclear(cause)
            value, table = self._of_stored_columns(shape, self._partition_key(shape))
            if self.stored and self.stored.unsplit:
                raise Unclear("its rows were stored as one")
        except Unclear as unclear:
            return replace(plan, unsplit=str(unclear))
        keyed = f"SELECT *, try({value}) AS {VALUE} FROM {table}"
        return replace(plan, keyed=keyed, meaning=(*plan.meaning, f"partitions by {value}"))

    @property
    def _may_cut(self) -> bool:
        """Whether the totals may be cut by days. Each batch of a stream that is joined touches them all."""
        return bool(self.stored.steps.by_days) if self.stored else not self.query.reads_stream

    def _of_stored_columns(self, shape: Shape, key: Node) -> tuple[str, str]:
        """A key as an expression, and the table of stored columns under the name that it needs.

        The expression must stand in `try`, since a row on which it fails may be one that WHERE leaves out.
        If not, the query itself will fail.
        """
        expression, alias = shape.on_input(key)
        value, table = shape.parser.text_of(expression), f"{STORED} AS {name(alias)}"
        self.cursor.view(STORED, nothing(self.input))
        try:
            self.cursor.describe(f"SELECT try({value}) FROM {table}")
        except duckdb.ProgrammingError:
            raise Unclear("its value does not come from `input` alone") from None
        return value, table

    def _rows(self, shape: Shape) -> QueryPlan:
        if shape.modifiers:
            raise Unclear(f"its {shape.cuts or 'ORDER BY'} spans all rows")

        items = [shape.parser.expression(SLOT), *shape.items_without_slot]
        partial = shape.parser.sql(shape.tree | {"select_list": items, "from_table": shape.source})
        by = [] if self.partition is None else [name(self.result[self.partition][0])]
        return QueryPlan(
            way=QueryWay.ROWS,
            why="it treats each row on its own",
            input=self.input,
            result=self.result,
            stored=self.cursor.describe(partial)[1:],
            partial=partial,
            meaning=tuple(column for column, _ in self.result),
            keyed="".join(f"SELECT *, {each} AS {VALUE} FROM {STORED}" for each in by),
        )

    def _groups(self, shape: Shape) -> QueryPlan:
        groups = Groups(shape, [column for column, _ in self.result])
        sparse = len(groups.distinct) > 1 and (not self.stored or self.stored.steps.sparse)
        partial = groups.partial(sparse=sparse)
        plan = QueryPlan(
            way=QueryWay.GROUPS,
            why="it groups, and all of its aggregates can be merged",
            input=self.input,
            result=self.result,
            stored=self.cursor.describe(partial)[1:],
            partial=partial,
            merge=groups.merge(),
            final=groups.final(),
            meaning=groups.meaning,
            sparse=sparse,
        )
        if changed := _CHANGED_BY_PARQUET.search(" ".join(kind for _, kind in plan.stored)):
            raise Unclear(f"Parquet cannot hold its {changed[0]} values exactly")
        if self.partition is None:
            # Other states are too small to be worth a file for each day.
            if not (groups.distinct and self._may_cut and (key := time_key(shape, self.result))):
                return plan
            number = key.day_number(key_name(shape.key_of(key.item) or 0))
            return replace(plan, keyed=f"SELECT *, {number} AS {VALUE} FROM {STORED}", by_days=key.column)
        try:
            index = shape.key_of(self._partition_key(shape))
        except Unclear as unclear:
            return replace(plan, unsplit=str(unclear))
        assert index is not None
        keyed = f"SELECT *, {key_name(index)} AS {VALUE} FROM {STORED}"
        meaning = (*plan.meaning, f"partitions by {shape.parser.text_of(shape.keys[index])}")
        return replace(plan, keyed=keyed, meaning=meaning)

    def _partition_key(self, shape: Shape) -> Node:
        """The expression of `partition_by`, if rows with different values of it never meet."""
        assert self.partition is not None
        if shape.cuts:
            raise Unclear(f"its {shape.cuts} spans the partitions")
        if any(is_a(item, "STAR") for item in shape.items):
            raise Unclear("it selects `*`")
        item = shape.items[self.partition]
        if shape.key_of(item) is None:
            raise Unclear("it is not a grouping key")
        return item
