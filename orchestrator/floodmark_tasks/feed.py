"""The functions that pass on the lines of a task's input: to a mapper, or into files for Pig."""

from __future__ import annotations

import sys
import time
from collections import deque
from contextlib import suppress
from typing import Iterator, Sequence

from floodmark_tasks import show_life
from floodmark_tasks.task import Task


def to_mapper(task: Task, frames: Sequence[str]) -> None:
    """Write each portion to stdout, after its frame."""
    blocks = _framed(task, frames)
    # A mapper that ends early has failed, which the wrapper reports.
    with suppress(BrokenPipeError), open(sys.stdout.fileno(), "wb", closefd=False) as mapper:
        mapper.writelines(blocks)
    deque(blocks, maxlen=0)


def _framed(task: Task, frames: Sequence[str]) -> Iterator[bytes]:
    said = time.monotonic()
    for frame, portion in zip(frames, task.portions):
        yield frame.encode()
        for block in task.lines(portion):
            if time.monotonic() - said > 10:
                show_life()
                said = time.monotonic()
            yield block


def to_files(task: Task, names: Sequence[str]) -> None:
    """Write each portion into the file of its name. Those with an empty name are only measured."""
    for name in dict.fromkeys(names):
        portions = [portion for own, portion in zip(names, task.portions) if own == name]
        blocks = (block for portion in portions for block in task.lines(portion))
        if name:
            task.write(name, blocks)
        else:
            deque(blocks, maxlen=0)
