"""What the Hadoop engine does beyond the contract. Tests without the `cluster` mark start no JVM."""

import dataclasses
import json
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from types import SimpleNamespace

import pytest

from floodmark.common.errors import EngineError, JobFailed
from floodmark.engines import java
from floodmark.engines.base import StreamingJob
from floodmark.engines.hadoop import HadoopEngine
from floodmark.engines.hadoop.commands import Commands
from floodmark.storage.local import LocalStorage
from tests.support.cluster import BIN, WEBHDFS

HADOOP = str(BIN / "hadoop")
SLEEPER = StreamingJob("sleep 300")


def application(name):
    with urllib.request.urlopen(f"http://localhost:8088/ws/v1/cluster/apps/{name}", timeout=30) as reply:
        return json.load(reply)["app"]


def program(path, text="exit 1"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def bare(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    monkeypatch.delenv("HADOOP_HOME", raising=False)


def test_a_missing_hadoop_names_the_setting(bare, local):
    with pytest.raises(EngineError, match="Set `hadoop = "):
        HadoopEngine().streaming(StreamingJob("cat"), local.work({"f": b"x\n"}))
    assert [(finding.subject, finding.ok) for finding in HadoopEngine().check(pig=False)] == [
        ("hadoop", False)
    ]


def test_commands_and_jar_are_found_under_hadoop_home(bare, monkeypatch, tmp_path):
    home = tmp_path / "hadoop [3]"
    hadoop, yarn = program(home / "bin/hadoop"), program(home / "bin/yarn")
    jar = program(home / "share/hadoop/tools/lib/hadoop-streaming-3.4.2.jar")
    monkeypatch.setenv("HADOOP_HOME", str(home))

    commands = Commands(None, None, {})

    assert (commands.hadoop, commands.yarn, commands.streaming_jar) == (hadoop, yarn, jar)


def test_a_missing_jar_or_yarn_names_the_setting(bare, tmp_path):
    commands = Commands(program(tmp_path / "bin/hadoop", f"echo '{tmp_path}/*'"), None, {})

    with pytest.raises(EngineError, match="Set `streaming_jar`"):
        _ = commands.streaming_jar
    with pytest.raises(EngineError, match="no `yarn` command beside"):
        commands.require()


def test_a_pair_of_servers_gets_more_patience_than_one_and_still_a_limit(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(java, "time", SimpleNamespace(monotonic=lambda: now[0]))
    watch = java.Watch()

    def fail_over(attempts):
        for attempt in range(1, attempts + 1):
            now[0] += 10
            watch(f"Connection refused after {attempt} failover attempts. Trying to failover after sleeping.")

    fail_over(17)
    fail_over(17)
    with pytest.raises(EngineError, match="no answer from any ResourceManager or NameNode of a pair"):
        fail_over(19)


def test_a_yarn_that_takes_no_properties_is_asked_without_them(tmp_path):
    """Hadoop 2's says this. tests/setups/test_gateways.py runs the real one."""
    refusing = 'case "$2" in -D*) echo "Exception: Unrecognized option: $2" >&2; exit 1;; esac; echo "$@"'
    program(tmp_path / "yarn", refusing)
    commands = Commands(program(tmp_path / "hadoop"), None, {"mapreduce.job.queuename": "etl"})
    assert commands.ask_yarn("application", "-list") == "application -list\n"


def test_a_sweep_with_no_marker_starts_nothing(tmp_path):
    output = LocalStorage(tmp_path / "out")
    output.write("_tmp/token/work/0/part", [b"x"])
    engine = HadoopEngine(hadoop=program(tmp_path / "hadoop", f"touch {tmp_path}/ran"))
    program(tmp_path / "yarn", f"touch {tmp_path}/ran")

    engine.sweep(output, "_tmp/token/work")
    engine.sweep(output, "_tmp/missing/work")

    assert not (tmp_path / "ran").exists()


@pytest.mark.cluster
def test_doctor_passes_the_cluster_and_notices_jobs_that_would_stay_local():
    findings = HadoopEngine(hadoop=HADOOP, properties={"mapreduce.framework.name": "local"}).check(pig=False)
    assert [finding.subject for finding in findings if not finding.ok] == ["MapReduce"]
    assert all(finding.ok for finding in HadoopEngine(hadoop=HADOOP, pig=str(BIN / "pig")).check(pig=True))


ORIGINS = """
import json, os, sys
name, start = os.environ["map_input_file"].rpartition("/")[2], os.environ["mapreduce_map_input_start"]
print("reporter:counter:mappers,%s,1" % name, file=sys.stderr)
for line in sys.stdin.buffer:
    print(json.dumps([name, line.decode(), start == "0"]))
"""


@pytest.mark.cluster
def test_large_plain_files_are_split_where_they_lie_and_the_rest_packed(hadoop, tmp_path):
    (tmp_path / "m.py").write_text(ORIGINS)
    rows = [f"row {number}\n" for number in range(500)]
    large = "\ufeff" + "".join(rows).replace("\n", "\r\n").rstrip()
    names = ["large", "odd [name]", "unsplittable"]
    notes = []
    work = hadoop.work(
        dict.fromkeys(names, large.encode()) | {"small": b"row 0\n"},
        progress=lambda fraction, note: notes.append((fraction, note)),
    )
    files = [dataclasses.replace(file, splittable=file.path != "unsplittable") for file in work.files]
    splits = {"mapreduce.input.fileinputformat.split.minsize": "2000", "mapreduce.job.maps": "1000"}

    outcome = HadoopEngine(hadoop=HADOOP, properties=splits).streaming(
        StreamingJob("python m.py", ship={"m.py": tmp_path / "m.py"}, pack=False),
        dataclasses.replace(work, files=files),
    )

    seen = [json.loads(line) for line in b"".join(hadoop.parts(outcome)).splitlines()]
    expected = [[name, row] for name in names for row in rows]
    assert sorted(line[:2] for line in seen) == sorted([*expected, ["small", "row 0\n"]])
    first = {row: first for name, row, first in seen if name == "large"}
    assert (first[rows[0]], first[rows[-1]]) == (True, False)
    assert outcome.counters == {"mappers": {"large": 3, "odd [name]": 1, "unsplittable": 1, "small": 1}}
    assert [notes[0], notes[-1]] == [(0, *outcome.applications), (1, *outcome.applications)]


@pytest.mark.cluster
def test_what_is_appended_to_a_direct_file_during_the_job_does_not_count(hadoop):
    grown = []

    def grow(fraction, note):
        if not grown:
            grown.append(note)
            hadoop.input.write("log", [b"early\nlate\n"])

    work = hadoop.work({"log": b"early\n"}, progress=grow)
    outcome = hadoop.engine.streaming(StreamingJob("cat", pack=False), work)

    assert hadoop.parts(outcome) == [b"early\n"]
    assert outcome.applications != grown


@pytest.mark.cluster
def test_thousands_of_local_files_share_an_uber_mapper_and_come_back_to_a_local_output(local):
    files = {f"it's {number},[x]*": b"%d" % number for number in range(2000)}
    work = local.work(files)
    cat_if_uber = """[ "$mapreduce_task_uberized" = true ] && cat"""

    outcome = HadoopEngine(hadoop=HADOOP).streaming(StreamingJob(cat_if_uber), work)

    assert local.parts(outcome) == [b"".join(row + b"\n" for row in files.values())]
    tag = application(outcome.applications[0])["applicationTags"]
    assert subprocess.run([HADOOP, "fs", "-test", "-e", f".floodmark/{tag}"]).returncode == 1
    assert local.output.walk() == []


@pytest.mark.cluster
def test_a_reducer_that_fails_in_its_own_container_shows_its_traceback(hadoop):
    properties = {"mapreduce.job.ubertask.enable": "false", "mapreduce.reduce.maxattempts": "1"}
    job = StreamingJob("echo chatter >&2; seq 200000", "python -c '1/0'")

    with pytest.raises(JobFailed, match=r"(?s)The reducer `python.*Traceback.*ZeroDivisionError") as failure:
        HadoopEngine(hadoop=HADOOP, properties=properties).streaming(job, hadoop.work({"f": b"x\n"}))
    assert "chatter" not in str(failure.value).partition("\n")[2]


@pytest.mark.cluster
def test_nodes_without_the_python_are_not_the_scripts_fault(hadoop):
    engine = HadoopEngine(hadoop=HADOOP, python="python0.9")

    with pytest.raises(EngineError, match="Set `task_python`"):
        engine.streaming(StreamingJob('"$FLOODMARK_PYTHON" -V'), hadoop.work({"f": b"x\n"}))


@pytest.mark.cluster
def test_a_resource_manager_that_is_down_gives_one_line(hadoop, monkeypatch):
    monkeypatch.setattr(java, "PATIENCE", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        properties = {
            "yarn.resourcemanager.address": address,
            "yarn.resourcemanager.connect.max-wait.ms": "900000",
        }

        with pytest.raises(EngineError, match=rf"^Hadoop gets no answer from {address}\. .*$"):
            HadoopEngine(hadoop=HADOOP, properties=properties).streaming(SLEEPER, hadoop.work({"f": b"x\n"}))


RUN = f"""
import signal, sys
from pathlib import Path
from floodmark.engines.base import Source, StreamingJob, Work
from floodmark.engines.hadoop import HadoopEngine
from floodmark.storage.hdfs import HdfsStorage

signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
storage = HdfsStorage(sys.argv[1], [{WEBHDFS!r}])
work = Work(storage, [Source("f", 2, 2, content=b"x\\n")], storage, "_tmp/token/work/0", Path(sys.argv[2]),
            progress=lambda fraction, note: print(note, flush=True))
HadoopEngine(hadoop={HADOOP!r}).streaming(StreamingJob("sleep 300"), work)
"""


@pytest.fixture
def running(hdfs, tmp_path):
    """A process that runs a long job, and the job's id once it has a container."""
    command = [sys.executable, "-c", RUN, hdfs.url, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            name = process.stdout.readline().strip()
            while application(name)["state"] in ("NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED"):
                time.sleep(0.2)
            yield process, name
        finally:
            process.terminate()


@pytest.mark.cluster
def test_an_exception_in_the_main_thread_kills_the_job(running):
    process, name = running

    process.send_signal(signal.SIGTERM)
    process.wait()

    assert application(name)["state"] == "KILLED"


@pytest.mark.cluster
def test_a_sweep_kills_the_job_of_a_dead_run_once(running, hdfs):
    process, name = running
    process.kill()
    process.wait()
    assert application(name)["state"] == "RUNNING"

    HadoopEngine(hadoop=HADOOP).sweep(hdfs, "_tmp/token/work")

    assert application(name)["state"] == "KILLED"
    HadoopEngine(hadoop="/no/hadoop/is/needed/now").sweep(hdfs, "_tmp/token/work")
