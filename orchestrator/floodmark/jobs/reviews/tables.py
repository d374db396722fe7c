"""The `reviews` job's tables: a row for each comment, and two tables with one for each product and price.

They are read from the total, because in the result files `product:price` does not say which colon ends
the product.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

from floodmark.jobs.reviews.prices import parse_price
from floodmark.jobs.tables import Row, TotalsTable
from floodmark_streaming.reviews import records
from floodmark_streaming.reviews.results import COMMENTS, score


def _reviews(_: str, lines: Iterable[bytes]) -> Iterator[Row]:
    for line in lines:
        # The shuffle ends each record with a tab, and a comment holds none.
        product, price, sentiment, comment = records.read(line.rstrip(b"\t\n"))
        yield product.decode(), price.decode(), sentiment, comment.decode()


def _summary(partition: str, lines: Iterable[bytes]) -> Iterator[Row]:
    for (product, price), reviews in groupby(_reviews(partition, lines), itemgetter(0, 1)):
        counts = Counter(map(itemgetter(2), reviews))
        positive, negative, neutral = (counts[sentiment] for sentiment in COMMENTS)
        yield product, price, counts.total(), positive, negative, neutral, round(score(positive, negative), 4)


def _prices(partition: str, lines: Iterable[bytes]) -> Iterator[Row]:
    for (product, text), _ in groupby(_reviews(partition, lines), itemgetter(0, 1)):
        price = parse_price(text)
        yield product, text, *((float(price.amount), price.currency) if price else (None, None))


REVIEWS = TotalsTable(
    "reviews",
    {"product": str, "price": str, "sentiment": str, "comment": str},
    _reviews,
    key=("product", "price", "sentiment"),
    repeats=True,
    fewer_rows="--table review_summary",
)
SUMMARY = TotalsTable(
    "review_summary",
    {"product": str, "price": str, "total": int, **dict.fromkeys(COMMENTS, int), "score": float},
    _summary,
    key=("product", "price"),
    counts=("total",),
)
PRICES = TotalsTable(
    "review_prices",
    {"product": str, "price": str, "amount": float, "currency": str},
    _prices,
    key=("product", "price"),
)
