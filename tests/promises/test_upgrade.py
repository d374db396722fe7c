"""A real earlier release runs a pipeline, and today's version carries on with no command."""

import gzip
import lzma
import shutil
import sqlite3
import zipfile
from collections import Counter
from contextlib import closing

import happybase
import pytest

from floodmark.sources import reader
from floodmark.sources.inspection import MOST_ALIKE
from tests.promises.old_site import LONG, Site, status
from tests.support.cluster import LEDGER, THRIFT, THRIFT_PORT

pytestmark = pytest.mark.slow


@pytest.fixture
def site(landing, release):
    return Site(landing, release)


ONLY_FORMAT_1 = pytest.mark.parametrize("release", [1], indirect=True)


@ONLY_FORMAT_1
def test_archives_that_format_1_could_not_open_are_tried_again_and_nothing_counts_twice(site):
    def put_zip(name, **members):
        with zipfile.ZipFile(site.files.input / name, "w") as archive:
            for member, words in members.items():
                archive.writestr(member, site.text(*words))

    put_zip("adopted.zip", old=["adopted"])
    site.old("adopt", "--before", "2100-01-01", "--yes")
    put_zip("week.zip", short=["short"], long=LONG, missed=["missed"])
    put_zip("unwanted.zip", old=["unwanted"])
    for name in ("beside", "alone"):
        site.files.put(f"{name}.xz", lzma.compress(site.text(name).encode()))
    site.files.put("still.tar", "x")
    site.deliver("beside", "beside")
    site.deliver("unpacked/one", "short")
    site.deliver("unpacked/other", *LONG)
    site.old("run", status=3)
    site.old("forget", "unwanted.zip")

    assert site.then("run", adds=["missed", "alone"])["processed"] == ["alone.xz", "week.zip/missed"]
    assert site.then("run")["batches"] == []
    assert [file["path"] for file in status(site.new)["quarantined"]] == ["still.tar"]


def live_through_the_release(site):
    files = site.files
    files.put("adopted", site.text("adopted"), age=7200)
    files.put("adopted-held", site.text("adoptedheld"), age=7200)
    site.old("adopt", "--before", "2100-01-01", "--yes")
    site.deliver("deleted", "deleted")
    site.old("run")
    for name in ("kept", "moved", "held", "forgotten", "unwanted"):
        site.deliver(name, name)
    site.deliver("app.log", *LONG)
    site.deliver("empty")
    site.old("run")
    site.old("forget", "forgotten")
    site.expected -= Counter(["forgotten"])
    files.remove("deleted")
    files.move("moved", "moved.1")
    files.put("held", site.text("corrected"))
    # Format 1 held an adopted file that grew, while format 2 held it only if it was overwritten.
    files.put("adopted-held", site.text("adoptedheld" if site.format == 1 else "other", "late"))
    files.put("cut.gz", b"\x1f\x8b")
    site.old("run", status=3)
    assert site.counted() == site.expected


def carry_on(site):
    files, before = site.files, site.results()
    assert status(site.new) == status(site.old)
    site.new("verify")
    assert site.then("run")["processed"] == []
    assert site.results() == before
    assert [each["path"] for each in status(site.new)["held"]] == ["adopted-held", "held"]

    if site.job == "whole":
        site.settings.write_text(site.settings.read_text().replace('"cat"', '"cat", split = false'))
    site.then("redo", "held", adds=["corrected"], withdraws=["held"])
    site.grow("app.log", "grown")
    site.grow("empty", "first")
    site.then("run")
    site.grow("app.log", "last")
    files.put("app.log.1.gz", gzip.compress(site.text(*LONG, "grown", "last").encode()))
    site.deliver("app.log", "rotated")
    files.move("moved.1", "moved.2")
    files.move("adopted", "adopted.1")
    files.move("forgotten", "forgotten.1")
    site.then("run")
    site.then("forget", "unwanted", withdraws=["unwanted"])
    site.then("redo", "adopted-held", adds=["adoptedheld" if site.format == 1 else "other", "late"])
    files.put("cut.gz", gzip.compress(site.text("mended").encode()))
    site.then("run", adds=["mended"])
    assert "; 1 not checked" in site.verify()
    site.then("forget", "deleted", withdraws=["deleted"])
    site.new("status", "--check")


@pytest.mark.parametrize("job", ["interactions", "reviews", "merge", "reducer", "cat", "whole", "smr"])
def test_a_job_carries_on_from_every_kind_of_file(job, landing, release):
    site = Site(landing, release, job)
    live_through_the_release(site)

    carry_on(site)


@pytest.mark.cluster
def test_hdfs_and_an_hbase_ledger_carry_on(hdfs_landing, release):
    site = Site(hdfs_landing, release)
    live_through_the_release(site)

    carry_on(site)

    def rows():
        with closing(happybase.Connection("localhost", THRIFT_PORT)) as hbase:
            return dict(hbase.table(LEDGER.rpartition("/")[2]).scan(row_prefix=site.name.encode()))

    before = rows()
    assert len({key.split(b"\0")[1] for key in before if b"\0" in key}) == 1, "The release's rows are left."
    refused = site.old("run", status=None)
    assert (refused.returncode in (1, 2), "Upgrade floodmark" in refused.stderr) == (True, True)
    after = rows()
    if site.format == 2:
        # That release notes its failed run, in the pipeline's own row and in the log of failures.
        before, after = (
            {key: row for key, row in each.items() if b"\0" in key and b"failures" not in key}
            for each in (before, after)
        )
    assert after == before


@pytest.mark.cluster
@pytest.mark.parametrize("job", ["load", "pig"])
def test_a_pig_job_carries_on(job, landing, release):
    """Each job starts a JVM, so this has few."""
    site = Site(landing, release, job)
    site.deliver("app.log", "one")
    site.deliver("kept", "kept")
    site.old("run")

    assert site.verify() == "2 files give the stored output again"
    site.grow("app.log", "two")
    landing.move("app.log", "app.log.1")
    site.then("run")


@pytest.mark.parametrize("job", ["interactions", "reviews", "merge", "cat"])
def test_what_the_release_counted_can_be_recomputed_and_then_grow_and_be_withdrawn(job, landing, release):
    site = Site(landing, release, job)
    site.deliver("app.log", *LONG)
    site.deliver("kept", "kept")
    site.deliver("unwanted", "unwanted")
    site.old("run")

    assert site.verify() == "3 files give the stored output again"
    site.grow("app.log", "grown")
    landing.move("app.log", "app.log.1")
    site.then("run")
    site.then("forget", "unwanted", withdraws=["unwanted"])
    site.verify()


@pytest.mark.parametrize("job", ["interactions", "merge", "cat"])
def test_the_results_stay_when_the_inputs_and_the_ledger_are_gone(job, landing, release):
    site = Site(landing, release, job)
    for name in ("a", "b"):
        site.deliver(name, name)
        site.old("run")
        landing.remove(name)
    before = site.results()
    landing.lose_ledger()
    shutil.rmtree(landing.output / "totals", ignore_errors=True)

    site.then("run")

    assert site.results() == before
    site.deliver("c", "c")
    site.then("run")
    site.then("forget", "a", withdraws=["a"])
    site.verify()


@pytest.mark.parametrize("job", ["interactions", "cat"])
@pytest.mark.parametrize(
    "step",
    [
        "core.run.commit",
        "storage.local.LocalStorage.move",
        "ledger.sqlite.SqliteLedger.put",
        "ledger.sqlite.SqliteLedger.advance",
    ],
)
def test_a_batch_in_which_the_release_died_is_finished(job, step, landing, release):
    site = Site(landing, release, job)
    site.deliver("app.log", "one")
    site.old("run")
    site.grow("app.log", "two")
    site.deliver("b", "b")
    site.old("run", dies_at=f"floodmark.{step}")

    assert bool(site.then("run")["processed"]) == (step == "core.run.commit")

    site.grow("app.log", "three")
    site.then("run")
    site.verify()


def test_old_batches_can_be_folded_and_then_withdrawn(site):
    for name in ("a", "b", "c"):
        site.deliver(name, name)
        site.old("run")

    site.new("prune", "--fold")

    before = site.results()
    site.deliver("d", "d")
    assert site.old("run", status=None).returncode in (1, 2)
    assert site.results() == before
    site.then("forget", "a", withdraws=["a", "d"])
    site.then("run", adds=["d"])
    assert site.verify() == "3 files give the stored output again"


@pytest.mark.parametrize(("split", "action"), [("", "grow"), (", split = false", "redo")])
def test_a_mapper_gets_only_the_new_lines_unless_split_is_false(split, action, landing, release):
    site = Site(landing, release, "cat")
    site.deliver("app.log", "one")
    site.old("run")
    site.settings.write_text(site.settings.read_text().replace('"cat"', f'"cat"{split}'))
    site.grow("app.log", "two")

    assert [file["action"] for file in site.then("run")["files"]] == [action]


@ONLY_FORMAT_1
def test_growth_that_was_held_for_an_expired_neighbour_now_counts(site):
    site.deliver("app.log", "one")
    site.deliver("old.log", "old")
    site.old("run")
    site.files.remove("old.log")
    site.grow("app.log", "two")
    site.old("run", status=3)

    assert status(site.new) == status(site.old)
    site.then("run")
    site.new("status", "--check")


@pytest.mark.parametrize(
    ("release", "hold"), [(1, "blocked"), (1, "unsound"), (2, "unsound")], indirect=["release"]
)
def test_a_hold_keeps_its_cause_and_is_no_news(hold, landing, release):
    site = Site(landing, release, more='on_change = "replace"')
    site.deliver("a", "one")
    site.deliver("b", "two")
    site.old("run")
    landing.remove("b")
    landing.put("a", site.text("other") if hold == "blocked" else "no\nrows\nhere\n")
    site.old("run", status=3)
    # The releases ended the quoted fault with two full stops.
    held = [each | {"reason": each["reason"].replace(".. ", ". ")} for each in status(site.old)["held"]]

    assert status(site.new)["held"] == held
    site.then("run")
    assert status(site.new)["held"] == held


def test_a_name_does_not_stand_for_the_logs_that_expired_under_it(site):
    for word in ("expired", "rotated"):
        site.deliver("app.log", word)
        site.old("run")
        site.files.move("app.log", "app.1.log")
        site.old("run")

    site.then("forget", "app.1.log", withdraws=["rotated"])


def test_a_name_stands_for_all_the_versions_that_were_added_under_it(landing, release):
    site = Site(landing, release, more='on_change = "add"')
    site.deliver("kept", "kept")
    for word in ("first", "second"):
        site.old("run")
        site.deliver("export.2014", word)
    site.old("run")

    site.then("forget", "export.2014", withdraws=["first", "second"])


@pytest.mark.parametrize("cut", ["Phone,99,sec", 'Phone,99,"second\n'])
@ONLY_FORMAT_1
def test_a_row_that_was_counted_half_written_counts_once_when_it_is_finished(cut, landing, release):
    site = Site(landing, release, "reviews")
    landing.put("a.csv", f"product,price,review\nPhone,99,first is good\n{cut}")
    site.old("run")

    landing.append("a.csv", 'is good"\n' if '"' in cut else "ond is good\n")

    site.then("run", adds=["first", "second"])


@ONLY_FORMAT_1
def test_files_with_one_long_header_are_followed_but_not_all_compared_with_each_new_one(
    landing, release, monkeypatch
):
    site, header = Site(landing, release, "cat"), "header" * 50
    for number in range(100):
        site.deliver(f"day-{number:03}", header, f"row{number}", "x" * (66_000 + number))
    site.old("run")
    compared, agrees = set(), reader.InputReader.agrees
    monkeypatch.setattr(
        reader.InputReader, "agrees", lambda *given: compared.add(given[-1]) or agrees(*given)
    )

    site.deliver("new", header, "new", "x" * 70_000)
    site.then("run")
    assert len(compared) == MOST_ALIKE

    # A new id and a new mtime leave no sign of a move, so each file is held for the one that it repeats.
    for number in (0, 50, 99):
        landing.put(f"done/{number}", (landing.input / f"day-{number:03}").read_bytes())
    for number in (0, 50, 99):
        landing.remove(f"day-{number:03}")
    site.then("run", status=3)
    held = [each["reason"].partition(".")[0] for each in status(site.new)["held"]]
    assert held == [f"it has the same content as day-{number:03}" for number in (0, 50, 99)]


@pytest.mark.parametrize("target", ["database", pytest.param("hbase", marks=pytest.mark.cluster)])
def test_an_export_carries_on(target, landing, release, request):
    table = request.getfixturevalue("hbase_table") if target == "hbase" else None
    url = f"hbase://{THRIFT}/{table}" if table else "sqlite:///calls.db"
    site = Site(landing, release, more=f'export = ["{url}", "calls.csv"]')
    site.deliver("a", "ann")
    site.old("run")
    site.deliver("b", "bob")
    site.old("run")

    def exported():
        if table:
            with closing(happybase.Connection("localhost", THRIFT_PORT)) as hbase:
                return str(list(hbase.table(table).scan(row_prefix=b"interactions\t")))
        with closing(sqlite3.connect(landing.folder / "calls.db")) as db:
            return str(db.execute("SELECT * FROM interactions").fetchall())

    before = exported()
    assert "ann" in before
    site.then("run")
    assert exported() == before

    site.deliver("c", "cyd")
    site.then("run")
    site.then("forget", "a", withdraws=["ann"])
    for text in (exported(), (landing.folder / "calls.csv").read_text()):
        assert [name for name in ("ann", "bob", "cyd") if name in text] == ["bob", "cyd"]


@pytest.mark.parametrize("ledger", ["upgraded", "lost"])
def test_the_release_refuses_what_has_been_upgraded_and_changes_none_of_it(ledger, site):
    site.deliver("a", "one")
    site.old("run")
    site.deliver("b", "two")
    site.then("run")
    site.deliver("c", "three")
    if ledger == "lost":
        site.files.lose_ledger()

    def stored():
        """A failed run is noted in a ledger that the release can write, which that of format 2 can."""
        files = site.files.snapshot().items()
        untouched = ledger == "upgraded" and site.format == 1
        found = {file: data for file, data in files if untouched or "ledger.sq" not in file.name}
        if ledger == "upgraded":
            with closing(sqlite3.connect(site.files.output / "ledger.sqlite")) as db:
                found["head"] = db.execute("SELECT head FROM pipelines").fetchall()
                found["entries"] = db.execute(
                    "SELECT * FROM entries WHERE key != ?", [b"failures"]
                ).fetchall()
        return found

    before = stored()
    for command in ("run", "status", "redo --all", "forget a", "verify --repair", "prune"):
        refused = site.old(*command.split(), status=None)
        assert refused.returncode in (1, 2)
        assert "Upgrade floodmark" in refused.stderr

    assert stored() == before
    site.then("run")
