"""The Python on which the scripts in streaming/ are tested."""

import subprocess
import sys
from functools import cache

from tests.support.manual import ROOT


@cache
def oldest_python():
    """The oldest that a cluster's node may have, or else this one. `.ci/run` stops if it cannot be had."""
    found = subprocess.run([ROOT / ".ci/oldest-python"], capture_output=True, text=True)
    return sys.executable if found.returncode else found.stdout.strip()
