"""Delta tables in HDFS and in S3."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from floodmark import SettingsError
from floodmark.results.export import receipts
from floodmark.results.export.delta import plan
from floodmark.results.export.delta.log import DeltaLog
from floodmark.storage.access import OWNER
from floodmark.storage.s3_output import S3Output
from tests.support import delta
from tests.support.cluster import WEBHDFS
from tests.support.landing import log

LINES = {"mapper": "cat", "columns": {"n": "integer"}}


def live_a_life(landing, storage, monkeypatch, **settings):
    """A merge, a checkpoint, a withdrawal and a vacuum."""
    monkeypatch.setattr(plan, "MOST_SMALL_FILES", 3)
    monkeypatch.setattr("floodmark.results.export.delta.log.CHECKPOINT_EVERY", 2)
    pipeline = landing.pipeline(LINES, export=f"delta:{storage.url}", **settings)
    assert [each.ok for each in pipeline.doctor() if each.subject == "export"] == [True]
    for number in range(5):
        landing.put(str(number), f"{number}\n")
        landing.input.chmod(0o700)
        pipeline.run()
    pipeline.forget("1")
    assert not [path for path in pipeline.prune().paths if path.startswith(storage.url)]

    copy = delta.download(storage, landing.folder / "copy")
    assert (delta.rows(copy), delta.rows(copy, 1)) == ([(0,), (2,), (3,), (4,)], [(0,), (1,)])
    assert (delta.version(copy), len(list(copy.glob("_delta_log/*.parquet")))) == (5, 2)
    assert storage.readers([]) == OWNER
    assert [each.written for each in pipeline.export()] == [0]
    with pytest.raises(SettingsError, match="is inside the Delta table"):
        pipeline.export(f"delta:{storage.url}/inner")


@pytest.mark.cluster
def test_a_table_in_hdfs_needs_only_webhdfs(landing, hdfs, monkeypatch):
    live_a_life(landing, hdfs, monkeypatch, webhdfs=WEBHDFS)


def test_a_table_in_s3_takes_the_credentials_of_a_profile(landing, bucket, monkeypatch):
    (file := landing.folder / "credentials").write_text(
        "[lake]\naws_access_key_id = testing\naws_secret_access_key = testing\n"
    )
    for name in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY":
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(file))
    monkeypatch.setenv("AWS_PROFILE", "lake")

    live_a_life(landing, S3Output(f"s3://{bucket.name}/my lake/hits"), monkeypatch)


def test_an_idle_run_reaches_a_bucket_only_once_its_receipt_is_old(landing, bucket, monkeypatch):
    landing.put("a.log", log("ann"))
    pipeline = landing.pipeline(export=f"delta:s3://{bucket.name}/hits")
    pipeline.run()
    bucket.objects.all().delete()

    pipeline.run()
    assert not list(bucket.objects.all())
    monkeypatch.setattr(receipts, "SERVER_TRUSTED_SECONDS", 0)
    pipeline.run()
    copy = delta.download(S3Output(f"s3://{bucket.name}/hits"), landing.folder / "copy")
    assert delta.counts(copy) == landing.counts()


@pytest.mark.slow
def test_racing_exports_to_a_real_server_make_one_version(landing, real_bucket, monkeypatch):
    """Each has a ledger of its own, so no lock keeps them apart. All commit at the same moment."""
    url, racers, commit = f"s3://{real_bucket.name}/hits", 4, DeltaLog.commit
    ready = threading.Barrier(racers, timeout=120)

    def together(self):
        ready.wait()
        commit(self)

    def export(number):
        return landing.pipeline(LINES, ledger=f"{number}.sqlite").export(f"delta:{url}")[0].written

    landing.put("0", "0\n")
    landing.pipeline(LINES, export=f"delta:{url}").run()
    landing.put("1", "1\n")
    landing.pipeline(LINES).run()
    monkeypatch.setattr(DeltaLog, "commit", together)
    with ThreadPoolExecutor(racers) as pool:
        assert sorted(pool.map(export, range(racers))) == [0, 0, 0, 1]

    copy = delta.download(S3Output(url), landing.folder / "copy")
    assert (delta.version(copy), delta.rows(copy)) == (1, [(0,), (1,)])
    assert {file.name for file in copy.glob("*.parquet")} == delta.live_files(copy)
