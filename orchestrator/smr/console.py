"""What reaches stderr: messages, the job's own lines, smr-map's marks and, on a terminal, progress."""

import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from floodmark.common.waiting import start_thread
from floodmark.jobs.smr.tasks import SmrTask
from smr.config import Config

_LIKE_A_MARK = re.compile(r"(?:^|(?<=[\r\n]))(?=[+!],)")
_CLEAR = "\r\x1b[K"


class Console:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._status = ""

    def log(self, text: str) -> None:
        """Indent a line that starts with `+,` or `!,`, so that nobody takes it for one of smr-map's marks."""
        self.mark(_LIKE_A_MARK.sub(" ", text))

    def mark(self, line: str) -> None:
        with self._lock:
            _write(f"{_CLEAR if self._status else ''}{line}\n{self._status}")

    @contextmanager
    def progress(self, config: Config, tasks: Sequence[SmrTask]) -> Iterator[Callable[[SmrTask], object]]:
        """Show progress while the block runs. It gives a function to call with each finished file."""
        done: list[SmrTask] = []
        if not (config.output_job_progress and sys.stderr.isatty()):
            yield done.append
            return
        start, total, over = time.monotonic(), sum(task.size for task in tasks), threading.Event()

        def draw() -> None:
            while not over.is_set():
                size, seconds = sum(task.size for task in done), int(time.monotonic() - start)
                self._show(
                    f"{len(done):,} of {len(tasks):,} files, {size / 1e6:,.1f} of {total / 1e6:,.1f} MB, "
                    f"{seconds // 60}:{seconds % 60:02d}"
                )
                over.wait(max(config.screen_refresh_interval, 0.05))

        drawing = start_thread(draw)
        try:
            yield done.append
        finally:
            over.set()
            drawing.join()
            self._show("")

    def _show(self, status: str) -> None:
        with self._lock:
            self._status = status
            _write(_CLEAR + status)


def _write(text: str) -> None:
    """A mark gives a name back byte for byte, even one that is not UTF-8."""
    stream = sys.stderr
    if hasattr(stream, "buffer"):
        stream.flush()
        stream.buffer.write(text.encode(errors="surrogateescape"))
    else:
        stream.write(text)
    stream.flush()
