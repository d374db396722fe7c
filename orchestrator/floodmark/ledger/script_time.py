"""Read the time that a team's own watermark script stored."""

import re
import time
from decimal import Decimal

from floodmark.common.errors import LedgerError

_YEAR_2000_MS = 946_684_800_000
_DAY_MS = 86_400_000


def epoch_ms(stored: bytes, where: str) -> int:
    """Accepts decimal text or Java's 8-byte long, in seconds or milliseconds.

    Only a time between 2000 and tomorrow is believed. That settles the unit, and keeps a date such as
    20240131 from passing for a number of seconds.
    """
    number = Decimal(-1)
    if re.fullmatch(rb"\d{1,19}(\.\d{1,9})?", stored.strip()):
        number = Decimal(stored.strip().decode())
    elif len(stored) == 8:
        number = Decimal(int.from_bytes(stored, signed=True))
    for ms in (int(number), int(number * 1000)):
        if number == 0 or _YEAR_2000_MS <= ms <= time.time() * 1000 + _DAY_MS:
            return ms
    raise LedgerError(
        f"{where} holds {repr(stored[:60])[1:]}, which is not a past time in epoch seconds or milliseconds. "
        "Give the time with --before."
    )
