import logging
import re

import pytest

from floodmark.cli import main
from floodmark.cli.options import PipelineCommand
from floodmark.common import logs
from floodmark.common.errors import LedgerError, StorageError
from floodmark.engines import java, processes
from floodmark.ledger.hbase import HBaseLedger
from floodmark.results.report.redaction import redacted
from floodmark.storage.hdfs import HdfsStorage
from floodmark.storage.s3 import S3Storage
from tests.support.command import floodmark
from tests.support.proxy import closed_port
from tests.support.web import web_server


@pytest.fixture
def logged(caplog):
    caplog.set_level(logging.DEBUG, "floodmark")
    return lambda: "\n".join(each.getMessage() for each in caplog.records if each.name == "floodmark")


@pytest.fixture
def folders(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/1.log").write_text("ann;bob;2014-02-01\n")
    return ["--input", str(tmp_path / "in"), "--output", str(tmp_path / "out"), "--settle", "0"]


def test_twice_verbose_logs_stages_and_commands_and_once_does_not(folders, tmp_path):
    job = ["--mapper", "API_TOKEN=hunter2 cat", "--reducer", "uniq -c"]
    done = floodmark("run", "-vv", *job, *folders, cwd=tmp_path)
    assert "counted 1.log" in done.stdout
    assert re.search(r"^\d\d:\d\d:\d\d\.\d{3} pipeline \w+: done in \d+\.\d{3} s$", done.stderr, re.MULTILINE)
    assert re.search(r"process (\d+): uniq -c\n.*process \1: ended with status 0", done.stderr, re.DOTALL)
    assert "API_TOKEN=***" in done.stderr
    assert "ledger.sqlite write the head" in done.stderr
    assert "hunter2" not in done.stderr
    once = floodmark("run", "-v", *job, *folders, cwd=tmp_path)
    assert ("nothing new" in once.stdout, once.stderr) == (True, "")


def test_every_command_that_takes_a_pipeline_counts_verbose():
    for command in main.commands.values():
        if isinstance(command, PipelineCommand):
            assert [param.count for param in command.params if "-v" in param.opts] == [True], command.name


def test_an_export_logs_its_statements_but_no_rows_or_password(folders, tmp_path):
    pipeline = ["--job", "interactions", *folders]
    floodmark("run", *pipeline)
    log = floodmark("export", "-vv", "--to", f"sqlite:///{tmp_path}/calls.db", *pipeline).stderr
    assert "calls.db INSERT INTO" in log
    assert not re.search(r"\bbob\b", log)
    server = f"127.0.0.1:{closed_port()}"
    target = f"postgresql://ann:hunter2@{server}/calls?sslpassword=hunter2"
    log = floodmark("export", "-vv", "--to", target, *pipeline, status=1).stderr
    assert f"{server}/calls connect" in log
    assert "failed after" in log
    assert "hunter2" not in log


def test_webhdfs_requests_are_logged_without_password_or_delegation_token(logged):
    with web_server(200, b"x") as data_node:
        location = f"{data_node}/webhdfs/v1/a/f?op=OPEN&delegation=hunter2&offset=7"
        with web_server(307, b"", Location=location) as name_node:
            storage = HdfsStorage("hdfs:///a", [name_node.replace("//", "//ann:hunter2@")])
            with storage.open("f", 7) as stream:
                assert stream.read() == b"x"
    with pytest.raises(StorageError, match="Cannot reach") as raised:
        storage.walk()
    assert f"WebHDFS: GET {data_node}/webhdfs/v1/a/f op=OPEN delegation=*** offset=7" in logged()
    assert f"WebHDFS: GET {name_node}/webhdfs/v1/a/f" in logged()
    assert "hunter2" not in logged() + str(raised.value)


def test_a_thrift_request_is_logged_even_if_it_gets_no_answer(logged):
    url = f"hbase://127.0.0.1:{closed_port()}/t"
    with pytest.raises(LedgerError):
        HBaseLedger(url, "p").head()
    assert logged().startswith(f"Thrift: {url} get")


def test_s3_requests_are_logged(logged, aws, bucket):
    bucket.put_object(Key="in/a", Body=b"x")
    with S3Storage(f"s3://{bucket.name}/in", access_key="hunter2", secret_key="hunter2").open("a") as stream:
        assert stream.read() == b"x"
    assert logged() == f"S3: GET {aws}/{bucket.name}/in/a"


def test_a_command_is_logged_without_its_secret_properties(logged):
    secret = ["fs.s3a.secret.key", "fs.s3a.access.key", "fs.azure.account.key.x.net", "ssl.keystore.PASSWORD"]
    plain = {"stream.num.map.output.key.fields": "2", "mapreduce.job.queuename": "etl"}
    properties = dict.fromkeys(secret, "a 'hunter2\n b hunter2") | plain
    processes.run(["true", *java.definitions(properties), "--token", "hunter2", "-input", "hdfs://nn:1/a"])
    shown = [*(f"-D{name}=***" for name in secret), *java.definitions(plain)]
    assert f"true {' '.join(shown)} --token *** -input hdfs://nn:1/a\n" in logged()


@pytest.mark.parametrize(
    "text",
    [
        "mysql://ann:a/b@hunter2@host/db",
        "https://hunter2@host/",
        "jdbc:x://host;user=a;pwd=hunter2",
        "./m.py --password 'a hunter2'",
        "./m.py --api-key hunter2",
        "curl -H 'Authorization: Bearer hunter2'",
        'OPTIONS={"db_password":"hunter2"}',
    ],
)
def test_secrets_are_hidden_however_they_are_spelt(text):
    assert "hunter2" not in logs.without_secrets(text)


@pytest.mark.parametrize(
    "name",
    [
        *("pass", "DB_PASS", "PGPASSWORD", "passwd", "passphrase", "storepass", "passFile"),
        *("auth", "oauth", "basic_auth_user", "authHeader", "authentication"),
        *("passhash", "PASSSTR", "passId", "passin", "authheader", "AUTHCOOKIE", "authinfo", "authOrToken"),
        *("accessToken", "tokens", "client_secret", "secretkey", "credentials", "X-Amz-Signature", "apikey"),
    ],
)
def test_the_value_of_a_secret_name_is_hidden(name):
    assert logs.without_secrets(f"{name}=hunter2") == f"{name}=***"


@pytest.mark.parametrize(
    "text",
    [
        "bad passenger_count: -3",
        "PASSENGERS=3",
        '{"author": "Ann", "authority": "none"}',
        "passed: 3",
        "overpass: 3, passport: none, Passau: 4, passthrough=1, Turkey: 5",
        "auth.log.1: unauthorized: 3, authentic: no",
        "bypass=true compass: north",
        "./m.py --tokenizer words --secretary ann",
    ],
)
def test_a_word_that_only_contains_a_secret_name_stays_readable(text):
    assert logs.without_secrets(text) == redacted(text) == text
