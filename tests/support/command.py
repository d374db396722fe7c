"""The `floodmark` command as a process of its own, as cron starts it."""

import subprocess
import sys

FLOODMARK = [sys.executable, "-m", "floodmark"]


def floodmark(*arguments, status=0, **how):
    done = subprocess.run([*FLOODMARK, *arguments], capture_output=True, text=True, timeout=600, **how)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def results(output):
    """The files in a local output folder's `results/`, by name."""
    return {file.name: file.read_bytes() for file in (output / "results").iterdir()}
