"""What a new user with Docker and no Java does, on whatever engine answers: `make test-docker`.

This file's name keeps it out of pytest's other runs. Like `make run`, it rebuilds the image and uses the
cluster's volume. It leaves the cluster running only if it was.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import pytest

from tests.support.manual import ROOT

SCRIPTS = Path(sys.executable).parent
SETTINGS = "examples/cluster/floodmark.toml"


class Clone:
    def __init__(self, top):
        self.top = top
        self.folder = top / "clone"
        files = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        for name in subprocess.check_output(files, cwd=ROOT, text=True).split("\0"):
            if (ROOT / name).is_file():
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(ROOT / name, self.folder / name)
        self.no_java = top / "no-java"
        self.no_java.mkdir()
        for name in ("java", "mvn"):
            (self.no_java / name).symlink_to(shutil.which("false"))
        # On macOS, too, TMPDIR lies behind a symbolic link.
        (top / "private").mkdir()
        (top / "tmp").symlink_to("private")
        theirs = re.compile("FLOODMARK_CLUSTER|HADOOP_|PIG_|JAVA_|MAKE|MFLAGS|PYTEST_")
        self.environment = {name: value for name, value in os.environ.items() if not theirs.match(name)} | {
            "PATH": f"{self.no_java}:{self.folder}/docker/bin:{SCRIPTS}:{os.environ['PATH']}",
            "FLOODMARK_CLUSTER_HOME": str(top / "cluster"),
            "TMPDIR": str(top / "tmp"),
        }

    def run(self, *command, status=0, **options):
        """All that the command printed."""
        options = {"cwd": self.folder, "env": self.environment, "input": ""} | options
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
        assert done.returncode == status, done.stdout
        return done.stdout

    def make(self, target):
        """Uses the Python environment of this test, so that no package is downloaded."""
        return self.run("make", target, f"VENV={sys.prefix}", f"--old-file={sys.prefix}/.installed")


def containers(condition):
    return subprocess.check_output(["docker", "ps", "--quiet", "--filter", condition], text=True).split()


def clients():
    return set(containers("label=floodmark-client"))


def wait_until(condition):
    end = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.2)


@pytest.fixture(scope="module")
def clone():
    # The launcher would otherwise turn to the native cluster.
    subprocess.run(["docker", "info"], stdout=subprocess.DEVNULL, check=True)
    was_running = containers("name=^floodmark-cluster$")
    # Some engines share only the home folder.
    with tempfile.TemporaryDirectory(dir=Path.home(), prefix="floodmark-test-docker-") as top:
        clone = Clone(Path(top).resolve())
        try:
            yield clone
        finally:
            if not was_running:
                clone.make("down")


@pytest.fixture(scope="module")
def cluster(clone):
    """The clone, once its cluster is up."""
    if not (clone.top / "cluster/mode").exists():
        clone.make("up")
    return clone


def test_make_run_shows_all_three_jobs_twice_in_a_row(clone):
    for _ in range(2):
        start, *steps = clone.make("run").split("\n== ")

        assert len(start.splitlines()) < 12, start
        assert re.findall(r"counted (file\d)", "".join(steps)) == ["file1", "file2", "file3"] * 3
        assert "5;Ed" in steps[3]
        assert "ann;bob;2;0;2;" in steps[7]
        assert "Moto G3;Rs. 11,999.00;2;1;1;0;" in steps[11]
    assert (clone.top / "cluster/mode").read_text() == "docker\n"


@pytest.mark.parametrize(("pipeline", "found"), [("sample", "Apache Pig"), ("sample-calls", "-streaming-")])
def test_doctor_passes(cluster, pipeline, found):
    folder = f"/data/mydata/{pipeline}"
    cluster.run("hadoop", "fs", "-mkdir", "-p", folder)

    assert found in cluster.run("floodmark", "doctor", pipeline, "-c", SETTINGS)


def test_the_example_crontab_runs_a_job_on_yarn(cluster):
    """The input and the output are local, so `hadoop fs` also copies files into and out of a container."""
    folder = cluster.top / "für cron"
    (folder / "in").mkdir(parents=True)
    (folder / "in/a.log").write_text("ann;bob;2014-02-01\n")
    (folder / "floodmark.toml").write_text(
        f'engine = "hadoop"\nhadoop = "{cluster.folder}/docker/bin/hadoop"\n'
        '[pipelines.calls]\njob = "interactions"\ninput = "in"\noutput = "out"\n'
    )
    run, check = (
        line.split(None, 5)[5].replace("/opt/floodmark/bin", str(SCRIPTS)).replace("/etc", f"'{folder}'")
        for line in (ROOT / "examples/crontab").read_text().splitlines()
        if not line.startswith("#")
    )
    bare = {"PATH": f"{cluster.no_java}:/usr/bin:/bin", "HOME": str(Path.home())}
    bare["FLOODMARK_CLUSTER_HOME"] = cluster.environment["FLOODMARK_CLUSTER_HOME"]

    printed = [cluster.run("/bin/sh", "-c", line, env=bare, cwd=Path.home()) for line in (run, run, check)]

    assert printed == ["", "", ""]
    assert (folder / "out/results/interactions-2014-02.csv").read_text().startswith("ann;bob;1;0;")


def test_each_command_of_the_by_hand_page(cluster):
    """That file takes the commands from the page, and compares their rows with floodmark's."""
    test = ["-m", "pytest", "-q", "-m", "cluster", "tests/test_by_hand.py"]

    assert " passed" in cluster.run(sys.executable, *test, f"--basetemp={cluster.top}/by-hand")


def test_local_pig_writes_files_that_belong_to_the_user(cluster):
    folder = cluster.top / "pig"
    folder.mkdir(mode=0o700)
    (folder / "in").write_text("1;Ann\n")

    script = cluster.folder / "pig/load.pig"
    cluster.run("pig", "-x", "local", "-param", "input=in", "-param", "output=out", script, cwd=folder)

    [part] = (folder / "out").glob("part-*")
    assert (part.read_text(), part.stat().st_uid) == ("1;Ann\n", os.geteuid())


def test_standard_input_reaches_a_folder_with_any_name(cluster):
    folder = cluster.top / 'Zoë\'s "a", b'
    folder.mkdir()
    environment = cluster.environment | {"FLOODMARK_CLUSTER_MOUNTS": str(folder)}

    cluster.run("hadoop", "fs", "-fs", "file:///", "-put", "-", "x", cwd=folder, env=environment, input="hi")

    assert (folder / "x").read_text() == "hi"


def test_a_write_to_a_folder_that_is_not_shared_fails(cluster):
    target = f"file:///var/tmp/{uuid.uuid4().hex}"

    assert "Read-only file system" in cluster.run("hadoop", "fs", "-put", "-", target, status=1)


def test_a_container_ends_with_its_killed_wrapper(cluster):
    others = clients()
    command = ["hadoop", "fs", "-tail", "-f", "file:///etc/passwd"]
    with subprocess.Popen(
        command, env=cluster.environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, process_group=0
    ) as wrapper:
        try:
            assert wrapper.stdout.readline()
            [container] = clients() - others
        finally:
            os.killpg(wrapper.pid, signal.SIGKILL)

    wait_until(lambda: container not in clients())
