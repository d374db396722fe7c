"""The step of the page on Streaming that needs a cluster. `test_manual.py` runs the steps before it."""

import json
import re
import shutil
from collections import Counter

import pytest

from tests.support.cluster import BIN, WEBHDFS
from tests.support.manual import ROOT, blocks, shell

PAGE = "docs/streaming.md"


def cluster_step(folder):
    """The page's commands, with the test's own NameNode and its own folder in HDFS."""
    (job,) = re.findall(r"^job=.*\n", "".join(blocks(PAGE)), re.MULTILINE)
    (step,) = [block for block in blocks(PAGE, "console") if "--engine hadoop" in block]
    own = {
        "/data/text": f"{folder}/text",
        "/results/words": f"{folder}/words",
        "http://namenode:9870": WEBHDFS,
    }
    for shown, used in own.items():
        assert shown in step
        step = step.replace(shown, used)
    return job + re.sub(r"^\$ ", "", step, flags=re.MULTILINE)


@pytest.mark.cluster
@pytest.mark.slow
def test_the_streaming_job_moves_to_the_cluster(hdfs, hdfs_folder, tmp_path):
    def stored(path):
        with hdfs.open(f"words/{path}") as stream:
            return stream.read(1 << 20).decode()

    here, words = shutil.copytree(ROOT / "examples/word-count", tmp_path / "word-count"), Counter()
    for file in (here / "input").iterdir():
        hdfs.write(f"text/{file.name}", [file.read_bytes()])
        words.update(re.findall(r"\w+", file.read_text().lower()))

    shell(f'PATH="$BIN:$PATH"\n{cluster_step(hdfs_folder)}', here, BIN=BIN)

    assert stored("results/part-00000") == "".join(f"{word}\t{n}\n" for word, n in sorted(words.items()))
    (group,) = json.loads(stored("batches/000001/manifest.json"))["groups"]
    assert group["applications"]
