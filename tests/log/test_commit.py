"""Which attempt holds a number, when a request or its reply is lost or the number has been folded."""

import pytest

from floodmark.common.errors import StorageError
from floodmark.plan.decisions import Request
from floodmark.storage.local import LocalStorage
from tests.support.landing import log, one_off
from tests.support.tripwire import Tripwire

pytestmark = pytest.mark.usefixtures("in_process")

CREATE = LocalStorage.create


def in_place_of_the_next_commit(monkeypatch, action):
    """`action` gets a function that sends the request."""

    def create(*arguments):
        monkeypatch.setattr(LocalStorage, "create", CREATE)
        action(lambda: CREATE(*arguments))

    monkeypatch.setattr(LocalStorage, "create", create)


def attempts_in(landing, batch):
    return {each.name for each in landing.output.glob(f"batches/{batch:06d}/*") if each.is_dir()}


@pytest.fixture
def delayed(landing, monkeypatch):
    """Sends the request to commit batch 1, on which its run has given up."""
    requests = []

    def time_out(send):
        requests.append(send)
        raise StorageError("no answer")

    landing.put("a", log("a"))
    in_place_of_the_next_commit(monkeypatch, time_out)
    with pytest.raises(StorageError, match="no answer"):
        landing.run()
    return requests[0]


def test_a_commit_whose_reply_is_lost_has_won(landing, monkeypatch):
    def lose_reply(send):
        send()
        raise StorageError("no answer")

    landing.put("a", log("a"))
    in_place_of_the_next_commit(monkeypatch, lose_reply)

    assert landing.run().batches == [1]
    assert landing.counts() == one_off(log("a"))


def test_a_commit_that_arrives_after_its_run_and_an_idle_one_have_ended_has_all_its_files(landing, delayed):
    landing.remove("a")
    assert landing.run().batches == []

    delayed()

    landing.run()
    assert landing.counts() == one_off(log("a"))
    assert landing.pipeline().verify().ok


@pytest.mark.parametrize("command", ["run", "prune"])
def test_the_files_of_an_undecided_commit_go_once_another_token_holds_its_number(landing, delayed, command):
    (undecided,) = attempts_in(landing, 1)

    getattr(landing.pipeline(), command)()

    assert undecided not in attempts_in(landing, 1)
    assert not list(landing.output.glob("_tmp/*"))
    with pytest.raises(StorageError):
        delayed()
    landing.run()
    assert landing.counts() == one_off(log("a"))


def fold_the_first_batch(landing):
    for name in "bc":
        landing.put(name, log(name))
        landing.pipeline(exclude="a").run()
    assert landing.pipeline(exclude="a").prune(fold=True).folded == 1


def test_a_stalled_run_whose_number_was_folded_loses_although_it_creates_its_manifest(landing, monkeypatch):
    landing.put("a", log("a"))
    in_place_of_the_next_commit(monkeypatch, lambda send: (fold_the_first_batch(landing), send()))

    result = Tripwire(None, None).run(landing.pipeline(), Request())

    assert (result.batches, result.processed) == ([3], ["a"])
    assert landing.counts() == one_off(log(*"abc"))
    assert landing.pipeline().verify().ok


def test_a_manifest_that_arrives_under_a_folded_number_is_overruled_and_pruned(landing, delayed):
    fold_the_first_batch(landing)
    delayed()
    landing.lose_ledger()

    assert landing.run().processed == ["a"]

    landing.pipeline().prune()
    assert not (landing.output / "batches/000001").exists()
    assert landing.counts() == one_off(log(*"abc"))
    assert landing.pipeline().verify().ok
