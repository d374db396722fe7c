import subprocess
import sys

import pytest

from tests.support.oldest_python import oldest_python


def test_the_scripts_are_tested_on_the_oldest_python_that_a_node_may_have():
    if oldest_python() == sys.executable:
        pytest.skip("needs the program python3.8; the scripts were tested on this newer Python instead")
    assert subprocess.check_output([oldest_python(), "-V"], text=True).startswith("Python 3.8.")
