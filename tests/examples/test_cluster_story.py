"""What `make run` shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.command import assert_no_traceback

STORY = Path(__file__).parents[2] / "examples" / "cluster" / "story.sh"


def tell():
    """The text of each step, without what differs from one time to the next."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run([STORY], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert_no_traceback(done.stdout + done.stderr)
    watermarks = [int(found) for found in re.findall(r"cf:processedTime = (\d+)", done.stdout)]
    assert len(watermarks) == 6
    assert watermarks == sorted(set(watermarks))
    return re.sub(r"application_\w+|(?<=processedTime = ).*", "X", done.stdout).split("\n== ")[1:]


def rows(step):
    return sorted(line for line in step.splitlines() if ";" in line)


def february(pair, *counts):
    return ";".join([pair, *map(str, counts), *"0" * (28 - len(counts))])


@pytest.mark.cluster
@pytest.mark.slow
def test_the_story_takes_each_file_once_and_can_be_repeated():
    steps = tell()

    for both, _, idle, third in (steps[:4], steps[4:8], steps[8:12]):
        assert re.findall(r"counted (file\d)", both) == ["file1", "file2"]
        assert "nothing new" in idle
        assert re.findall(r"counted (file\d)", third) == ["file3"]
        assert ["YARN: X" in step for step in (both, idle, third)] == [True, False, True]
    assert (rows(steps[0]), rows(steps[3])) == (["1;Ann", "2;Bob", "3;Cy", "4;Di"], ["5;Ed"])
    assert rows(steps[7]) == [
        february("ann;bob", 2, 0, 2),
        february("bob;cy", 0, 1),
        february("cy;ann", 0, 0, 0, 1),
    ]
    assert rows(steps[11]) == [
        "Lenovo A6000 Plus;Rs. 7,499.00;2;2;0;0;0.3424",
        "Moto G3;Rs. 11,999.00;2;1;1;0;0.0945",
    ]
    assert re.findall("Lenovo|Moto", steps[12]) == ["Lenovo", "Moto"]
    assert tell() == steps
