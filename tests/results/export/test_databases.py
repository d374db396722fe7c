import hashlib
import json
import shutil
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from floodmark import FloodmarkError, SettingsError
from floodmark.results.export.inserts import insert
from floodmark.results.snapshot import Snapshot
from tests.support.databases import NAMES, REVIEW_FILE, REVIEWS, SUMMARY, quoted_log
from tests.support.landing import Landing, log, one_off
from tests.support.manual import blocks

JANUARY, FEBRUARY = log("ann", "ann", "bob"), log("cat", day="2014-02-28")


@pytest.fixture
def calls(landing):
    """Two months, from a batch each."""
    for name, text in (("january.log", JANUARY), ("february.log", FEBRUARY)):
        landing.put(name, text)
        landing.run()
    return landing.pipeline()


def written(pipeline, database, **how):
    return sum(each.written for each in pipeline.export(database.url, **how))


@pytest.mark.slow
def test_only_the_months_that_changed_are_written_through_arrivals_redo_and_forget(landing, calls, database):
    assert written(calls, database) == 3
    database.sql("ALTER TABLE interactions ADD COLUMN mark TEXT")
    database.sql("UPDATE interactions SET mark = 'first'")
    assert written(calls, database) == 0

    landing.put("more.log", log("dan", day="2014-02-01"))
    calls.run()
    assert written(calls, database) == 2
    assert database.counts() == landing.counts()

    landing.put("more.log", log("eve", day="2014-03-01"))
    calls.redo("more.log")
    assert written(calls, database) == 2
    calls.forget("february.log")
    assert written(calls, database) == 0
    assert database.counts() == one_off(JANUARY, log("eve", day="2014-03-01"))
    assert sorted(database.sql("SELECT source FROM interactions WHERE mark = 'first'")) == [
        ("ann",),
        ("bob",),
    ]

    calls.forget(everything=True)
    assert calls.export(database.url)[0].rows == 0
    assert database.counts() == {}


def test_wide_has_a_column_for_each_day(calls, database):
    assert written(calls, database, wide=True) == 3
    assert written(calls, database, wide=True) == 0
    calls.forget("january.log")
    calls.export(database.url, wide=True)
    assert database.sql("SELECT * FROM interactions_wide") == [
        ("cat", "hub", "2014-02", *[0] * 27, 1, None, None, None)
    ]


def test_any_name_arrives_as_it_is_however_long(landing, database):
    names = [*NAMES, hashlib.shake_128().hexdigest(100_000)]
    landing.put("a.log", log("ann"))
    landing.put("b.log", log("ann") + quoted_log(names))
    landing.run(export=database.url)
    assert {source for source, _, _ in database.counts()} == {"ann", *names}


def test_reviews_are_a_row_each_and_follow_forget(landing, database):
    landing.put("a.tsv", REVIEW_FILE)
    phones = landing.pipeline("reviews", export=[database.url])
    phones.run()
    assert sorted(database.sql("SELECT * FROM reviews")) == sorted(REVIEWS)
    assert sorted(database.sql("SELECT * FROM review_summary")) == SUMMARY
    assert (landing.results() / "reviewSummary.csv").read_text().startswith("Moto: G3;007;4;3;1;0;0.3006\n")
    assert written(phones, database) == 0
    phones.forget("a.tsv")
    assert database.sql("SELECT * FROM reviews") == database.sql("SELECT * FROM review_summary") == []


def test_a_table_that_an_earlier_release_filled_carries_on_with_its_types(landing, sqlite):
    landing.put("a.tsv", REVIEW_FILE)
    phones = landing.pipeline("reviews")
    phones.run()
    written(phones, sqlite, table="review_summary")
    note = json.loads(sqlite.sql("SELECT note FROM floodmark_exports")[0][0])
    del note["columns"]
    note["shelves"] = {"reviews": note["shelves"]["*"]}
    sqlite.sql(f"UPDATE floodmark_exports SET note = '{json.dumps(note)}'")
    sqlite.sql("ALTER TABLE review_summary DROP COLUMN neutral")
    sqlite.sql("ALTER TABLE review_summary ADD COLUMN neutral REAL")
    assert written(phones, sqlite, table="review_summary") == 0
    phones.forget("a.tsv")
    written(phones, sqlite, table="review_summary")
    assert sqlite.sql("SELECT * FROM review_summary") == []


def test_a_users_column_that_would_round_a_count_is_refused(calls, sqlite):
    sqlite.sql("CREATE TABLE interactions (source TEXT, target TEXT, day DATE, count REAL)")
    with pytest.raises(SettingsError, match=r"its column count is .* may round"):
        calls.export(sqlite.url)


def test_the_manuals_query_finds_the_phones_under_a_price(landing, database):
    prices = {
        "Rs. 7,499.00": (7499, "INR"),
        "₹1,29,999": (129_999, "INR"),
        "$199.99": (199.99, "USD"),
        "10k": (10_000, None),
        "100-200": (None, None),
        "": (None, None),
    }
    rows = "".join(f"A:1\t{price}\tGreat phone\n" * 2 for price in prices)
    landing.put("a.tsv", f"product\tprice\tcomment\n{rows}")
    phones = landing.pipeline("reviews", export=[database.url])
    phones.run()
    assert Counter(database.sql("SELECT * FROM review_prices")) == Counter(
        ("A:1", price, *read) for price, read in prices.items()
    )
    assert database.sql(blocks("docs/export.md", "sql")[0]) == [("A:1", "Rs. 7,499.00", 0.3424)]
    phones.forget("a.tsv")
    assert database.sql("SELECT * FROM review_prices") == []


def test_a_database_from_before_the_table_of_prices_gets_only_that_table(landing, sqlite):
    landing.put("a.tsv", REVIEW_FILE)
    phones = landing.pipeline("reviews")
    phones.run()
    for table in ("reviews", "review_summary"):
        phones.export(sqlite.url, table=table)
    assert [each.written for each in phones.export(sqlite.url)] == [0, 0, 2]


def test_what_was_lost_or_changed_in_the_database_is_written_again(landing, calls, database):
    calls.export(database.url)
    for damage, rows in [
        ("DROP TABLE interactions", 3),
        ("DELETE FROM interactions", 3),
        ("DELETE FROM interactions WHERE source = 'bob'", 2),
        ("UPDATE interactions SET count = 9 WHERE source = 'cat'", 1),
    ]:
        database.sql(damage)
        assert written(calls, database) == rows, damage
        assert database.counts() == landing.counts()


def test_a_restored_database_catches_up(landing, calls, sqlite):
    calls.export(sqlite.url)
    backup = sqlite.file.read_bytes()
    calls.forget("january.log")
    calls.export(sqlite.url)
    sqlite.file.write_bytes(backup)
    calls.export(sqlite.url)
    assert sqlite.counts() == one_off(FEBRUARY)


@pytest.mark.slow
def test_a_second_pipeline_needs_a_prefix(calls, database, tmp_path):
    other = Landing(tmp_path / "other")
    other.put("a.log", log("zed"))
    other.run()
    calls.export(database.url)
    with pytest.raises(SettingsError, match=f"another output {calls.output}.*--prefix"):
        other.pipeline().export(database.url)
    other.pipeline().export(database.url, prefix="other_")
    assert database.counts() == one_off(JANUARY, FEBRUARY)
    assert database.counts("other_interactions") == one_off(log("zed"))


@pytest.mark.slow
def test_an_output_made_afresh_replaces_rows_only_when_asked(landing, calls, database):
    calls.export(database.url)
    shutil.rmtree(landing.output)
    landing.remove("january.log")
    calls.run()
    with pytest.raises(SettingsError, match="--replace"):
        calls.export(database.url)
    assert database.counts() == one_off(JANUARY, FEBRUARY)
    calls.export(database.url, replace=True)
    assert database.counts() == one_off(FEBRUARY)


def test_a_moved_output_keeps_its_table_and_a_copy_that_went_its_own_way_does_not(landing, calls, sqlite):
    calls.export(sqlite.url)
    landing.output = shutil.copytree(landing.output, landing.folder / "copy")
    assert written(landing.pipeline(), sqlite) == 0
    landing.pipeline().forget("january.log")
    landing.pipeline().export(sqlite.url)
    calls.forget("february.log")
    with pytest.raises(SettingsError, match="another output"):
        calls.export(sqlite.url)


def test_a_users_own_rows_are_never_lost(calls, database):
    mine = "INSERT INTO interactions VALUES ('my', 'own', '2014-01-05', 7)"
    database.sql("CREATE TABLE interactions (source TEXT, target TEXT, day DATE, count INTEGER)")
    database.sql(mine)
    with pytest.raises(SettingsError, match="rows that floodmark did not write"):
        calls.export(database.url)
    assert database.counts().total() == 7

    database.sql("DELETE FROM interactions")
    assert written(calls, database) == 3
    database.sql(mine)
    calls.forget("january.log")
    with pytest.raises(SettingsError, match="more rows than floodmark wrote, by 1"):
        calls.export(database.url)
    assert database.counts()["my", "own", "2014-01-05"] == 7


@pytest.mark.parametrize("columns", ["id INTEGER", "source INTEGER, target TEXT, day DATE, count INTEGER"])
def test_a_table_with_other_columns_is_left_alone(calls, database, columns):
    database.sql(f"CREATE TABLE interactions ({columns})")
    with pytest.raises(SettingsError, match="no text column source"):
        calls.export(database.url, replace=True)
    assert database.sql("SELECT * FROM interactions") == []


@pytest.mark.slow
def test_an_export_that_fails_half_way_changes_nothing(landing, calls, database):
    calls.export(database.url)
    database.sql("CREATE UNIQUE INDEX mine ON interactions (source)")
    landing.put("more.log", log("dan") + log("ann", day="2014-02-01"))
    calls.run()
    with pytest.raises(FloodmarkError, match=r"(?i)unique constraint"):
        calls.export(database.url)
    assert database.counts() == one_off(JANUARY, FEBRUARY)
    database.sql("DROP INDEX mine")
    calls.export(database.url)
    assert database.counts() == landing.counts()


def test_a_name_too_long_for_a_users_index_gets_the_databases_reason(landing, calls, postgres):
    calls.export(postgres.url)
    postgres.sql("CREATE INDEX mine ON interactions (source)")
    landing.put("long.log", log(hashlib.shake_128().hexdigest(2000)))
    calls.run()
    with pytest.raises(FloodmarkError, match=r'exceeds .* maximum 2704 for index "mine"'):
        calls.export(postgres.url)


def test_a_driver_with_no_quick_way_gets_the_same_rows(landing, calls, database, monkeypatch):
    def insert_plainly(connection, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(connection.dialect, "driver", "other")
            insert(connection, *arguments)

    monkeypatch.setattr("floodmark.results.export.sql.insert", insert_plainly)
    assert written(calls, database) == 3
    assert database.counts() == landing.counts()


def test_postgresql_is_loaded_with_copy(calls, postgres):
    calls.export(postgres.url)
    postgres.sql("ALTER TABLE interactions ADD COLUMN how TEXT DEFAULT current_query()")
    calls.export(postgres.url, replace=True)
    assert {how.split()[0] for (how,) in postgres.sql("SELECT how FROM interactions")} == {"COPY"}


def test_first_exports_at_once_that_share_no_lock_write_the_rows_once(landing, calls, database, monkeypatch):
    together, start = threading.Barrier(4), Snapshot.__init__

    def start_together(*arguments):
        start(*arguments)
        together.wait(60)

    monkeypatch.setattr(Snapshot, "__init__", start_together)
    rivals = [landing.pipeline(ledger=f"ledger-{number}.sqlite") for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(written, rivals, [database] * 4)) == [0, 0, 0, 3]
    assert database.counts() == landing.counts()


@pytest.mark.slow
def test_a_locked_table_is_waited_for_only_so_long(landing, calls, database):
    calls.export(database.url)
    with closing(database.connect()) as other:
        other.execute("BEGIN")
        other.execute("UPDATE floodmark_exports SET name = name")
        with pytest.raises(FloodmarkError, match="lock"):
            landing.pipeline(server_timeout=0.2).export(database.url)


@pytest.mark.slow
def test_lost_totals_and_edited_results_do_not_reach_the_export(landing, calls, sqlite):
    landing.put("more.log", log("dan"))
    calls.run()
    landing.lose("totals")
    (landing.results() / "interactions-2014-02.csv").write_text("edited\n")
    calls.export(sqlite.url)
    assert sqlite.counts() == one_off(JANUARY, FEBRUARY, log("dan"))

    next(landing.output.glob("batches/000002/*/partials/*")).write_text("damaged\n")
    with pytest.raises(FloodmarkError, match="verify --repair"):
        calls.export(sqlite.url, replace=True)
    assert sqlite.counts() == one_off(JANUARY, FEBRUARY, log("dan"))
