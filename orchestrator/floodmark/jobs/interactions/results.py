"""What export and report know of the `interactions` job."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from floodmark.jobs.base import Results

if TYPE_CHECKING:
    from floodmark.jobs.tables import Snapshot, Table


class InteractionsResults(Results):
    rejects_counter = "bad lines"
    assets = Path(__file__).with_name("assets")

    def tables(self) -> Sequence["Table"]:
        from floodmark.jobs.interactions import tables

        return tables.INTERACTIONS, tables.WIDE

    def figures(self, snapshot: "Snapshot", top: int | None, max_price: str | float | None) -> object:
        from floodmark.jobs.interactions.figures import PAIRS, summarise

        return summarise(snapshot.result_files(), top or PAIRS)
