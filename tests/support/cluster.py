"""Addresses of the one-node cluster, and fixtures for the tests that carry the `cluster` mark."""

import uuid
from pathlib import Path

import pytest

WEBHDFS_PORT = 9870
DATANODE_PORT = 9864
THRIFT_PORT = 9090
WEBHDFS = f"http://localhost:{WEBHDFS_PORT}"
THRIFT = f"localhost:{THRIFT_PORT}"
BIN = Path(__file__).parents[2] / "docker" / "bin"
LEDGER = f"hbase://{THRIFT}/floodmarkTests"
"""A table for tests to share, each with a pipeline name of its own."""


@pytest.fixture
def hdfs_folder():
    """An absolute HDFS path that does not exist yet, and is removed afterwards."""
    from floodmark.storage.hdfs import HdfsStorage

    name = f"floodmark-test-{uuid.uuid4().hex}"
    yield f"/tmp/{name}"
    HdfsStorage("hdfs:///tmp", [WEBHDFS]).delete(name)


@pytest.fixture
def hdfs(hdfs_folder):
    from floodmark.storage.hdfs import HdfsStorage

    return HdfsStorage(f"hdfs://{hdfs_folder}", [WEBHDFS])


@pytest.fixture
def hbase():
    """A plain happybase connection, to see what other programs see."""
    import happybase

    connection = happybase.Connection("localhost", THRIFT_PORT, timeout=60_000)
    yield connection
    connection.close()


@pytest.fixture
def hbase_table():
    """The name of an HBase table that does not exist yet, and is dropped afterwards."""
    import happybase

    name = f"floodmarkTest{uuid.uuid4().hex}"
    yield name
    connection = happybase.Connection("localhost", THRIFT_PORT, timeout=60_000)
    if name.encode() in connection.tables():
        connection.delete_table(name, disable=True)
    connection.close()
