"""The best buys, each product's score and price, and its comments, from the reviews job's results."""

import heapq
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from floodmark.jobs.reviews import comments
from floodmark.jobs.reviews.best_buys import Buy, best_buys, price_limit, summary_rows
from floodmark.jobs.reviews.prices import Price
from floodmark.jobs.text import visible
from floodmark.storage.blocks import file_blocks
from floodmark_streaming.reviews.results import COMMENTS, SUMMARY

BUYS = 10
MOST_PRODUCTS = 2000
MOST_CURRENCIES = 4


class Product(Struct, frozen=True):
    name: str
    price: str
    amount: float | None
    currency: str
    score: float
    counts: dict[str, int]
    comments: dict[str, list[str]]
    """Both `counts` and `comments` are by sentiment."""


class Scale(Struct, frozen=True):
    """Prices that can share an axis. Currencies are never converted."""

    currency: str
    limit: float | None


class Reviews(Struct, frozen=True, kw_only=True):
    products: list[Product]
    """The best buys in their order, then the most reviewed of the rest."""
    buys: int
    all_products: int
    counts: dict[str, int]
    max_price: str | None
    not_compared: int
    scales: list[Scale]
    unpriced: int
    """Those of `products` with no readable price."""
    other_currencies: int
    """Those of `products` whose currency has no chart."""
    quota: int
    longest_comment: int = comments.LONGEST


class _Entry(Struct, frozen=True):
    buy: Buy
    price: Price | None
    rows: dict[str, int]
    """Its row's number in the file of each sentiment that it has."""


def summarise(folder: Path, top: int, max_price: str | float | None) -> Reviews | None:
    """`folder` has the result files. None if they are empty."""
    limit = None if max_price is None else price_limit(max_price)
    summary = folder / SUMMARY
    if not summary.exists() or not summary.stat().st_size:
        return None
    best = best_buys("", file_blocks(summary), top, max_price)
    ranks = {buy: rank for rank, buy in enumerate(best.buys)}
    counts = dict.fromkeys(COMMENTS, 0)
    entries = heapq.nsmallest(
        MOST_PRODUCTS, _entries(summary, counts), key=lambda each: (ranks.get(each.buy, top), -each.buy.total)
    )
    products = list(map(_product, entries))
    quota = comments.quota([count for product in products for count in product.counts.values()])
    for sentiment, name in COMMENTS.items():
        owners = {
            entry.rows[sentiment]: product
            for entry, product in zip(entries, products, strict=True)
            if sentiment in entry.rows
        }
        wanted = {row: product.counts[sentiment] for row, product in owners.items()}
        for row, texts in comments.sample(folder / name, wanted, quota).items():
            owners[row].comments[sentiment] = texts

    currencies = Counter(product.currency for product in products if product.amount is not None)
    charted = dict(currencies.most_common(MOST_CURRENCIES))
    return Reviews(
        products=products,
        buys=len(best.buys),
        all_products=best.products,
        counts=counts,
        max_price=None if max_price is None else visible(str(max_price)),
        not_compared=best.not_compared,
        scales=[_scale(currency, limit) for currency in charted],
        unpriced=len(products) - currencies.total(),
        other_currencies=currencies.total() - sum(charted.values()),
        quota=quota,
    )


def _entries(summary: Path, counts: dict[str, int]) -> Iterator[_Entry]:
    """Each row of the summary, which is also added to `counts`.

    Its comments are found by their row's number, since the four files are in one order and the key
    `product:price` can be ambiguous.
    """
    passed: Counter[str] = Counter()
    for buy, price in summary_rows(file_blocks(summary)):
        rows = {}
        for sentiment, count in _counts(buy).items():
            if count:
                rows[sentiment] = passed[sentiment]
                passed[sentiment] += 1
                counts[sentiment] += count
        yield _Entry(buy, price, rows)


def _counts(buy: Buy) -> dict[str, int]:
    return {"positive": buy.positive, "negative": buy.negative, "neutral": buy.neutral}


def _product(entry: _Entry) -> Product:
    buy, currency = entry.buy, entry.price.currency if entry.price else None
    name, price = visible(buy.product), visible(buy.price, 60)
    return Product(name, price, buy.amount, currency or "", buy.score, _counts(buy), {})


def _scale(currency: str, limit: Price | None) -> Scale:
    applies = limit and Price(limit.amount, currency or None).comparable(limit)
    return Scale(currency, float(limit.amount) if limit and applies else None)
