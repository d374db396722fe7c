"""Whole runs through the `floodmark` command, on the real HDFS, HBase and YARN."""

import gzip
import json
import os
import random
import signal
import socket
import time
import urllib.request
import uuid

import happybase
import pytest

from floodmark.storage.hdfs import HdfsStorage
from floodmark.storage.local import LocalStorage
from tests.support.cluster import BIN, LEDGER, THRIFT, THRIFT_PORT, WEBHDFS
from tests.support.command import Running, floodmark

pytestmark = pytest.mark.cluster

# Asks HDFS, since in Docker the tasks do not see this machine's files.
GATED_MAPPER = """
import sys, time, urllib.error, urllib.request
try:
    for _ in range(1500):
        urllib.request.urlopen({gate!r}).close()
        time.sleep(0.2)
except urllib.error.HTTPError:
    sys.stdout.write(sys.stdin.read())
"""


class Site:
    """A pipeline with a settings file. The pieces named in `on_cluster` are there, and the others local."""

    def __init__(self, folder, hdfs_folder, on_cluster):
        folder.mkdir()
        self.folder, self.name = folder, f"test-{uuid.uuid4().hex}"
        self.input, self.output = (
            HdfsStorage(f"hdfs://{hdfs_folder}/{self.name}/{name}", [WEBHDFS])
            if "hdfs" in on_cluster
            else LocalStorage(folder / name)
            for name in ("in", "out")
        )
        settings = {
            "job": "interactions",
            "input": self.input.url,
            "output": self.output.url,
            "webhdfs": WEBHDFS,
            "ledger": LEDGER if "hbase" in on_cluster else str(folder / "ledger.sqlite"),
            "engine": "hadoop" if "yarn" in on_cluster else "local",
            "hadoop": str(BIN / "hadoop"),
            "pig": str(BIN / "pig"),
        }
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in settings.items()]
        (folder / "floodmark.toml").write_text(f"[pipelines.{self.name}]\n{''.join(lines)}")

    def deliver(self, files):
        for name, content in files.items():
            self.input.write(name, [content])

    def command(self, *arguments, **how):
        return floodmark(*arguments, cwd=self.folder, **how)

    def ask(self, *arguments, **how):
        return json.loads(self.command(*arguments, "--json", **how).stdout)

    def started(self, *arguments):
        return Running("run", *arguments, cwd=self.folder)

    def results(self):
        found = {}
        for name in self.output.names("results"):
            with self.output.open(f"results/{name}") as stream:
                found[name] = stream.read(1 << 30)
        return found

    def committed(self):
        return sorted(self.output.names("batches"))

    def states(self, field="state"):
        """Of its applications on YARN, oldest first."""
        with urllib.request.urlopen("http://localhost:8088/ws/v1/cluster/apps", timeout=30) as reply:
            every = (json.load(reply)["apps"] or {}).get("app", [])
        own = sorted((each for each in every if self.name in each["name"]), key=lambda each: each["id"])
        return [each[field] for each in own]

    def wait_for(self, states, process):
        for _ in range(600):
            if self.states() == states:
                return
            assert process.poll() is None, process.stderr_text()
            time.sleep(0.2)
        pytest.fail(f"YARN has {self.states()}, not {states}")


@pytest.fixture
def site_on(tmp_path, hdfs_folder):
    return lambda *pieces: Site(tmp_path / "-".join(["site", *pieces]), hdfs_folder, pieces)


@pytest.fixture
def site(site_on):
    return site_on("hdfs", "hbase", "yarn")


@pytest.fixture
def gated(site, hdfs, hdfs_folder):
    """Flags for a job that copies the two delivered lines, once the file `gate` is gone from `hdfs`."""
    hdfs.write("gate", [])
    gate = f"{WEBHDFS}/webhdfs/v1{hdfs_folder}/gate?op=GETFILESTATUS"
    (site.folder / "gated.py").write_text(GATED_MAPPER.format(gate=gate))
    site.deliver({"a": b"one\n", "b": b"two\n"})
    yield "--mapper", "gated.py"
    hdfs.delete("gate")


@pytest.fixture
def closed():
    """An address that refuses connections, and that nobody else can take meanwhile."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def table(name):
    # The gateway drops a connection that idles for as long as a job can take.
    return happybase.Connection("localhost", THRIFT_PORT, timeout=60_000).table(name)


def contacts(seed, lines=300):
    chance = random.Random(seed)
    people = ["ann", "Ann", "zoë", "日本", "007", "7", '"a;b"', *(f"p{number}" for number in range(20))]
    rows = (
        [*chance.sample(people, 2), str(1_389_000_000 + chance.randrange(7_000_000))] for _ in range(lines)
    )
    return "".join(";".join(row) + "\n" for row in rows).encode()


def results_of_one_local_run(site_on, files):
    local = site_on()
    local.deliver(files)
    local.command("run")
    assert len(local.results()) > 1
    return local.results()


@pytest.mark.parametrize("pieces", ["hdfs", "hdfs hbase", "hdfs yarn", "hbase", "yarn"])
def test_the_pieces_mix(pieces, site_on):
    site, files = site_on(*pieces.split()), {"first": contacts(1), "second": contacts(2)}

    for name, content in files.items():
        site.deliver({name: content})
        done = site.ask("run")
        assert (done["processed"], bool(done["applications"])) == ([name], "yarn" in pieces)

    assert site.ask("run")["processed"] == []
    assert site.results() == results_of_one_local_run(site_on, files)


def test_deliveries_to_the_cluster_give_the_local_engines_bytes_and_a_watermark_in_hbase(site, site_on):
    deliveries = [
        {f"2014/{number}, it's [x]*": contacts(number) for number in range(30)},
        {
            "packed.gz": gzip.compress(contacts(30, 20_000)),
            "windows": b"\xef\xbb\xbffrom;to;time\r\n" + contacts(31).replace(b"\n", b"\r\n"),
            "one bad line": contacts(32) + b"ann;bob;never\n" + contacts(33).rstrip(),
        },
    ]

    for files in deliveries:
        site.deliver(files)
        assert site.ask("run")["processed"] == sorted(files)
        newest = max(site.input.stat(name).mtime_ms for name in files)
        assert table(LEDGER.rpartition("/")[2]).row(site.name)[b"cf:processedTime"] == b"%d" % newest

    assert site.results() == results_of_one_local_run(site_on, deliveries[0] | deliveries[1])
    assert site.states() == ["FINISHED", "FINISHED"]
    assert site.output.names("_tmp") == []
    assert site.ask("verify")["ok"]


def test_a_run_works_in_crons_environment_and_an_idle_one_starts_no_jvm(site, tmp_path):
    calls = tmp_path / "calls"
    for name in ("hadoop", "yarn", "pig"):
        (tmp_path / name).write_text(f'#!/bin/sh\necho {name} >>"{calls}"\nexec "{BIN / name}" "$@"\n')
        (tmp_path / name).chmod(0o755)
    run = ("run", "--hadoop", tmp_path / "hadoop", "--pig", tmp_path / "pig")
    kept = {
        name: value for name, value in os.environ.items() if name.startswith(("HOME", "FLOODMARK_CLUSTER"))
    }
    cron = {"PATH": "/usr/bin:/bin", "SHELL": "/bin/sh", **kept}
    site.deliver({"zoë": contacts(1)})
    assert site.ask(*run, env=cron)["processed"] == ["zoë"]
    calls.unlink()

    idle = site.command(*run, env=cron)

    assert (idle.stdout, idle.stderr, calls.exists()) == ("", "", False)


def test_a_failed_script_shows_its_traceback_and_commits_nothing(site):
    (site.folder / "broken.py").write_text("raise KeyError('no such column')\n")
    site.deliver({"a": b"one\n"})

    failed = site.command("run", "--mapper", "broken.py", status=1)

    assert "KeyError: 'no such column'" in failed.stderr
    assert "application_" in failed.stderr
    assert site.committed() == []


def test_a_timeout_kills_the_job(site, gated):
    failed = site.command("run", *gated, "--timeout", "20s", status=1)

    assert "timed out" in failed.stderr
    assert (site.states(), site.committed()) == (["KILLED"], [])


def test_an_overlapping_run_exits_75_and_sigterm_kills_the_job(site, gated):
    with site.started(*gated) as first:
        site.wait_for(["RUNNING"], first)

        assert f"process {first.pid}" in site.command("run", *gated, status=75).stderr
        assert site.states() == ["RUNNING"]

        first.send_signal(signal.SIGTERM)
        assert first.wait() == 1
    assert (site.states(), site.committed(), site.output.names("_tmp")) == (["KILLED"], [], [])


def test_sigterm_kills_a_pig_job_too(site):
    # Pig names its application after the script.
    script = site.folder / f"{site.name}.pig"
    script.write_text(
        "rows = LOAD '$input';\nlate = STREAM rows THROUGH `sleep 300`;\nSTORE late INTO '$output';\n"
    )
    site.deliver({"a": b"one\n"})

    with site.started("--job", f'{{ pig = "{script.name}" }}') as process:
        site.wait_for(["RUNNING"], process)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 1

    # Pig has the application master kill the job, and YARN calls that state FINISHED.
    assert site.states("finalStatus") == ["KILLED"]
    assert (site.committed(), site.output.names("_tmp")) == ([], [])


def test_the_run_after_a_sigkill_kills_the_leftover_job_and_counts_everything_once(site, gated, hdfs):
    with site.started(*gated) as dead:
        site.wait_for(["RUNNING"], dead)
        dead.kill()
    assert site.states() == ["RUNNING"]

    with site.started(*gated) as following:
        site.wait_for(["KILLED", "RUNNING"], following)
        hdfs.delete("gate")
        assert following.wait() == 0

    assert b"".join(site.results().values()) == b"one\ntwo\n"
    assert (site.committed(), site.output.names("_tmp")) == (["000001"], [])
    assert site.ask("run", *gated)["processed"] == []


def test_adopt_leaves_out_what_the_watermark_script_has_processed(site_on, hbase, hbase_table):
    site, ledger = site_on("hdfs"), ("--ledger", f"hbase://{THRIFT}/{hbase_table}")
    site.deliver({"old": contacts(1), "last": contacts(2), "new": contacts(3)})
    script_row = {b"cf:processedTime": b"%d" % site.input.stat("last").mtime_ms}
    hbase.create_table(hbase_table, {"cf": {}})
    hbase.table(hbase_table).put("checkRaw", script_row)

    assert "would adopt 2 files" in site.command("adopt", *ledger, "--dry-run").stdout
    assert site.committed() == []
    site.command("adopt", *ledger, "--yes")

    assert site.ask("run", *ledger)["processed"] == ["new"]
    assert site.results() == results_of_one_local_run(site_on, {"new": contacts(3)})
    assert table(hbase_table).row("checkRaw") == script_row


def test_adopt_takes_the_files_older_than_a_given_time(site_on):
    site = site_on("hdfs", "hbase")
    site.deliver({"old": contacts(1), "new": contacts(2)})

    site.command("adopt", "--before", str(site.input.stat("new").mtime_ms), "--yes")

    assert site.ask("run")["processed"] == ["new"]


@pytest.mark.parametrize(("job", "program"), [("interactions", "streaming jar"), ("load", "pig")])
def test_doctor_passes_a_good_cluster(site, job, program):
    site.deliver({"a": contacts(1)})

    findings = site.ask("doctor", "--job", job)["findings"]

    assert {"hadoop", "NameNode", "YARN", program} <= {finding["subject"] for finding in findings}
    assert all(finding["ok"] for finding in findings)
    assert (site.states(), site.committed()) == ([], [])


POINTED_AT = {
    "WebHDFS": ("--webhdfs", "http://{}"),
    "Thrift": ("--ledger", "hbase://{}/processedHistory"),
    "NameNode": ("--hadoop-properties", "fs.defaultFS=hdfs://{}"),
    "ResourceManager": ("--hadoop-properties", "yarn.resourcemanager.address={}"),
}


@pytest.mark.parametrize("server", POINTED_AT)
def test_a_server_that_is_down_is_named_by_doctor_and_fails_a_run_in_one_line(server, site, closed):
    flag, value = POINTED_AT[server]
    down, port = (flag, value.format(closed)), closed.partition(":")[2]
    site.deliver({"a": contacts(1)})

    findings = site.ask("doctor", *down, status=1)["findings"]
    failed = site.command("run", *down, status=1)

    failures = [finding["detail"] for finding in findings if not finding["ok"]]
    assert failures
    assert all(f":{port}" in detail for detail in failures), failures
    assert f":{port}" in failed.stderr
    assert (len(failed.stderr.splitlines()), failed.stdout) == (1, "")
    assert site.committed() == []
    assert site.ask("run", "--engine", "local")["processed"] == ["a"]
