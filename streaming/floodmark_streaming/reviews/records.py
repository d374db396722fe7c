"""What travels through the shuffle: `R;product:price<US>price<US>sentiment<US>comment`.

All of it is key, because Hadoop does not sort values. US, the byte 0x1F, sorts before any text, so the
records are in the order of `product:price`. The second price tells which colon ends the product.
Under FLOODMARK_BY_FILE a record has a value, the number of its file, which floodmark takes off again.
"""

from __future__ import annotations

from bisect import bisect_left
from typing import BinaryIO, Iterator

from floodmark_streaming import rejects
from floodmark_streaming.reviews.results import COMMENTS

PREFIX = b"R;"
"""Keeps a product whose name starts with `!;` apart from the records of bad lines, which sort first."""
US = b"\x1f"
_BLOCK = 1 << 20


def read(record: bytes) -> tuple[bytes, bytes, str, bytes]:
    """Product, price, sentiment and comment. Raises ValueError for any other line."""
    key, price, sentiment, comment = record.split(US)
    if not (key.startswith(PREFIX) and key.endswith(b":" + price)):
        raise ValueError(key)
    return key[len(PREFIX) : -len(price) - 1], price, sentiment.decode(), comment


def runs(stream: BinaryIO) -> Iterator[tuple[bytes, bytes, str, list[bytes]]]:
    """Sorted records as product, price and sentiment, with as many of their comments as lie in one block."""
    last = b""
    while block := stream.read(_BLOCK) + stream.readline():
        # The shuffle ends each record with a tab, and a comment holds none.
        lines = [line for line in block.replace(b"\t", b"").split(b"\n") if line]
        lines = [line for line in lines if not line.startswith(rejects.PREFIX)]
        if lines and (lines[0] < last or lines != sorted(lines)):
            raise ValueError("The input is not in byte order. Put `LC_ALL=C sort` before the reducer.")
        start = 0
        while start < len(lines):
            product, price, sentiment, comment = _checked(lines[start])
            shared = len(lines[start]) - len(comment)
            # A space is the byte after US, so this finds the first record that does not share the key.
            end = bisect_left(lines, lines[start][: shared - 1] + b" ", start)
            yield product, price, sentiment, [line[shared:] for line in lines[start:end]]
            start, last = end, lines[end - 1]


def _checked(line: bytes) -> tuple[bytes, bytes, str, bytes]:
    try:
        record = read(line)
        if record[2] in COMMENTS:
            return record
    except ValueError:
        pass
    raise ValueError(f"This line is not from reviews_mapper.py: {rejects.escape(line[:200]).decode()}")
