"""A log grows, is copied, rotates and expires, and each of its lines counts once or is reported."""

import gzip
import os
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from floodmark import Action, FloodmarkError, SettingsError
from floodmark.sources import reader
from floodmark.sources.compression import StoredContent
from floodmark.storage.local import LocalStorage
from tests.support.landing import log

A, B, C, D = (log(*(f"{name}{number}" for number in range(60))) for name in "abcd")
JOBS = {
    "interactions": "interactions",
    "cat": {"mapper": "cat"},
    "merge": {"mapper": "cat", "merge": "cat"},
}


class Life:
    """`app.log` holds A, and has been counted."""

    def __init__(self, site, job):
        self.site, self.job = site, job
        self.put, self.append, self.move, self.remove = site.put, site.append, site.move, site.remove

    def pipeline(self, **settings):
        return self.site.pipeline(self.job, **settings)

    def run(self, **settings):
        return self.pipeline(**settings).run()

    def truncate_and_write(self, name, text):
        self.site.truncate(name)
        self.append(name, text)

    def gzip(self, name, text):
        self.put(f"{name}.gz", gzip.compress(text.encode()))
        self.remove(name)

    def held(self):
        return [each.path for each in self.pipeline().status().held]

    def has(self, *texts, **settings):
        """The results are these lines, everything agrees, and a further run finds nothing to do."""
        expected = Counter(line.partition(";")[0] for text in texts for line in text.splitlines())
        if self.job == "interactions":
            assert Counter(pair[0] for pair in self.site.counts().elements()) == expected
        else:
            assert Counter(line.partition(";")[0] for line in self.site.lines()) == expected
        assert self.run(**settings).batches == []
        assert self.pipeline(**settings).verify().ok


@pytest.fixture(params=JOBS)
def fresh(request, landing):
    return Life(landing, JOBS[request.param])


@pytest.fixture
def life(fresh):
    fresh.put("app.log", A, age=100)
    fresh.run()
    return fresh


def test_growth_is_counted_alone_and_withdraws_nothing(life):
    life.append("app.log", C)
    result = life.run()
    assert result.paths(Action.GROW) == ["app.log"]
    assert not list(life.site.output.glob("batches/*/withdrawn"))
    life.has(A, C)
    assert life.pipeline().verify(deep=True).ok


def test_a_hold_follows_the_file_into_an_archive(life):
    life.put("app.log", B)
    assert life.run().exit_code == 3
    life.gzip("app.log", B)
    assert life.run().exit_code == 0
    assert life.held() == ["app.log.gz"]
    life.has(A)
    life.pipeline().redo("app.log.gz")
    life.has(B)


def test_a_held_file_that_vanishes_stays_listed_as_lost_until_it_is_dismissed(life):
    life.put("app.log", B)
    life.run()
    life.remove("app.log")
    life.run()
    status = life.pipeline().status()
    assert (status.exit_code(), "lost" in status.held[0].reason) == (3, True)
    life.pipeline().dismiss("app.log")
    assert life.pipeline().status().exit_code() == 0
    life.has(A)


def test_a_held_log_that_keeps_growing_fails_only_one_run(life):
    life.put("app.log", B)
    assert life.run().exit_code == 3
    life.append("app.log", C)
    assert (life.run().exit_code, life.held()) == (0, ["app.log"])
    life.pipeline().dismiss("app.log")
    life.append("app.log", D)
    life.run()
    life.has(A, D)


@pytest.mark.parametrize("name", ["app.log", "app.log.1", "elsewhere/app.log.1"])
def test_a_folder_that_looks_empty_for_a_run_loses_nothing(life, name):
    life.remove("app.log")
    life.run()
    life.put(name, A + C)
    life.run()
    life.has(A, C)


def test_a_run_between_copy_and_truncate(life):
    life.append("app.log", C)
    life.put("app.log.1", A + C)
    life.run()
    life.truncate_and_write("app.log", B)
    assert life.run().exit_code == 0
    life.has(A, C, B)


@pytest.mark.parametrize("copy", [".hidden", "copy"])
def test_a_copy_that_is_older_than_the_last_run(life, copy):
    life.put(copy, A)
    life.append("app.log", C)
    life.run()
    life.move(copy, "app.log.1")
    life.truncate_and_write("app.log", B)
    assert life.run().exit_code == 0
    assert life.pipeline().status().duplicates == []
    life.has(A, C, B)


def test_a_copy_that_is_cut_short_adds_nothing(life):
    life.put("app.log.1", A[:1000])
    life.run()
    life.has(A)
    life.append("app.log.1", A[1000:] + C)
    life.site.truncate("app.log")
    life.run()
    life.has(A, C)


def test_a_shorter_file_with_a_related_name_that_differs_near_its_end_is_held(life):
    text = A[: A.index("a57")] + log("x")
    life.put("app.log.1", text)
    assert life.run().paths(Action.HOLD) == ["app.log.1"]
    life.pipeline().redo("app.log.1", keep_old=True)
    life.has(A, text)


def test_a_copy_that_has_got_to_the_middle_of_the_first_line_adds_nothing(life):
    life.put("app.log.1", A[:18])
    life.run()
    life.append("app.log.1", A[18:])
    life.run()
    life.has(A)


def test_an_archive_is_redone_for_a_job_that_takes_no_ranges(landing):
    life = Life(landing, {"mapper": "cat", "split": False})
    life.put("app.log.gz", gzip.compress(A.encode()))
    life.run()
    life.pipeline().redo(everything=True)
    life.has(A)


def test_a_log_grows_after_its_batch_mate_has_expired(fresh):
    fresh.put("app.log", A)
    fresh.put("old.log", D)
    fresh.run()
    fresh.remove("old.log")
    fresh.append("app.log", C)
    assert fresh.run().exit_code == 0
    fresh.has(A, C, D)


def test_half_a_line_that_is_finished_counts_once(fresh):
    fresh.put("app.log", A + C[:16])
    fresh.put("old.log", D)
    fresh.run()
    fresh.append("app.log", C[16:])
    assert fresh.run().warnings == []
    fresh.has(A, C, D)


def test_half_a_line_whose_group_cannot_be_redone_is_reported(landing):
    life = Life(landing, JOBS["cat"])
    life.put("app.log", "a\nha")
    life.put("old.log", "z\n")
    life.run()
    life.remove("old.log")
    life.append("app.log", "lf\nb\n")
    result = life.run()
    assert (result.exit_code, landing.lines()) == (0, ["a", "b", "ha", "z"])
    assert "one line is not counted" in result.warnings[0]
    assert (landing.output / "batches/000002/rejected.tsv").read_text().endswith("\thalf\n")


@pytest.mark.parametrize(("first", "rest"), [("a", "\nb\n"), ("a\r", "\nb\r\n"), ("a", "\r\nb\r\n")])
def test_a_line_break_that_comes_late_makes_no_line_of_its_own(landing, first, rest):
    life = Life(landing, JOBS["cat"])
    life.put("app.log", first)
    life.run()
    life.append("app.log", rest)
    assert life.run().published == ["part-000002-00000"]
    assert landing.lines() == ["a", "b"]


def test_an_unfinished_line_waits_until_it_is_finished_or_the_file_is_quiet(life, monkeypatch):
    life.append("app.log", C + D[:-1])
    assert life.run().paths(Action.WAIT) == ["app.log"]
    life.has(A, C, D[: D.index("d59")])
    monkeypatch.setattr("floodmark.plan.counting.QUIET_MS", 0)
    assert life.run().processed == ["app.log"]
    life.has(A, C, D)


def test_an_unfinished_line_that_is_rotated_is_reported_and_counts_if_it_is_finished_after_all(life):
    life.append("app.log", C[:16])
    life.run()
    life.move("app.log", "app.log.1")
    assert "unfinished when its file was rotated" in life.run().warnings[0]
    life.has(A)
    life.append("app.log.1", C[16:])
    life.run()
    life.has(A, C)


@pytest.mark.parametrize("copies", [1, 4000], ids=["small", "large"])
def test_an_adopted_log_counts_from_where_it_was_adopted(fresh, copies):
    fresh.put("app.log", log("old") * 10 * copies, age=3600)
    fresh.pipeline().adopt("2100-01-01")
    fresh.append("app.log", C)
    fresh.move("app.log", "app.log.1")
    assert fresh.run().exit_code == 0
    fresh.has(C)


def test_an_adopted_empty_file_that_becomes_a_copy_adds_nothing(fresh):
    fresh.put("app.log", "", age=100)
    fresh.put("app.log.1", "", age=100)
    assert fresh.pipeline().adopt("2100-01-01").paths(Action.ADOPT) == ["app.log", "app.log.1"]
    fresh.append("app.log", A)
    fresh.append("app.log.1", A)
    fresh.run()
    fresh.has(A)


@pytest.mark.parametrize("text", [A, log("short")], ids=["long", "short"])
def test_a_hard_link_adds_nothing(fresh, text):
    fresh.put("app.log", text)
    fresh.run()
    os.link(fresh.site.input / "app.log", fresh.site.input / "link")
    fresh.run()
    fresh.append("link", C)
    fresh.run()
    fresh.has(text, C)


def test_the_growth_of_adopted_hard_links_counts_once(fresh):
    os.link(fresh.put("app.log", A, age=100), fresh.site.input / "link")
    fresh.pipeline().adopt("2100-01-01")
    fresh.append("app.log", C)
    fresh.run()
    fresh.has(C)


def test_a_duplicate_that_is_counted_is_listed_until_it_is_dismissed(life):
    life.put("resent.log", A)
    assert life.run(on_duplicate="count").warnings == [
        "resent.log has the same content as app.log; both count"
    ]
    status = life.pipeline().status()
    assert ([each.path for each in status.duplicates], status.exit_code()) == (["resent.log"], 0)
    assert life.pipeline().dismiss("resent.log").published == []
    assert life.pipeline().status().duplicates == []
    life.has(A, A)


def test_a_skipped_duplicate_counts_only_what_lies_beyond(life):
    life.put("resent.log", A + C)
    assert life.run(on_duplicate="skip").exit_code == 0
    life.has(A, C, on_duplicate="skip")


@pytest.mark.parametrize(
    ("resolve", "counted"),
    [
        (lambda life: life.pipeline().redo("resent.log", keep_old=True), [A, A, C]),
        (lambda life: life.pipeline().redo("resent.log"), [A, C]),
        (lambda life: life.pipeline().dismiss("resent.log"), [A]),
        (lambda life: life.run(on_duplicate="skip"), [A, C]),
    ],
    ids=["keep old", "redo", "dismiss", "setting"],
)
def test_a_held_duplicate_waits_for_a_choice(life, resolve, counted):
    life.put("resent.log", A + C)
    assert life.run(on_duplicate="hold").paths(Action.HOLD) == ["resent.log"]
    life.has(A, on_duplicate="hold")
    resolve(life)
    assert life.held() == []
    life.has(*counted)


def test_dismiss_refuses_a_file_that_needs_no_attention(life):
    with pytest.raises(SettingsError, match="None of these files"):
        life.pipeline().dismiss("app.log")


@pytest.mark.slow
def test_a_spool_of_equal_lines_counts_each(fresh):
    for number, name in enumerate(["mon", "tue", "wed", "thu", "fri"]):
        fresh.put(name, log("a"), age=100 - number)
        fresh.run()
        fresh.remove(name)
        if number % 2:
            fresh.run()
    fresh.run()
    fresh.has(*[log("a")] * 5)


def test_a_short_file_that_grew_and_got_an_unrelated_name_is_known_by_its_id(fresh):
    fresh.put("first", log("a"), age=100)
    fresh.run()
    fresh.append("first", log("b"))
    fresh.move("first", "second")
    assert fresh.run().exit_code == 0
    fresh.has(log("a", "b"))


def test_a_log_that_was_rotated_out_between_two_runs_is_reported(life):
    life.put("app.log.1", B)
    life.put("app.log", C)
    (held,) = [each for each in life.run().files if each.action is Action.HOLD]
    assert "may have come and gone" in held.reason
    life.pipeline().redo(held.path, keep_old=True)
    life.has(A, B, C)


@pytest.mark.parametrize("ledger", ["kept", "lost"])
def test_batches_restored_from_an_old_backup_count_each_line_once(life, ledger):
    output = life.site.output
    backup = shutil.copytree(output / "batches", life.site.folder / "backup")
    for name, text in (("b", B), ("c", C)):
        life.put(name, text)
        life.run()
    shutil.rmtree(output / "batches")
    shutil.copytree(backup, output / "batches")
    if ledger == "lost":
        life.site.lose_ledger()
    warnings = " ".join(life.run().warnings)
    assert "restore from a backup" in warnings
    if life.job == JOBS["cat"]:
        assert "results/part-000002-00000 " in warnings
        assert "results/part-000003-00000 " in warnings
        assert len(list(output.glob("batches/000002/withdrawn/part-*"))) == 2
    life.has(A, B, C)


def test_drop_missing_does_not_get_round_a_hold_on_another_file(landing):
    life = Life(landing, JOBS["cat"])
    life.put("app.log", A)
    life.put("other.log", D)
    life.run()
    life.put("app.log", B)
    life.run()
    with pytest.raises(FloodmarkError, match=r"app\.log was overwritten"):
        life.pipeline().forget("other.log")
    life.pipeline().forget("other.log", drop_missing=True)
    assert life.held() == ["app.log"]
    life.has()


def test_verify_repairs_a_corrupt_ledger_file(life):
    (life.site.output / "ledger.sqlite").write_bytes(b"not a database" * 100)
    verification = life.pipeline().verify(repair=True)
    assert (verification.ok, verification.repaired) == (True, ["ledger"])
    life.has(A)


@pytest.mark.parametrize("damage", ["DELETE FROM entries", "UPDATE entries SET value = x'7b'"])
def test_a_ledger_whose_entries_are_lost_or_garbled_is_not_believed(life, damage):
    with closing(sqlite3.connect(life.site.output / "ledger.sqlite")) as db, db:
        db.execute(damage)
    life.append("app.log", C)
    life.run()
    life.has(A, C)


@pytest.mark.slow
def test_a_large_log_is_read_only_at_its_ends_and_a_deep_verify_compares_the_rest(fresh, monkeypatch):
    monkeypatch.setattr(reader, "SHORTCUT_BYTES", 1 << 20)
    file = fresh.put("app.log", A * 1500)
    fresh.run()
    with file.open("r+b") as stream:
        stream.seek(len(A) * 700)
        stream.write(b"x")
    fresh.append("app.log", C)
    sizes, real = [], StoredContent.blocks
    monkeypatch.setattr(StoredContent, "blocks", lambda *a: (sizes.append(len(b)) or b for b in real(*a)))
    assert fresh.run().processed == ["app.log"]
    assert 0 < sum(sizes) < 500_000
    fresh.has(A * 1500, C)
    assert [each.subject for each in fresh.pipeline().verify(deep=True).findings if not each.ok] == [
        "app.log"
    ]


def test_growth_asks_the_ledger_and_reads_no_other_manifest(life, monkeypatch):
    life.put("other.log", B)
    life.run()
    life.append("app.log", C)
    opened, real = [], LocalStorage.open
    monkeypatch.setattr(
        LocalStorage, "open", lambda self, path, *a: opened.append(path) or real(self, path, *a)
    )
    life.run()
    # The commit makes sure that its own number is free.
    assert [path for path in opened if "manifest" in path or "other" in path] == [
        "batches/000002/manifest.json",
        "batches/000003/manifest.json",
    ]
