"""A group's files as DuckDB sees them: local copies or links, and relations whose values have no type yet."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from floodmark.engines import feed
from floodmark.engines.base import StreamingJob, Work
from floodmark.jobs.sql.connection import paths, text
from floodmark.jobs.sql.input.bad_lines import BadLines
from floodmark.jobs.sql.input.values import Flavour
from floodmark.jobs.sql.session import Cursor
from floodmark.jobs.sql.spec import Spec
from floodmark.jobs.sql.state import SLOT
from floodmark_streaming.lines import MAX_LINE
from floodmark_streaming.rejects import KEPT_BYTES

LINE = '"floodmark line"'
"""The column with the start of a row's line, for `rejected.tsv`."""
KEPT_OF_A_LINE = KEPT_BYTES + 1


@dataclass(frozen=True)
class Relation:
    sql: str
    """A query that gives SLOT, LINE, and the values."""
    flavour: Flavour
    names: Sequence[str]
    """Of all columns, as the files spell them."""
    values: dict[str, str]
    """The SQL for each column that is wanted, by its name in lower case."""
    slots: Sequence[int]
    types: dict[str, str] = field(default_factory=dict)
    """Parquet's own."""
    irregular: str = ""
    """For CSV that DuckDB reads by itself: true for a row that the table reader might take otherwise."""


@dataclass
class Files:
    cursor: Cursor
    work: Work
    spec: Spec
    wants: Callable[[str], bool]
    bad: BadLines
    faults: dict[int, str] = field(default_factory=dict)
    """By slot, why a file is to be quarantined."""
    local: dict[int, Path] = field(default_factory=dict)
    """By slot, the copy or link that DuckDB reads."""
    _serial: Iterator[int] = field(default_factory=count)

    def blocks(self, slot: int) -> Iterator[bytes]:
        """The range's lines, as UTF-8 with "\\n" line ends."""
        reading = StreamingJob(mapper="", encoding=self.spec.options.encoding)
        for block in feed.task_blocks(reading, self.work, [feed.whole(self.work, slot)]):
            self.work.check_deadline()
            yield block

    def link(self, slot: int) -> Path | None:
        """To a local file that is the range and no more. It keeps the file's name out of the SQL."""
        source = self.work.files[slot]
        file = self.work.input.local_path(source.path)
        if not (file and source.plain and not source.start and source.content is None):
            return None
        if not (file.is_file() and file.stat().st_size == source.size):
            return None
        (link := self.new_file()).symlink_to(file.absolute())
        return link

    def copy(self, blocks: Iterable[bytes]) -> Path:
        with (file := self.new_file()).open("wb") as stream:
            stream.writelines(blocks)
        return file

    def new_file(self) -> Path:
        return self.work.scratch / f"input_{next(self._serial)}"

    def with_nulls(self, values: dict[str, str]) -> dict[str, str]:
        marker = self.spec.options.null
        return {key: f"nullif({raw}, {text(marker)})" for key, raw in values.items()} if marker else values

    def grown(self, slots: Iterable[int]) -> list[int]:
        """Those that DuckDB may have read beyond their range's end."""
        return [
            slot
            for slot in slots
            if (file := self.local[slot]).is_symlink()
            and not (file.exists() and file.stat().st_size == self.work.files[slot].size)
        ]


def read_csv(
    files: Iterable[Path],
    columns: Mapping[str, str],
    delimiter: str,
    *,
    quote: str = '"',
    header: bool = False,
) -> str:
    """DuckDB's reader, with nothing left for it to guess."""
    types = ", ".join(f"{column}: '{kind}'" for column, kind in columns.items())
    return (
        f"read_csv({paths(files)}, columns = {{{types}}}, delim = {text(delimiter)}, header = {header}, "
        f"quote = {text(quote)}, escape = {text(quote)}, auto_detect = false, hive_partitioning = false, "
        f"compression = 'none', max_line_size = {4 * MAX_LINE}, buffer_size = {8 * MAX_LINE})"
    )


def from_files(reader: str, slots: Sequence[int], index: str = "file_index") -> str:
    """The query of a relation for which DuckDB reads one file for each slot. `index` tells which, from 0."""
    in_order = list(slots) == list(range(slots[0], slots[-1] + 1))
    slot = f"{index}::INTEGER + {slots[0]}" if in_order else f"{list(slots)}[{index}::INTEGER + 1]"
    return f"SELECT {slot} AS {SLOT}, '' AS {LINE}, * FROM {reader}"
