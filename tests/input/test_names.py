import pytest

from floodmark.input.names import keys_of, parent, related, related_keys, unrotated

RELATED = [
    ("app.log", "app.log"),
    ("app.log", "app.log.gz"),
    ("app.log.BZ2", "app.log.gz"),
    ("app.log", "app.log.1"),
    ("app.log", "app.log_12.gz"),
    ("app.log.gz", "app.log.1"),
    ("app.log", "app.1.log"),
    ("app.log", "app-2014-01-17.log.gz"),
    ("app.log", "app.log-20140117.gz"),
    ("app.log", "app.log.2014-01-17_10-30"),
    ("d/messages", "d/messages.1"),
    ("app.log.1", "app.log.1.gz"),
]
UNRELATED = [
    ("batch-1", "batch-10"),
    ("app.log.1", "app.log.2"),
    ("day-2014-01-17.csv", "day-2014-01-18.csv"),
    ("day-2014-01", "day-2014-01-17"),
    ("app.log", "app.log1"),
    ("app.log", "app.log.old"),
    ("app.log", "old/app.log.1"),
    ("d.1/app", "d/app"),
    ("d/-1", "d/"),
]


@pytest.mark.parametrize(("one", "other"), RELATED + UNRELATED)
def test_names_are_related_by_compression_or_one_mark_and_the_index_agrees(one, other):
    expected = (one, other) in RELATED
    for this, that in ((one, other), (other, one)):
        assert related(this, that) == expected
        assert bool(set(keys_of(this)) & set(related_keys(that))) == expected


@pytest.mark.parametrize(
    ("path", "its_parent", "its_log"),
    [
        ("app.log.gz", "", "app.log"),
        ("app.log.2.gz", "app.log", "app.log"),
        ("app.log-2014-01-17", "app.log", "app.log"),
        ("part-1.csv", "part.csv", "part-1.csv"),
    ],
)
def test_only_a_mark_at_the_end_is_evidence_of_a_rotation(path, its_parent, its_log):
    assert (parent(path), unrotated(path)) == (its_parent, its_log)
