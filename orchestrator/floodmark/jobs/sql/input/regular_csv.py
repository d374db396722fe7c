"""DuckDB reads a large CSV file by itself while it is *regular*: every line below its header is a row."""

import mmap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from floodmark.jobs.sql.connection import text
from floodmark.jobs.sql.input.relations import Files, Relation, from_files, read_csv
from floodmark.jobs.sql.input.values import Flavour
from floodmark_streaming.table import fields
from floodmark_streaming.table.schema import Layout

SMALL = 16 << 10
"""Below this many bytes, the table reader is done with a file before DuckDB has opened it."""
_LOOKED_AT = 6


def may_be_regular(files: Files, slot: int) -> bool:
    source = files.work.files[slot]
    if source.span < SMALL or not source.layout:
        return False
    if Layout.loads(source.layout).quoting == fields.CSV:
        return True
    # In this file with tabs, a quote may be plain text.
    with _local(files, slot).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(b'"') < 0


def regular_rows(files: Files, slots: Iterable[int]) -> list[Relation]:
    """One relation for each header."""
    alike = defaultdict(list)
    for slot in slots:
        source = files.work.files[slot]
        layout = Layout.loads(source.layout)
        alike[layout.delimiter, layout.keys, bool(layout.skip and not source.start)].append(slot)
    return [_relation(files, each, *layout) for layout, each in alike.items()]


def _relation(
    files: Files, slots: list[int], delimiter: str, keys: tuple[str, ...], header: bool
) -> Relation:
    columns = {f"c{index}": "VARCHAR" for index in range(len(keys))}
    reader = read_csv([_local(files, slot) for slot in slots], columns, delimiter, header=header)
    values = {key.lower(): column for key, column in zip(keys, columns, strict=True) if files.wants(key)}
    # A blank row or a second header shows in any of its fields, so only some wanted ones are looked at.
    names = sorted({spell(key) for key in keys for spell in (str, str.lower, str.upper, str.title)})
    blank_or_name = " AND ".join(
        f"({each} IS NULL OR trim({each}) IN ('', {', '.join(map(text, names))}))"
        for each in list(values.values())[:_LOOKED_AT] or ["c0"]
    )
    # The table reader ends all lines alike, in a quoted field too.
    irregular = " OR ".join([blank_or_name, *(f"contains({each}, chr(13))" for each in values.values())])
    sql = from_files(reader, slots)
    return Relation(
        sql, Flavour.TEXT, keys, files.with_nulls(values), slots, irregular=f"coalesce({irregular}, false)"
    )


def _local(files: Files, slot: int) -> Path:
    """A local file with the range alone, and with no title."""
    if slot not in files.local:
        source = files.work.files[slot]
        titles = 0 if source.start else max(0, Layout.loads(source.layout).skip - 1)
        link = files.link(slot) if not titles and files.spec.options.encoding == "utf-8" else None
        files.local[slot] = link or files.copy(_without_lines(files.blocks(slot), titles))
    return files.local[slot]


def _without_lines(blocks: Iterable[bytes], first: int) -> Iterator[bytes]:
    for block in blocks:
        while first and block:
            _, ended, block = block.partition(b"\n")
            first -= len(ended)
        yield block
