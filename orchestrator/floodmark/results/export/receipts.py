"""Which exports succeeded lately, so that an idle run need not reach their targets.

Receipts are only a cache. If one is lost, damaged or old, the export runs and finds nothing to write.
"""

import hashlib
import time
from collections.abc import Mapping
from contextlib import suppress

import msgspec

from floodmark.common.errors import StorageError
from floodmark.log.layout import RECEIPTS_FILE
from floodmark.log.small_files import read_note
from floodmark.storage.base import Storage

SERVER_TRUSTED_SECONDS = 3600


def receipt(*facts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[:32]


def read_receipts(output: Storage) -> dict[str, float]:
    """Each receipt, with the time of its export."""
    with suppress(StorageError):
        return read_note(output, RECEIPTS_FILE, dict[str, float]) or {}
    return {}


def write_receipts(output: Storage, receipts: Mapping[str, float]) -> None:
    output.write(RECEIPTS_FILE, [msgspec.json.encode(receipts)])


def is_recent(given: float) -> bool:
    return 0 <= time.time() - given < SERVER_TRUSTED_SECONDS
