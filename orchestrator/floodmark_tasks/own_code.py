"""The way from a task into the package `floodmark`, which needs a newer Python than the rest of a task.

`floodmark/jobs/calls.py` is on both sides of this: it makes the call, and answers it.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from floodmark_tasks.task import Task

SPARE = "spare"
"""A shipped folder with floodmark's own copy of msgspec. It serves a node with the same kind of Python."""


def call(task: Task, order: dict[str, Any]) -> dict[str, Any]:
    """Gives the function's `value`, or else what this Python `lacks` to run it."""
    sys.path.append(os.path.abspath(SPARE))
    for package in [*order["packages"], "msgspec"]:
        try:
            import_module(package)
        except ImportError:
            return {"lacks": f"{sys.executable} lacks the package {package}"}
    if sys.version_info[:2] < (3, 11):
        return {"lacks": f"{sys.executable} is older than Python 3.11"}
    return {"value": import_module("floodmark.jobs.calls").answer(task, order)}
