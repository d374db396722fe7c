from datetime import UTC, datetime, timedelta

import pytest

from smr import get_default_config
from smr.inputs import Inputs
from tests.support.cluster import WEBHDFS
from tests.support.smr_jobs import BIN

DAYS = ["2013/12/31/a", "2014/01/1/b", "2014/01/10/c", "2014/01/2/d"]


@pytest.fixture(params=["path", "file", "s3", pytest.param("hdfs", marks=pytest.mark.cluster)])
def root(request, folder, monkeypatch):
    """The address of a folder with DAYS in it."""
    if request.param == "s3":
        bucket = request.getfixturevalue("bucket")
        for name in DAYS:
            bucket.put_object(Key=f"logs/{name}", Body=f"{name}\n")
        return f"s3://{bucket.name}/logs"
    if request.param == "hdfs":
        landing = request.getfixturevalue("hdfs_landing")
        monkeypatch.setenv("SMR_WEBHDFS", WEBHDFS)
        for name in DAYS:
            landing.put(name, f"{name}\n")
        return landing.input
    folder.put(*DAYS)
    return "in" if request.param == "path" else f"file://{folder.input}"


@pytest.mark.slow
def test_no_file_is_listed_twice(folder, root):
    folder.job(inputs=[f"{root}/{DAYS[0]}", root, f"{root}/", f"{root}/2014", root + "/{year}"])
    assert folder.run() == DAYS


@pytest.mark.slow
def test_date_macros_choose_whole_days_and_months(folder, root):
    folder.job(inputs=root + "/{year}/{month:02d}/{day}")
    assert folder.run("--start-date", "2013-12-31", "--end-date", "2014-01-01") == DAYS[:2]
    last_two = ["--start-date", "2013-01-01", "--end-date", "2014-01-02", "--date-range", 2]
    assert folder.run(*last_two) == [DAYS[1], DAYS[3]]
    folder.job(inputs=root + "/{year}/{month:02d}/")
    assert folder.run("--start-date", "2014-01-01", "--end-date", "2014-01-20") == DAYS[1:]


@pytest.mark.slow
def test_smr_map_reads_each_kind_of_name(folder, root):
    folder.run(command=[BIN / "smr-map"], stdin=f"{root}/{DAYS[1]}\n")
    assert (folder.stdout, folder.stderr) == (f"{DAYS[1]}\n", f"+,12,{root}/{DAYS[1]}\n")


@pytest.mark.slow
def test_a_range_ends_today(folder):
    today = datetime.now(UTC)
    names = [f"{today - timedelta(days=back):%Y%m%d}.log" for back in (5, 0)]
    folder.put(*names)
    folder.job(inputs="in/{year}{month:02d}{day:02d}")
    assert folder.run("--date-range", 3) == names[1:]


@pytest.mark.slow
def test_wrong_dates_are_explained(folder):
    folder.run("--start-date", "2014-02-30", status=2)
    assert "is not a date" in folder.stderr
    folder.run("--start-date", "2014-02-02", "--end-date", "2014-02-01", status=1)
    assert "is after the end date" in folder.stderr


@pytest.mark.slow
def test_the_spellings_of_a_local_folder_are_one_input_with_its_hidden_files(folder):
    folder.put(".hidden", "_x/y", "a%20{b}")
    (folder.path / "link").symlink_to("in")
    folder.job(inputs=["in", "./in/../in", "link", f"file:/{folder.input}", f"file:{folder.input}"])
    assert folder.run() == [".hidden", "_x/y", "a%20{b}"]


def test_an_s3_input_is_a_prefix_and_its_copies_are_removed(folder, bucket):
    for key in ["log-1.gz", "log-2/../b.txt", "other"]:
        bucket.put_object(Key=key, Body="x")
    folder.job(
        "def MAP_FUNC(name, uri): print(os.path.basename(name), uri, len(os.listdir(os.environ['TMPDIR'])))",
        f"s3://{bucket.name}/log-",
    )
    top = f"s3://{bucket.name}"
    assert folder.run("-w", 1) == [f"log-1.gz {top}/log-1.gz 1", f"b.txt {top}/log-2/../b.txt 1"]


def test_an_s3_listing_is_paged(bucket, monkeypatch):
    monkeypatch.setenv("MOTO_S3_DEFAULT_MAX_KEYS", "2")
    for key in "abcde":
        bucket.put_object(Key=key, Body="x")
    assert bucket.meta.client.list_objects_v2(Bucket=bucket.name)["IsTruncated"]
    assert [task.path for task in Inputs(get_default_config()).listed([f"s3://{bucket.name}"])] == [*"abcde"]


def test_keys_from_flags_are_used_and_reach_no_worker(folder, bucket, monkeypatch):
    bucket.put_object(Key="a", Body="x")
    folder.job("def MAP_FUNC(name): print(sys.orig_argv, os.environ)", f"s3://{bucket.name}")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    folder.run(status=1)
    assert "Set AWS_PROFILE" in folder.stderr
    (seen,) = folder.run("--aws-access-key", "id", "--aws-secret-key", "hush-hush")
    assert "hush-hush" not in seen
