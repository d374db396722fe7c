#!/usr/bin/env python3
"""Add up the mapper's counts into one row for each month and pair.

Input    2014-02;A;B<TAB>17:2,18:1      sorted by key in byte order; or n1;...;n28 after the tab
Output   2014-02<TAB>A;B;n1;...;n28     one count for each day of that month

    cat log | ./interactions_mapper.py | LC_ALL=C sort | ./interactions_reducer.py

With --mergeable the output is `2014-02;A;B<TAB>n1;...;n28`, which is valid input again, and the records
of bad lines (`!;...`) and of single files (`#;...`) pass through. So earlier results merge with new ones:

    LC_ALL=C sort -m old new | ./interactions_reducer.py --mergeable
"""

from __future__ import annotations

import signal
import sys
from itertools import groupby
from operator import add, itemgetter
from typing import Iterable, Iterator

from floodmark_streaming import lines, rejects
from floodmark_streaming.interactions import by_file, packed

NOT_COUNTS = (rejects.PREFIX, by_file.PREFIX)


def add_up(block: bytes) -> bytes:
    """One row for each run of records with the same key. Raises ValueError for what no mapper wrote."""
    rows = []
    records = (record.partition(b"\t") for record in block.split(b"\n")[:-1] if record)
    for key, group in groupby(records, itemgetter(0)):
        if key.startswith(NOT_COUNTS):
            rows += [b"".join(record) + b"\n" for record in group]
            continue
        values = [value for _, _, value in group]
        try:
            rows.append(b"%b\t%b\n" % (key, by_day(values, packed.days_in(key[:8]))))
        except (ValueError, IndexError):
            found = rejects.escape(key + b" " + b" ".join(values[:5])).decode()
            raise ValueError(
                f"Expected the sorted output of interactions_mapper.py, found: {found}"
            ) from None
    return b"".join(rows)


def by_day(values: list[bytes], days: int) -> bytes:
    """Add up values of either form, `17:2,18:1` or `n1;...;n28`, into the second form."""
    counts = [0] * days
    for value in values:
        if b":" in value:
            for entry in value.split(b","):
                day, count = entry.split(b":")
                if int(day) < 1:
                    raise ValueError(value)
                counts[int(day) - 1] += int(count)
        elif value.count(b";") != days - 1:
            raise ValueError(value)
        elif len(values) == 1:
            return value
        else:
            counts = list(map(add, counts, map(int, value.split(b";"))))
    return (b"%d;" * days % tuple(counts))[:-1]


def month_first(rows: bytes) -> bytes:
    """Turn `2014-02;A;B<TAB>counts` into `2014-02<TAB>A;B;counts`, and leave out all other records."""
    counted = [row for row in rows.split(b"\n")[:-1] if not row.startswith(NOT_COUNTS)]
    return b"".join([b"%b\t%b\n" % (row[:7], row[8:].replace(b"\t", b";")) for row in counted])


def reduce(blocks: Iterable[bytes], mergeable: bool) -> Iterator[bytes]:
    """Blocks of whole lines in and out."""
    last = b""
    for block in blocks:
        # The fast path gives the same rows as `add_up`, or None for a block that it cannot do.
        rows = packed.add_up(last + block) or add_up(last + block)
        # The last row's key may go on in the next block. A row is valid input, so it is added in again.
        cut = rows.rfind(b"\n", 0, -1) + 1
        last = rows[cut:]
        yield rows[:cut] if mergeable else month_first(rows[:cut])
    yield last if mergeable else month_first(last)


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # End quietly under `| head`.
    arguments = sys.argv[1:]
    if arguments not in ([], ["--mergeable"]):
        print(__doc__, file=sys.stderr)
        sys.exit(0 if arguments in (["-h"], ["--help"]) else 2)
    try:
        sys.stdout.buffer.writelines(reduce(lines.read_records(sys.stdin.buffer), bool(arguments)))
    except ValueError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
