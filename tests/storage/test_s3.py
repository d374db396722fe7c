import gzip
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from floodmark import Action, Pipeline, SettingsError
from floodmark.common.errors import Missing, StorageError
from floodmark.storage.s3 import S3Storage
from tests.storage.test_storage_contract import ODD_NAMES, paths, read
from tests.support.landing import counts_in, log, one_off
from tests.support.proxy import Proxy, closed_port


def fill(bucket, *keys):
    for key in keys:
        bucket.put_object(Key=key, Body=key.encode())
    return S3Storage(f"s3://{bucket.name}/in")


def test_walk_lists_the_folder_alone_as_stat_does(bucket):
    storage = fill(bucket, "in/a", "in/ab", "in/d/", "in/d/b", "in/d/e/c", "inbox/x")
    listed = sorted(storage.walk())
    assert [(file.path, file.size) for file in listed] == [("a", 4), ("ab", 5), ("d/b", 6), ("d/e/c", 8)]
    assert listed == [storage.stat(file.path) for file in listed]
    assert paths(storage, "d", lambda folder: folder == "d/e") == ["d/b"]
    assert [file.path for file in storage.starting("a")] == ["a", "ab"]
    assert storage.stat("d") is None
    with pytest.raises(Missing):
        read(storage, "d")


def test_any_key_can_be_listed_and_read(bucket):
    # moto's server cannot store a key with a line break.
    keys = [f"in/{name}" for name in [*ODD_NAMES, "x//y", "/z"] if "\n" not in name]
    storage = fill(bucket, *keys)
    assert sorted(read(storage, path).decode() for path in paths(storage)) == sorted(keys)
    assert not any("//" in path or path.startswith("/") for path in paths(storage))


def test_reading_starts_at_any_offset(bucket):
    storage = fill(bucket, "in/a")
    assert [read(storage, "a", offset) for offset in (0, 3, 4, 9)] == [b"in/a", b"a", b"", b""]


def test_many_folders_are_listed_whole_in_a_few_pages(bucket, moto_port, monkeypatch):
    storage = fill(bucket, *(f"in/{n}/file" for n in range(1010)), "in/0/skipped/file")
    with Proxy(moto_port) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        assert paths(storage, "", lambda f: f == "0/skipped") == sorted(f"{n}/file" for n in range(1010))
        assert proxy.sent.count(b"GET /") == 4


def test_a_transfer_that_breaks_off_is_never_a_short_file(bucket, moto_port, monkeypatch):
    bucket.put_object(Key="in/a", Body=bytes(500_000))
    with Proxy(moto_port) as proxy:
        proxy.reply_limit = 100_000
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        with pytest.raises(StorageError):
            read(fill(bucket), "a")


@pytest.mark.parametrize("trouble", ["bucket's name", "AWS_PROFILE", "network"])
def test_what_cannot_be_listed_is_an_error_with_a_remedy(aws, monkeypatch, trouble):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    if trouble == "AWS_PROFILE":
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    if trouble == "network":
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed_port()}")
    storage = S3Storage("s3://no-such-bucket/in")
    with pytest.raises(StorageError, match=trouble):
        storage.walk()
    assert [finding.ok for finding in storage.check(writing=False)] == [False]


@pytest.mark.parametrize(("name", "value"), [("ENDPOINT_URL", "127.0.0.1:9000"), ("MAX_ATTEMPTS", "few")])
def test_a_malformed_aws_setting_is_named(aws, monkeypatch, name, value):
    monkeypatch.setenv(f"AWS_{name}", value)
    with pytest.raises(SettingsError, match=f"{value}.*AWS_ENDPOINT_URL"):
        S3Storage("s3://bucket/in").walk()


def test_a_web_page_is_not_taken_for_a_listing(aws, monkeypatch):
    class Console(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n<html><p>Log in</p></html>")

    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    with HTTPServer(("127.0.0.1", 0), Console) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(StorageError, match=r"not that of an S3 server.*AWS_ENDPOINT_URL"):
            S3Storage("s3://bucket/in").walk()


def test_without_the_extra_the_install_command_is_named(aws, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(SettingsError, match=r"pip install '.\[s3\]'"):
        S3Storage("s3://bucket").walk()


def test_a_pipeline_counts_follows_and_holds_objects(bucket, tmp_path):
    pipeline = Pipeline("interactions", f"s3://{bucket.name}/in/", tmp_path)
    long = log(*(f"a{n}" for n in range(60)))
    bucket.put_object(Key="in/a.log", Body=long)
    bucket.put_object(Key="in/x//b.gz", Body=gzip.compress(log("b").encode()))
    assert len(pipeline.run().processed) == 2
    assert pipeline.run().batches == []

    bucket.put_object(Key="in/moved.log", Body=long)
    bucket.Object("in/a.log").delete()
    bucket.put_object(Key="in/c.log", Body=log("c"))
    assert pipeline.run().processed == ["c.log"]
    bucket.put_object(Key="in/c.log", Body=log("d"))
    assert pipeline.run().paths(Action.HOLD) == ["c.log"]
    pipeline.redo(f"s3://{bucket.name}/in/c.log")
    assert counts_in(tmp_path / "results") == one_off(long, log("b", "d"))


def test_a_short_object_that_moves_to_an_unrelated_name_counts_again_with_a_warning(bucket, tmp_path):
    pipeline = Pipeline("interactions", f"s3://{bucket.name}/in/", tmp_path)
    bucket.put_object(Key="in/a.log", Body=log("a"))
    pipeline.run()
    time.sleep(1)  # S3 keeps mtimes in whole seconds.
    bucket.put_object(Key="in/moved.log", Body=log("a"))
    bucket.Object("in/a.log").delete()
    result = pipeline.run()
    assert result.processed == ["moved.log"]
    assert [each for each in result.warnings if "moved.log" in each and "a.log" in each]
    pipeline.forget("moved.log")
    assert counts_in(tmp_path / "results") == one_off(log("a"))


def test_an_object_that_grows_and_is_rotated_counts_each_line_once(bucket, tmp_path):
    pipeline = Pipeline("interactions", f"s3://{bucket.name}/in/", tmp_path)
    first, more, last, new = (log(*(f"{name}{n}" for n in range(3000))) for name in "abcd")
    bucket.put_object(Key="in/app.log", Body=first)
    pipeline.run()

    bucket.put_object(Key="in/app.log", Body=first + more)
    assert pipeline.run().paths(Action.GROW) == ["app.log"]
    assert counts_in(tmp_path / "results") == one_off(first, more)

    # S3 has no rename, so a run can come between the copy and the new log.
    bucket.put_object(Key="in/app.log.1.gz", Body=gzip.compress((first + more + last).encode()))
    pipeline.run()
    bucket.put_object(Key="in/app.log", Body=new)
    assert pipeline.run().exit_code == 0
    assert counts_in(tmp_path / "results") == one_off(first, more, last, new)
    assert pipeline.verify(deep=True).ok


def test_an_object_in_glacier_counts_once_it_is_restored(bucket, tmp_path):
    pipeline = Pipeline("interactions", f"s3://{bucket.name}", tmp_path)
    cold = bucket.put_object(Key="cold.log", Body=log("a"), StorageClass="GLACIER")
    (outcome,) = pipeline.run().files
    assert (outcome.action, "restore it" in outcome.reason) == (Action.QUARANTINE, True)
    bucket.put_object(Key="warm.log", Body=log("b"))
    assert pipeline.run().exit_code == 0
    assert pipeline.run().batches == []
    cold.restore_object(RestoreRequest={"Days": 1})
    assert pipeline.run().processed == ["cold.log"]
    assert counts_in(tmp_path / "results") == one_off(log("a", "b"))
    assert pipeline.status().quarantined == []
