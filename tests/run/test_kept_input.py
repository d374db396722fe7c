"""With `keep`, a range whose file is gone is read from the copy in the output."""

import gzip
import itertools
import json
import os
import shutil
import sys
import time
import zipfile
from datetime import date

import duckdb
import pytest

from floodmark import Action, FloodmarkError, SettingsError
from floodmark.engines import feed
from floodmark.plan.decisions import Request, Selection
from floodmark.run.batch import packs
from tests.support.cluster import BIN
from tests.support.landing import log, one_off
from tests.support.manual import blocks, shell
from tests.support.tripwire import Tripwire, crash

CAT, UPPER = {"mapper": "cat"}, {"mapper": "tr a-z A-Z"}
KEEP = {"keep": "90d"}
DAY = 86_400


def lose_input(site):
    shutil.rmtree(site.input)
    site.input.mkdir()


def kept_files(site):
    return sorted(site.output.glob("batches/kept/*"))


def lines_in(site):
    return sorted(line for file in site.results().iterdir() for line in file.read_text().splitlines())


def numbered(name, count):
    return "".join(f"{name} {number * 7919 % 1000003}\n" for number in range(count))


@pytest.fixture
def later(monkeypatch):
    """Moves the clock on by some days."""

    def move(days):
        usual = time.time
        monkeypatch.setattr(time, "time", lambda: usual() + days * DAY)

    return move


@pytest.mark.slow
def test_a_changed_job_is_redone_in_one_batch_from_files_of_every_kind(landing, monkeypatch):
    monkeypatch.setattr(packs, "FRAME_BYTES", 100_000)
    large = numbered("large", 200_000)
    landing.put("large.log", large)
    landing.put("packed.gz", gzip.compress(b"packed\n"))
    landing.put("app.log", "first\r\nunfinished")
    with zipfile.ZipFile(landing.input / "some.zip", "w") as archive:
        archive.writestr("member.log", "member\n")
    landing.pipeline(CAT, **KEEP).run()
    landing.put("app.log.1.gz", gzip.compress(b"first\r\nunfinished\r\nlast\r\n"))
    landing.put("app.log", "new\n")
    landing.pipeline(CAT, **KEEP).run()
    before = kept_files(landing)
    lose_input(landing)

    result = landing.pipeline(UPPER, **KEEP).redo(everything=True)

    rest = ["PACKED", "FIRST", "UNFINISHED", "LAST", "NEW", "MEMBER"]
    assert lines_in(landing) == sorted([*large.upper().splitlines(), *rest])
    assert (len(result.batches), len(result.paths(Action.REDO)), kept_files(landing)) == (1, 5, before)
    deep = landing.pipeline(UPPER, **KEEP).verify(deep=True)
    assert deep.ok
    assert "5 files give the stored output again" in [each.detail for each in deep.findings]


def test_forget_in_a_group_needs_no_input_and_deletes_the_copy_at_once(landing):
    landing.put("a.log", "stays\n")
    landing.put("b.log", "secret\n")
    pipeline = landing.pipeline(CAT, **KEEP)
    pipeline.run()
    assert b"secret" in kept_files(landing)[0].read_bytes()
    lose_input(landing)

    pipeline.forget("b.log")

    (pack,) = kept_files(landing)
    assert (lines_in(landing), b"secret" in pack.read_bytes()) == (["stays"], False)
    assert (pipeline.status().kept_bytes, pipeline.verify().ok) == (pack.stat().st_size, True)
    landing.pipeline(CAT).forget(everything=True)
    assert (kept_files(landing), pipeline.status().kept_since_ms) == ([], 0)


def test_a_correction_deletes_the_copy_of_what_it_replaces(landing):
    landing.put("a.log", "wrong\n")
    pipeline = landing.pipeline(CAT, on_change="replace", **KEEP)
    pipeline.run()
    landing.put("a.log", "right\n")
    pipeline.run()

    (pack,) = kept_files(landing)
    assert b"right" in pack.read_bytes()


def test_only_a_file_that_is_there_is_offered_for_deletion_after_a_redo(landing):
    landing.put("gone.log", log("gone"))
    landing.put("here.log", log("here"))
    landing.run(**KEEP)
    landing.remove("gone.log")
    landing.pipeline(**KEEP).redo(everything=True)

    assert [each.path for each in landing.pipeline(**KEEP).files("counted")] == ["here.log"]


@pytest.mark.slow
def test_an_smr_job_gets_a_compressed_file_as_it_came(landing):
    (landing.folder / "job.py").write_text(
        "import gzip\n"
        "def MAP_FUNC(path, uri):\n    print(gzip.open(path, 'rt').read().strip(), uri)\n"
        "def REDUCE_FUNC(line):\n    print(line.strip())\n"
    )
    landing.put("a.gz", gzip.compress(b"one\n"))
    pipeline = landing.pipeline({"smr": "job.py"}, **KEEP)
    pipeline.run()
    before = lines_in(landing)
    assert f"one file://{landing.input}/a.gz" in before
    lose_input(landing)

    assert (pipeline.redo(everything=True).paths(Action.REDO), lines_in(landing)) == (["a.gz"], before)


def test_turning_it_on_later_keeps_what_is_still_in_the_input(landing):
    landing.put("gone.log", log("gone"))
    landing.put("app.log", log("one"))
    landing.run()
    landing.append("app.log", log("two"))
    landing.remove("gone.log")
    landing.run()

    assert len(landing.run(**KEEP).batches) == 1
    assert landing.run(**KEEP).batches == []
    lose_input(landing)
    landing.lose_ledger()
    landing.pipeline(**KEEP).redo(everything=True, drop_missing=True)

    assert landing.counts() == one_off(log("one"), log("two"))


@pytest.mark.parametrize("command", ["run", "prune"])
def test_what_is_older_than_keep_is_deleted(landing, later, command):
    landing.put("old.log", log("old"))
    landing.run(**KEEP)
    later(60)
    landing.put("new.log", log("new"))
    landing.run(**KEEP)
    old, new = kept_files(landing)
    later(31)

    landing.pipeline().prune()
    assert landing.pipeline(**KEEP).prune(dry_run=True).paths == [f"batches/kept/{old.name}"]
    assert kept_files(landing) == [old, new]
    getattr(landing.pipeline(**KEEP), command)()

    assert (kept_files(landing), landing.counts()) == ([new], one_off(log("old"), log("new")))
    assert round(time.time() - landing.pipeline().status().kept_since_ms / 1000, -4) == round(31 * DAY, -4)
    landing.pipeline(keep="0").prune()
    assert kept_files(landing) == []


def test_a_fold_joins_the_small_packs(landing):
    for name in "abc":
        landing.put(name, log(name))
        landing.run(**KEEP)
    landing.pipeline(**KEEP).prune(fold=True)
    lose_input(landing)

    assert len(kept_files(landing)) == 1
    landing.pipeline(**KEEP).redo(everything=True)
    assert (landing.counts(), landing.pipeline().verify().ok) == (one_off(*map(log, "abc")), True)


def test_a_damaged_copy_is_never_counted_and_is_kept_again_after_a_repair(landing):
    landing.put("a.log", "right\n")
    pipeline = landing.pipeline(CAT, **KEEP)
    pipeline.run()
    (pack,) = kept_files(landing)
    pack.write_bytes(pack.read_bytes().replace(b"right", b"wrong"))
    landing.remove("a.log")

    with pytest.raises(FloodmarkError, match=r"a\.log is gone"):
        pipeline.redo(everything=True)
    assert [each.subject for each in pipeline.verify().findings if not each.ok] == [
        f"batches/kept/{pack.name}"
    ]
    landing.put("a.log", "right\n")
    assert pipeline.verify(repair=True).ok
    pipeline.run()
    assert [b"right" in each.read_bytes() for each in kept_files(landing)] == [True]


def test_a_file_that_is_swapped_before_it_is_kept_is_planned_again(landing, monkeypatch):
    first, second = numbered("a", 50_000), numbered("b", 50_000)
    landing.put("a.log", first)
    usual, swaps = packs.PackWriter.__init__, iter([second])

    def swapping(*arguments):
        for text in itertools.islice(swaps, 1):
            landing.put("a.log", text)
        usual(*arguments)

    monkeypatch.setattr(packs.PackWriter, "__init__", swapping)
    landing.pipeline(CAT, **KEEP).run()
    counted = lines_in(landing)
    lose_input(landing)
    landing.pipeline(CAT, **KEEP).redo(everything=True)

    assert counted == lines_in(landing) == sorted(second.splitlines())


@pytest.mark.parametrize("keep", ["90", 90, "6m", "always"])
def test_a_retention_that_could_be_misread_is_refused(landing, keep):
    with pytest.raises(SettingsError, match="such as 90d"):
        landing.pipeline(keep=keep)


def test_status_shows_the_size_and_the_age(landing):
    landing.put("a.log", log("a"))
    landing.run(keep="forever")

    assert "kept input" in landing.command("status", *landing.flags).stdout
    assert json.loads(landing.command("status", "--json", *landing.flags).stdout)["kept_bytes"] > 0


def test_rows_that_would_be_given_up_are_told_with_their_days(landing):
    for name, day in (("a", 10), ("b", 12)):
        landing.put(name, log(f"{name}1", f"{name}2"))
        os.utime(landing.input / name, (day * DAY, day * DAY))
    landing.put("c", log("c"))
    landing.run()
    landing.remove("a")
    landing.remove("b")
    rows = "4 lines of 2 files, last written from 1970-01-11 to 1970-01-13"

    with pytest.raises(FloodmarkError, match=rows):
        landing.pipeline().redo(everything=True)
    for dry_run in (True, False):
        result = landing.pipeline().redo(everything=True, drop_missing=True, dry_run=dry_run)
        assert result.warnings == [f"--drop-missing takes out of the results {rows}"]


def test_a_query_sees_the_paths_at_which_the_rows_were_counted(sql_site):
    sql_site.put("shop=x/a.csv", "n\n1\n")
    sql_site.put("shop=y/b.csv.gz", gzip.compress(b"n\n2\n"))
    sql_site.job("select n from input").run(**KEEP)
    sql_site.put("shop=y/b.csv.gz", gzip.compress(b"n\n2\n3\n4,5\n"))
    sql_site.run(**KEEP)
    lose_input(sql_site)

    sql_site.job("select filename, shop, n from input").pipeline(**KEEP).redo(everything=True)

    assert sql_site.rows() == [("shop=x/a.csv", "x", 1), *(("shop=y/b.csv.gz", "y", n) for n in (2, 3))]
    assert [each[0] for each in sql_site.rejected()] == ["shop=y/b.csv.gz"] * 2


def test_parquet_is_kept_as_it_came(sql_site):
    duckdb.sql("select 1 as a, 2 as b").write_parquet(str(sql_site.input / "a.parquet"))
    sql_site.job("select a from input").run(**KEEP)
    assert kept_files(sql_site)[0].read_bytes() == (sql_site.input / "a.parquet").read_bytes()
    lose_input(sql_site)

    sql_site.job("select b from input").pipeline(**KEEP).redo(everything=True)

    assert sql_site.rows() == [(2,)]


def test_a_log_whose_header_has_expired_is_read_by_its_stored_layout(sql_site, later):
    sql_site.put("a.csv", "k,n\nold,1\n")
    sql_site.job("select k from input").run(**KEEP)
    later(91)
    sql_site.append("a.csv", "new,2\n")
    sql_site.run(**KEEP)
    lose_input(sql_site)

    sql_site.job("select k, n from input").pipeline(**KEEP).redo(everything=True, drop_missing=True)

    assert sql_site.rows() == [("new", 2)]


def test_only_the_expired_top_of_a_log_that_was_redone_is_given_up(landing, later):
    pipeline = landing.pipeline(CAT, **KEEP)
    landing.put("app.log", "old\n")
    pipeline.run()
    later(60)
    landing.append("app.log", "new\nnewer\n")
    pipeline.run()
    pipeline.redo(everything=True)
    lose_input(landing)
    later(31)
    pipeline.run()

    with pytest.raises(FloodmarkError, match="1 line of 1 file"):
        pipeline.redo(everything=True)
    pipeline.redo(everything=True, drop_missing=True)

    assert (lines_in(landing), pipeline.verify(deep=True).ok) == (["new", "newer"], True)


def test_a_code_column_can_get_its_first_letter(sql_site):
    query = "select code, count(*) as n from input group by code"
    sql_site.put("a.csv", "code,x\n1,a\n2,a\n")
    sql_site.job(query).run(**KEEP)
    sql_site.remove("a.csv")
    sql_site.put("b.csv", "code,x\nA1,a\nA2,a\nA3,a\n")
    sql_site.run(**KEEP)

    sql_site.job(query, columns={"code": "VARCHAR"}).pipeline(**KEEP).redo(everything=True)
    sql_site.run(**KEEP)

    assert sql_site.rows() == [(code, 1) for code in ("1", "2", "A1", "A2", "A3")]


@pytest.mark.parametrize(
    ("text", "query", "before", "after", "rows"),
    [
        pytest.param(
            "t,n\n2024-01-01T23:30:00Z,1\n",
            "select t::date as day, count(*) as n from input group by day",
            {},
            {"options": {"timezone": "Europe/Berlin"}},
            [(date(2024, 1, 2), 1)],
            id="timezone",
        ),
        pytest.param(
            "k,n\na,1\na,3\nb,5\n",
            "select k, quantile_disc(n, 0.95) as p from input group by k",
            {},
            {"partition_by": "k"},
            [("a", 3), ("b", 5)],
            id="partition_by",
        ),
        pytest.param(
            "one\ntwo\nthree\nFOUR\n",
            "select word from input",
            {"pattern": "^(?P<word>[a-z]+)$"},
            {"pattern": "^(?P<word>[a-zA-Z]+)$"},
            [("FOUR",), ("one",), ("three",), ("two",)],
            id="rejected lines",
        ),
    ],
)
def test_a_mended_job_needs_no_input(sql_site, text, query, before, after, rows):
    sql_site.put("a.txt" if before else "a.csv", text)
    sql_site.job(query, **before).run(**KEEP)
    lose_input(sql_site)
    sql_site.run(**KEEP)

    sql_site.job(query, **after).pipeline(**KEEP).redo(everything=True)

    assert (sql_site.rows(), sql_site.pipeline().status().bad_lines) == (rows, [])


@pytest.mark.slow
def test_a_crash_at_any_step_loses_nothing_that_is_kept_and_leaves_nothing_else(landing):
    landing.put("a.log", log("secret"))
    landing.put("b.log", log("stays"))
    landing.run(**KEEP)
    landing.remove("b.log")
    landing.put("a.log", log("new"))
    saved = shutil.copytree(landing.output, landing.folder / "saved")

    for step in itertools.count():
        tripwire = Tripwire(step, crash)
        tripwire.run(landing.pipeline(**KEEP), Request(redo=Selection(frozenset(["a.log"]))))
        if tripwire.where is None:
            break
        (pipeline := landing.pipeline(on_change="replace", **KEEP)).run()
        pipeline.redo(everything=True)
        assert (landing.counts(), pipeline.verify().ok) == (one_off(log("new"), log("stays")), True), step
        assert [b"secret" in each.read_bytes() for each in kept_files(landing)] == [False, False], step
        shutil.rmtree(landing.output)
        shutil.copytree(saved, landing.output)
    assert step > 10


@pytest.mark.slow
def test_tasks_keep_large_files_and_read_the_copies_where_they_lie(landing, tasks, monkeypatch):
    plain, packed = numbered("plain", 400_000), numbered("packed", 100_000)
    landing.put("a.log", plain)
    landing.put("b.log.gz", gzip.compress(packed.encode(), 1))
    settings = {"engine": "hadoop", "max_copy": 1000, **KEEP}
    for copying_here in ("add_content", "add_file"):
        monkeypatch.delattr(packs.PackWriter, copying_here)
    landing.pipeline(CAT, **settings).run()
    lose_input(landing)
    monkeypatch.delattr(feed, "content")

    landing.pipeline(UPPER, **settings).redo(everything=True)

    assert (lines_in(landing), len(kept_files(landing))) == (sorted((plain + packed).upper().splitlines()), 2)


@pytest.mark.slow
def test_the_tasks_of_a_query_read_kept_input(sql_site, tasks):
    tasks.python, settings = sys.executable, {"engine": "hadoop", "max_copy": 1000, **KEEP}
    sql_site.put("a.csv", "k,n\n" + "".join(f"key{number},1\n" for number in range(100_000)))
    sql_site.put("b.csv", "k,n\nsmall,2\n")
    sql_site.job("select count(*) as lines from input").run(**settings)
    lose_input(sql_site)

    sql_site.job("select filename, sum(n) as n from input group by all").pipeline(**settings).redo(
        everything=True
    )

    assert sql_site.rows() == [("a.csv", 100_000), ("b.csv", 2)]


@pytest.mark.slow
def test_the_example_of_the_manual_runs(tmp_path):
    assert '"north",2,1' in shell(blocks("docs/keep.md")[0], tmp_path)


@pytest.mark.cluster
@pytest.mark.slow
def test_the_cluster_keeps_a_large_file_and_redoes_it(hdfs_landing, monkeypatch):
    monkeypatch.setattr("floodmark.sources.gaps.SMALLEST", 128 << 10)
    large, small = log(*(f"large{number}" for number in range(30_000))), log("small")
    hdfs_landing.put("large.log", large)
    hdfs_landing.put("small.log", small)
    pipeline = hdfs_landing.pipeline(engine="hadoop", hadoop=str(BIN / "hadoop"), max_copy=100_000, **KEEP)
    pipeline.run()
    hdfs_landing.remove("large.log")
    hdfs_landing.remove("small.log")

    pipeline.redo(everything=True)

    assert (hdfs_landing.counts(), pipeline.verify().ok) == (one_off(large, small), True)
