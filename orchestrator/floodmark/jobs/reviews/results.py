"""What export and report know of the `reviews` job."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from floodmark.jobs.base import Ranking, Results
from floodmark_streaming.reviews.results import SUMMARY

if TYPE_CHECKING:
    from floodmark.jobs.tables import Snapshot, Table


class ReviewsResults(Results):
    rejects_counter = "bad lines"
    assets = Path(__file__).with_name("assets")

    def tables(self) -> Sequence["Table"]:
        from floodmark.jobs.reviews import tables

        return tables.REVIEWS, tables.SUMMARY

    def figures(self, snapshot: "Snapshot", top: int | None, max_price: str | float | None) -> object:
        from floodmark.jobs.reviews.figures import BUYS, summarise

        return summarise(snapshot.result_files(), top or BUYS, max_price)

    def ranking(self) -> Ranking:
        from floodmark.jobs.reviews.best_buys import best_buys, printed

        return Ranking(SUMMARY, best_buys, printed)
