"""What a review looks like in a table."""

from __future__ import annotations

import re
from collections import Counter
from itertools import islice
from typing import NamedTuple, Sequence

from floodmark_streaming.lines import is_garbled
from floodmark_streaming.rejects import COLUMNS, NOT_A_ROW, NOT_UTF8
from floodmark_streaming.reviews import headers, reasons
from floodmark_streaming.reviews.headers import NO_PRICE, PLAIN, Columns
from floodmark_streaming.reviews.options import Options
from floodmark_streaming.table.fields import PADDING, split
from floodmark_streaming.table.objects import text_of
from floodmark_streaming.table.options import delimiters
from floodmark_streaming.table.schema import ABSENT, HEADER, ROW, TITLE, BadRow, Head, Layout, Record, Schema

_CONTROL = re.compile("[\x00-\x1f\x7f\x85\u2028\u2029]")
_BARS = re.compile(r"\|\|+")
_PRICE = re.compile(
    r"(?:rs|inr|usd?|eur|gbp|chf|mrp|rp|rm|[acr])?\W{0,3}\d[\d.,'’\s]{0,20}"
    r"(?:k|rs|inr|usd|eur|euros?|gbp|chf|kr|zł)?\W{0,3}",
    re.IGNORECASE,
)
_SAYS_NO_PRICE = re.compile(r"\W*|n/?a|nan|null|none|free|unknown|unavailable|out of stock", re.IGNORECASE)
_SUM = re.compile(r"(?:(?:grand |sub)?totals?|sum|summe|average):?", re.IGNORECASE)
_LABEL = re.compile(r"[^\W\d][^.!?\d]{0,40}")
_LONGEST_LABEL = 40
_ASSUMED = "assumed"
"""The variant of a layout whose columns neither a header nor an option names."""


class Review(NamedTuple):
    product: str
    price: str
    comment: str


class Reviews(Schema[Review]):
    multiline = True
    titles_need_a_header = True
    reads_json = True

    def __init__(self, options: Options) -> None:
        self.delimiters = delimiters(options.delimiter, "\t;,|")
        self._positions = headers.columns_in((), options.columns) if options.columns else None
        """The columns, if the option gives them all as numbers."""
        self._names = None if self._positions else options.columns

    def row(self, line: str, fields: list[str], layout: Layout) -> Review:
        if layout.problem:
            raise BadRow(NOT_UTF8 if "\0" in line or is_garbled(line) else layout.problem)
        as_written = fields
        if len(fields) != layout.width:
            fields = _widened(fields, layout) if len(fields) < layout.width else _narrowed(fields, layout)
        product, price, comment, headline = ["" if at == ABSENT else fields[at] for at in layout.columns]
        review = _review(product, price, comment, headline)
        # A spreadsheet pads a title or a footer with delimiters, so that it is as wide as a row.
        if (_filled(as_written) == 1 and layout.width > 2) or (
            not review.comment and _SUM.fullmatch(review.product)
        ):
            raise BadRow(NOT_A_ROW)
        if not _fits_price(price) and (
            self.is_header(as_written) or (layout.variant == _ASSUMED and any(map(_is_price, fields[:4])))
        ):
            raise BadRow(COLUMNS)
        # With no price to give it away, a header would pass for a review.
        if not review.price and len(comment) < _LONGEST_LABEL and self.is_header(as_written):
            raise BadRow(COLUMNS)
        return review

    def keys_in(self, keys: Sequence[str]) -> Sequence[int] | None:
        """Keys have no order, so positions in the option `columns` do not apply."""
        names = None if any(map(str.isdecimal, self._names or ())) else self._names
        return headers.columns_in(keys, names, priceless=True)

    def row_of_values(self, values: list[object]) -> Review:
        return _review(*map(text_of, values))

    def is_header(self, names: list[str]) -> bool:
        columns = headers.columns_in(names, self._names)
        return columns is not None and not (columns.price == NO_PRICE and any(map(_is_price, names)))

    def rows_among(self, records: list[Record], delimiter: str) -> list[Record]:
        """Prose has commas and semicolons, so with any delimiter but tab it takes a price to make a row."""
        product, price, comment, _ = self._positions or PLAIN
        wide = [record for record in records if len(record.fields) >= max(2, product + 1, price + 1, comment)]
        return [
            row for row in wide if delimiter == "\t" or price == NO_PRICE or _fits_price(row.fields[price])
        ]

    def kind_at_top(self, record: Record, head: Head) -> str:
        if head.named:
            return ROW
        if self.is_header(record.fields):
            return HEADER
        # A title may hold commas and a number, but a line with tabs or semicolons and a price is a review.
        readings = (split(record.line, each) for each in "\t;" if each in self.delimiters)
        if any(_filled(fields) > 2 and _is_price(fields[1]) for fields in readings):
            return ROW
        return HEADER if head.rows and self._has_other_names(record, head) else TITLE

    def layout(self, head: Head) -> Layout:
        names = head.header.fields if head.header else []
        if self.is_header(names) and (named := headers.columns_in(names, self._names)):
            return _layout(head, self._positions or named, _width(names))
        if self._positions and head.rows:
            usual = Counter(len(row.fields) for row in head.rows).most_common(1)[0][0]
            return _layout(head, self._positions, _width(names) or usual)
        if head.rows and not self._names and _is_plain(head):
            return _layout(head, PLAIN, 0, _ASSUMED)
        is_table = head.rows or self._names or self._positions or _is_table(head.records)
        return Layout(head.delimiter, problem=COLUMNS if is_table else NOT_A_ROW)

    def _has_other_names(self, record: Record, head: Head) -> bool:
        """It is the first record that is wide enough, and holds short labels where the rows hold prices."""
        columns = self._positions or PLAIN
        wide = (each for each in head.records if len(each.fields) > max(columns) and _width(each.fields) > 1)
        first = next(wide, None)
        if first is None or first.number != record.number or any(map(_is_price, first.fields)):
            return False
        roles = headers.roles_in(first.fields)
        if len(set(roles.values())) > 2:
            return True
        if columns.price == NO_PRICE:
            return roles.get(columns.comment) == PLAIN.comment
        labels = all(_LABEL.fullmatch(first.fields[column].strip(PADDING)) for column in columns[:3])
        priced = any(any(map(_is_price, row.fields)) for row in islice(wide, 9))
        return labels and priced and not _fits_price(first.fields[columns.price])


def _review(product: str, price: str, comment: str, headline: str) -> Review:
    if "\0" in product.rstrip("\0") or is_garbled(product + price + comment + headline):
        raise BadRow(NOT_UTF8)
    # A name that was copied from a web page, with no-break spaces, is still the same product's.
    product, price = _clean(product).replace("\xa0", " "), _clean(price).replace("\xa0", " ")
    if not product or len(product) + len(price) > reasons.MAX_NAME:
        raise BadRow(reasons.BAD_PRODUCT)
    comment = _joined(_clean(headline), _clean(comment)) if headline else _clean(comment)
    return Review(product, price, _BARS.sub("|", comment) if "||" in comment else comment)


def _joined(headline: str, text: str) -> str:
    """The headline is a sentence of its own, so that a negation in it does not reach into the text."""
    if not headline or not text or headline == text:
        return text or headline
    return f"{headline}{'' if headline[-1] in '.!?' else '.'} {text}"


def _layout(head: Head, columns: Columns, width: int, variant: str = "") -> Layout:
    return head.layout(columns, max(width, max(columns) + 1), variant)


def _is_plain(head: Head) -> bool:
    """Nothing speaks against the columns product, price, vendor and comment."""
    if head.header:
        roles = headers.roles_in(head.header.fields)
        return _width(head.header.fields) == 4 and all(position == role for position, role in roles.items())
    # Three fields are a row without its empty comment if the third is a known vendor. Otherwise the file
    # has no vendors.
    rows = [row.fields for row in head.rows]
    vendors = {row[2].strip(PADDING) for row in rows if len(row) > PLAIN.comment}
    if sum(row[2].strip(PADDING) not in vendors for row in rows) * 2 > len(rows):
        return False
    widths = {_width(row) for row in rows}
    return head.delimiter == "\t" or len(rows) < 2 or len(widths) > 1 or max(widths) <= 4


def _is_table(records: list[Record]) -> bool:
    widths = Counter(len(record.fields) for record in records if len(record.fields) > 1)
    return any(count > 1 and count * 2 > sum(widths.values()) for count in widths.values())


def _is_price(field: str) -> bool:
    return _PRICE.fullmatch(field.strip(PADDING)) is not None


def _fits_price(field: str) -> bool:
    """It is a price, or says that there is none."""
    return _is_price(field) or _SAYS_NO_PRICE.fullmatch(field.strip(PADDING)) is not None


def _filled(fields: list[str]) -> int:
    return sum(1 for field in fields if field.strip(PADDING))


def _width(fields: list[str]) -> int:
    """The number of fields, without the empty ones at the end."""
    return max((position + 1 for position, field in enumerate(fields) if field.strip(PADDING)), default=0)


def _clean(field: str) -> str:
    return (field if field.isprintable() else _CONTROL.sub(" ", field)).strip(PADDING)


def _widened(fields: list[str], layout: Layout) -> list[str]:
    """Editors and exports trim empty fields from the end of a row. A piece of prose has no price."""
    product, price, *texts = layout.columns
    if len(fields) < max(product + 1, price, min(set(texts) - {ABSENT}), 2):
        raise BadRow(NOT_UTF8 if "\0" in fields[0] else NOT_A_ROW)
    fields = fields + [""] * (layout.width - len(fields))
    if price != NO_PRICE and not _fits_price(fields[price]):
        raise BadRow(NOT_A_ROW)
    return fields


def _narrowed(fields: list[str], layout: Layout) -> list[str]:
    """A comment that comes last may hold the delimiter. But so may a name, or a price such as 7,499."""
    price, comment = layout.columns[1], max(layout.columns[2:])
    end = max(_width(fields), layout.width)
    if end == layout.width:
        return fields[:end]
    in_place = layout.delimiter == "\t" or (
        price != NO_PRICE and _is_price(fields[price]) and not fields[price + 1].lstrip()[:1].isdigit()
    )
    if comment != layout.width - 1 or not in_place:
        raise BadRow(reasons.TOO_WIDE)
    return [*fields[:comment], layout.delimiter.join(fields[comment:end])]
