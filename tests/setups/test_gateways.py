"""HttpFS, the Router, an Observer NameNode, and the `yarn` command of Hadoop 2."""

import os
import subprocess

import pytest
from hdfs import InsecureClient

from floodmark.common.errors import StorageError
from floodmark.engines.hadoop import yarn
from floodmark.engines.hadoop.commands import Commands
from floodmark.storage.hdfs import HdfsStorage
from tests.support.cluster import BIN
from tests.support.command import Running
from tests.support.landing import counts_in, log, one_off
from tests.support.setups import HOME, NAME_NODES, ON_YARN, packed, rows, until

pytestmark = pytest.mark.failover

HTTPFS, ROUTER = "http://localhost:14000", "http://localhost:50071"


def put_pages(site):
    """More files than a page of the listing holds."""
    texts = {f"{number} a%41+b.log": log(f"p{number}") for number in range(45)}
    for name, text in texts.items():
        site.put(name, text)
    return list(texts.values())


def test_input_is_read_through_httpfs(pair_landing, tmp_path):
    site, texts = pair_landing, put_pages(pair_landing)
    site.output = tmp_path / "out"
    site.run(webhdfs=HTTPFS)
    site.append("0 a%41+b.log", log("late"))
    site.run(webhdfs=HTTPFS)
    assert counts_in(site.output / "results") == one_off(*texts, log("late"))
    assert all(each.ok for each in site.pipeline(webhdfs=HTTPFS).doctor())


def test_nothing_is_written_through_httpfs(pair_landing):
    pair_landing.put("a.log", log("ann"))
    with pytest.raises(StorageError, match=r"cannot replace a file in one step.*name the NameNodes"):
        pair_landing.run(webhdfs=HTTPFS)
    assert pair_landing.client.list(pair_landing.top) == ["in"]
    assert not all(each.ok for each in pair_landing.pipeline(webhdfs=HTTPFS).doctor())


def test_everything_works_through_the_router(pair_landing):
    site, texts = pair_landing, put_pages(pair_landing)
    assert all(each.ok for each in site.pipeline(webhdfs=ROUTER).doctor())
    site.run(webhdfs=ROUTER)
    site.put("large.gz", packed(large := rows(1)))
    assert site.run(webhdfs=ROUTER, **ON_YARN).warnings == []
    assert site.counts() == one_off(*texts, large)
    assert site.pipeline(webhdfs=ROUTER).verify().ok


@pytest.mark.parametrize("gateway", [HTTPFS, ROUTER])
def test_a_gateway_says_whether_a_file_is_open(pair_landing, gateway):
    direct, through = (HdfsStorage(pair_landing.input, urls) for urls in (NAME_NODES, [gateway]))
    seen = []

    def blocks():
        while not direct.stat("live"):
            yield b"x" * 1000
        seen.append(through.is_open("live"))

    direct.write("live", blocks())
    assert [*seen, through.is_open("live")] == [True, False]


@pytest.fixture
def observer(pairs):
    second = pairs.active("namenode") == "namenode"
    superuser = os.environ | {"HADOOP_USER_NAME": (HOME / "failover/data").owner()}

    def become(state):
        command = [BIN / "hadoop", "haadmin", f"-transitionTo{state}", "-forcemanual", ("one", "two")[second]]
        subprocess.run(command, input="Y\n", env=superuser, text=True, capture_output=True, check=True)

    become("Observer")
    yield NAME_NODES[second]
    become("Standby")


def test_an_observer_is_not_believed(pair_landing, observer):
    site = pair_landing
    site.client = InsecureClient(next(url for url in NAME_NODES if url != observer), root=site.client.root)
    site.put("a.gz", packed(text := rows(1)))
    assert InsecureClient(observer).status(f"{site.top}/in/a.gz", strict=False) is None

    result = site.run(webhdfs=sorted(NAME_NODES, key=observer.__ne__), **ON_YARN)

    assert (result.warnings, site.counts()) == ([], one_off(text))
    with pytest.raises(StorageError, match="is on standby or an Observer"):
        site.run(webhdfs=observer)


def test_the_yarn_of_hadoop_2_clears_up_after_a_killed_run(pair_landing, tmp_path):
    (tmp_path / "hadoop").write_text(f'#!/bin/sh\nexec {BIN}/hadoop "$@"\n')
    (tmp_path / "yarn").write_text(
        f'#!/bin/sh\nexec {HOME}/java/bin/java -cp "{HOME}/jars/yarn-2/*:{HOME}/failover/conf/hadoop" '
        'org.apache.hadoop.yarn.client.cli.ApplicationCLI "$@"\n'
    )
    for name in ("hadoop", "yarn"):
        (tmp_path / name).chmod(0o755)
    site = pair_landing
    site.put("a", "x\ny\n")
    (tmp_path / "floodmark.toml").write_text(
        f'webhdfs = {NAME_NODES}\nengine = "hadoop"\nhadoop = "{tmp_path}/hadoop"\n'
        'hadoop_properties = { "mapreduce.job.queuename" = "default" }\n'
        f'[pipelines.p]\njob = {{ mapper = "sleep 300" }}\ninput = "{site.input}"\noutput = "{site.output}"\n'
    )
    current = Commands(str(BIN / "hadoop"), None, {})

    def running():
        return yarn._APPLICATION.findall(current.ask_yarn("application", "-list"))

    with Running("run", cwd=tmp_path) as run:
        until(running)
        run.kill()
    site.remove("a")

    assert site.command("run").returncode == 0
    assert running() == []
