"""A released sample is never made again, since it stands for what users have on their disks."""

import hashlib
from pathlib import Path

from floodmark.log.records import FORMAT

PINS = {
    "format-1.tar.gz": "e1e9b9739b8febbd617356926be00871",
    "format-2.tar.gz": "ffac8def393db5018a8230f9e3408c51",
    "format-3.tar.gz": "0f803feb2286806e2a651958a24f5277",
    "gone-3.tar.gz": "636d0ebe51c13ba7b62670580e602689",
    "sql-2.tar.gz": "b36b1ac29fdb808fd7cce5ba89f4dc67",
    "sql-3.tar.gz": "454f0835eeae1f8dc3adc5970d068898",
}


def test_each_sample_is_as_it_was_released():
    samples = Path(__file__).parent.glob("*-[0-9]*.tar.gz")
    assert {file.name: hashlib.sha256(file.read_bytes()).hexdigest()[:32] for file in samples} == PINS


def test_the_current_format_has_each_kind_of_sample():
    assert {f"{kind}-{FORMAT}.tar.gz" for kind in ("format", "sql", "gone")} <= PINS.keys()
