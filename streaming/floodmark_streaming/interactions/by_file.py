"""What each file added, as records that travel through the shuffle beside the combined counts.

    #;7<TAB>2014-01,17:2<US>A;B<US>C;D          in file 7, each of these pairs met twice on 17 January 2014
    #;7<TAB>,17:2<US>A;B;2014-01<US>C;D;2014-02     the same, where each pair has its own month
    #;7<TAB>+3                                  3 more contacts than lines, for several recipients

US is the byte 0x1F, which no name holds. A record lists thousands of pairs, so that sort and reducer
pass it on at little cost, and nothing looks inside it until a file is withdrawn. All records add up,
in whatever order they stand and however often they name a pair.
"""

from __future__ import annotations

PREFIX = b"#;"
_US = "\x1f"


def record(file: int, month: str, rows: str, entry: str) -> bytes:
    """`rows` has one on each line, and `entry` is the `,day:count` that each of them gets."""
    return b"%b%d\t%b\n" % (PREFIX, file, f"{month}{entry}\n{rows}".replace("\n", _US).encode())


def surplus_record(file: int, contacts: int) -> bytes:
    return b"%b%d\t+%d\n" % (PREFIX, file, contacts)


def surplus_in(line: bytes) -> int:
    """0 for a record of pairs."""
    value = line.partition(b"\t")[2]
    return int(value) if value.startswith(b"+") else 0


def read(line: bytes) -> tuple[str, list[str], str]:
    """The month, the rows and the entry of a record."""
    when, *rows = line.rstrip(b"\n").partition(b"\t")[2].decode().split(_US)
    month, comma, entry = when.partition(",")
    return month, rows, comma + entry
