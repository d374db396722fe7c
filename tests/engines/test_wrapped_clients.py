"""`hadoop` and `pig` may be wrappers whose client runs elsewhere, with files and a life of its own."""

import time

import pytest

from floodmark.common.errors import EngineError, TimedOut
from floodmark.engines import java
from floodmark.engines.base import PigJob, StreamingJob
from floodmark.engines.hadoop import HadoopEngine
from floodmark.engines.hadoop.commands import Commands
from floodmark.engines.pig import Pig

JAR = "/only/there/hadoop-streaming-3.4.2.jar"
SITE = "<c><property><name>mapreduce.framework.name</name><value>yarn</value></property></c>"
HADOOP = f"""
case "$*" in
  version) echo Hadoop 3.4.2 ;;
  "classpath --glob") echo '/only/there/a.jar:{JAR[:-4]}-sources.jar:{JAR}' ;;
  classpath) echo '/only/empty:/only/there/*:/only/conf [1]' ;;
  'fs -cat file:///only/conf \\[1\\]/mapred-site.xml') echo '{SITE}' ;;
  "fs -cat "*) echo "cat: No such file or directory" >&2; exit 1 ;;
  "jar {JAR} -help" | "fs "*) ;;
  *) echo "JAR does not exist or is not a normal file: $2" >&2; exit 255 ;;
esac
"""


@pytest.fixture
def install(tmp_path):
    def install(name, text):
        path = tmp_path / "wrappers/bin" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return str(path)

    install("yarn", "echo Total Nodes:1")
    return install


def failures(engine):
    return {finding.subject: finding.detail for finding in engine.check(pig=False) if not finding.ok}


def test_the_jar_that_hadoop_names_wins_over_one_that_only_this_machine_has(install, tmp_path, monkeypatch):
    (tmp_path / "hadoop-streaming-2.7.jar").touch()
    monkeypatch.setenv("HADOOP_HOME", str(tmp_path))

    assert Commands(install("hadoop", HADOOP), None, {}).streaming_jar == JAR
    assert Commands(install("hadoop", "true"), None, {}).streaming_jar.endswith("-2.7.jar")


@pytest.mark.parametrize("setting", [None, JAR])
def test_doctor_passes_a_jar_and_settings_that_only_hadoop_sees(install, setting):
    assert failures(HadoopEngine(hadoop=install("hadoop", HADOOP), streaming_jar=setting)) == {}


def test_doctor_fails_a_jar_that_only_this_machine_sees(install, tmp_path):
    (tmp_path / "mine.jar").touch()

    found = failures(HadoopEngine(hadoop=install("hadoop", HADOOP), streaming_jar=str(tmp_path / "mine.jar")))

    assert list(found) == ["streaming jar"]
    assert "`streaming_jar`" in found["streaming jar"]


def test_pig_gets_all_its_files_in_the_shared_folder(install, local, tmp_path):
    shared = tmp_path / "shared"
    shared.mkdir()
    install(java.SHARED_FOLDER, f"echo {shared}")
    pig = install("pig", f'echo "$PWD $*" >{tmp_path}/call; mkdir ../out; cp ../in/rows ../out/part-0')
    (tmp_path / "link").symlink_to(pig)
    (tmp_path / "a.pig").touch()

    outcome = Pig(str(tmp_path / "link")).run_local(PigJob(tmp_path / "a.pig"), local.work({"f": b"x\n"}))

    assert local.parts(outcome) == [b"x\n"]
    paths = [word for word in (tmp_path / "call").read_text().split() if "/" in word]
    assert paths
    assert [path for path in paths if f"{shared}/" not in path] == []
    assert list(shared.iterdir()) == []


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("echo /my folder", "misread"),
        ("echo /no/such", "Cannot work in /no/such"),
        ("echo Oh >&2; false", "Oh"),
    ],
)
def test_a_shared_folder_that_will_not_do_is_named(install, local, answer, message):
    install(java.SHARED_FOLDER, answer)

    with pytest.raises(EngineError, match=message):
        HadoopEngine(hadoop=install("hadoop", HADOOP)).streaming(
            StreamingJob("cat"), local.work({"f": b"x\n"})
        )


def test_a_wrapper_may_stop_its_client_before_the_job_is_looked_for(install, local, tmp_path):
    events = tmp_path / "events"
    install("yarn", f"echo yarn >>{events}")
    hadoop = install(
        "hadoop",
        f"""[ "$1" = jar ] || exit 0
        trap 'echo stopped >>{events}; exit 143' TERM
        echo Submitted application application_1_1 >&2
        while :; do sleep 1; done""",
    )

    def time_out(fraction, note):
        raise TimedOut

    work = local.work({"f": b"x\n"}, progress=time_out, deadline=time.monotonic() + 60)
    with pytest.raises(TimedOut):
        HadoopEngine(hadoop=hadoop, streaming_jar=hadoop).streaming(StreamingJob("cat"), work)

    assert events.read_text().split() == ["stopped", "yarn"]
