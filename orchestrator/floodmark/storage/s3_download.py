"""Read an object in ranges that grow, so that a reader that stops early has fetched little in vain."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from floodmark_tasks import Readable

_LEAST_RANGE = 4 << 10
_GROWTH = 16

Fetch = Callable[[int, int | None, str], Any]
"""Takes the start, the stop if it is known, and any ETag to insist on. Gives None past the object's end."""


class Download(Readable):
    """botocore turns a transfer that breaks off into an error, so no file is ever read short."""

    def __init__(
        self, fetch: Fetch, translated: Callable[[], AbstractContextManager[object]], offset: int, size: int
    ) -> None:
        """Without a `size`, the rest of the object is fetched at once."""
        self._fetch, self._translated = fetch, translated
        self._offset, self._stop = offset, offset + size
        self._body: Any = None
        self._etag, self._left, self._last_range = "", 0, 0
        if not size:
            self._begin(None)

    def _read(self, size: int) -> bytes:
        blocks = []
        while size and (self._left or self._offset < self._stop):
            if not self._left:
                self._last_range = max(size, _LEAST_RANGE, self._last_range * _GROWTH)
                self._begin(min(self._stop, self._offset + self._last_range))
                continue
            with self._translated():
                # botocore checks the length and any checksum only when it is asked for all that is left.
                blocks.append(block := self._body.read(size if size < self._left else None))
            size -= len(block)
            self._left -= len(block)
            self._offset += len(block)
        return b"".join(blocks)

    def _begin(self, stop: int | None) -> None:
        if reply := self._fetch(self._offset, stop, self._etag):
            self._body, self._etag, self._left = reply["Body"], reply["ETag"], reply["ContentLength"]
        if stop is None or self._offset + self._left < stop:
            self._stop = self._offset + self._left

    def close(self) -> None:
        if self._body:
            self._body.close()
        super().close()
