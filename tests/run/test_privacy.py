"""What floodmark makes of an input is no more readable than that input."""

import grp
import io
import os
import sqlite3
import stat
import time
import zipfile
from contextlib import closing

import pytest

from floodmark import Pipeline
from floodmark.common.errors import JobFailed, LedgerError
from floodmark.run.batch.builder import Builder
from floodmark.storage.access import EVERYONE, OWNER, Readers
from floodmark.storage.hdfs import HdfsStorage
from floodmark.storage.local import LocalStorage
from tests.support.cluster import WEBHDFS
from tests.support.landing import log, one_off


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def other_group():
    """A group that this user may give a file, apart from its own."""
    usable = [each.gr_gid for each in grp.getgrall()] if os.geteuid() == 0 else os.getgroups()
    return next((gid for gid in usable if gid != os.getegid()), None) or pytest.skip("needs a second group")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(
    ("files", "folder", "expected"),
    [
        ([0o644, 0o644], 0o755, 0o755),
        ([0o644, 0o640], 0o755, 0o750),
        ([0o640, 0o600], 0o755, 0o700),
        ([0o644, 0o644], 0o750, 0o750),
        ([0o640, 0o640], 0o744, 0o700),
    ],
)
def test_a_new_output_is_as_closed_as_its_most_closed_input(landing, files, folder, expected):
    for number, bits in enumerate(files):
        landing.put(f"day/{number}.log", log(f"a{number}")).chmod(bits)
    (landing.input / "day").chmod(folder)
    landing.run(max_files=1)
    assert mode(landing.output) == expected
    assert landing.counts() == one_off(log("a0", "a1"))


def test_the_inputs_group_keeps_its_right_and_the_users_own_group_gains_none(landing, other_group):
    os.umask(0o002)
    os.chown(file := landing.put("a", log("a")), -1, other_group)
    file.chmod(0o640)
    for text in (log("b"), log("c")):
        landing.run(export="calls.csv")
        landing.append("a", text)
    for made, expected in ((landing.output, 0o750), (landing.folder / "calls.csv", 0o640)):
        assert (mode(made), made.stat().st_gid) == (expected, other_group)


def test_a_group_that_cannot_be_given_leaves_the_output_to_its_owner(landing, other_group, monkeypatch):
    def refuse(*_):
        raise PermissionError

    os.chown(file := landing.put("a", log("a")), -1, other_group)
    file.chmod(0o640)
    monkeypatch.setattr(os, "chown", refuse)
    landing.run()
    assert mode(landing.output) == 0o700


def test_two_groups_have_no_reader_in_common():
    assert Readers(group="adm") & Readers(group="staff") == OWNER
    assert Readers(group="adm") & EVERYONE == EVERYONE & Readers(group="adm") == Readers(group="adm")


def test_the_group_bits_of_a_file_with_an_acl_are_not_its_groups(landing, monkeypatch):
    (file := landing.put("a", log("a"))).chmod(0o640)
    attributes = {str(file): ["system.posix_acl_access"]}
    monkeypatch.setattr(os, "listxattr", lambda path, **_: attributes.get(path, []), raising=False)
    landing.run()
    assert mode(landing.output) == 0o700


def test_a_closed_folder_above_the_input_or_behind_a_link_counts_unless_it_holds_the_output(landing):
    landing.put("home/logs/a", log("a"))
    (landing.input / "home").chmod(0o700)
    (landing.folder / "links").mkdir()
    (landing.folder / "links/a").symlink_to(landing.input / "home/logs/a")
    for source, output, expected in [
        ("in/home/logs", "above", 0o700),
        ("links", "linked", 0o700),
        ("in/home/logs", "in/home/out", 0o755),
    ]:
        Pipeline("interactions", source, output, base=landing.folder).run()
        assert mode(landing.folder / output) == expected


def test_a_closed_zip_closes_the_output_and_that_closes_the_next_in_a_chain(landing):
    with zipfile.ZipFile(stored := io.BytesIO(), "w") as archive:
        archive.writestr("a", log("a"))
    landing.put("logs.zip", stored.getvalue()).chmod(0o600)
    landing.run(job={"mapper": "cat"})
    Pipeline("interactions", "out/results", "next", base=landing.folder).run()
    assert mode(landing.output) == mode(landing.folder / "next") == 0o700


def test_an_output_that_began_empty_is_closed_before_its_first_job_runs(landing):
    landing.run(job={"mapper": "false"}, ledger="ledger.db")
    landing.put("a", log("a")).chmod(0o600)
    with pytest.raises(JobFailed):
        landing.run(job={"mapper": "false"}, ledger="ledger.db")
    assert (mode(landing.output), mode(landing.folder / "ledger.db")) == (0o700, 0o600)


def test_a_folder_that_holds_other_things_stays_open_and_floodmarks_own_are_closed(landing):
    landing.output.mkdir()
    (landing.output / "notes").write_text("mine")
    landing.put("a", log("a")).chmod(0o600)
    landing.run()
    assert mode(landing.output) == 0o755
    is_open = [each.name for each in landing.output.iterdir() if mode(each) & 0o077 and each.stat().st_size]
    assert is_open == ["notes"]
    assert landing.pipeline().verify().ok


def test_the_record_of_failed_runs_is_closed_in_a_folder_that_stays_open(landing):
    landing.output.mkdir()
    (landing.output / "notes").write_text("mine")
    landing.put("a", log("a")).chmod(0o600)
    landing.run()
    # A ledger below a file cannot be made, so the failure is recorded in the output.
    with pytest.raises(LedgerError):
        landing.run(ledger="out/notes/ledger.db")
    assert mode(landing.output / "failures.json") == 0o600


def test_new_exports_reports_and_ledgers_are_as_closed_as_the_output(landing):
    landing.put("a", log("a")).chmod(0o640)
    calls = landing.pipeline(ledger="ledger.db", export=["calls.csv", "sqlite:///calls.db"])
    calls.run()
    calls.write_report(landing.folder / "report.html")
    (landing.folder / "ledger.db").unlink()
    calls.run()
    names = ["calls.csv", "calls.db", "report.html", "ledger.db"]
    assert {name: mode(landing.folder / name) for name in names} == dict.fromkeys(names, 0o640)


def test_what_its_owner_opens_stays_open(landing):
    landing.put("a", log("a")).chmod(0o600)
    landing.run(export="calls.csv")
    (landing.folder / "calls.csv").chmod(0o644)
    landing.put("b", log("b")).chmod(0o600)
    landing.run(export="calls.csv")
    assert mode(landing.folder / "calls.csv") == 0o644
    landing.output.chmod(0o755)
    landing.put("c", log("c")).chmod(0o600)
    landing.run(export="new.csv")
    assert (mode(landing.output), mode(landing.folder / "new.csv")) == (0o755, 0o644)


@pytest.mark.parametrize("grows", [False, True])
def test_a_closed_file_that_comes_later_closes_the_output_once_and_says_so(landing, grows):
    settings = {"export": "calls.csv", "after_commit": "true"}
    landing.put("a.log", log("a"))
    landing.run(**settings)
    assert mode(landing.output) == 0o755
    if grows:
        landing.append("a.log", log("b"))
    else:
        landing.put("b.log", log("b"))
    (landing.input / ("a.log" if grows else "b.log")).chmod(0o640)
    (warning,) = landing.run(**settings).warnings
    assert "now closed" in warning
    assert mode(landing.output) == 0o750
    assert landing.counts() == one_off(log("a", "b"))

    landing.output.chmod(0o755)
    landing.put("c.log", log("c")).chmod(0o640)
    assert not landing.run(**settings).warnings
    assert mode(landing.output) == 0o755
    landing.put("d.log", log("d")).chmod(0o600)
    assert landing.run(**settings).warnings
    assert mode(landing.output) == 0o700


def test_a_closed_file_that_is_not_counted_leaves_the_output_open(landing):
    landing.put("a", log("a"))
    landing.run()
    landing.put("broken.gz", b"\x1f\x8b\x08").chmod(0o600)
    landing.put("b", log("b"))
    assert not landing.run().warnings
    assert mode(landing.output) == 0o755


@pytest.mark.slow
def test_exports_and_reports_follow_an_output_that_is_closed_later_until_their_owner_opens_them(landing):
    calls = landing.pipeline(ledger="ledger.db", export=["calls.csv", "sqlite:///calls.db", "delta:lake"])
    made = [landing.folder / name for name in ("calls.csv", "calls.db", "report.html", "lake", "ledger.db")]

    def others_may_read_after(name, bits):
        landing.put(name, log(name)).chmod(bits)
        calls.run()
        calls.write_report(landing.folder / "report.html")
        return [bool(mode(each) & stat.S_IROTH) for each in made]

    assert all(others_may_read_after("a", 0o644))
    assert not any(others_may_read_after("b", 0o600))
    for each in made:
        each.chmod(0o755)
    assert all(others_may_read_after("c", 0o600))


def test_a_run_says_that_it_has_closed_the_output_even_if_the_job_then_refuses_the_file(landing):
    settings = {"job": {"mapper": "sed /bad/q1"}, "on_error": "isolate"}
    landing.put("a", "good\n")
    landing.run(**settings)
    landing.put("b", "bad\n").chmod(0o600)
    landing.put("c", "fine\n")
    (warning,) = landing.run(**settings).warnings
    assert "now closed" in warning
    assert mode(landing.output) == 0o700


@pytest.mark.slow
def test_a_report_that_is_written_while_the_closing_batch_runs_is_closed_the_next_time(landing, monkeypatch):
    calls, page, merge = landing.pipeline(), landing.folder / "report.html", Builder._merge

    def report_and_merge(*arguments):
        time.sleep(0.02)  # A file's times come from a coarser clock.
        landing.pipeline().write_report(page)
        return merge(*arguments)

    landing.put("a", log("a"))
    calls.run()
    calls.write_report(page)
    landing.put("b", log("b")).chmod(0o600)
    monkeypatch.setattr(Builder, "_merge", report_and_merge)
    calls.run()
    calls.write_report(page)
    assert mode(page) == 0o600


@pytest.mark.slow
def test_a_database_that_others_write_too_is_closed_before_it_gets_the_closed_rows(landing):
    file = landing.folder / "calls.db"
    landing.put("a", log("a"))
    landing.run(export="sqlite:///calls.db")
    landing.put("b", log("b")).chmod(0o600)
    landing.run()
    time.sleep(0.02)  # A file's times come from a coarser clock.
    with closing(sqlite3.connect(file)) as other:
        other.execute("CREATE TABLE mine (n)")
    landing.run(export="sqlite:///calls.db")
    assert mode(file) == 0o600


def test_bad_lines_and_totals_stay_closed_when_the_owner_opens_the_results(landing):
    for name in "ab":
        landing.put(name, log(name) + "secret\n" + log("z" + name)).chmod(0o600)
        landing.run()
        landing.pipeline().prune()
    landing.output.chmod(0o755)
    is_open = [each.name for each in landing.output.iterdir() if mode(each) & 0o077 and each.stat().st_size]
    assert is_open == ["results"]


def test_a_ledger_that_other_pipelines_use_keeps_its_mode(landing):
    file = landing.put("a", log("a"))
    landing.run(ledger="ledger.db")
    file.chmod(0o600)
    Pipeline("interactions", "in", "second", ledger="ledger.db", base=landing.folder).run()
    assert (mode(landing.folder / "second"), mode(landing.folder / "ledger.db")) == (0o700, 0o644)


def test_what_takes_credentials_to_read_in_s3_is_closed(landing, bucket):
    bucket.put_object(Key="in/a", Body=log("a").encode())
    Pipeline("interactions", f"s3://{bucket.name}/in", landing.output).run()
    assert mode(landing.output) == 0o700


@pytest.mark.cluster
def test_a_closed_input_in_hdfs_closes_the_output_and_the_export_there(hdfs_folder):
    top = HdfsStorage(f"hdfs://{hdfs_folder}", [WEBHDFS])
    for name in ("in/day/a", "in/day/b"):
        top.write(name, [log(name[-1]).encode()])
    assert top.readers(["in/day/a", "in/day/b", "in/day/a/member", "in/none"]) == top.readers([])
    top.restrict("in/day/b", OWNER)
    export = top.uri("calls.csv")
    Pipeline("interactions", top.uri("in"), top.uri("out"), webhdfs=WEBHDFS, export=export).run()
    assert top.readers(["out"]) == top.readers(["calls.csv"]) == OWNER


@pytest.mark.parametrize(("bits", "expected"), [(0o644, 0o755), (0o640, 0o750), (0o600, 0o700)])
def test_kept_input_is_as_closed_as_its_files_in_an_output_that_is_open(landing, bits, expected):
    landing.put("a", log("a"))
    landing.run(keep="90d")
    landing.put("b", log("b")).chmod(bits)
    landing.run(keep="90d")
    landing.output.chmod(0o755)
    assert mode(landing.output / "batches/kept") == expected


def test_kept_input_stays_closed_when_its_owner_opens_the_output(landing, monkeypatch):
    for name in "ab":
        landing.put(name, log(name)).chmod(0o600)
    landing.run(keep="90d")
    landing.output.chmod(0o755)
    move, folders = LocalStorage.move, []

    def noting_move(self, source, target):
        if target.startswith("batches/kept/"):
            folders.append(mode((landing.output / source).parent))
        return move(self, source, target)

    monkeypatch.setattr(LocalStorage, "move", noting_move)
    landing.pipeline(keep="90d").forget("a")
    assert {*folders} == {mode(landing.output / "batches/kept")} == {0o700}
