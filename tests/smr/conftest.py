import getpass
import json
import sys
import uuid
from functools import cache
from pathlib import Path

import pytest

from tests.support.manual import ROOT
from tests.support.programs import program
from tests.support.smr_jobs import Folder
from tests.support.sshd import Sshd


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    made = Folder(tmp_path / "job")
    made.job()
    yield made
    for process in made.started:
        with process:
            process.kill()


@pytest.fixture(scope="session")
def remote_cache(tmp_path_factory):
    """Shared by all machines, so that pip runs once for each set of requirements."""
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def machines(tmp_path, remote_cache, monkeypatch):
    """Two of them. The client sees none of the tester's own keys."""
    if not Path("/usr/sbin/sshd").exists():
        pytest.skip("needs the program /usr/sbin/sshd")
    program("ssh-keygen")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    started = [Sshd(tmp_path / name, remote_cache) for name in ("one", "two")]
    yield started
    for machine in started:
        machine.vanish()


@cache
def some_image():
    import boto3

    return boto3.Session().client("ec2").describe_images()["Images"][0]["ImageId"]


class Cloud:
    def __init__(self, machines, folder):
        import boto3

        self.ec2 = boto3.Session().client("ec2")
        self.alive = folder / "alive"
        self.plan = {
            "machines": [[str(each.folder), each.port] for each in machines],
            "alive": str(self.alive),
        }
        self.command = [sys.executable, "-P", ROOT / "tests/support/cloud.py"]
        self.group = f"ssh-{uuid.uuid4().hex}"
        self.ec2.create_security_group(GroupName=self.group, Description="tells this test's instances")
        self.any_image = ["--aws-ec2-ssh-username", getpass.getuser(), "--aws-ec2-security-group", self.group]
        self.flags = [*self.any_image, "--aws-ec2-ami", some_image()]

    def instances(self):
        found = self.ec2.describe_instances(Filters=[{"Name": "instance.group-name", "Values": [self.group]}])
        return [instance for each in found["Reservations"] for instance in each["Instances"]]

    def states(self):
        return [instance["State"]["Name"] for instance in self.instances()]


@pytest.fixture
def cloud(aws, machines, tmp_path, monkeypatch):
    made = Cloud(machines, tmp_path)
    monkeypatch.setenv("TEST_CLOUD", json.dumps(made.plan))
    return made
