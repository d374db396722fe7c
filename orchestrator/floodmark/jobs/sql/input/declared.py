"""The columns that the settings declare, and the lookups, whose types are found like those of the input."""

import re
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import cast

import duckdb
from duckdb.sqltypes import DuckDBPyType
from msgspec.structs import replace

from floodmark.common.errors import SettingsError, Unreadable
from floodmark.engines.base import Source, UnfitFiles, Work
from floodmark.jobs.sql.columns import NAMED_TYPES, Learning, order_in, type_of
from floodmark.jobs.sql.connection import name
from floodmark.jobs.sql.found import Found
from floodmark.jobs.sql.input.bad_lines import RejectedLines, remedy
from floodmark.jobs.sql.input.formats import format_of
from floodmark.jobs.sql.input.lines import ShareFiles
from floodmark.jobs.sql.input.reading import InputReading, Typing
from floodmark.jobs.sql.plan.query import Query
from floodmark.jobs.sql.session import Cursor, parquet
from floodmark.jobs.sql.spec import SqlOptions, SqlSpec
from floodmark.jobs.sql.state import LIST, SLOT, STRUCT, Column, QueryPlan, QueryWay
from floodmark.sources.compression import content_blocks
from floodmark.storage.local import LocalStorage
from floodmark_tasks.content import is_compressed


def declared_columns(cursor: Cursor, spec: SqlSpec, stored: Sequence[Column] = ()) -> dict[str, Column]:
    """By name in lower case. An output that has `stored` columns keeps to those of its log's format."""
    log, before, found = spec.log_format, {each.name: each.type for each in stored}, {}
    of_log = {key: log.types[key] for key in log.names if key in log.types} if log else {}
    if "time" in of_log and spec.clocks_change and before.get("time") != "TIMESTAMP":
        of_log["time"] = "timestamptz"
    if stored and spec.format == "combined" and "vhost" not in before and "vhost" not in spec.query.lower():
        del of_log["vhost"]
    for column, word in (of_log | dict(spec.columns)).items():
        if re.search(r"(?i)\bcollate\b", word):
            raise SettingsError(
                f"job: the type of the column {column} cannot have a collation. Put COLLATE into the query."
            )
        try:
            kind = cursor.connection.sqltype(NAMED_TYPES.get(word.strip().lower(), word))
        except duckdb.Error:
            raise SettingsError(
                f"job: the column {column} has the unknown type {word!r}. "
                f"Give {', '.join(NAMED_TYPES)}, or one of DuckDB's, whose decimals have up to 38 digits."
            ) from None
        found[column.lower()] = _column(column, kind)
    return found


def _column(called: str, kind: DuckDBPyType) -> Column:
    column = Column(called, str(kind), declared=True)
    if kind.id in ("struct", "list"):
        fields = tuple(_column(key, cast(DuckDBPyType, inner)) for key, inner in kind.children)
        is_list = kind.id == "list"
        return replace(
            column,
            type=LIST if is_list else STRUCT,
            fields=(replace(fields[0], name=""),) if is_list else fields,
        )
    if re.match(r"MAP|UNION|.*\]$", column.type):
        raise SettingsError(
            f"job: floodmark cannot check values of type {kind}. Declare {called or 'it'} as JSON."
        )
    return column


def load_lookup(cursor: Cursor, spec: SqlSpec, table: str, scratch: Path) -> None:
    """Any line that is not a row is an error, since a lookup has no `rejected.tsv`."""
    file, folder = spec.lookups[table], Path(tempfile.mkdtemp(dir=scratch))
    if file.is_dir():
        cursor.rows(f"CREATE TABLE {name(table)} AS FROM {parquet(sorted(file.iterdir()))}")
        return
    options = spec.options
    own = SqlSpec(
        spec.query,
        "",
        None,
        {},
        {},
        "",
        SqlOptions(options.timezone, decimal=options.decimal, date_format=options.date_format),
    )
    if not format_of(file.name, own):
        raise SettingsError(
            f"job: the name of the lookup {file.name} must end in .csv, .tsv, .jsonl, .json or .parquet."
        )
    storage, size = LocalStorage(file.parent), file.stat().st_size

    query = Query(cursor, "FROM input", ())

    def settle(found: Found) -> Typing:
        learning = Learning(query, open=True, instants=spec.clocks_change, order=order_in((), found))
        if not (columns := learning.fields((), found)):
            return Typing(
                (),
                None,
                learning,
                SettingsError(f"job: the lookup {table} has no rows. Give it a header and a row."),
            )
        types = tuple((each.name, type_of(each)) for each in columns)
        return Typing(
            columns,
            QueryPlan(way=QueryWay.ROWS, why="", input=types, result=types, stored=types, partial=""),
            learning,
        )

    def keep(share: range, typing: Typing) -> None:
        cursor.rows(f"CREATE OR REPLACE TABLE {name(table)} AS SELECT * EXCLUDE ({SLOT}) FROM input")

    with closing(RejectedLines(folder / "bad")) as bad:
        try:
            length = sum(map(len, content_blocks(storage, file.name, size)))
            work = Work(
                storage,
                [Source(file.name, size, length, plain=not is_compressed(file.name))],
                storage,
                "",
                folder,
            )
            InputReading(ShareFiles(cursor, work, own, bad), query, (), settle).read(keep)
        except (UnfitFiles, Unreadable) as error:
            raise SettingsError(f"job: the lookup {table} cannot be read: {error}.") from None
    for each in bad:
        cause = "Save it as UTF-8." if "UTF-8" in each.reason else remedy(each.reason)
        raise SettingsError(
            f"job: the lookup {file.name} has a bad line ({each.reason}): "
            f"'{each.line[:80].decode(errors='ignore')}'. {cause}"
        )
