"""What a header's names say about the columns."""

from __future__ import annotations

import re
from typing import NamedTuple, Sequence

from floodmark_streaming.table.objects import letters, position_of
from floodmark_streaming.table.schema import ABSENT

# The likelier name comes first, since an export may have both `Review Text` and a count of `Reviews`.
_PRODUCT = """productname producttitle product products itemname itemtitle item phonename phonemodel
    mobilename modelname model devicename phone mobile smartphone device produktname produkt artikel produit
    producto produto prodotto productid itemid asin sku"""
_PRICE = """price productprice itemprice phoneprice saleprice salesprice sellingprice currentprice offerprice
    discountedprice unitprice prices listprice retailprice cost mrp amount preis prix precio preço prezzo"""
_COMMENT = """reviewtext reviewstext reviewbody reviewcontent reviewcomment reviewdescription commenttext
    customerreview userreview productreview fullreview review comment reviews comments feedback text body
    content opinion kommentar rezension bewertung commentaire avis comentario comentário reseña recensione"""
_HEADLINE = """reviewtitle reviewstitle reviewheadline reviewheading reviewsummary commenttitle headline
    heading summary subject title titel titre titulo título titolo"""
_HEADLINES = {name: rank for rank, name in enumerate(_HEADLINE.split())}
_TEXTS = {name: rank for rank, name in enumerate(["text", "body", "content", "summary"])}
"""Beside one of these, a column that is called just `review` is the headline."""
_IDS = ("productid", "itemid", "asin", "sku")
_VENDOR = "vendor vendorname seller sellername shop store retailer merchant site source brand brandname"
_RANKS = [{name: rank for rank, name in enumerate(names.split())} for names in (_PRODUCT, _PRICE, _COMMENT)]
_VENDORS = frozenset(_VENDOR.split())
_VAGUE = ("name", "title")
"""These are the product's only if nothing else is: they may be the writer's name and the review's title."""
_UNIT = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|(?<![a-z])(?:in[ _])?(?:usd|inr|eur|gbp|rs)\W*$")
_LONGEST_NAME = 100


class Columns(NamedTuple):
    """Positions from 0."""

    product: int
    price: int
    """NO_PRICE if there is none."""
    comment: int
    headline: int = ABSENT


NO_PRICE = ABSENT
PLAIN = Columns(0, 1, 3)


def columns_in(names: Sequence[str], option: Sequence[str] | None, priceless: bool = False) -> Columns | None:
    """Where the option, or else the usual names, put the columns. None if that is not clear.

    With `priceless`, there need be no price, whatever other names there are.
    """
    headline = None
    if option:
        found = [int(each) - 1 if each.isdecimal() else position_of(each, names) for each in option]
        if len(found) == 2:
            found.insert(1, None)
        complete = len(set(found) - {None}) == len(option)
    else:
        keys = [_key(name) for name in names]
        found = [_best(keys, ranks) for ranks in _RANKS]
        vague = [position for position, key in enumerate(keys) if key in _VAGUE]
        if len(vague) == 1 and _RANKS[0].keys().isdisjoint(keys):
            found[0] = vague[0]
        if found[0] is not None and found[2] is not None:
            headline, found[2] = _headline_and_text(keys, found[0], found[2])
        # Any other column might be the price under a name of its own.
        known = (*found, headline)
        others = any(key and key not in _VENDORS and at not in known for at, key in enumerate(keys))
        complete = found[1] is not None or priceless or not others
    product, price, comment = found
    if product is None or comment is None or not complete:
        return None
    return Columns(
        product, NO_PRICE if price is None else price, comment, ABSENT if headline is None else headline
    )


def _headline_and_text(keys: list[str], product: int, comment: int) -> tuple[int | None, int]:
    free = ["" if position == product else key for position, key in enumerate(keys)]
    if keys[comment] == "review" and (text := _best(free, _TEXTS)) is not None:
        return comment, text
    headline = _best(free, _HEADLINES)
    # Beside a product's id, `title` may be the product's name, unless it pairs with a bare `body` or `text`.
    if headline is not None and keys[headline] == "title" and keys[product] in _IDS:
        return headline if keys[comment] in _TEXTS else None, comment
    return headline, comment


def roles_in(names: Sequence[str]) -> dict[int, int]:
    """The position of each usual name, with where the plain format has that column."""
    roles = {}
    for position, key in enumerate(map(_key, names)):
        for place, known in zip((0, 1, 3, 2, 0), (*_RANKS, _VENDORS, _VAGUE)):
            if key in known:
                roles[position] = place
    return roles


def _best(keys: list[str], ranks: dict[str, int]) -> int | None:
    best = min((key for key in keys if key in ranks), key=ranks.__getitem__, default="")
    return keys.index(best) if best and keys.count(best) == 1 else None


def _key(name: str) -> str:
    """Read `Price (USD)`, `PRICE` and `price_inr` alike."""
    return letters(_UNIT.sub("", name[:_LONGEST_NAME].lower()))
