"""The products that buyers praise most surely, from the reviews job's summary."""

import csv
import heapq
from collections.abc import Iterable, Iterator
from decimal import Decimal

from msgspec import Struct

from floodmark.common.errors import Damaged, SettingsError
from floodmark.common.remedies import REPAIR
from floodmark.jobs.reviews.prices import Price, parse_price
from floodmark_streaming.lines import whole_lines
from floodmark_streaming.reviews.results import SUMMARY


class Buy(Struct, frozen=True):
    """A row of the summary: one product at one price."""

    product: str
    price: str
    amount: float | None
    """The price as a number, if it can be read as one."""
    total: int
    positive: int
    negative: int
    neutral: int
    score: float


class BestBuys(Struct, frozen=True):
    pipeline: str
    buys: list[Buy]
    products: int
    """How many products the summary has."""
    max_price: float | None
    not_compared: int
    """Left out by `max_price` because they have no readable price, or one in another currency."""


def best_buys(pipeline: str, summary: Iterable[bytes], top: int, max_price: str | float | None) -> BestBuys:
    if top < 1:
        raise SettingsError(f"--top takes a number from 1 up; found {top}.")
    limit = None if max_price is None else price_limit(max_price)
    products = not_compared = 0

    def affordable() -> Iterator[Buy]:
        nonlocal products, not_compared
        for buy, price in summary_rows(summary):
            products += 1
            if limit and not (price and price.comparable(limit)):
                not_compared += 1
            elif not (limit and price) or price.amount <= limit.amount:
                yield buy

    buys = heapq.nsmallest(top, affordable(), key=rank)
    return BestBuys(pipeline, buys, products, float(limit.amount) if limit else None, not_compared)


def printed(found: BestBuys, max_price: str | None) -> Iterator[tuple[str, bool]]:
    within = "" if max_price is None else f" at up to {max_price}"
    best = f"the best {len(found.buys):,}" if found.buys else "none"
    yield f"{found.pipeline}: {best}{within} of {_products(found.products)}", False
    width = min(20, max([len("price"), *(len(buy.price) for buy in found.buys)]))
    if found.buys:
        yield f"  score  positive  negative  neutral  {'price':>{width}}  product", False
    for buy in found.buys:
        counts = f"{buy.positive:>8,}  {buy.negative:>8,}  {buy.neutral:>7,}"
        yield f"  {buy.score:.3f}  {counts}  {buy.price:>{width}}  {buy.product}", False
    if left_out := found.not_compared:
        yield f"  Left out: {_products(left_out)} with no readable price, or one in another currency.", True


def _products(count: int) -> str:
    return f"{count:,} product{'s' * (count != 1)}"


def rank(buy: Buy) -> tuple[float, int, bool, float]:
    return -buy.score, buy.negative, buy.amount is None, buy.amount or 0


def price_limit(given: str | float) -> Price:
    price = parse_price(given) if isinstance(given, str) else Price(Decimal(str(given)))
    if price is None or price.amount.is_nan() or price.amount < 0:
        raise SettingsError(
            f"--max-price takes one price, such as 7500, 'Rs. 7,499.00', '$199.99' or 10k; found {given!r}."
        )
    return price


def summary_rows(blocks: Iterable[bytes]) -> Iterator[tuple[Buy, Price | None]]:
    lines = (line.decode() for block in whole_lines(blocks) for line in block.split(b"\n")[:-1])
    try:
        for product, text, *counts, score in csv.reader(lines, delimiter=";"):
            price = parse_price(text)
            total, positive, negative, neutral = map(int, counts)
            amount = float(price.amount) if price else None
            yield Buy(product, text, amount, total, positive, negative, neutral, float(score)), price
    except (ValueError, csv.Error):
        raise Damaged(f"{SUMMARY} is not as floodmark wrote it. Run {REPAIR}.") from None
