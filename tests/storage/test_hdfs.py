import gzip
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from hdfs import InsecureClient

from floodmark.common.errors import SettingsError, StorageError, Unreadable
from floodmark.common.kerberos import Login
from floodmark.sources.compression import content_blocks
from floodmark.storage import name_nodes
from floodmark.storage.hdfs import HdfsStorage
from floodmark.storage.webhdfs import WebHdfs
from tests.support.cluster import DATANODE_PORT, WEBHDFS, WEBHDFS_PORT
from tests.support.proxy import Fault, Proxy, closed_port
from tests.support.web import web_server

cluster = pytest.mark.cluster


def read(storage, path):
    with storage.open(path) as stream:
        return stream.read()


def failures(storage, writing):
    return [finding.detail for finding in storage.check(writing=writing) if not finding.ok]


@pytest.fixture
def name_node():
    with Proxy(WEBHDFS_PORT) as proxy:
        yield proxy


def reroute(name_node, data_node_port):
    name_node.replace = (b":%d/" % DATANODE_PORT, b":%d/" % data_node_port)


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ("hdfs:///data/x/", "hdfs:///data/x"),
        ("HDFS://nn:8020//data/./y/../x", "hdfs://nn:8020/data/x"),
        ("hdfs://service/a%20b#c?d", "hdfs://service/a%20b#c?d"),
    ],
)
def test_the_url_is_normalised_but_never_decoded(given, url):
    storage = HdfsStorage(given, [WEBHDFS])
    assert (storage.url, storage.uri("a b")) == (url, f"{url}/a b")


@pytest.mark.parametrize(
    ("url", "webhdfs"),
    [
        ("hdfs://data", [WEBHDFS]),
        ("hdfs:///a:b", [WEBHDFS]),
        ("hdfs:///a", []),
        ("hdfs:///a", ["localhost:9870"]),
        ("hdfs:///a", ["hdfs://localhost:8020"]),
        ("hdfs:///a", ["http://localhost:port"]),
    ],
)
def test_a_wrong_url_is_a_settings_error(url, webhdfs):
    with pytest.raises(SettingsError, match="://"):
        HdfsStorage(url, webhdfs)


def test_kerberos_without_the_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "gssapi", None)
    with (
        web_server(401, b"", **{"WWW-Authenticate": "Negotiate"}) as url,
        pytest.raises(SettingsError, match=r"pip install '.\[kerberos\]'"),
    ):
        HdfsStorage("hdfs:///a", [url], login=Login()).walk()


def test_a_name_node_that_is_down_gives_one_line():
    storage = HdfsStorage("hdfs:///a", [f"http://127.0.0.1:{closed_port()}"])
    for action in (storage.walk, lambda: storage.stat("a"), lambda: read(storage, "a")):
        with pytest.raises(StorageError, match=r"^Cannot reach WebHDFS .*: Connection refused\. Check .*\Z"):
            action()
    assert len(failures(storage, writing=True)) == 1


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (404, b"<html>", "does not answer as WebHDFS"),
        (200, b"<html>", "does not answer as WebHDFS"),
        (200, b"{}", "does not answer as WebHDFS"),
        (404, b'{"error": 1}', "does not answer as WebHDFS"),
        (401, b"", "kerberos = true"),
    ],
)
def test_another_web_server_never_passes_for_an_empty_hdfs(status, body, message):
    with web_server(status, body) as url, pytest.raises(StorageError, match=message):
        HdfsStorage("hdfs:///a", [url]).names("")


@cluster
def test_a_silent_name_node_times_out(hdfs, name_node):
    name_node.silent = True
    with pytest.raises(StorageError, match=r"no answer within `server_timeout` \(0.3 s\)"):
        HdfsStorage(hdfs.url, [name_node.url], timeout=0.3).walk()


@cluster
def test_a_dead_first_name_node_is_tried_only_once(hdfs, name_node):
    name_node.down = True
    storage = HdfsStorage(hdfs.url, [f"http://127.0.0.1:{closed_port()}", name_node.url, WEBHDFS + "/"])
    for folder in "abc":
        storage.write(f"{folder}/file", [b"x"])
    assert [read(storage, file.path) for file in storage.walk()] == [b"x"] * 3
    assert name_node.connections == 1


@cluster
def test_a_folder_longer_than_a_page_is_listed_whole(hdfs, hdfs_folder, name_node):
    names = [f"{n:04} +%20&é#" for n in range(1003)]
    client = InsecureClient(WEBHDFS)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(client.makedirs, (f"{hdfs_folder}/{name}" for name in names)))
    assert HdfsStorage(hdfs.url, [name_node.url]).names("") == names
    assert name_node.sent.count(b"op=LISTSTATUS_BATCH") == 2


@cluster
def test_a_file_is_open_until_its_writer_ends(hdfs, hdfs_folder):
    seen = []

    def blocks():
        while not hdfs.stat("live"):
            yield b"x" * 1000
        seen.append(hdfs.is_open("live"))

    hdfs.write("live", blocks())
    assert [*seen, hdfs.is_open("live")] == [True, False]


@cluster
def test_a_private_file_is_unreadable_until_its_stamp_changes(hdfs, hdfs_folder):
    hdfs.write("d/a", [b"x"])
    owner, other = InsecureClient(WEBHDFS), HdfsStorage(hdfs.url, [WEBHDFS], user="stranger")
    owner.set_permission(f"{hdfs_folder}/d/a", "600")
    before = other.stat("d/a")
    assert not other.is_open("d/a")
    with pytest.raises(Unreadable, match=r"Permission denied.*hdfs_user"):
        read(other, "d/a")
    owner.set_permission(f"{hdfs_folder}/d/a", "644")
    assert other.stat("d/a") != before
    owner.set_permission(f"{hdfs_folder}/d", "700")
    big = [b"x" * 1_000_000] * 20
    for action in (other.walk, lambda: other.stat("d/a"), lambda: other.write("d/b", big)):
        with pytest.raises(StorageError, match=r"Permission denied.*hdfs_user.*\Z"):
            action()
    private = HdfsStorage(hdfs.uri("d"), [WEBHDFS], user="stranger")
    assert "Permission denied" in failures(private, writing=True)[0]


@cluster
def test_the_user_is_the_hadoop_commands(hdfs, monkeypatch):
    monkeypatch.setenv("HADOOP_USER_NAME", "etl")
    storage = HdfsStorage(hdfs.url, [WEBHDFS])
    storage.write("a", [])
    stamp = storage.stat("a").stamp
    storage.delete("")
    assert stamp == "etl:supergroup:644"


@cluster
def test_a_dead_data_node_is_not_the_files_fault(hdfs, name_node):
    hdfs.write("d/a", [b"x"])
    reroute(name_node, closed_port())
    storage = HdfsStorage(hdfs.url, [name_node.url])
    for action in (lambda: read(storage, "d/a"), lambda: storage.write("b", [b"x"])):
        with pytest.raises(StorageError, match=r"Cannot reach the DataNode.*dfs\.datanode\.hostname"):
            action()
    for writing in (False, True):
        assert "Cannot reach the DataNode" in failures(storage, writing)[0]


@cluster
@pytest.mark.parametrize("name", ["a", "a.gz"])
def test_a_transfer_that_breaks_off_is_never_a_short_or_bad_file(hdfs, name_node, name):

    stored = gzip.compress(b"x" * 100_000, compresslevel=0)
    hdfs.write(name, [stored])
    storage = HdfsStorage(hdfs.url, [name_node.url])
    with Proxy(DATANODE_PORT) as data_node:
        reroute(name_node, data_node.port)
        data_node.reply_limit = 50_000
        for action in (lambda: read(storage, name), lambda: list(content_blocks(storage, name, len(stored)))):
            with pytest.raises(StorageError, match="broke off"):
                action()


@cluster
def test_a_listing_that_breaks_off_is_an_error(hdfs, name_node):
    hdfs.write("a", [])
    name_node.reply_limit = 600
    with pytest.raises(StorageError, match="Cannot reach"):
        HdfsStorage(hdfs.url, [name_node.url]).walk()


@cluster
@pytest.mark.parametrize("others", [[], [WEBHDFS]], ids=["alone", "sent again"])
def test_a_claim_whose_reply_is_lost_fails_but_has_worked_once(hdfs, name_node, others):
    hdfs.write("t/1/manifest", [])
    name_node.fail(Fault.LOSE_REPLY, b"op=RENAME")
    with pytest.raises(StorageError):
        HdfsStorage(hdfs.url, [name_node.url, *others]).claim("t/1", "batches")
    assert [file.path for file in hdfs.walk()] == ["batches/1/manifest"]


@cluster
@pytest.mark.parametrize("others", [[], [WEBHDFS]], ids=["alone", "sent again"])
def test_a_creation_whose_reply_is_lost_fails_but_has_worked_once(hdfs, name_node, others):
    storage = HdfsStorage(hdfs.url, [name_node.url, *others])
    # A storage's first write tries out a rename, which must not be the one that fails.
    storage.write("first", [])
    name_node.fail(Fault.LOSE_REPLY, b"op=RENAME")
    with pytest.raises(StorageError):
        storage.create("batches/1/manifest", b"mine")
    assert [file.path for file in hdfs.walk("batches")] == ["batches/1/manifest"]
    assert read(hdfs, "batches/1/manifest") == b"mine"


@cluster
def test_each_operation_costs_one_request_on_one_connection(hdfs, name_node, monkeypatch):
    monkeypatch.setattr(name_nodes, "_TRUSTED_SECONDS", 3600)
    storage = HdfsStorage(hdfs.url, [name_node.url])
    storage.write("a", [b"x"])
    # The first write also asks whether the NameNode is active, and whether it can replace a file.
    assert name_node.sent.count(b" HTTP/1.1\r\n") == 3
    connections = name_node.connections
    storage.write("a", [b"x"])
    storage.walk()
    read(storage, "a")
    storage.move("a", "b")
    assert (name_node.sent.count(b" HTTP/1.1\r\n"), name_node.connections) == (3 + 4, connections)
    name_node.drop_connections()
    assert storage.names("") == ["b"]


def test_a_read_is_tried_again_if_the_datanode_had_a_connection_to_the_namenode_before_its_restart():
    stale = 403, b'{"RemoteException": {"exception": "EOFException", "message": "End of File Exception"}}'
    with web_server(200, b"x", first=[stale]) as url, HdfsStorage("hdfs:///in", [url]).open("f") as stream:
        assert stream.read() == b"x"
    with web_server(*stale) as url, pytest.raises(StorageError, match="End of File"):
        HdfsStorage("hdfs:///in", [url]).open("f")


def test_a_file_that_only_the_datanode_misses_is_not_taken_for_gone(monkeypatch):
    missing = 404, b'{"RemoteException": {"exception": "FileNotFoundException", "message": "No such file"}}'
    monkeypatch.setattr(WebHdfs, "status", lambda self, path: SimpleNamespace(type="FILE"))
    with (
        web_server(*missing) as data_node,
        web_server(307, b"", Location=data_node) as name_node,
        pytest.raises(StorageError, match=r"A DataNode does not find '/in/f'.*Observer"),
    ):
        HdfsStorage("hdfs:///in", [name_node]).open("f")
