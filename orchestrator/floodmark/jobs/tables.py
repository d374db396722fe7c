"""How a job describes its results as tables."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any, Protocol

Row = tuple[Any, ...]

_CHUNK_ROWS = 20_000
_CHUNK_TEXT = 8 << 20


@dataclass(frozen=True)
class PartitionColumn:
    """The column that tells a row's partition. By default its value is the partition's name."""

    name: str
    partition_of: Callable[[Any], str] = str
    """Takes a value as a database driver gives it, which in someone else's row may be of any type."""
    bounds: Callable[[str], tuple[Any, Any]] = lambda partition: (partition, partition)
    """The least and the greatest value in a partition. HBase compares them as text."""
    width: int = 255
    """The most characters in a value, if the column is text."""


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, type]
    """Each is str, int, float or date."""
    read: Callable[[str, Iterable[bytes]], Iterator[Row]]
    """Takes a partition's name and the lines of its total, and gives rows with equal keys together."""
    key: tuple[str, ...]
    """The columns that identify a row, starting with the partition's column if there is one."""
    partitions: PartitionColumn | str
    """The column that tells a row's partition, or the name of the job's only partition."""
    counts: tuple[str, ...] = ()
    """The columns whose sum shows whether someone has edited the exported rows."""
    repeats: bool = False
    """Several rows may have the same key."""
    wide: bool = False
    """The table is exported with `--wide`, in place of the others."""
    fewer_rows: str = ""
    """The flags that export the same results in fewer rows."""

    def chunks(self, rows: Iterable[Row]) -> Iterator[list[Row]]:
        """As many rows at a time as fit in memory, however long their texts are."""
        is_text, size = [kind is str for kind in self.columns.values()], 0
        chunk: list[Row] = []
        for row in rows:
            chunk.append(row)
            size += sum(map(len, compress(row, is_text)))
            if len(chunk) == _CHUNK_ROWS or size > _CHUNK_TEXT:
                yield chunk
                chunk, size = [], 0
        if chunk:
            yield chunk


class Snapshot(Protocol):
    """A job's results as one batch left them."""

    def rows(self, table: Table, partition: str | None = None) -> Iterator[Row]: ...

    def result_files(self) -> Path:
        """A scratch folder with a copy of each result file."""
