"""AWS, as moto simulates it on loopback."""

import os
import threading
import uuid

import pytest


@pytest.fixture(scope="session")
def moto_port():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    # moto checks a condition and writes in two steps, so two racing requests could both win.
    app, lock = server._server.app, threading.Lock()

    def one_at_a_time(*request):
        with lock:
            return app(*request)

    server._server.app = one_at_a_time
    yield server.get_host_and_port()[1]
    server.stop()


@pytest.fixture
def aws(moto_port, monkeypatch):
    """Points boto3, here and in child processes, at the simulation and at nothing else. Gives its URL."""
    return point_at(moto_port, monkeypatch)


def point_at(port, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    url = f"http://127.0.0.1:{port}"
    for name, value in {
        "ENDPOINT_URL": url,
        "ACCESS_KEY_ID": "testing",
        "SECRET_ACCESS_KEY": "testing",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": os.devnull,
        "SHARED_CREDENTIALS_FILE": os.devnull,
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    return url


@pytest.fixture
def bucket(aws):
    """An empty boto3 Bucket."""
    import boto3

    return boto3.Session().resource("s3").create_bucket(Bucket=f"test-{uuid.uuid4().hex}")
