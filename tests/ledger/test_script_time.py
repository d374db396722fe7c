import pytest

from floodmark.common.errors import LedgerError
from floodmark.ledger.script_time import epoch_ms


@pytest.mark.parametrize(
    ("stored", "ms"),
    [
        (b"1700000000123", 1700000000123),
        (b"1700000000123.0", 1700000000123),
        (b" 1700000000\n", 1700000000000),
        (b"1700000000.123456", 1700000000123),
        ((1700000000123).to_bytes(8), 1700000000123),
        ((1700000000).to_bytes(8), 1700000000000),
        (b"0", 0),
    ],
)
def test_seconds_and_milliseconds_are_read_as_text_or_as_a_long(stored, ms):
    assert epoch_ms(stored, "the cell") == ms


@pytest.mark.parametrize(
    "stored",
    [b"", b"-1", b"20240131", b"202401311200", b"20240131120000", b"2024-01-31", b"12:00:00", b"\xff" * 8],
)
def test_anything_else_points_to_the_flag(stored):
    with pytest.raises(LedgerError, match="--before"):
        epoch_ms(stored, "the cell")
