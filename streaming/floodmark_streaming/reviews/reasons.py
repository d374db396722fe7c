"""Why a record is not counted. The set is fixed, because each reason becomes a Hadoop counter."""

from floodmark_streaming.lines import MAX_LINE
from floodmark_streaming.rejects import (
    COLUMNS,
    NOT_A_ROW,
    SHARED_REMEDIES,
    TOO_LONG,
    UNCLOSED_QUOTE,
)

TOO_WIDE = "too many fields"
BAD_PRODUCT = "bad product"

MAX_NAME = 2000
"""The most characters in a product's name and price together."""

REMEDIES = {
    **SHARED_REMEDIES,
    TOO_LONG: f"A review may hold up to {MAX_LINE:,} bytes. Check that the file has line ends.",
    NOT_A_ROW: (
        "A row holds product, price, vendor and comment, with tabs between them, or what a header names. "
        "If the file holds reviews, set `delimiter` or `columns`."
    ),
    COLUMNS: (
        "Set `columns` to the header names or the positions of product, price and comment, such as 1,3,5."
    ),
    TOO_WIDE: "Put quotes round each field that holds the delimiter, or set `columns`.",
    UNCLOSED_QUOTE: (
        f'Close the quote within {MAX_LINE:,} bytes, and write a quote inside a quoted field twice: "".'
    ),
    BAD_PRODUCT: (
        f"A product needs a name, of up to {MAX_NAME:,} characters with its price. "
        "If the name is in another field, set `columns`."
    ),
}
