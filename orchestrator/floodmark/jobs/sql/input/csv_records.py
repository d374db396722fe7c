"""Make each record of a CSV file one line, with its quotes doubled. Most blocks are so already."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from floodmark_streaming import lines
from floodmark_streaming.table import fields
from floodmark_streaming.table.schema import Layout

LINE_BREAK = "\U0010fe0a"
"""The private character that stands in for a line break within a record."""
_ALL_BUT_QUOTES = bytes(set(range(256)) - set(b'"\n'))


def is_plain(block: bytes) -> bool:
    """Whether each line has its quotes in pairs, and no backslash before one."""
    if b'"' not in block:
        return True
    return b'"' not in block.translate(None, _ALL_BUT_QUOTES).replace(b'""', b"") and b'\\"' not in block


def without_lines(blocks: Iterable[bytes], first: int) -> Iterator[bytes]:
    for block in blocks:
        while first and block:
            _, ended, block = block.partition(b"\n")
            first -= len(ended)
        yield block


def one_line_each(blocks: Iterable[bytes], layout: Layout) -> Iterator[bytes]:
    """LINE_BREAK stands for a line break in a quoted field. A quote that is not closed costs one line."""
    blocks = iter(blocks)
    for block in blocks:
        if is_plain(block):
            yield block
            continue
        rest, records = lines.Lines(lines.decode(block).split("\n")[:-1], blocks), []
        while not rest.is_between_blocks:
            line = next(rest)
            if line.count('"') % 2 and (
                found := fields.read(line, rest, layout.delimiter, layout.quoting, layout.width)
            ):
                line = as_line(found, layout.delimiter) if "\n" in "".join(found) else line
            records.append(line)
            if len(records) > 1000:
                yield lines.encode("\n".join(records) + "\n")
                records = []
        yield lines.encode("".join(f"{each}\n" for each in records))


def as_line(values: Iterable[str], delimiter: str) -> str:
    """A record as strict CSV."""
    quoted = (
        '"{}"'.format(each.replace('"', '""').replace("\n", LINE_BREAK))
        if delimiter in each or '"' in each or "\n" in each
        else each
        for each in values
    )
    return delimiter.join(quoted)


def with_doubled_quotes(blocks: Iterable[bytes], delimiter: str, *, escaped: bool) -> Iterator[bytes]:
    """Spark writes `\\"` for a quote within quotes. `escaped` says that the file's top has shown that."""
    field = re.compile(rb'(?s)(?<![^\n%b])"(?:[^"\\]|\\.|"")*+"' % re.escape(delimiter.encode()))
    for block in blocks:
        escaped = escaped or (b'\\"' in block and needs_escapes(lines.decode(block), delimiter))
        yield field.sub(_doubled, block) if escaped and b"\\" in block else block


def needs_escapes(text: str, delimiter: str) -> bool:
    """Whether some line is sound only if a backslash escapes a quote, and none only if it does not."""
    doubled, escaped = _sound_lines(delimiter)
    found = {
        (bool(doubled.fullmatch(line)), bool(escaped.fullmatch(line)))
        for line in text.split("\n")
        if '\\"' in line
    }
    return (False, True) in found and (True, False) not in found


def _doubled(field: re.Match[bytes]) -> bytes:
    return re.sub(rb'\\(["\\])', lambda found: b'""' if found[1] == b'"' else b"\\", field[0])


@cache
def _sound_lines(delimiter: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    end = re.escape(delimiter)
    doubled, escaped = (f'(?:"(?:{each})*+"|[^"{end}]*+)' for each in ('[^"]|""', r'[^"\\]|\\.|""'))
    return re.compile(f"{doubled}(?:{end}{doubled})*+"), re.compile(f"{escaped}(?:{end}{escaped})*+")
