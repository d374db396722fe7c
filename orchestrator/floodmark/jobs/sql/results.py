"""The SQL job's results as a table."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from floodmark.jobs.results import Results

if TYPE_CHECKING:
    from floodmark.jobs.tables import Table


class SqlResults(Results):
    when_empty = "Check the query's `WHERE`, and any `HAVING` or join."
    rejects_counter = "bad lines"
    is_text = False

    def __init__(self, query: str = "") -> None:
        self._query = query

    def tables(self) -> Sequence["Table"]:
        from floodmark.jobs.sql.result_files import ParquetTable
        from floodmark.jobs.tables import RESULT

        return [ParquetTable(RESULT, {}, self._query)]
