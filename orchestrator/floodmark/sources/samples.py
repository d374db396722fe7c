"""The first lines of a file, as a file of their own."""

import codecs
from collections.abc import Iterator
from itertools import chain

from floodmark_streaming.lines import LINE_END, to_utf8
from floodmark_tasks.digests import MAX_LINE

_LONGEST_QUOTE = 1000
"""After so many more lines, a quote that is still open is taken for a stray one."""


def first_lines(blocks: Iterator[bytes], count: int, encoding: str, *, quoted: bool) -> bytes | None:
    """The start of a content, in its own encoding. None if that would be all of it.

    With `quoted`, the cut does not fall inside a field in double quotes.
    """
    top = next(blocks, b"")
    try:
        text = _cut(to_utf8(chain([top], blocks), encoding), count, quoted)
        if text is None or codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
            return text
        return text.decode(errors="ignore").encode(encoding)
    except UnicodeError:
        # Inspecting the whole file reports this, in the words that a run would use.
        return None


def _cut(blocks: Iterator[bytes], count: int, quoted: bool) -> bytes | None:
    text, ends, quotes = bytearray(), [0], 0
    for block in blocks:
        text += block
        for end in LINE_END.finditer(text, ends[-1]):
            # The next block may start with the second half of this line break, or the file may end here.
            if end.end() == len(text):
                break
            quotes += text.count(b'"', ends[-1], end.end()) if quoted else 0
            ends.append(end.end())
            if len(ends) > count and not quotes % 2:
                return bytes(text[: ends[-1]])
            if len(ends) > count + _LONGEST_QUOTE:
                return bytes(text[: ends[count]])
        if len(text) - ends[-1] > MAX_LINE:
            return bytes(text)
    return None
