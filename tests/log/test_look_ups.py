"""What a run asks of the ledger and the manifests, and what becomes of a wrong answer."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from floodmark.ledger.entries import Kind
from floodmark.ledger.sqlite import SqliteLedger
from floodmark.storage.local import LocalStorage
from tests.support.chain import CAT, Chain
from tests.support.landing import log, one_off

pytestmark = pytest.mark.usefixtures("in_process")

MONTHS = {f"{month}.log": log(f"m{month}", day=f"2014-0{month}-01") for month in (1, 2, 3)}


@pytest.fixture
def site(landing):
    for name, text in MONTHS.items():
        landing.put(name, text)
        landing.run()
    return landing


def spy(monkeypatch, owner, name):
    """The arguments of each call from now on."""
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: (calls.append(arguments), real(*arguments))[1])
    return calls


def test_an_idle_run_asks_the_ledger_for_no_entry(site, monkeypatch):
    calls = [spy(monkeypatch, SqliteLedger, name) for name in ("get", "scan", "put")]

    assert site.run().batches == []

    assert calls == [[], [], []]


def rotation(site):
    site.move("3.log", "3.log.1")
    site.put("3.log", log("next"))


def deletion(site):
    site.remove("3.log")


@pytest.mark.parametrize("change", [rotation, deletion])
def test_a_rotation_or_a_deletion_goes_through_nothing_that_grows_with_the_past(site, monkeypatch, change):
    change(site)
    scans, opened = spy(monkeypatch, SqliteLedger, "scan"), spy(monkeypatch, LocalStorage, "open")

    assert site.run().batches == [4]

    assert not {call[2] for call in scans} & {"", Kind.CONTENT, Kind.GROUP, Kind.OUTPUT, Kind.FILE, Kind.NOTE}
    assert {call[1] for call in opened if "manifest" in call[1]} == {
        "batches/000003/manifest.json",
        "batches/000004/manifest.json",
    }


def test_a_manifest_names_only_the_partitions_and_files_that_it_changes(site):
    text = (site.output / "batches/000003/manifest.json").read_text()

    assert list(json.loads(text)["partitions"]) == ["2014-03"]
    assert not re.search(r"2014-0[12]|[12]\.log", text)


def test_an_idle_run_of_a_chain_reads_only_the_newest_manifest_of_its_upstream(landing, monkeypatch):
    chain = Chain(landing, CAT, "interactions")
    for name, text in MONTHS.items():
        landing.put(name, text)
        chain.run()
    opened = spy(monkeypatch, LocalStorage, "open")
    asked = [spy(monkeypatch, SqliteLedger, name) for name in ("get", "scan")]

    assert chain[1].run().batches == []

    upstream = {call[1] for call in opened if call[0].url == str(chain.output(0))}
    assert (upstream, asked) == ({"batches/000003/manifest.json"}, [[], []])


def spoil(site, statement, prefix):
    with closing(sqlite3.connect(site.output / "ledger.sqlite")) as db, db:
        span = prefix.encode(), prefix.encode() + b"\xff"
        assert db.execute(f"{statement} WHERE key >= ? AND key < ?", span).rowcount


LOSE, GARBLE = "DELETE FROM entries", "UPDATE entries SET value = x'c1'"
SPOILS = pytest.mark.parametrize("statement", [LOSE, GARBLE], ids=["lost", "garbled"])


@SPOILS
@pytest.mark.parametrize("kind", [Kind.BUCKET, Kind.DIGESTS, Kind.CONTENT, Kind.FILE, Kind.PARTITION])
def test_a_run_notices_a_wrong_ledger_and_mends_it(site, statement, kind):
    spoil(site, statement, kind)
    site.append("1.log", log("more"))

    assert site.run().processed == ["1.log"]

    assert site.counts() == one_off(*MONTHS.values(), log("more"))
    assert site.pipeline().verify().ok


@SPOILS
@pytest.mark.parametrize("kind", [Kind.GROUP, Kind.OUTPUT])
def test_a_withdrawal_notices_a_wrong_ledger_and_mends_it(site, statement, kind):
    site.put("more.log", log("more"))
    site.run()
    spoil(site, statement, kind)

    site.pipeline().forget("more.log")

    assert site.counts() == one_off(*MONTHS.values())
    assert site.pipeline().verify().ok


@SPOILS
@pytest.mark.parametrize("kind", [Kind.OUTPUT, Kind.PARTITION])
def test_prune_frees_nothing_on_the_word_of_a_wrong_ledger(site, statement, kind):
    site.put("more.log", log("more"))
    site.run()
    spoil(site, statement, kind)

    assert site.pipeline().prune().paths == []


@SPOILS
@pytest.mark.parametrize("kind", [Kind.BUCKET, Kind.DIGESTS, Kind.FILE, Kind.NOTE, Kind.LINK])
def test_verify_finds_a_wrong_entry_and_repairs_it(site, statement, kind):
    spoil(site, statement, kind)

    assert [each.subject for each in site.pipeline().verify().findings if not each.ok] == ["ledger"]
    assert site.pipeline().verify(repair=True).repaired == ["ledger"]
