"""Parquet files, which bring their own types."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import duckdb

from floodmark.input.compression import content_blocks
from floodmark.jobs.sql.connection import name, paths, texts
from floodmark.jobs.sql.input.relations import Files, Relation, from_files
from floodmark.jobs.sql.input.values import Flavour
from floodmark.jobs.sql.session import message_of, parquet


def parquet_rows(files: Files, slots: Iterable[int]) -> list[Relation]:
    """One relation for each schema."""
    work, alike = files.work, defaultdict(list)
    for slot in slots:
        source = work.files[slot]
        file = files.link(slot) or files.copy(content_blocks(work.input, source.path, source.size))
        files.local[slot] = file
        try:
            alike[files.cursor.describe(f"FROM {parquet([file])}")].append(slot)
        except (duckdb.InvalidInputException, duckdb.IOException, duckdb.NotSupportedError) as error:
            cause = message_of(error).replace(str(file), source.path)
            files.faults[slot] = f"it is not a whole Parquet file ({cause}). Deliver it again"
    limit = f" LIMIT {work.row_limit}" if work.row_limit else ""
    return [
        Relation(
            _rows([files.local[slot] for slot in each], each) + limit,
            Flavour.TYPED,
            [column for column, _ in columns],
            {column.lower(): name(column) for column, _ in columns if files.wants(column)},
            each,
            {column.lower(): kind for column, kind in columns},
        )
        for columns, each in alike.items()
    ]


def _rows(local: list[Path], slots: list[int]) -> str:
    """DuckDB's own `file_index` would give way to a column of that name."""
    reader = f"read_parquet({paths(local)}, hive_partitioning = false, filename = 'floodmark file')"
    names = texts(file.name for file in local)
    return from_files(reader, slots, f'(list_position({names}, parse_filename("floodmark file")) - 1)')
