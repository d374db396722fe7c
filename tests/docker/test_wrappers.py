"""What docker/cluster and docker/bin/ ask of Docker. A script stands in for the `docker` command."""

import csv
import os
import signal
import subprocess
import time

import pytest

from tests.support.manual import ROOT

DOCKER = r"""#!/bin/bash
here=${0%/*}
case "$*" in
  *" build") cat "$here/build"; exit "${BUILD_STATUS:-0}" ;;
  "run "*"target=/probe"*)
    [[ $* != *"source=${UNSHARED:-none}\""* ]] && echo "${OWNER:-$EUID}" ;;
  "run "*" hang") echo started; exec sleep 300 ;;
  "run "*) printf '%s\n' "$DOCKER_HOST" "$@" ;;
  "rm "*) echo "$*" >>"$here/removed" ;;
esac
"""
BUILD = """\
Step 2/9 : RUN echo "Installing Java, Maven and Python" && apt-get update
Installing Java, Maven and Python
Get:1 bookworm InRelease
#9 0.412 Downloading the jars for hadoop
#9 DONE 61.0s
"""


class Machine:
    def __init__(self, folder):
        self.home, self.tools = folder / "home", folder / "tools"
        self.home.mkdir()
        self.tools.mkdir()
        (self.tools / "docker").write_text(DOCKER)
        (self.tools / "docker").chmod(0o755)
        (self.tools / "build").write_text(BUILD)
        self.environment = {
            "PATH": f"{self.tools}:/usr/bin:/bin",
            "HOME": str(self.home),
            "FLOODMARK_CLUSTER_HOME": str(self.home / "cluster"),
        }

    def run(self, program, *arguments, cwd=None, **variables):
        return subprocess.run(
            [ROOT / "docker" / program, *arguments],
            cwd=cwd or self.home,
            env=self.environment | {name: str(value) for name, value in variables.items()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path.resolve())


def values(done, option):
    assert done.returncode == 0, done.stderr
    words = done.stdout.splitlines()
    return [words[index + 1] for index, word in enumerate(words) if word == option]


def mounts(done):
    """The source of each target."""
    rows = csv.reader(values(done, "--mount"))
    return {row[2].removeprefix("target="): row[1].removeprefix("source=") for row in rows}


def test_a_build_shows_only_its_stages_unless_it_fails(machine):
    failed = machine.run("cluster", "fetch", BUILD_STATUS=1)
    built = machine.run("cluster", "fetch")

    assert (failed.returncode, BUILD in failed.stderr) == (1, True)
    assert (built.returncode, built.stderr) == (0, "")
    assert built.stdout == "Installing Java, Maven and Python\nDownloading the jars for hadoop\n"


def test_an_engine_that_cannot_see_the_clusters_folder_is_refused(machine):
    done = machine.run("cluster", "fetch", UNSHARED=machine.home / "cluster/shared")

    assert (done.returncode, "Set FLOODMARK_CLUSTER_HOME" in done.stderr) == (1, True)


def test_an_engine_with_a_tmp_of_its_own_gets_only_the_home_folder(machine):
    machine.run("cluster", "fetch", UNSHARED=os.path.realpath("/tmp"))

    done = machine.run("bin/hadoop", "version", cwd=machine.tools, TMPDIR=machine.tools)

    assert mounts(done).keys() == {str(machine.home), "/etc/passwd"}
    assert f"does not see the current folder, {machine.tools}" in done.stderr


def test_a_folder_is_seen_with_and_without_its_links_and_never_hides_the_containers_own(machine, tmp_path):
    real, link = tmp_path.resolve() / 'a,"b"', tmp_path.resolve() / "link"
    real.mkdir()
    link.symlink_to(real)
    machine.run("cluster", "fetch")

    found = mounts(machine.run("bin/pig", FLOODMARK_CLUSTER_MOUNTS=f"{link}:/usr:/:/no/such"))

    assert (found[str(real)], found[str(link)]) == (str(real), str(real))
    assert not found.keys() & {"/usr", "/", "/no/such"}


@pytest.mark.slow
def test_only_a_command_that_may_read_standard_input_gets_it(machine):
    machine.run("cluster", "fetch")
    readers = ["hadoop fs -put - a", "hadoop jar mine.jar", "pig", "pig -x local"]
    others = ["hadoop fs -put a b", "hadoop jar hadoop-streaming.jar", "pig a.pig", "pig -f a", "yarn logs"]

    given = [
        line for line in readers + others if "--interactive" in machine.run(*f"bin/{line}".split()).stdout
    ]

    assert given == readers


def test_cron_finds_the_engine_that_started_the_cluster(machine):
    machine.run("cluster", "fetch", DOCKER_HOST="unix:///a=b.sock")

    assert machine.run("bin/yarn").stdout.splitlines()[0] == "unix:///a=b.sock"
    assert machine.run("bin/yarn", DOCKER_HOST="unix:///mine").stdout.splitlines()[0] == "unix:///mine"


def test_under_rootless_docker_the_user_is_root_by_id_and_keeps_their_name(machine):
    machine.run("cluster", "fetch")
    with (machine.home / "cluster/engine").open("a") as record:
        record.write("rootless=yes\n")

    assert values(machine.run("bin/hadoop"), "--user") == ["0:0"]
    name = subprocess.check_output(["id", "-un"], text=True).strip()
    assert (machine.home / "cluster/passwd").read_text().startswith(f"{name}:x:0:0:")


def test_the_shared_folder_is_named_only_in_docker_and_loses_what_old_runs_left(machine):
    assert machine.run("bin/floodmark-shared-folder", FLOODMARK_CLUSTER="native").stdout == ""
    machine.run("cluster", "fetch")
    shared = machine.home / "cluster/shared"
    for name in ("java-old", "java-new"):
        (shared / name / "in").mkdir(parents=True)
    os.utime(shared / "java-old", (0, 0))

    assert machine.run("bin/floodmark-shared-folder").stdout == f"{shared}\n"
    assert [folder.name for folder in shared.iterdir()] == ["java-new"]


@pytest.mark.slow
def test_the_container_is_removed_when_the_wrappers_whole_group_is_killed(machine):
    machine.run("cluster", "fetch")
    removed = machine.tools / "removed"
    # On a busy machine the watcher is slow to start. Its `cd /` stands in for that.
    (machine.tools / "busy").write_text('cd() { [[ $1 != / ]] || sleep 0.5; builtin cd "$@"; }')
    machine.environment["BASH_ENV"] = str(machine.tools / "busy")
    command = [ROOT / "docker/bin/hadoop", "hang"]
    with subprocess.Popen(
        command, env=machine.environment, stdout=subprocess.PIPE, process_group=0
    ) as wrapper:
        wrapper.stdout.readline()
        too_early = removed.exists()
        os.killpg(wrapper.pid, signal.SIGKILL)

    end = time.monotonic() + 30
    while not (removed.exists() and removed.read_text()) and time.monotonic() < end:
        time.sleep(0.05)
    assert not too_early
    assert f"floodmark-hadoop-{wrapper.pid}-" in removed.read_text()
