"""The active server of a pair is killed in the middle of a run, and the other takes over by itself."""

from fnmatch import fnmatch

import pytest
import requests

from floodmark.engines import java
from floodmark.storage.hdfs import HdfsStorage
from floodmark.storage.hdfs_client import HdfsClient
from tests.support.landing import log, one_off
from tests.support.setups import ON_YARN, packed, rows

pytestmark = pytest.mark.failover

IN_CONTAINERS = {"mapreduce.job.ubertask.enable": "false"}


@pytest.mark.parametrize(
    ("operation", "path", "lost"),
    [
        pytest.param("LISTSTATUS_BATCH", "/in", False, id="between two pages of the listing"),
        pytest.param("CREATE", "/000002/.manifest.json*", False, id="while the batch is written"),
        pytest.param("RENAME", "/000002/.manifest.json*", True, id="before it answers the commit"),
        pytest.param("RENAME", "/interactions-2014-01.csv", True, id="while a result is replaced"),
    ],
)
def test_a_run_outlasts_the_active_name_node(pair_landing, pairs, monkeypatch, operation, path, lost):
    site, texts = pair_landing, [log(f"p{number}") for number in range(50)]
    site.put("first.log", texts[0])
    site.run()
    for number, text in enumerate(texts[1:]):
        site.put(f"{number}.log", text)
    ask = HdfsClient.ask_name_node

    def asking(client, method, asked, at, **params):
        response = ask(client, method, asked, at, **params)
        if asked == operation and fnmatch(at, f"*{path}") and not pairs.killed:
            pairs.kill_active("namenode")
            if lost:
                raise requests.ConnectionError
        return response

    monkeypatch.setattr(HdfsClient, "ask_name_node", asking)

    assert site.run(server_timeout=60).batches == [2]

    assert pairs.killed
    assert site.counts() == one_off(*texts)
    assert site.run().batches == []
    assert site.pipeline().verify(deep=True).ok


@pytest.mark.parametrize("kind", ["namenode", "resourcemanager"])
def test_a_job_outlasts_the_active_server(pair_landing, pairs, monkeypatch, kind):
    """The tasks on both nodes open their files themselves, some before the fail-over and some after."""
    monkeypatch.setattr(java, "PATIENCE", 1)
    site, texts = pair_landing, [rows(number) for number in range(4)]
    for number, text in enumerate(texts):
        site.put(f"{number}.gz", packed(text))
    job = {"mapper": 'sleep 3; cat; echo "reporter:counter:nodes,$NM_PORT,1" >&2', "pack": False}

    def progress(fraction, note):
        if fraction and "application_" in note and not pairs.killed:
            pairs.kill_active(kind)

    result = site.pipeline(job, hadoop_properties=IN_CONTAINERS, max_copy="1MB", **ON_YARN).run(
        progress=progress
    )

    assert pairs.killed
    assert (result.warnings, sorted(result.counters["nodes"])) == ([], ["8041", "8141"])
    assert site.lines() == sorted("".join(texts).splitlines())
    assert site.pipeline(job).verify().ok


def test_a_job_is_submitted_while_the_resource_managers_change_over(pair_landing, pairs, monkeypatch):
    monkeypatch.setattr(java, "PATIENCE", 1)
    pair_landing.put("a.log", log("ann"))
    pairs.kill_active("resourcemanager")
    pair_landing.run(**ON_YARN)
    assert pair_landing.counts() == one_off(log("ann"))
    assert all(each.ok for each in pair_landing.pipeline(**ON_YARN).doctor())


def test_a_standby_alone_gives_one_line(pair_landing, pairs):
    standby = pair_landing.servers["webhdfs"][pairs.active("namenode") == "namenode"]
    [finding] = HdfsStorage(pair_landing.input, [standby]).check(writing=False)
    assert finding.detail.endswith("List the URL of every NameNode in `webhdfs`.")
