"""On this machine, a large file is checked to its end before the job sees any of it."""

import gzip
from random import Random

import pytest

from floodmark import Action, JobFailed
from floodmark.engines import feed
from floodmark.jobs import interactions
from floodmark_tasks import content
from tests.support.landing import one_off

pytestmark = pytest.mark.slow


def rows(seed):
    """4 MB, which compress by half."""
    random = Random(seed)
    return "".join(f"a;{random.randbytes(200).hex()};2014-01-17 10:00:00\n" for _ in range(10_000))


def packed(text):
    return gzip.compress(text.encode(), 1)


@pytest.mark.parametrize("damage", [lambda data: data[:-4] + bytes(4), lambda data: data[:-5000]])
def test_a_file_that_is_damaged_at_its_end_is_quarantined_with_none_of_its_rows(landing, damage):
    landing.put("a.gz", damage(packed(rows(1) * 2)))
    landing.put("b.log", rows(2))
    damaged, _ = landing.run().files
    assert (damaged.action, "cannot be decompressed" in damaged.reason) == (Action.QUARANTINE, True)
    assert landing.counts() == one_off(rows(2))


def test_a_mapper_that_fails_on_a_sound_file_fails_the_run(landing, monkeypatch):
    monkeypatch.setattr(interactions, "script_command", lambda *_: "echo oh no >&2; exit 1")
    landing.put("a.gz", packed(rows(1)))
    with pytest.raises(JobFailed, match="oh no"):
        landing.run()
    assert not list(landing.output.glob("batches/*/manifest.json"))


def test_a_users_script_never_sees_a_damaged_file(landing, tmp_path):
    landing.put("a.gz", packed(rows(1) * 2)[:-5000])
    landing.put("b", "sound\n")
    landing.run(job={"mapper": f"cat >> {tmp_path}/seen"})
    assert (tmp_path / "seen").read_text() == "sound\n"


@pytest.mark.parametrize("start", ["", rows(1)], ids=["at its start", "after sound rows"])
def test_a_bomb_is_refused_without_going_through_the_mapper(landing, monkeypatch, start):
    fed, usual = [], feed.task_blocks
    monkeypatch.setattr(feed, "task_blocks", lambda *given: (fed.append(len(x)) or x for x in usual(*given)))
    monkeypatch.setattr(content, "BOMB_FLOOR", 20 << 20)
    monkeypatch.setattr(content, "MAX_RATIO", 10)
    landing.put("a.gz", packed(start) + packed("\n" * 10**7) * 30)
    assert ["bomb" in each.reason for each in landing.run().files] == [True]
    assert sum(fed) < len(start) + (2 << 20)


def test_a_dry_run_finds_damage(landing):
    landing.put("a.gz", packed(rows(1))[:-5000])
    assert landing.pipeline().run(dry_run=True).paths(Action.QUARANTINE) == ["a.gz"]
