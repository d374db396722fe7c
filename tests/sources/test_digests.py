import hashlib
from random import Random

import pytest

from floodmark.log.records import Point
from floodmark.sources.digests import FlatMeter, Meter, agree, short_point
from floodmark_tasks.digests import BLOCK_BYTES, tail_start

DATA = Random(0).randbytes(4 * BLOCK_BYTES + 100)
OFFSETS = [0, 1, *(blocks * BLOCK_BYTES + near for blocks in (1, 2, 3) for near in (-1, 0, 1)), len(DATA)]


def point(data):
    meter = Meter()
    meter.add(data)
    return meter.mark().point


@pytest.mark.parametrize("offset", OFFSETS[1:])
def test_a_digest_is_the_sum_over_numbered_blocks(offset):
    """It is stored, so it must never change."""
    blocks = [DATA[:offset][start : start + BLOCK_BYTES] for start in range(0, offset, BLOCK_BYTES)]
    hashes = (hashlib.sha256((b"%d\n" % n if n else b"") + block) for n, block in enumerate(blocks))
    assert (
        point(DATA[:offset]).digest
        == f"{sum(int(each.hexdigest()[:32], 16) for each in hashes) % 2**128:032x}"
    )


@pytest.mark.parametrize("size", [1000, BLOCK_BYTES, len(DATA)])
def test_marks_do_not_depend_on_how_the_bytes_arrive(size):
    meter, flat = Meter(OFFSETS), FlatMeter(OFFSETS[1:])
    for start in range(0, len(DATA), size):
        meter.add(DATA[start : start + size])
        flat.add(DATA[start : start + size])
    assert [meter.marks[at].point for at in OFFSETS] == [point(DATA[:at]) for at in OFFSETS]
    assert [flat.points[at].digest for at in OFFSETS[1:]] == [
        hashlib.sha256(DATA[:at]).hexdigest()[:32] for at in OFFSETS[1:]
    ]


@pytest.mark.parametrize("offset", [at for at in OFFSETS if tail_start(at)])
def test_a_digest_is_continued_from_its_tail_alone(offset):
    meter, before = Meter([offset]), point(DATA[:offset])
    meter.skip_to_tail(before.offset, before.digest, before.tail)
    meter.add(DATA[tail_start(offset) :])
    assert (meter.marks[offset].point, meter.mark().point) == (before, point(DATA))
    assert offset - tail_start(offset) >= BLOCK_BYTES


def test_blocks_in_another_order_give_another_digest():
    first, second, third = (DATA[n * BLOCK_BYTES : (n + 1) * BLOCK_BYTES] for n in range(3))
    assert not agree(point(first + second + third), point(first + third + second))


def test_points_agree_by_their_digests_or_else_by_their_tails():
    whole, edited = point(DATA), point(b"x" + DATA[1:])
    ends = Point(whole.offset, "", whole.tail)
    assert not agree(whole, edited)
    assert agree(ends, whole)
    assert agree(ends, edited)
    assert not agree(ends, point(DATA[:-1] + b"x"))
    assert not agree(Point(5, ""), Point(5, ""))
    assert agree(short_point(DATA, 100), point(DATA[:100]))
    assert not agree(short_point(DATA, 100), point(DATA[:101]))


@pytest.mark.parametrize(
    ("text", "lines", "quotes", "in_line"),
    [(b"", 0, 0, False), (b'a\n"b', 1, 1, True), (b"a\r\nb\r\n", 2, 0, False), (b"a\rb\r", 2, 0, False)],
)
def test_a_mark_counts_lines_and_quotes(text, lines, quotes, in_line):
    meter = Meter(quoted=True)
    meter.add(text)
    mark = meter.mark()
    assert (mark.lines, mark.quotes, mark.in_line) == (lines, quotes, in_line)
