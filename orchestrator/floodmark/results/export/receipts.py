"""Which exports succeeded lately, so that an idle run need not reach their targets.

Receipts are only a cache. If one is lost, damaged or old, the export runs and finds nothing to write.
"""

import hashlib
import time
from collections.abc import Mapping

import msgspec

from floodmark.common.errors import Unreadable
from floodmark.storage.base import Storage
from floodmark.storage.blocks import stored_blocks

FILE = "exports.json"
SERVER_TRUSTED_SECONDS = 3600


def receipt(*facts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[:32]


def read_receipts(output: Storage) -> dict[str, float]:
    """Each receipt, with the time of its export."""
    try:
        return msgspec.json.decode(b"".join(stored_blocks(output, FILE)), type=dict[str, float])
    except (Unreadable, msgspec.DecodeError, UnicodeDecodeError):
        return {}


def write_receipts(output: Storage, receipts: Mapping[str, float]) -> None:
    output.write(FILE, [msgspec.json.encode(receipts)])


def is_recent(given: float) -> bool:
    return 0 <= time.time() - given < SERVER_TRUSTED_SECONDS
