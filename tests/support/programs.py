"""Programs that a machine with only Python and make lacks. A test that needs one skips, and names it."""

import os
import shutil

import pytest


def program(name, *folders):
    """The program's path. It is looked for on the PATH, and then in these folders."""
    __tracebackhide__ = True  # The summary then names the test that skipped, and not this line.
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), *folders])
    return shutil.which(name, path=path) or pytest.skip(f"needs the program {name}")
