import pytest

from floodmark.sources import names


@pytest.mark.parametrize(
    "path",
    [
        "app.log.1",
        "app.log_12.gz",
        "app.1.log",
        "old/app.log.1.gz",
        "app.log-20140117.gz",
        "app.log.2014-01-17_10-30",
        "2024-01/app-01-17-2024-1.log.gz",
        "app-2024-01-17T10-00-00.123.log.gz",
    ],
)
def test_a_rotation_adds_a_counter_or_a_date(path):
    assert names.rotation_of(path, "app.log").sure


@pytest.mark.parametrize(
    ("path", "log"),
    [
        ("batch-10", "batch-1"),
        ("app.log.2", "app.log.1"),
        ("app.log1", "app.log"),
        ("app.log.old", "app.log"),
    ],
)
def test_other_names_are_no_rotation(path, log):
    assert names.rotation_of(path, log) is None


def test_a_numbered_table_may_as_well_be_a_delivery():
    assert not names.rotation_of("sales-2.csv", "sales.csv").sure


@pytest.mark.parametrize(
    ("newer", "older", "log"),
    [
        ("app.log.2", "app.log.10", "app.log"),
        ("app.log-20240201", "app.log-20240131.gz", "app.log"),
        ("@4000000065a7b1f00000000a.s", "@4000000065a7b1ef1dcd6500.s", "current"),
    ],
)
def test_the_newer_archive_has_the_lower_counter_or_the_later_date(newer, older, log):
    newer, older = names.rotation_of(newer, log), names.rotation_of(older, log)
    assert (newer.is_newer_than(older), older.is_newer_than(newer)) == (True, False)


@pytest.mark.parametrize(
    ("path", "log"),
    [("app.log.gz", "app.log"), ("app.log.2.gz", "app.log"), ("part-1.csv", "part-1.csv")],
)
def test_only_a_mark_at_the_end_is_taken_off(path, log):
    assert names.unrotated(path) == log


@pytest.mark.parametrize("path", ["a.csv.bak", "a.orig", "a.csv~", "a (1).csv", "a copy.csv"])
def test_backups_are_known_by_their_names(path):
    assert (names.is_backup(path), names.is_backup("a.csv")) == (True, False)


def test_the_parts_of_one_job_differ_only_in_their_number():
    jobs = [
        names.job_of(f"t/part-{name}-c000.csv") for name in ("00000-12345ab", "00001-12345ab", "00000-9f")
    ]
    assert jobs[0] == jobs[1] != jobs[2]
