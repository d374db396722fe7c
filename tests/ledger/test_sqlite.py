import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from floodmark.common.errors import LedgerError
from floodmark.ledger.base import Entry
from floodmark.ledger.sqlite import SqliteLedger
from tests.support.ledger_samples import entry, head


@pytest.fixture
def file(tmp_path):
    return tmp_path / "ledger ?#%.db"


def execute(file, statement):
    with closing(sqlite3.connect(file)) as db, db:
        db.execute(statement)


def fill(file):
    with closing(SqliteLedger(file, "p")) as ledger:
        ledger.put("out", [entry(f"file {n}") for n in range(500)])
        ledger.advance(None, head(1))


def test_reading_creates_nothing(tmp_path):
    ledger = SqliteLedger(tmp_path / "new" / "ledger.db", "p")
    assert (ledger.head(), ledger.scan("out", "", "", 10**6), next(ledger.check()).ok) == (None, [], True)
    assert list(tmp_path.iterdir()) == []


def test_a_scan_of_long_entries_ends_early_and_the_next_goes_on(file):
    entries = [Entry(key, member, 1, bytes(3 << 20)) for key, member in ("a1", "b1", "b2", "c1")]
    with closing(SqliteLedger(file, "p")) as ledger:
        ledger.put("out", entries)
        assert ledger.scan("out", "", "", 1000) == entries[:3]
        assert ledger.scan("out", "", "b", 1000) == entries[3:]


def test_an_empty_file_is_an_empty_ledger(file):
    file.touch()
    with closing(SqliteLedger(file, "p")) as ledger:
        assert ledger.head() is None
        assert ledger.advance(None, head(1))


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.write_bytes(b"not a database" * 100),
        lambda file: file.write_bytes(file.read_bytes()[:20_000]),
        lambda file: execute(file, "UPDATE entries SET key = CAST(x'fe' || key AS BLOB)"),
        lambda file: execute(file, "DROP TABLE entries"),
    ],
    ids=["overwritten", "cut short", "bad record", "table dropped"],
)
def test_a_damaged_file_can_be_deleted(file, damage):
    fill(file)
    damage(file)
    with closing(SqliteLedger(file, "p")) as ledger:
        with pytest.raises(LedgerError, match="Deleting a ledger loses nothing"):
            ledger.scan("out", "", "", 10**6)
        file.unlink()
        assert ledger.head() is None


def test_a_newer_format_is_refused(file):
    fill(file)
    execute(file, "PRAGMA user_version = 3")
    with closing(SqliteLedger(file, "p")) as ledger:
        for action in (ledger.head, lambda: ledger.advance(head(1), head(2))):
            with pytest.raises(LedgerError, match=r"format 3.*Upgrade floodmark"):
                action()
        assert not next(ledger.check()).ok


def test_another_programs_database_is_left_alone(file):
    execute(file, "CREATE TABLE theirs (a)")
    before = file.read_bytes()
    with closing(SqliteLedger(file, "p")) as ledger, pytest.raises(LedgerError, match="another program's"):
        ledger.advance(None, head(1))
    assert file.read_bytes() == before


def test_a_folder_as_the_ledger_names_the_remedy(tmp_path):
    with pytest.raises(LedgerError, match="It must be a file"):
        SqliteLedger(tmp_path, "p").head()


def test_pipelines_can_make_one_file_at_once(file):
    start = threading.Barrier(6)

    def first_write(name):
        with closing(SqliteLedger(file, name)) as ledger:
            start.wait(60)
            return ledger.advance(ledger.head(), head(1, name))

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(first_write, "abcdef"))
