"""Hear of changes in a local folder. They are only hints: a listing says what is there."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from watchfiles import Change, watch

from floodmark.storage.local_names import from_os

# A burst ends when no further file has changed for a step, or else after the longest time.
_STEP_MS = 250
_LONGEST_BURST_MS = 1000
_LOOK_AGAIN_SECONDS = 1
_RETRY_SECONDS = 60
# watchfiles tells its errors apart only by their text.
_UNDECODABLE = "Unable to decode path"
_REMEDIES = {
    "(os error 24)": "raise the sysctl fs.inotify.max_user_instances, or `ulimit -n`",
    "watch limit reached": "raise the sysctl fs.inotify.max_user_watches",
}


@contextmanager
def hearing(
    folder: Path,
    matters: Callable[[str], bool],
    changed: Callable[[bool], None],
    unavailable: Callable[[str], None],
) -> Iterator[None]:
    """Listen on a thread of its own until the block ends. The folder may be missing, or be replaced.

    `matters` gets a path relative to the folder. `changed` is called after each burst, with whether files
    were only written to. `unavailable` gets the cause if the system will not report changes.
    """
    listener = _Listener(folder, matters, changed, unavailable)
    listener.start()
    try:
        yield
    finally:
        listener.done.set()
        listener.join()


def _with_remedy(cause: str) -> str:
    return "; ".join([cause, *(remedy for sign, remedy in _REMEDIES.items() if sign in cause)])


class _Listener(threading.Thread):
    def __init__(
        self,
        folder: Path,
        matters: Callable[[str], bool],
        changed: Callable[[bool], None],
        unavailable: Callable[[str], None],
    ) -> None:
        super().__init__(name=f"watching {folder}", daemon=True)
        self._folder, self._matters, self._changed, self._unavailable = folder, matters, changed, unavailable
        self.done = threading.Event()

    def run(self) -> None:
        told = False
        while not self.done.is_set():
            try:
                self._listen()
            except FileNotFoundError:
                self.done.wait(_LOOK_AGAIN_SECONDS)
            except (OSError, RuntimeError, UnicodeError) as error:
                if _UNDECODABLE in str(error):
                    # watchfiles gives up on a name that is not UTF-8. That file has arrived all the same.
                    self._changed(False)
                    self.done.wait(_STEP_MS / 1000)
                    continue
                if not told:
                    self._unavailable(_with_remedy(str(error)))
                told = True
                self.done.wait(_RETRY_SECONDS)

    def _listen(self) -> None:
        """Returns when another folder has taken this one's place."""
        before, first = self._folder.stat(), True
        for burst in watch(
            self._folder,
            watch_filter=None,
            step=_STEP_MS,
            debounce=_LONGEST_BURST_MS,
            rust_timeout=_STEP_MS * 2,
            yield_on_timeout=True,
            stop_event=self.done,
            ignore_permission_denied=True,
        ):
            # A folder that is made just after one was deleted can get the same inode.
            if (Change.deleted, str(self._folder)) in burst or not os.path.samestat(
                before, self._folder.stat()
            ):
                return
            kinds = {
                kind for kind, path in burst if self._matters(from_os(os.path.relpath(path, self._folder)))
            }
            # What arrived before the system began to report is in no burst.
            if kinds or first:
                self._changed(kinds == {Change.modified} and not first)
            first = False
