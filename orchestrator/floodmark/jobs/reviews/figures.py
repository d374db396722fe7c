"""The best buys, each product's score and price, and its comments, from the reviews job's results."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from msgspec import Struct

from floodmark.jobs.results import PageOptions
from floodmark.jobs.reviews import comments
from floodmark.jobs.reviews.best_buys import Buy, best_buys, price_limit, rank, summary_rows
from floodmark.jobs.reviews.prices import CURRENCIES, FACTORS
from floodmark.jobs.text import visible
from floodmark.storage.blocks import file_blocks
from floodmark_streaming.reviews.results import COMMENTS, SUMMARY

BUYS = 10
MOST_PRODUCTS = 2000
MOST_CHARTS = 4
_ROWS_AT_A_TIME = 20_000


class Product(Struct, frozen=True):
    name: str
    price: str
    amount: float | None
    currency: str
    score: float
    counts: dict[str, int]
    comments: dict[str, list[str]]
    """Both `counts` and `comments` are by sentiment."""


class PriceLimit(Struct, frozen=True):
    """The price filter with which the page opens."""

    text: str
    amount: float
    currency: str


class Reviews(Struct, frozen=True, kw_only=True):
    products: list[Product]
    """In the order of the ranking."""
    top: int
    buys: list[int]
    """The places in `products` of the best buys within `limit`."""
    has_all_buys: bool
    """Whether `products` has the `top` best buys for every limit and currency."""
    all_products: int
    counts: dict[str, int]
    limit: PriceLimit | None
    not_compared: int
    prices: dict[str, int]
    """How many of all products have a readable price in each currency, the commonest first."""
    quota: int
    most_charts: int = MOST_CHARTS
    longest_comment: int = comments.LONGEST
    spellings: dict[str, str]
    factors: dict[str, int]
    """With these two, the page reads a typed price."""


class _Entry(Struct, frozen=True):
    number: int
    buy: Buy
    currency: str
    rows: dict[str, int]
    """Its row's number in the file of each sentiment that it has."""


def summarise(folder: Path, options: PageOptions) -> Reviews | None:
    """`folder` has the result files. None if they are empty."""
    limit, top, summary = _limit(options.max_price), options.top or BUYS, folder / SUMMARY
    if not summary.exists() or not summary.stat().st_size:
        return None
    best = best_buys("", file_blocks(summary), top, options.max_price)
    most, buys = max(top, options.most(MOST_PRODUCTS)), set(best.buys)
    contenders = {each.number for each in _contenders(_entries(summary), top)}
    counts, prices = Counter[str](), Counter[str]()

    def tallied() -> Iterator[_Entry]:
        for entry in _entries(summary):
            counts.update(_counts(entry.buy))
            if entry.buy.amount is not None:
                prices[entry.currency] += 1
            yield entry

    entries = heapq.nsmallest(
        most,
        tallied(),
        key=lambda each: (each.buy not in buys, each.number not in contenders, -each.buy.total),
    )
    entries.sort(key=_rank)
    products = list(map(_product, entries))
    return Reviews(
        products=products,
        top=top,
        buys=[place for place, entry in enumerate(entries) if entry.buy in buys],
        has_all_buys=contenders <= {entry.number for entry in entries},
        all_products=best.products,
        counts=dict(counts),
        limit=limit,
        not_compared=best.not_compared,
        prices=dict(prices.most_common()),
        quota=_add_comments(folder, list(zip(entries, products, strict=True)), options),
        spellings=CURRENCIES,
        factors=FACTORS,
    )


def _limit(max_price: str | float | None) -> PriceLimit | None:
    if max_price is None:
        return None
    price = price_limit(max_price)
    # JSON has no infinity, and such a limit leaves out no price.
    amount = min(float(price.amount), math.nextafter(math.inf, 0))
    return PriceLimit(visible(str(max_price)), amount, price.currency or "")


def _contenders(entries: Iterator[_Entry], top: int) -> list[_Entry]:
    """Those that are among the `top` best buys for some limit on the price."""
    found: list[_Entry] = []
    while more := list(islice(entries, _ROWS_AT_A_TIME)):
        found = list(_rarely_beaten(sorted(found + more, key=_rank), top))
    return found


def _rarely_beaten(ranked: Iterable[_Entry], top: int) -> Iterator[_Entry]:
    """Those that fewer than `top` products in their currency outrank at the same or a lower price."""
    cheapest: defaultdict[str, list[float]] = defaultdict(list)
    for entry in ranked:
        # The amounts are negated, so that the dearest of the cheapest is at the top of the heap.
        heap, amount = cheapest[entry.currency], math.inf if entry.buy.amount is None else entry.buy.amount
        if len(heap) < top:
            heapq.heappush(heap, -amount)
            yield entry
        elif amount < -heap[0]:
            heapq.heapreplace(heap, -amount)
            yield entry


def _add_comments(folder: Path, shown: list[tuple[_Entry, Product]], options: PageOptions) -> int:
    """Give each product a sample of its comments, and return how many of each sentiment it may have."""
    counts = [count for _, product in shown for count in product.counts.values()]
    quota = max(1, comments.quota(counts, options.most(comments.MOST_IN_ALL)))
    for sentiment, name in COMMENTS.items():
        owners = {entry.rows[sentiment]: product for entry, product in shown if sentiment in entry.rows}
        wanted = {row: product.counts[sentiment] for row, product in owners.items()}
        for row, texts in comments.sample(folder / name, wanted, quota).items():
            owners[row].comments[sentiment] = texts
    samples = [texts for _, product in shown for texts in product.comments.values()]
    return comments.shrink(samples, quota, options.most(comments.MOST_BYTES))


def _entries(summary: Path) -> Iterator[_Entry]:
    """Each row of the summary.

    Its comments are found by their row's number, since the four files are in one order and the key
    `product:price` can be ambiguous.
    """
    passed: Counter[str] = Counter()
    for number, (buy, price) in enumerate(summary_rows(file_blocks(summary))):
        rows = {sentiment: passed[sentiment] for sentiment, count in _counts(buy).items() if count}
        passed.update(rows.keys())
        yield _Entry(number, buy, (price and price.currency) or "", rows)


def _rank(entry: _Entry) -> tuple[tuple[float, int, bool, float], int]:
    return rank(entry.buy), entry.number


def _counts(buy: Buy) -> dict[str, int]:
    return {"positive": buy.positive, "negative": buy.negative, "neutral": buy.neutral}


def _product(entry: _Entry) -> Product:
    buy = entry.buy
    name, price = visible(buy.product), visible(buy.price, 60)
    return Product(name, price, buy.amount, entry.currency, buy.score, _counts(buy), {})
