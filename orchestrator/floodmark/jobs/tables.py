"""How a job describes its results as tables."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from itertools import compress
from pathlib import Path
from typing import Any, Protocol

from floodmark.errors import FloodmarkError
from floodmark.jobs.text import visible
from floodmark.records import Checksum

RESULT = "result"
"""The name of the table of a job that has only one, and no name for it."""

Row = tuple[Any, ...]

_CHUNK_ROWS = 20_000
_CHUNK_TEXT = 8 << 20


class Instant(datetime):
    """The type of a column of datetimes that have a time zone, which is UTC."""


@dataclass(frozen=True)
class Decimals:
    """The type of a column of Decimals."""

    precision: int
    scale: int


Kind = type | Decimals
"""One of str, int, float, bool, date, datetime, time, bytes and Instant, or Decimals. An int has 64 bits."""


class Unfit(FloodmarkError):
    """A row cannot be exported as it is."""

    def __init__(self, file: str, number: int, row: object, reason: str) -> None:
        shown = visible(repr(row), 300)
        super().__init__(f"Row {number:,} of results/{visible(file)} is {shown}. {visible(reason, 600)}")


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


class FileReader(ABC):
    """Reads a table from the job's result files. Such a table has no key, and each file is a partition."""

    writes_parquet = False
    """It has `write_parquet`, which keeps types that no Kind has."""

    def files(self, snapshot: "Snapshot") -> Mapping[str, Checksum]:
        """Those that hold the table's rows."""
        return {name: found for name, found in snapshot.files.items() if found.size}

    def columns(self, snapshot: "Snapshot") -> dict[str, Kind]:
        """Asked only if the table declares none. There may be none here either, while there is no file."""
        return {}

    @abstractmethod
    def rows(self, snapshot: "Snapshot", name: str, columns: Mapping[str, Kind]) -> Iterator[Row]:
        """The rows of one file. Raises Unfit."""

    def write_parquet(self, snapshot: "Snapshot", file: Path) -> int:
        """Write all rows, and return their number."""
        raise NotImplementedError


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, Kind]
    """Any value may be None."""
    read: Callable[[str, Iterable[bytes]], Iterator[Row]] | FileReader
    """A function takes a partition's name and its total's lines, and gives rows with equal keys together."""
    key: tuple[str, ...] = ()
    """The columns that identify a row, starting with the partition's column if there is one."""
    partitions: PartitionColumn | str = ""
    """The column that tells a row's partition, or the name of the job's only partition."""
    counts: tuple[str, ...] = ()
    """The columns whose sum shows whether someone has edited the exported rows."""
    repeats: bool = False
    """Several rows may have the same key."""
    wide: bool = False
    """The table is exported with `--wide`, in place of the others."""
    fewer_rows: str = ""
    """The flags that export the same results in fewer rows."""

    @property
    def reader(self) -> FileReader | None:
        """With one, `key`, `partitions` and `counts` do not apply."""
        return self.read if isinstance(self.read, FileReader) else None

    @property
    def schema(self) -> list[tuple[str, str]]:
        """Each column's name and type, in a form that can be stored."""
        return [
            (name, kind.__name__ if isinstance(kind, type) else f"decimal({kind.precision},{kind.scale})")
            for name, kind in self.columns.items()
        ]

    def chunks(self, rows: Iterable[Row]) -> Iterator[list[Row]]:
        """As many rows at a time as fit in memory, however long their texts are."""
        is_text, size = [kind in (str, bytes) for kind in self.columns.values()], 0
        chunk: list[Row] = []
        for row in rows:
            chunk.append(row)
            size += sum(map(len, filter(None, compress(row, is_text))))
            if len(chunk) == _CHUNK_ROWS or size > _CHUNK_TEXT:
                yield chunk
                chunk, size = [], 0
        if chunk:
            yield chunk


class Snapshot(Protocol):
    """A job's results as one batch left them."""

    @property
    def scratch(self) -> Path:
        """A folder that lasts as long as the snapshot."""

    @property
    def files(self) -> Mapping[str, Checksum]:
        """The totals' result files and then the part files, by name in `results/`."""

    def fetched(self, names: Sequence[str]) -> AbstractContextManager[list[Path]]:
        """Some of `files`, under other names in `scratch`. They may be links, so they are only to be read."""

    def rows(self, table: Table, partition: str | None = None) -> Iterator[Row]: ...

    def result_files(self) -> Path:
        """A scratch folder with a copy of each of the totals' result files."""
