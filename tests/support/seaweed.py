"""SeaweedFS on loopback: an S3 server that enforces conditional writes, also in a race."""

import json
import subprocess
import uuid
from pathlib import Path

import pytest

from floodmark_tasks import tries
from tests.support.programs import program
from tests.support.proxy import closed_port
from tests.support.s3 import point_at

INSTALLED = Path(__file__).parents[2] / "build/seaweedfs/bin"
IDENTITY = {
    "name": "testing",
    "credentials": [{"accessKey": "testing", "secretKey": "testing"}],
    "actions": ["Admin", "Read", "Write", "List"],
}


def start_seaweed(weed, folder):
    """Returns the process and the port of S3, once a bucket can be written.

    Now and then it dies as it starts, of a race among its own parts or of a port that was taken meanwhile.
    """
    for attempt in range(5):
        (own := folder / str(attempt)).mkdir()
        if started := _start(weed, own):
            return started
    raise RuntimeError(f"SeaweedFS did not start:\n{(own / 'log').read_text()[-3000:]}")


def _start(weed, folder):
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    ports = set()
    while len(ports) < 8:
        ports.add(closed_port())
    names = [f"{part}.port{grpc}" for part in ("s3", "master", "volume", "filer") for grpc in ("", ".grpc")]
    flags = dict(zip(names, ports, strict=True)) | {
        **dict.fromkeys(["ip", "ip.bind", "s3.ip.bind"], "127.0.0.1"),
        "dir": folder,
        "s3": "true",
        "s3.config": folder / "s3.json",
        "s3.port.iceberg": 0,
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 256,
        "volume.max": 1000,
        "volume.minFreeSpace": 0,
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [IDENTITY]}))
    with (folder / "log").open("wb") as log:
        command = [weed, "server", *(f"-{name}={value}" for name, value in flags.items())]
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    client = boto3.Session("testing", "testing", region_name="us-east-1").client(
        "s3",
        endpoint_url=f"http://127.0.0.1:{flags['s3.port']}",
        config=Config(retries={"total_max_attempts": 1}),
    )
    for _ in tries(90, 0.3):
        try:
            client.create_bucket(Bucket=(name := f"ready-{uuid.uuid4().hex}"))
            client.put_object(Bucket=name, Key="ready", Body=b"yes", IfNoneMatch="*")
            return server, flags["s3.port"]
        except (BotoCoreError, ClientError):
            if server.poll() is not None:
                break
    server.kill()
    server.wait()
    return None


@pytest.fixture(scope="session")
def seaweed_port(tmp_path_factory):
    server, port = start_seaweed(program("weed", str(INSTALLED)), tmp_path_factory.mktemp("seaweed"))
    yield port
    server.kill()
    server.wait()


@pytest.fixture
def real_bucket(seaweed_port, monkeypatch):
    """An empty boto3 Bucket. boto3 is pointed at the server, here and in child processes."""
    import boto3

    point_at(seaweed_port, monkeypatch)
    return boto3.Session().resource("s3").create_bucket(Bucket=f"test-{uuid.uuid4().hex}")
