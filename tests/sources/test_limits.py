"""Input past a limit is refused early, and the other files count."""

import bz2
import gzip
import random

import pytest

from floodmark.common.errors import Unreadable
from floodmark.sources import compression
from floodmark.storage.local import LocalStorage
from floodmark_tasks import content, digests
from tests.support.landing import log, one_off

MB = 1 << 20


@pytest.mark.parametrize(("name", "packer"), [("bomb.gz", gzip), ("bomb.bz2", bz2)])
def test_a_bomb_is_refused_near_its_start_however_large_it_is(tmp_path, monkeypatch, name, packer):
    monkeypatch.setattr(content, "BOMB_FLOOR", 8 * MB)
    size = (tmp_path / name).write_bytes(packer.compress(b"\n" * 8 * MB) * 2000)
    unpacked = []

    with pytest.raises(Unreadable, match="decompression bomb"):
        unpacked.extend(map(len, compression.content_blocks(LocalStorage(tmp_path), name, size)))

    # Of 16 GB. The unpacker reads ahead, by up to 256 KiB, and that much is allowed its 500 times.
    assert sum(unpacked) <= 256 * 1024 * content.MAX_RATIO + 8 * MB


@pytest.mark.slow
def test_a_bomb_and_an_endless_line_are_quarantined_and_a_large_log_counts(landing, monkeypatch):
    monkeypatch.setattr(content, "BOMB_FLOOR", MB)
    monkeypatch.setattr(digests, "MAX_LINE", MB)
    text = log(*random.Random(1).choices(["ann", "bob", "cy"], k=100_000))
    landing.put("log.gz", gzip.compress(text.encode()))
    landing.put("bomb.gz", gzip.compress(b"\n" * 8 * MB))
    landing.put("line", b"x" * 3 * MB)

    result = landing.run()

    reasons = {file.path: file.reason for file in result.files}
    assert "deliver it unpacked" in reasons["bomb.gz"]
    assert "a line of over 1 MiB" in reasons["line"]
    assert (result.exit_code, landing.counts()) == (3, one_off(text))
