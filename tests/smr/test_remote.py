"""smr-ec2, with moto for AWS and a real sshd for each machine."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import zipfile

import pytest

from tests.support.cloud import user_data
from tests.support.manual import ROOT
from tests.support.smr_jobs import BIN, HANGS, PEAK_KB, PRINTS_200_MB, has_ended, until
from tests.support.sshd import new_key

EC2 = [BIN / "smr-ec2"]
FIRST_MACHINE_HANGS = """
AWS_EC2_WORKERS = 2
NUM_WORKERS = 1
def MAP_FUNC(name):
    print(open(name).read().strip(), os.environ["MACHINE"], flush=True)
    if os.environ["MACHINE"] == "one":
        hang()
    while not os.path.exists(os.path.join(HERE, "hanging")):
        time.sleep(0.05)
"""


@pytest.fixture
def hosts(machines, tmp_path):
    """The flags for both machines. The key and known_hosts are where ssh keeps them."""
    (tmp_path / ".ssh").mkdir()
    key = new_key(tmp_path / ".ssh/id_ed25519")
    (tmp_path / ".ssh/known_hosts").write_text("".join(machine.trust(key) for machine in machines))
    return ["-w", 1, "--hosts", *(machine.address for machine in machines)]


def test_instances_come_from_the_newest_image_and_are_terminated_after_success(folder, cloud, machines):
    from moto.ec2 import ec2_backends

    images = ec2_backends["123456789012"]["us-east-1"].amis
    for day, image in zip(["20240101", "20260101", "20250101"], list(images.values())[-3:], strict=True):
        image.name = f"ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-{day}"
        image.owner_id = "099720109477"
    folder.put(*"abc")
    folder.job("AWS_EC2_WORKERS = 3")
    assert folder.run(*cloud.any_image, "--aws-ec2-workers", 2, "-w", 2, command=cloud.command) == [*"abc"]
    assert cloud.states() == ["terminated"] * 2
    instance = cloud.instances()[0]
    assert images[instance["ImageId"]].name.endswith("20260101")
    tags = {tag["Key"]: tag["Value"] for tag in instance["Tags"]}
    assert (tags["Name"], tags["job"]) == ("smr-worker", "job.py")


def test_a_lost_instances_files_go_to_the_others(folder, cloud, machines):
    folder.put(*"abcd")
    folder.job(FIRST_MACHINE_HANGS)
    process = folder.start(*cloud.flags, "--retries", 0, command=cloud.command)
    folder.hanging()
    machines[0].vanish()
    assert folder.finish(process) == [f"{name} two" for name in "abcd"]
    assert f"giving up on [127.0.0.1]:{machines[0].port}" in folder.stderr
    assert cloud.states() == ["terminated"] * 2


def test_the_loss_of_the_last_instance_fails_the_run(folder, cloud, machines):
    folder.put("a")
    folder.job(HANGS)
    process = folder.start(*cloud.flags, command=cloud.command)
    folder.hanging()
    machines[0].vanish()
    assert folder.finish(process, 1) is None
    assert f"No machine is left to map file://{folder.input}/a" in folder.stderr
    assert cloud.states() == ["terminated"]


@pytest.mark.parametrize(
    ("code", "flags", "message"),
    [
        ("def MAP_FUNC(name): 1 / 0", ["--retries", 1], "ZeroDivisionError"),
        ("", ["--aws-ec2-initialization-commands", "true", "echo no luck; exit 3"], "status 3:\nno luck"),
    ],
)
def test_instances_are_terminated_after_a_failure(folder, cloud, code, flags, message):
    folder.put("a")
    folder.job(code)
    assert folder.run(*cloud.flags, *flags, command=cloud.command, status=1) is None
    assert message in folder.stderr
    assert cloud.states() == ["terminated"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_instances_are_terminated_after_a_signal_even_if_it_is_repeated(folder, cloud, number, monkeypatch):
    monkeypatch.setenv("TEST_SIGNAL_AGAIN", str(int(number)))
    folder.put("a")
    folder.job(HANGS)
    process = folder.start(
        *cloud.flags, command=cloud.command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    folder.hanging()
    assert cloud.states() == ["running"]
    process.send_signal(number)
    assert folder.finish(process, 128 + number) is None
    assert (cloud.alive.parent / "impatient").exists()
    assert cloud.states() == ["terminated"]


def test_a_refused_launch_is_explained(folder, cloud, monkeypatch):
    folder.put("a")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    folder.run(*cloud.flags, command=cloud.command, status=1)
    assert "Cannot start instances" in folder.stderr
    assert "terminate" not in folder.stderr


def test_an_instance_shuts_itself_down_only_once_the_client_is_dead(folder, cloud, tmp_path):
    """Only the wait is run. The command after it is read, and nothing on the wait's PATH could run it."""
    folder.put("a")
    folder.job(HANGS)
    process = folder.start(*cloud.flags, command=cloud.command)
    worker = folder.hanging()
    instance = cloud.instances()[0]["InstanceId"]
    on_shutdown = "instanceInitiatedShutdownBehavior"
    behaviour = cloud.ec2.describe_instance_attribute(InstanceId=instance, Attribute=on_shutdown)
    assert behaviour["InstanceInitiatedShutdownBehavior"]["Value"] == "terminate"

    writing, starting = map(shlex.split, user_data(cloud.ec2, instance)["bootcmd"])
    assert (starting[0], starting[-2:]) == ("systemd-run", ["sh", writing[-1]])
    wait, _, then = writing[2].rpartition("; ")
    assert then == "shutdown -h now"
    tools = ["touch", "chmod", "date", "stat", "sleep"]
    words = set(re.findall(r"[A-Za-z/][\w/]*", wait.replace(str(cloud.alive), "")))
    assert words == {*tools, "while", "do", "done", "s", "c", "Y", "lt"}
    (tmp_path / "bin").mkdir()
    for tool in tools:
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))

    with subprocess.Popen(["/bin/sh", "-c", wait], env={"PATH": str(tmp_path / "bin")}) as waiting:
        try:
            with pytest.raises(subprocess.TimeoutExpired):
                waiting.wait(6)
        finally:
            process.kill()
        assert waiting.wait(120) == 0
    until(lambda: has_ended(worker))


def test_instances_read_s3_and_get_the_requirements_with_no_secret_on_a_command_line(
    folder, cloud, machines, bucket, monkeypatch
):
    wheel = folder.path / "hush-token/mine-1-py3-none-any.whl"
    wheel.parent.mkdir()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("mine.py", "WORD = 'installed'")
        archive.writestr("mine-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
        archive.writestr("mine-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("mine-1.dist-info/RECORD", "")
    bucket.put_object(Key="2014/a", Body="from S3")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hush-key")
    folder.job(
        f"""
        PIP_REQUIREMENTS = ["mine @ {wheel.as_uri()}"]
        def MAP_FUNC(name, uri):
            import mine
            print(mine.WORD, uri, open(name).read(), sep="\\n")
            pid = os.getpid()
            while "sshd" not in (line := open(f"/proc/{{pid}}/cmdline").read()):
                print(repr(line))
                pid = open(f"/proc/{{pid}}/stat").read().rpartition(")")[2].split()[1]
        """,
        f"s3://{bucket.name}/{{year}}",
    )
    shells = machines[0].folder / "commands"
    forced = (
        f'ForceCommand printf "%s\\n" "$SSH_ORIGINAL_COMMAND" >> {shells}; eval "$SSH_ORIGINAL_COMMAND"\n'
    )
    with (machines[0].folder / "config").open("a") as config:
        config.write(forced)
    setup = ["--aws-ec2-initialization-commands", "echo hush-password > $HOME/ready"]
    lines = folder.run(*cloud.flags, *setup, command=cloud.command)
    assert lines[:3] == ["installed", f"s3://{bucket.name}/2014/a", "from S3"]
    assert (machines[0].folder / "ready").exists()
    assert "install.sh" in shells.read_text()
    assert "smr.remote.server" in lines[-1]
    assert (
        "hush"
        not in f"{lines} {shells.read_text()} {user_data(cloud.ec2, cloud.instances()[0]['InstanceId'])}"
    )


def test_hosts_get_the_jobs_files_retry_cleanly_and_are_left_tidy(folder, hosts, machines):
    folder.put("a", "it's $b")
    (folder.path / "neighbour.py").write_text("WORD = 'near'")
    (folder.path / "list.txt").write_text("listed")
    folder.job("""
        import neighbour
        def MAP_FUNC(name):
            print(os.path.basename(name), neighbour.WORD, open("list.txt").read(), flush=True)
            print("a note", file=sys.stderr)
            first_time(name) and os._exit(1)
    """)
    assert folder.run("--files", "list.txt", *hosts, command=EC2) == ["a near listed", "it's $b near listed"]
    assert "a note" in folder.stderr
    assert [file for machine in machines for file in machine.tmp.iterdir()] == []


def test_the_clients_memory_does_not_grow_with_a_mappers_output(folder, hosts):
    folder.put("a")
    folder.job(PRINTS_200_MB)
    assert folder.run(*hosts[:-1], command=[*PEAK_KB, *EC2]) == ["200000"]
    assert int(folder.stdout) < 150_000


def test_a_connection_that_drops_is_made_again(folder, hosts, machines):
    folder.put("a")
    folder.job("def MAP_FUNC(name):\n    print('x', flush=True)\n    first_time(name) and hang()")
    process = folder.start(*hosts[:-1], command=EC2)
    folder.hanging()
    machines[0].drop_connections()
    assert folder.finish(process) == ["x"]
    assert list(machines[0].tmp.iterdir()) == []


@pytest.mark.parametrize(
    ("fault", "message"),
    [("unknown", "is not in known_hosts"), ("changed", "not the one expected"), ("key", "none of the keys")],
)
def test_a_host_that_is_not_trusted_gets_nothing(folder, hosts, machines, tmp_path, fault, message):
    folder.put("a")
    other, known = new_key(tmp_path / "other"), tmp_path / "known"
    known.write_text(f"[127.0.0.1]:{machines[0].port} {other}\n" if fault == "changed" else "")
    flags = ["--ssh-key", tmp_path / "other"] if fault == "key" else ["--known-hosts", known]
    assert folder.run(*flags, *hosts[:-1], command=EC2, status=1) is None
    assert message in folder.stderr
    assert "Accepted publickey" not in (machines[0].folder / "log").read_text()


def test_the_machines_get_this_very_package_when_it_came_from_a_wheel(folder, hosts, tmp_path):
    site, pip = tmp_path / "site", [sys.executable, "-m", "pip", "-q"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, ROOT], check=True)
    subprocess.run([*pip, "install", "--no-deps", "--target", site, *tmp_path.glob("*.whl")], check=True)
    for package in ("smr", "floodmark"):
        with (site / package / "__init__.py").open("a") as file:
            file.write("MARK = 'patched'\n")
    folder.put("a")
    folder.job("""
        def MAP_FUNC(name):
            import floodmark, smr
            print(smr.MARK, floodmark.MARK, smr.__file__.startswith(os.environ["HOME"]))
    """)
    installed = {"command": [site / "bin/smr-ec2"], "env": os.environ | {"PYTHONPATH": str(site)}}
    assert folder.run(*hosts[:-1], **installed) == ["patched patched True"]
