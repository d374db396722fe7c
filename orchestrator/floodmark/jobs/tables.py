"""A job's results as tables.

A table has typed columns, and a stream of rows for each partition. That is all that the export, the
report and a query know of it. A subclass of `Table` says where the rows come from.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import KW_ONLY, astuple, dataclass, field
from datetime import date, datetime, time
from enum import Enum, auto
from itertools import compress
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol

from floodmark.common.errors import FloodmarkError
from floodmark.jobs.text import visible
from floodmark.log.records import Checksum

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


@dataclass(frozen=True)
class Nested:
    """The type of a column of lists, structs or maps."""

    form: Literal["list", "struct", "map"]
    members: tuple[tuple[str, "Kind | Nested"], ...]
    """The name and type of a list's item, of each field of a struct, or of a map's key and value."""


class Role(Enum):
    """What a column is to a chart."""

    KEY = auto()
    AMOUNT = auto()
    """A count or a sum, which can be added up."""
    LEVEL = auto()
    """A number that cannot be added up, such as a rate, a percentile or a count of distinct values."""
    LEAST = auto()
    GREATEST = auto()


@dataclass(frozen=True)
class Meaning:
    """What a job knows of its table besides the types."""

    roles: Mapping[str, Role] = field(default_factory=dict)
    """Only of the columns whose role it knows."""
    is_sorted: bool = False
    """The user has chosen the order of the rows."""


class Unfit(FloodmarkError):
    """A row cannot be exported as it is."""

    def __init__(self, table: "Table", partition: str, number: int, row: object, reason: str) -> None:
        where, shown = table.origin + visible(partition), visible(repr(row), 300)
        super().__init__(f"Row {number:,} of {where} is {shown}. {visible(reason, 600)}")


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
class Table(ABC):
    """Unless a subclass says otherwise, each result file is a partition."""

    origin: ClassVar[str] = "results/"
    """What a message puts before a partition's name."""
    parquet_library: ClassVar[str] = "pyarrow"
    """The optional library that `write_parquet` needs, if any."""

    name: str
    columns: dict[str, Kind]
    """Any value may be None."""
    _: KW_ONLY
    nested: Mapping[str, Nested] = field(default_factory=dict)
    """The columns that are JSON text in `rows`, but keep their structure in `arrow_batches`."""
    key: tuple[str, ...] = ()
    """The columns that identify a row, starting with `partition_column`. Equal keys are read together."""
    partition_column: PartitionColumn | None = None
    """A table that has a key and several partitions needs one."""
    counts: tuple[str, ...] = ()
    """The columns whose sum shows whether someone has edited the exported rows."""
    repeats: bool = False
    """Several rows may have the same key."""
    wide: bool = False
    """The table is exported with `--wide`, in place of the others."""
    fewer_rows: str = ""
    """The flags that export the same results in fewer rows."""

    def as_of(self, snapshot: "Snapshot") -> "Table":
        """The table with the columns that it has in this snapshot. It may have none while it has no rows."""
        return self

    def meaning(self, snapshot: "Snapshot") -> Meaning:
        return Meaning()

    def partitions(self, snapshot: "Snapshot") -> Mapping[str, Checksum]:
        """The partitions in order. The rows of one change only if its checksum does."""
        return {name: found for name, found in snapshot.files.items() if found.size}

    def is_whole(self, snapshot: "Snapshot") -> bool:
        """Whether each batch replaces the table's only partition, rather than adding others."""
        return snapshot.is_one_total

    @abstractmethod
    def rows(self, snapshot: "Snapshot", partition: str) -> Iterator[Row]:
        """The rows of one partition. Raises Unfit."""

    def all_rows(self, snapshot: "Snapshot") -> Iterator[Row]:
        for partition in self.partitions(snapshot):
            yield from self.rows(snapshot, partition)

    def arrow_schema(self) -> Any:
        import pyarrow

        return pyarrow.schema((name, _arrow_type(kind)) for name, kind in self.arrow_columns.items())

    @property
    def arrow_columns(self) -> dict[str, Kind | Nested]:
        return {**self.columns, **self.nested}

    def arrow_batches(self, snapshot: "Snapshot", partitions: Iterable[str]) -> Iterator[Any]:
        """The rows of some partitions, as record batches of `arrow_schema`. Raises Unfit."""
        import pyarrow

        schema = self.arrow_schema()
        for chunk in self.chunks(row for partition in partitions for row in self.rows(snapshot, partition)):
            yield pyarrow.record_batch(list(zip(*chunk, strict=True)), schema=schema)

    def write_parquet(self, snapshot: "Snapshot", file: Path) -> int:
        """Write all rows, and return their number."""
        from pyarrow.parquet import ParquetWriter

        count = 0
        with file.open("wb") as out, ParquetWriter(out, self.arrow_schema()) as writer:
            for batch in self.arrow_batches(snapshot, self.partitions(snapshot)):
                writer.write_batch(batch)
                count += batch.num_rows
        return count

    def copy_for_duckdb(self, snapshot: "Snapshot", folder: Path) -> str:
        """Put all rows into a folder, where they outlast the snapshot, and give a SELECT that reads them."""
        from floodmark.jobs.json_copy import write_copy

        return write_copy(self.columns, self.chunks(self.all_rows(snapshot)), folder / "rows.json")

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


def _arrow_type(kind: Kind | Nested) -> Any:
    """A time of day is text there, since Spark reads no other form."""
    import pyarrow

    if isinstance(kind, Decimals):
        return pyarrow.decimal128(*astuple(kind))
    if isinstance(kind, Nested):
        if kind.form == "struct":
            return pyarrow.struct([(name, _arrow_type(each)) for name, each in kind.members])
        make = pyarrow.list_ if kind.form == "list" else pyarrow.map_
        return make(*(_arrow_type(each) for _, each in kind.members))
    types: dict[type, Any] = {
        **dict.fromkeys([str, time], pyarrow.string()),
        int: pyarrow.int64(),
        float: pyarrow.float64(),
        bool: pyarrow.bool_(),
        bytes: pyarrow.binary(),
        date: pyarrow.date32(),
        datetime: pyarrow.timestamp("us"),
        Instant: pyarrow.timestamp("us", "UTC"),
    }
    return types[kind]


@dataclass(frozen=True)
class TotalsTable(Table):
    """A table that is read from the job's totals, and has their partitions."""

    origin = "the total "
    parse: Callable[[str, Iterable[bytes]], Iterator[Row]]
    """Takes a partition's name and the lines of its total."""

    def partitions(self, snapshot: "Snapshot") -> Mapping[str, Checksum]:
        return snapshot.partitions

    def is_whole(self, snapshot: "Snapshot") -> bool:
        return len(snapshot.partitions) <= 1

    def rows(self, snapshot: "Snapshot", partition: str) -> Iterator[Row]:
        with snapshot.total(partition).open("rb") as lines:
            yield from self.parse(partition, lines)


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

    @property
    def partitions(self) -> Mapping[str, Checksum]: ...

    @property
    def is_one_total(self) -> bool: ...

    def total(self, name: str) -> Path: ...

    def result_files(self) -> Path:
        """A scratch folder with a copy of each of the totals' result files."""
