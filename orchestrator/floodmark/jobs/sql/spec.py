"""The keys of a SQL job and its options. Reading them needs no DuckDB, which an idle run never loads."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Struct, structs

from floodmark.common.errors import SettingsError
from floodmark.common.remedies import ACCEPT_CHANGE
from floodmark.common.validation import unknown, validated
from floodmark.jobs.sql.input import log_formats, patterns
from floodmark.jobs.sql.input.log_formats import LogFormat
from floodmark.jobs.sql.lookups import Lookups, local_file
from floodmark_streaming.table.options import check_dialect

FORMATS = ("csv", "jsonl", "parquet", "combined", "w3c")
_PASTED = {"nginx": log_formats.of_nginx, "apache": log_formats.of_apache}
_DATE_FORMAT = re.compile(r"(?=.*%-?d)(?=.*%-?[mbB])(?=.*%[yY])(?:[^%]|%-?[dmHIMS]|%[aAbByYpfg%])*")


class SqlKeys(Struct, frozen=True, omit_defaults=True):
    sql: str
    format: str = ""
    pattern: str = ""
    columns: dict[str, str] = {}
    lookups: dict[str, Any] = {}
    partition_by: str = ""
    rename: dict[str, str] = {}


class SqlOptions(Struct, frozen=True, omit_defaults=True):
    timezone: str = "UTC"
    encoding: str = "utf-8"
    delimiter: str | None = None
    null: str = ""
    """The text that stands for NULL, as an empty field does."""
    header: bool = True
    """False for CSV files whose fields are those of `columns`, in that order."""
    decimal: str = ""
    date_format: str = ""


@dataclass(frozen=True)
class SqlSpec:
    query: str
    format: str
    """One of FORMATS, a server's own format, "pattern", or empty where each file's ending decides."""
    log_format: LogFormat | None
    columns: Mapping[str, str]
    lookups: Mapping[str, Path]
    """A batch's copies of them: a file, or a folder with a pipeline's results. Only a batch has any."""
    partition_by: str
    options: SqlOptions
    rename: Mapping[str, str] = field(default_factory=dict)
    """By the name that a file has, in lower case."""

    def renamed(self, key: str, others: Collection[str]) -> str:
        """A column keeps its name if its file has the new name too."""
        new = self.rename.get(key.lower(), key)
        return key if new != key and new.lower() in map(str.lower, others) else new

    @cached_property
    def clocks_change(self) -> bool:
        """Whether the zone has had or will have an hour twice, so that its local times have no sure order."""
        try:
            zone = ZoneInfo(self.options.timezone) if self.options.timezone != "UTC" else UTC
        except (ZoneInfoNotFoundError, ValueError):
            return True
        months = (datetime(year, month, 1) for year in range(2000, 2038) for month in (1, 7))
        return len(set(map(zone.utcoffset, months))) > 1

    @property
    def may_quote(self) -> bool:
        """Whether a field in double quotes may hold line breaks."""
        return self.format in ("", "csv")

    @property
    def definition(self) -> object:
        """All that decides the result, apart from the lookups and `rename`."""
        pattern = self.log_format.pattern if self.log_format and self.format == "pattern" else ""
        columns = list(self.columns.items())
        return ["sql", self.query, self.format, pattern, columns, self.partition_by, self.options]


def read_spec(
    table: Mapping[str, object], options: Mapping[str, object], base: Path
) -> tuple[SqlSpec, Lookups]:
    keys, chosen = validated(table, SqlKeys, "job"), validated(options, SqlOptions, "options")
    server, pasted, given = keys.format.partition(":")
    keys = structs.replace(keys, format=server.lower() + pasted + given)
    try:
        check_dialect(chosen.delimiter, chosen.encoding)
    except ValueError as error:
        raise SettingsError(f"options: {error}") from None
    if chosen.decimal not in ("", ".", ","):
        raise SettingsError(f'options: `decimal` takes "." or ","; found {chosen.decimal!r}.')
    if chosen.date_format and not _DATE_FORMAT.fullmatch(chosen.date_format):
        raise SettingsError(
            'options: `date_format` takes a format with a day, a month and a year, such as "%d/%m/%Y"; '
            f"found {chosen.date_format!r}."
        )
    if keys.format and keys.pattern:
        raise SettingsError("job: give either `format` or `pattern`.")
    if not (chosen.header or keys.columns):
        raise SettingsError("job: with `header = false`, name each field of a row in `columns`, in order.")
    spec = SqlSpec(
        query=_query(keys.sql, base),
        format="pattern" if keys.pattern else keys.format,
        log_format=_log_format(keys),
        columns=keys.columns,
        lookups={},
        partition_by=keys.partition_by,
        options=chosen,
        rename={old.lower(): new for old, new in keys.rename.items()},
    )
    return spec, Lookups(keys.lookups, spec.query, base)


def _log_format(keys: SqlKeys) -> LogFormat | None:
    server, pasted, given = keys.format.partition(":")
    if pasted and server in _PASTED:
        return _PASTED[server](given)
    if keys.format and keys.format not in FORMATS:
        raise SettingsError(f"job: {unknown('format', keys.format, [*FORMATS, 'nginx:…', 'apache:…'])}")
    if keys.pattern:
        return log_formats.of_pattern(_pattern(keys.pattern))
    return log_formats.COMBINED if keys.format == "combined" else None


def _query(sql: str, base: Path) -> str:
    sql = sql.strip()
    if not sql.lower().endswith(".sql") or re.match(r"(?i)(select|from|with)\s", sql):
        return sql
    file = local_file(base, sql, "the query")
    try:
        return file.read_text("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise SettingsError(f"job: {file} is not UTF-8 text. Save it as UTF-8.") from None


def _pattern(text: str) -> re.Pattern[str]:
    try:
        # Most other tools spell a named group without Python's P.
        pattern = re.compile(re.sub(r"(?<!\\)\(\?<(?=\w)", "(?P<", text))
    except re.error as error:
        raise SettingsError(f"job: `pattern` is no regular expression: {error}.") from None
    if not pattern.groupindex:
        raise SettingsError(r"job: `pattern` names no column. Write each as a group, such as (?P<level>\w+).")
    if lacked := patterns.lacked_by_duckdb(pattern.pattern):
        raise SettingsError(
            f"job: `pattern` uses {lacked}, which DuckDB's regular expressions lack. Write it without that, "
            f"put any further condition into the query's WHERE, and run {ACCEPT_CHANGE}."
        )
    return pattern
