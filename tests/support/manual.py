"""The examples in the README and the docs, for tests to run as they stand."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.command import assert_no_traceback

ROOT = Path(__file__).parents[2]


def blocks(page, language="sh"):
    return re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def shell(script, folder, **variables):
    """Run lines of shell with `floodmark` on the PATH, stopping at the first that fails."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        cwd=folder,
        env=os.environ | {"PATH": path} | {name: str(value) for name, value in variables.items()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert_no_traceback(done.stdout + done.stderr)
    return done.stdout
