"""Run shell pipelines on a task's inputs, which are "$@". They write into the folder "$OUT"."""

from __future__ import annotations

import os
import subprocess
import tempfile
from typing import Any, Sequence

from floodmark_tasks.task import Failed, Task, copy

_SHOWN_BYTES = 4000


def run(task: Task, chore: dict[str, Any]) -> None:
    if not chore["pipelines"]:
        copy(task, "copy")
        return
    inputs = list(map(str, task.fetch()))
    folders = {"OUT": str(task.out), "TMPDIR": str(task.scratch)}
    for commands in chore["pipelines"]:
        _run_pipeline(commands, inputs, {**os.environ, **chore["variables"], **folders})


def _run_pipeline(commands: Sequence[str], inputs: Sequence[str], environment: dict[str, str]) -> None:
    """Not by a shell's own `|`, which hides the failure of any command but the last."""
    with tempfile.TemporaryFile(dir=environment["TMPDIR"]) as stderr:
        children: list[subprocess.Popen[bytes]] = []
        for place, command in enumerate(commands, 1):
            stdin = children[-1].stdout if children else None
            children.append(
                subprocess.Popen(
                    ["/bin/sh", "-c", command, "sh", *inputs],
                    stdin=stdin or subprocess.DEVNULL,
                    stdout=subprocess.PIPE if place < len(commands) else subprocess.DEVNULL,
                    stderr=stderr,
                    env=environment,
                )
            )
            if stdin:
                stdin.close()
        if statuses := [child.returncode for child in children if child.wait()]:
            stderr.seek(max(0, stderr.seek(0, os.SEEK_END) - _SHOWN_BYTES))
            said = stderr.read().decode(errors="replace").strip()
            cause = f"exit status {statuses[-1]}" + (f":\n{said}" if said else "")
            raise Failed(f"A command on the cluster's nodes failed with {cause}")
