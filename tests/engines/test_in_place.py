"""On the real cluster, large input and output stay there, and the results are those of the local engine."""

import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import pytest

from floodmark import Action
from floodmark.engines import feed
from floodmark.engines.hadoop import streaming
from floodmark.sources import gaps
from floodmark.storage.hdfs import HdfsStorage
from tests.support import sql
from tests.support.cluster import BIN
from tests.support.landing import one_off
from tests.support.proxy import closed_port
from tests.support.setups import ON_YARN, packed, rows

pytestmark = pytest.mark.cluster

ODD = "odd, [x]{y} '$HOME' #1?+%20é.log"
SYSTEM_PYTHON = "/usr/bin/python3"


@pytest.fixture
def moved(monkeypatch):
    """The bytes that floodmark itself reads from HDFS or writes there."""
    sizes, open_, write = [], HdfsStorage.open, HdfsStorage.write

    def opening(storage, path, offset=0, size=0):
        stream = open_(storage, path, offset, size)
        sizes.append(size or storage.stat(path).size - offset)
        return stream

    def writing(storage, path, blocks):
        write(storage, path, (block for block in blocks if not sizes.append(len(block))))

    monkeypatch.setattr(HdfsStorage, "open", opening)
    monkeypatch.setattr(HdfsStorage, "write", writing)
    monkeypatch.setattr(gaps, "_STORED_TOP", 1 << 20)
    return sizes


@pytest.fixture
def node_python():
    """The system's Python with DuckDB, in a folder that the cluster's user can read."""
    folder = Path(tempfile.mkdtemp(prefix="floodmark-node-", dir="/tmp"))
    version = subprocess.check_output([SYSTEM_PYTHON, "-V"], text=True).split()[1]
    # floodmark's own msgspec serves a node of the same version.
    alike = version.startswith("{}.{}.".format(*sys.version_info))
    packages = [f"{name}=={metadata.version(name)}" for name in ["duckdb", "msgspec"][: 2 - alike]]
    options = ["--quiet", "--target", folder, "--python-version", version, "--only-binary=:all:"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, *packages], check=True)
    (python := folder / "python").write_text(f'#!/bin/sh\nPYTHONPATH={folder} exec {SYSTEM_PYTHON} "$@"\n')
    for each in (folder, python):
        each.chmod(0o755)
    yield str(python)
    shutil.rmtree(folder)


def test_a_built_in_job_reads_and_merges_in_the_cluster(hdfs_landing, moved, monkeypatch):
    monkeypatch.setattr(feed, "SMALLEST_ON_A_CLUSTER", 6 << 20)
    monkeypatch.setattr(streaming, "BYTES_PER_REDUCER", 12 << 20)
    site, texts = hdfs_landing, [rows(1, 80_000), rows(2), rows(3, 2), rows(4, 15_000)]
    site.put(ODD, texts[0].replace("\n", "\r\n"))
    site.put("b.gz", packed(texts[1]))
    site.put("small", texts[2] + "no row\n")

    result = site.run(max_copy="1MB", **ON_YARN)

    assert (result.warnings, result.counters["bad lines"]) == ([], {"not a row": 1})
    assert sum(moved) < 1_700_000
    site.append("small", texts[3])
    site.put("damaged.gz", packed(rows(5))[:-1000])
    assert site.run(max_copy="1MB", **ON_YARN).paths(Action.QUARANTINE) == ["damaged.gz"]
    assert site.counts() == one_off(*texts)
    # What the tasks measured is what floodmark itself reads.
    findings = site.pipeline().verify(deep=True).findings
    assert all(each.ok for each in findings)
    assert any("4 files give the stored output again" in each.detail for each in findings)


def test_a_users_script_gets_its_files_name_and_its_parts_stay_in_the_cluster(hdfs_landing, moved):
    site, text = hdfs_landing, rows(1)
    site.put(ODD, text)
    site.put("tiny", "x\ny\n")
    job = {"mapper": 'cat; echo "reporter:reject:why\tx" >&2; printf "%s\\n" "${map_input_file##*/}"'}

    result = site.run(job=job, max_copy="1MB", **ON_YARN)

    assert sum(moved) < 600_000
    assert site.lines() == sorted([*text.splitlines(), "x", "y", ODD, "tiny"])
    assert result.counters == {"rejected lines": {"why": 2}}
    assert site.pipeline(job).verify().ok


def test_tasks_that_cannot_reach_hdfs_leave_the_reading_to_floodmark(hdfs_landing):
    unused_port = closed_port()
    hdfs_landing.put("a.gz", packed(text := rows(1)))
    result = hdfs_landing.run(task_webhdfs=f"http://127.0.0.1:{unused_port}", **ON_YARN)
    assert hdfs_landing.counts() == one_off(text)
    assert [f"cannot reach http://127.0.0.1:{unused_port}" in each for each in result.warnings] == [True]


def test_pig_gets_copies_that_tasks_have_made(hdfs_landing, moved, tmp_path):
    site, texts = hdfs_landing, [rows(1), rows(2), "a;b;c\n"]
    (tmp_path / "names.pig").write_text(
        "rows = LOAD '$input' USING PigStorage('|'); STORE rows INTO '$output';"
    )
    for name, content in zip([ODD, "b.gz", "c"], [texts[0], packed(texts[1]), texts[2]], strict=True):
        site.put(name, content)

    result = site.run(job={"pig": "names.pig"}, max_copy="1MB", **ON_YARN)

    assert (result.warnings, site.lines()) == ([], sorted("".join(texts).splitlines()))
    assert sum(moved) < 1_700_000


def test_the_load_job_cleans_in_tasks(hdfs_landing, node_python):
    site, text = hdfs_landing, rows(1)
    site.put("a.gz", packed(f"a;b;c\n{text}few\n"))
    result = site.run(
        job="load", options={"schema": "a, b, c"}, max_copy="1MB", task_python=node_python, **ON_YARN
    )
    assert (result.warnings, site.lines()) == ([], sorted(text.splitlines()))
    assert (result.counters["lines"]["rejected"], len(result.applications)) == (1, 2)


def test_the_sql_job_runs_in_tasks_and_says_if_a_node_lacks_duckdb(hdfs_landing, node_python):
    site, text = hdfs_landing, rows(1)
    site.put("a.csv", f"name;note;time\n{text}")
    site.put("b.jsonl", '{"name": "z"}\n')
    job = {"sql": "select name, count(*) n, max(time) latest from input group by all"}

    refused = site.command(
        "run", *site.flags[2:], "--sql", job["sql"], "--engine=hadoop", f"--hadoop={BIN}/hadoop"
    )
    result = site.run(job=job, task_python=node_python, **ON_YARN)

    assert (refused.returncode, "lacks the package duckdb" in refused.stderr) == (1, True)
    counts = [(name, text.count(f"\n{name};") + text.startswith(f"{name};")) for name in "abc"]
    assert [row[:2] for row in sql.rows_in(site.results())] == [*counts, ("z", 1)]
    assert (result.warnings, len(result.applications) > 0) == ([], True)
