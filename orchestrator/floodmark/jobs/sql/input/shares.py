"""A group's files are read a share at a time, which bounds the memory and the room for copies."""

from collections import defaultdict
from collections.abc import Mapping

from floodmark.engines.base import Work
from floodmark.jobs.sql.input.csv_rows import CsvFiles
from floodmark.jobs.sql.input.decimals import Convention
from floodmark.jobs.sql.input.formats import format_of
from floodmark.jobs.sql.input.json_rows import json_rows
from floodmark.jobs.sql.input.lines import ShareFiles
from floodmark.jobs.sql.input.log_rows import LogLines
from floodmark.jobs.sql.input.parquet_rows import parquet_rows
from floodmark.jobs.sql.input.relations import Relation
from floodmark.jobs.sql.input.w3c_rows import w3c_rows
from floodmark.jobs.sql.spec import SqlSpec

SHARE_BYTES = 128 << 20
_COST_OF_A_DOCUMENT = 32
"""DuckDB works on thousands of rows at once, however long they are."""


def shares_of(work: Work, spec: SqlSpec) -> list[range]:
    found, start, size = [], 0, 0
    for stop, source in enumerate(work.files, 1):
        is_document = not source.splittable and format_of(source.path, spec) == "jsonl"
        if (
            size := size + source.span * (_COST_OF_A_DOCUMENT if is_document else 1)
        ) >= SHARE_BYTES or stop == len(work.files):
            found.append(range(start, stop))
            start, size = stop, 0
    return found


def relations_of(files: ShareFiles, share: range, conventions: Mapping[int, Convention]) -> list[Relation]:
    slots = defaultdict(list)
    for slot in share:
        slots[format_of(files.work.files[slot].path, files.spec)].append(slot)
    files.faults |= dict.fromkeys(
        slots[""], "its name does not end in .csv, .tsv, .jsonl, .json or .parquet. Set `format`"
    )
    csv, log = CsvFiles(files, conventions), files.spec.log_format
    for slot in slots["csv"]:
        csv.add(slot)
    for each in csv.relations.values():
        each.pass_over_totals()
    found = [
        *csv.relations.values(),
        *([LogLines(files, log, share)] if log else []),
        *w3c_rows(files, slots["w3c"]),
        *json_rows(files, slots["jsonl"]),
        *parquet_rows(files, slots["parquet"]),
    ]
    return sorted(found, key=lambda each: each.slots[0])
