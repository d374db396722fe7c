"""What a change of a SQL job consists of, and whether it holds for the rows that are stored."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from floodmark.common.errors import SettingsError
from floodmark.common.remedies import REDO_ALL
from floodmark.jobs.base import named
from floodmark.jobs.sql.spec import SqlOptions, SqlSpec
from floodmark.jobs.sql.state import INSTANT, QueryWay, SqlState

_QUERY, _LOOKUP, _TIMEZONE = "the query", "the lookup", "the option `timezone`"


def parts_of(spec: SqlSpec, lookups: Mapping[str, Path]) -> dict[str, object]:
    is_pattern = spec.format == "pattern"
    keys = {
        "format": "" if is_pattern else spec.format,
        "pattern": spec.log_format.pattern if spec.log_format and is_pattern else "",
        "columns": list(spec.columns.items()),
        "partition_by": spec.partition_by,
    }
    options = named("the option", structs.asdict(spec.options))
    return {_QUERY: spec.query} | named("the key", keys) | options | named(_LOOKUP, lookups)


def without_one_part(spec: SqlSpec) -> Iterator[tuple[str, SqlSpec]]:
    """The jobs that this one was, if one option or key has been added since."""
    for option, default in structs.asdict(SqlOptions()).items():
        yield (
            f"the option `{option}`",
            replace(spec, options=structs.replace(spec.options, **{option: default})),
        )
    yield "the key `partition_by`", replace(spec, partition_by="")
    yield "the key `columns`", replace(spec, columns=dict(list(spec.columns.items())[:-1]))


def accepted(before: SqlState, after: SqlState, changed: Collection[str]) -> SqlState:
    """The state that records how far the change reaches. `changed` is empty if that is not known."""
    old, new = before.stored_plan, after.plan
    if not (old and new):
        return after
    is_partitioned = new.way is QueryWay.RECOMPUTE and new.keyed and not new.by_days
    if is_partitioned and _TIMEZONE in changed and any(INSTANT in kind for _, kind in new.stored):
        raise SettingsError(
            "The change cannot be accepted, since the stored rows are partitioned by the earlier `timezone`. "
            f"Run {REDO_ALL} to process every file again."
        )
    # The stored rows stay as they were read, and only what is computed from them can change.
    reads_alike = bool(changed) and all(each.startswith((_QUERY, _LOOKUP)) for each in changed)
    gained = tuple(column for column, _ in new.stored if column not in dict(old.stored))
    was_whole = before.for_all_rows or not before.since
    is_whole = new.keeps_columns and reads_alike and was_whole and not gained
    return structs.replace(after, for_all_rows=is_whole, gained=gained)
