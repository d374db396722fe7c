"""The ends that floodmark reads, and what tasks measure in between, add up to a reading of the whole file."""

import bz2
import gzip
import lzma
import zlib
from itertools import pairwise
from random import Random

import pytest
from msgspec.structs import replace

from floodmark.sources import gaps
from floodmark.sources.compression import StoredContent
from floodmark.sources.digests import mark_of
from floodmark.sources.inspection import Examiner, inspect
from floodmark.sources.verdict import as_text
from floodmark.storage.local import LocalStorage
from floodmark_streaming.lines import normalise
from floodmark_tasks import Unsound, digests, unpackers
from floodmark_tasks.digests import BLOCK_BYTES
from floodmark_tasks.pieces import PieceReader, PieceToRead
from tests.support.node import Disk

EXAMINER = Examiner(as_text, quoted=True)


def text(random, size):
    """Line ends of every kind fall on the borders of blocks, and some lines span several blocks."""
    data = bytearray(b"\xef\xbb\xbf" * random.randint(0, 1) + b"first\n")
    while len(data) < size:
        long = len(data) > 300_000 and len(data) < size - 500_000 and random.random() < 0.002
        data += b'%d"' % random.getrandbits(40) * (15_000 if long else 20) + random.choice([b"\n", b"\r\n"])
    for border in range(5 * BLOCK_BYTES, size - 3 * BLOCK_BYTES, BLOCK_BYTES):
        data[border - 1 : border + 1] = random.choice([b"\r\n", b"\nx", b"x\n", b"\n\n", b"xx"])
    return bytes(data[: random.choice([size, len(data), size // BLOCK_BYTES * BLOCK_BYTES])])


def read(pieces, encoding="utf-8"):
    """The lines, and the marks of each piece that measures."""
    readers = [PieceReader(Disk(BLOCK_BYTES), piece, encoding, quoted=True) for piece in pieces]
    lines = b"".join(block for reader in readers for block in reader.lines())
    marks = [reader.marks() for reader, piece in zip(readers, pieces, strict=True) if piece.gap is not None]
    return lines, [[mark_of(*each[:5], bytes.fromhex(each[5])) for each in own] for own in marks]


def stored(folder, name, data):
    (folder / name).write_bytes(data)
    storage = LocalStorage(folder)
    return storage, storage.stat(name)


def facts(file):
    marks = [replace(mark, lines=0) for mark in (file.end, file.whole_lines)]
    return marks, file.points, file.opening, file.verdict, file.header, file.first_line


@pytest.mark.parametrize("seed", range(12))
def test_a_plain_file_in_any_pieces(tmp_path, seed):
    random = Random(seed)
    data = text(random, random.randint(1_700_000, 4_500_000))
    storage, info = stored(tmp_path, "f", data)
    start = data.index(b"\n", random.randint(140_000, 700_000)) + 1 if seed % 3 else 0
    cuts = [replace(inspect(info, lambda _: iter([data[:start]]), EXAMINER).end.point)] if start else []
    whole = inspect(info, StoredContent(storage, "f", info.size).blocks, EXAMINER, cuts)

    guess = gaps.inspect_ends(storage, info, EXAMINER, iter, *cuts, shortcut=seed % 3 == 2)
    borders = range((start // BLOCK_BYTES + 1) * BLOCK_BYTES, len(data), BLOCK_BYTES)
    pieces = []
    for a, b in pairwise([start, *sorted(random.sample(borders, random.randint(0, 12))), len(data)]):
        gap = max(a, guess.gap.start), min(b, guess.gap.stop)
        pieces.append(
            PieceToRead(
                str(tmp_path / "f"),
                len(data),
                True,
                a,
                b,
                a > start,
                b < len(data),
                gap if gap[0] < gap[1] else None,
            )
        )
    lines, marks = read(pieces)
    filled = gaps.filled(guess, marks[::-1])

    assert lines == b"".join(normalise([data[start:]], strip_bom=not start))
    if guess.skipped:
        whole = replace(whole, points=tuple(p for p in whole.points if not BLOCK_BYTES < p.offset < start))
        assert (filled.end.point, filled.points) == (whole.end.point, whole.points)
        assert filled.end.quotes - filled.marks[start].quotes == data.count(b'"', start)
    else:
        assert facts(filled) == facts(whole)
        assert 0 <= filled.end.lines - data.count(b"\n") <= len(borders)
    assert gaps.filled(guess, marks[1:]) is None


@pytest.mark.parametrize("isal", [True, False], ids=["isal", "zlib"])
@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("f.gz", lambda data: gzip.compress(data[:999], 1) + gzip.compress(data[999:], 1) + bytes(50)),
        ("f.log", lambda data: gzip.compress(bytes(5000) + data, 1)),
        ("f.deflate", lambda data: zlib.compress(data, 1)),
        ("f.xz", lambda data: lzma.compress(data, preset=0)),
        ("hole", lambda data: bytes(300_000) + data),
    ],
    ids=["members", "misnamed", "deflate", "xz", "hole"],
)
def test_a_file_that_is_not_plain(tmp_path, monkeypatch, name, pack, isal):
    data = text(Random(1), 2_300_000)
    storage, info = stored(tmp_path, name, pack(data))
    whole = inspect(info, StoredContent(storage, name, info.size).blocks, EXAMINER)
    guess = gaps.inspect_ends(storage, info, EXAMINER, iter)
    if not isal:
        monkeypatch.setattr(unpackers, "_has_isal", lambda: False)

    lines, marks = read([PieceToRead(str(tmp_path / name), info.size, False, 0, None, gap=())])

    assert lines == b"".join(normalise([data]))
    assert facts(gaps.filled(guess, marks)) == facts(whole)


@pytest.mark.parametrize("isal", [True, False], ids=["isal", "zlib"])
@pytest.mark.parametrize("packer", [gzip, bz2])
@pytest.mark.parametrize(
    "damage", [lambda s: s[:-3], lambda s: s + b"junk", lambda s: s[:-9] + b"x" + s[-8:]]
)
def test_a_task_finds_damage(tmp_path, monkeypatch, packer, damage, isal):
    monkeypatch.setattr(unpackers, "_has_isal", lambda: isal)
    size = (tmp_path / "f").write_bytes(damage(packer.compress(text(Random(2), 90_000))))
    with pytest.raises(Unsound, match="cannot be decompressed"):
        read([PieceToRead(str(tmp_path / "f"), size, False, 0, None, gap=())])


def test_a_task_finds_an_endless_line_and_another_encoding(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "MAX_LINE", 200_000)
    size = (tmp_path / "f").write_bytes(b"a\n" * 200_000 + b"\xe9" * 400_000 + b"\n")
    with pytest.raises(Unsound, match="a line of over"):
        read(
            [
                PieceToRead(
                    str(tmp_path / "f"),
                    size,
                    True,
                    0,
                    7 * BLOCK_BYTES,
                    False,
                    True,
                    (4 * BLOCK_BYTES, 7 * BLOCK_BYTES),
                )
            ]
        )
    with pytest.raises(Unsound, match="not ascii text"):
        read([PieceToRead(str(tmp_path / "f"), size, True, 0, size)], "ascii")


@pytest.mark.parametrize(
    "data",
    [b"x" * 300_000 + b"\na" * 900_000, b"a\n" * 900_000 + b"x" * 300_000],
    ids=["first line", "last line"],
)
def test_a_file_whose_ends_say_too_little_gets_no_gap(tmp_path, data):
    assert gaps.inspect_ends(*stored(tmp_path, "f", data), EXAMINER, iter) is None
