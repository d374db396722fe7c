"""Passwords and tokens. tests/setups/test_secure.py has what needs a KDC."""

import base64
import logging

import pytest

from floodmark.storage.hdfs import HdfsStorage
from floodmark_tasks import tokens
from tests.support.cluster import DATANODE_PORT, WEBHDFS_PORT
from tests.support.command import floodmark
from tests.support.pages import unpacked
from tests.support.proxy import Proxy, closed_port
from tests.support.web import web_server

PASSWORDS = ["hunter2", "hunter2@x", "a/hunter2", "hunter2#?", "a:hunter2 b", "%68hunter2"]


def settings(folder, webhdfs, more=""):
    (folder / "floodmark.toml").write_text(
        f'webhdfs = "{webhdfs}"\non_attention = "env | grep ^FLOODMARK > hook; cat >> hook"\n{more}\n'
        '[pipelines.p]\njob = "interactions"\ninput = "hdfs:///in"\noutput = "out"\n'
    )


def all_that_is_said_and_stored(folder):
    commands = ["run", "run --json", "run -vv", "run --dry-run", "doctor", "status", "status --json", "files"]
    done = [
        floodmark(*each.split(), status=None, cwd=folder) for each in [*commands, "report --to page.html"]
    ]
    files = [file for file in folder.rglob("*") if file.is_file() and file.name != "floodmark.toml"]
    return "".join(
        [
            *(each.stdout + each.stderr for each in done),
            *(unpacked(each.read_text("latin-1")) for each in files),
        ]
    )


@pytest.mark.slow
@pytest.mark.parametrize("password", PASSWORDS)
def test_the_password_of_a_gateway_that_is_down_is_neither_shown_nor_stored(tmp_path, caplog, password):
    caplog.set_level(logging.DEBUG)
    gateway = f"127.0.0.1:{closed_port()}/gateway/default"
    settings(tmp_path, f"https://etl:{password}@{gateway}/webhdfs/v1")
    text = all_that_is_said_and_stored(tmp_path) + caplog.text
    assert f"Cannot reach WebHDFS at https://{gateway}:" in text
    assert "hunter2" not in text


@pytest.mark.slow
def test_a_refused_password_is_named_but_not_quoted(tmp_path):
    with web_server(401, b"") as url:
        settings(tmp_path, url.replace("://", "://etl:hunter2@"))
        text = all_that_is_said_and_stored(tmp_path)
    assert "Check the user and password in `webhdfs`." in text
    assert "hunter2" not in text


@pytest.mark.parametrize(
    "url", ["etl:hunter2@knox:8443", "ftp://etl:hunter2@knox", "https://etl:hunter2@knox:port"]
)
def test_a_password_in_a_wrong_url_is_not_quoted(tmp_path, url):
    settings(tmp_path, url)
    said = floodmark("run", status=2, cwd=tmp_path).stderr
    assert "`webhdfs` must be a URL" in said
    assert "hunter2" not in said


@pytest.mark.cluster
def test_the_password_goes_to_the_gateway_alone(hdfs):
    hdfs.write("a", [b"x"])
    with Proxy(WEBHDFS_PORT) as gateway, Proxy(DATANODE_PORT) as data_node:
        gateway.replace = (b":%d/" % DATANODE_PORT, b":%d/" % data_node.port)
        with HdfsStorage(hdfs.url, [f"http://etl:a%40b@{gateway.address}"]).open("a") as stream:
            assert stream.read() == b"x"
    assert b"Authorization: Basic " + base64.b64encode(b"etl:a@b") in gateway.sent
    assert b"op=OPEN" in data_node.sent
    assert b"Authorization" not in data_node.sent


def test_a_principal_needs_a_keytab(tmp_path):
    settings(tmp_path, "http://localhost:1", 'principal = "etl"')
    assert "Set `keytab` too." in floodmark("run", status=2, cwd=tmp_path).stderr


def test_a_missing_keytab_gives_one_line_and_doctor_finds_it(tmp_path):
    pytest.importorskip("gssapi", reason="needs the extra kerberos, which `make kerberos` installs")
    message = f"Cannot read {tmp_path}/etl.keytab: No such file or directory. Check `keytab`."
    with web_server(401, b"", **{"WWW-Authenticate": "Negotiate"}) as url:
        settings(tmp_path, url, 'keytab = "etl.keytab"')
        [line] = floodmark("run", "--quiet", status=1, cwd=tmp_path, process=True).stderr.splitlines()
        assert line.endswith(message)
        assert message in floodmark("doctor", status=1, cwd=tmp_path).stdout


def test_a_task_takes_the_token_of_its_own_name_service(tmp_path, monkeypatch):
    def token(kind, service):
        return (
            b"\x8f\xc8" + b"i" * 200 + b"".join(bytes([len(each)]) + each for each in (b"key", kind, service))
        )

    hdfs = b"HDFS_DELEGATION_TOKEN"
    held = [token(b"mapreduce.job", b"job"), token(hdfs, b"ha-hdfs:other"), token(hdfs, b"ha-hdfs:own")]
    (tmp_path / "tokens").write_bytes(b"HDTS\0\3" + b"".join(b"\5alias" + each for each in held))
    monkeypatch.setenv("HADOOP_TOKEN_FILE_LOCATION", str(tmp_path / "tokens"))
    monkeypatch.setenv("fs_defaultFS", "hdfs://own")
    assert base64.urlsafe_b64decode(tokens.hdfs_token() + "==") == held[-1]
