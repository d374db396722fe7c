"""Find out whether a server enforces conditional writes. Some pass a test in sequence and fail a race."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

from floodmark.common.errors import SettingsError
from floodmark.storage.base import FileInfo
from floodmark.storage.s3_client import CONFLICT, FAILED_CONDITION, Refused

_LOST = (FAILED_CONDITION, CONFLICT)
_UNKNOWN = ("NotImplemented", "501")
_RACERS = 4

Put = Callable[[str, bytes, Mapping[str, str]], None]


def require_conditions(url: str, path: str, put: Put, stat: Callable[[str], FileInfo | None]) -> None:
    """Race for a new object at `path`, and then to replace it. The object stays."""
    before = None
    for header in ("If-None-Match", "If-Match"):
        condition = {"IfMatch": str(before.stamp)} if before else {"IfNoneMatch": "*"}
        winners = _winners(put, path, condition)
        # If the winner's reply was lost, the object alone shows that there was one.
        if winners > 1 or (after := stat(path)) in (None, before):
            raise SettingsError(
                f"The server of {url} does not enforce {header}, so two runs could both commit one batch. "
                "Upgrade the server, or choose an output on another."
            )
        before = after


def _winners(put: Put, path: str, condition: Mapping[str, str]) -> int:
    start = threading.Barrier(_RACERS)

    def wins(racer: int) -> bool:
        start.wait()
        try:
            put(path, f"{racer} {condition}".encode(), condition)
        except Refused as error:
            if error.code in _LOST + _UNKNOWN:
                return False
            raise
        return True

    # The setting `workers` must not limit these threads, or they would not race.
    with ThreadPoolExecutor(_RACERS) as pool:
        return sum(pool.map(wins, range(_RACERS)))
