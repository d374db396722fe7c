"""What export, report and `--dump` need from a job."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from floodmark.jobs.tables import Snapshot, Table


@dataclass(frozen=True, slots=True)
class Ranking:
    """The best rows of one result file, which `floodmark report` prints. It takes `--max-price`."""

    file: str
    rank: Callable[[str, Iterable[bytes], int, str | float | None], Any]
    """Takes the pipeline's name, the file's blocks, `--top` and `--max-price`."""
    lines: Callable[[Any, str | None], Iterable[tuple[str, bool]]]
    """Takes what `rank` gave and `--max-price`. Gives each line to print, and whether it is a warning."""


@dataclass(frozen=True, slots=True)
class PageOptions:
    """What a report page asks of each of its pipelines."""

    top: int | None = None
    max_price: str | float | None = None
    share: float = 1
    """The part of each limit on size that one pipeline may use. It is less on a page with many."""

    def most(self, limit: int) -> int:
        return max(1, int(limit * self.share))


class Results:
    """All that export, report and `--dump` know of a job. The defaults suit results that are plain files.

    A subclass imports its tables and figures inside its methods, so that an idle run does not load them.
    """

    rejects_counter = ""
    """The group of counters in which the job counts its bad lines by reason."""
    rejects_folder = ""
    """The subfolder of `results/` for bad lines, if the job writes them there as path, reason and line."""
    when_empty = ""
    """What to check if the counted files have rows and the results have none."""
    is_text = True
    """Its result files can be printed."""
    assets: Path | None = None
    """The folder with the job's part of the report: `section.html`, and any `section.js` or `section.css`.

    Without one, the report shows the job's first table.
    """

    def tables(self) -> Sequence["Table"]:
        return ()

    def figures(self, snapshot: "Snapshot", options: PageOptions) -> object:
        """What `section.html` gets as `figures`, or None if the results are empty."""
        return None

    def ranking(self) -> Ranking | None:
        return None


class DeclaredResults(Results):
    """Lines of tab-separated fields. They are a table only if the job's key `columns` names the fields."""

    null: bytes = rb"\N"
    """The field that is NULL in a column of any type."""

    def __init__(self, columns: Mapping[str, str] = {}, bare_key: int = 0) -> None:
        """`bare_key` is as for DelimitedTable."""
        self._tables: list[Table] = []
        if columns:
            from floodmark.jobs.columns import declared_table

            self._tables.append(declared_table(columns, self.null, bare_key))

    def tables(self) -> Sequence["Table"]:
        return self._tables
