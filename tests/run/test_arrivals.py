"""New files count once, whatever their time and name."""

import bz2
import gzip
import json
import os
import random
import shutil

import pytest

from floodmark import Action, Busy, FloodmarkError, Pipeline
from floodmark.common.errors import Damaged, SettingsError
from floodmark.ledger.sqlite import SqliteLedger
from tests.support.landing import BOUND_BY_MODES, Landing, log, one_off

DAY = 86_400


def test_a_run_takes_only_the_new_files(landing):
    landing.put("1.log", log("a", "b"))
    landing.put("2.log", log("a"))
    assert landing.run().processed == ["1.log", "2.log"]
    idle = landing.run()
    assert (idle.files, idle.batches) == ([], [])
    landing.put("deep/3.log", log("a", day="2016-02-29"))
    third = landing.run()
    assert (third.processed, third.published) == (["deep/3.log"], ["interactions-2016-02.csv"])
    assert landing.counts() == one_off(log("a", "b", "a"), log("a", day="2016-02-29"))


def test_result_rows_are_in_byte_order_of_their_key_and_quoted(landing):
    landing.put("1.log", 'é,b,2015-02-01\n"x;y",b,2015-02-28\nZ,b,2015-02-02\n')
    landing.run()
    zeros = ";0" * 26
    expected = f'"x;y";b;0{zeros};1\nZ;b;0;1{zeros}\né;b;1;0{zeros}\n'
    assert (landing.output / "results/interactions-2015-02.csv").read_bytes() == expected.encode()


@pytest.mark.parametrize("offset", [-30 * DAY, 0, 30 * DAY], ids=["late", "equal", "future"])
@pytest.mark.slow
def test_a_new_file_counts_once_whatever_its_mtime(landing, offset):
    first = landing.put("first.log", log("a"), age=60)
    watermark = landing.run().watermark_ms
    os.utime(landing.put("second.log", log("b")), ns=(first.stat().st_mtime_ns + offset * 10**9,) * 2)
    result = landing.run()
    assert (result.processed, result.watermark_ms) == (["second.log"], watermark)
    assert landing.run().files == []
    assert landing.counts() == one_off(log("a", "b"))


@pytest.mark.parametrize(
    "name", [".x", "_SUCCESS", "a/.b/c", "_temporary/0/c", "x._COPYING_", "x.tmp", "x.PART", "x.crdownload"]
)
def test_hidden_and_half_copied_files_are_ignored_until_renamed(landing, name):
    file = landing.put(name, log("a"))
    assert landing.run().files == []
    file.rename(landing.input / "done.log")
    assert landing.run().processed == ["done.log"]


def test_include_and_exclude_choose_files(landing):
    for name in ("a.log", "b.txt", "old/c.log", "new/d.log"):
        landing.put(name, log(name))
    assert landing.run(include="*.log", exclude=["old/"]).processed == ["a.log", "new/d.log"]


@pytest.mark.slow
def test_a_young_file_waits_but_a_future_one_does_not(landing):
    landing.put("young.log", log("a"))
    landing.put("future.log", log("b"), age=-DAY)
    result = landing.run(settle="1h")
    assert (result.paths(Action.WAIT), result.processed) == (["young.log"], ["future.log"])
    assert landing.run().processed == ["young.log"]


def test_any_legal_name_works(landing):
    names = [
        "a,b",
        "[x]",
        "{y}*?",
        'it\'s "q"',
        "$(touch no)",
        "100%25",
        "#1",
        "-rf",
        "a\nb",
        "a\tb",
        "日誌",
        " s ",
    ]
    names += ["a:b", "a\\b", "x" * 255, os.fsdecode(b"latin\xe9")]
    for number, name in enumerate(names):
        landing.put(name, log(f"n{number}"))
    assert len(landing.run().processed) == len(names)
    assert landing.run().files == []
    assert landing.counts() == one_off(log(*(f"n{number}" for number in range(len(names)))))
    assert {found.state for found in landing.pipeline().why(*(landing.input / n for n in names))} == {
        "counted"
    }


def test_compressed_files_and_those_with_no_last_line_end_count(landing):
    landing.put("1.log", log("a").rstrip())
    landing.put("2.log.gz", gzip.compress(log("b").rstrip().encode()))
    landing.put("3.log.bz2", bz2.compress(log("c").encode()))
    landing.put("4.log", "")
    assert landing.run().exit_code == 0
    assert landing.counts() == one_off(log("a", "b", "c"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cut.gz", gzip.compress(log(*map(str, range(999))).encode())[:-30], "cannot be decompressed"),
        ("photo.jpg", random.Random(1).randbytes(5000), "bad"),
        ("notes.txt", "Dear all,\nthe logs will be late.\nSorry about that.\nBye\n", "bad"),
        ("days.csv", "a;b;17/01/2014\n", "`time_format`"),
        ("latin.csv", "é;ü;2014-01-17\n".encode("cp1252"), "Save the file as UTF-8"),
        ("logs.zip", b"PK", "unpack it"),
        ("turns-bad.log", log("z") * 4000 + "nonsense\n" * 5000, "5,000 of its 9,000 lines are bad"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_an_unsound_file_is_quarantined_and_the_others_commit(landing, name, content, cause):
    landing.put("good.log", log("a"))
    landing.put(name, content)
    result = landing.run()
    assert (result.exit_code, result.processed, result.paths(Action.QUARANTINE)) == (3, ["good.log"], [name])
    assert cause in landing.pipeline().status().quarantined[0].reason
    assert landing.counts() == one_off(log("a"))
    assert landing.run().exit_code == 0


def test_bad_lines_are_counted_by_reason_and_kept(landing):
    landing.put("1.log", log("a", "b", "c") + "x;y;2014-13-45\n")
    result = landing.run()
    assert (result.exit_code, result.counters) == (0, {"lines": {"counted": 3}, "bad lines": {"bad time": 1}})
    assert (landing.output / "batches/000001/rejected.tsv").read_text() == "1.log\tbad time\tx;y;2014-13-45\n"


def test_an_overwritten_file_is_held_and_named_once(landing):
    landing.put("1.log", log("a"))
    landing.run()
    landing.put("1.log", log("b", "c"))
    result = landing.run()
    assert (result.exit_code, result.paths(Action.HOLD)) == (3, ["1.log"])
    assert "floodmark redo 1.log" in result.files[0].reason
    assert (landing.run().exit_code, landing.counts()) == (0, one_off(log("a")))


@pytest.mark.parametrize("cap", [{"max_files": 2}, {"max_bytes": 2 * len(log("0"))}])
@pytest.mark.slow
def test_the_caps_cut_a_run_into_batches(landing, cap):
    for name in "01234":
        landing.put(name, log(name))
    assert landing.run(**cap).batches == [1, 2, 3]
    assert landing.counts() == one_off(log(*"01234"))


def test_a_dry_run_writes_nothing(landing):
    landing.put("1.log", log("a"))
    landing.put("2.gz", b"not gzip")
    result = landing.pipeline().run(dry_run=True)
    assert (result.processed, result.paths(Action.QUARANTINE), result.exit_code) == (["1.log"], ["2.gz"], 0)
    assert not landing.output.exists()


@pytest.mark.slow
def test_a_lost_ledger_is_rebuilt(landing):
    for name in "ab":
        landing.put(name, log(name))
        watermark = landing.run().watermark_ms
    for file in landing.output.glob("ledger.sqlite*"):
        file.unlink()
    result = landing.run()
    assert (result.files, result.watermark_ms) == ([], watermark)
    assert landing.pipeline().verify().ok


def test_the_ledger_of_a_deleted_output_is_not_believed(landing):
    ledger = landing.folder / "ledger.db"
    landing.put("1.log", log("a"))
    landing.run(ledger=ledger)
    shutil.rmtree(landing.output)
    assert landing.run(ledger=ledger).processed == ["1.log"]


@pytest.mark.slow
def test_a_gap_in_the_batches_is_an_error(landing):
    for name in "abc":
        landing.put(name, log(name))
        landing.run()
    shutil.rmtree(landing.output / "batches/000002")
    with pytest.raises(Damaged, match="000002 is missing"):
        landing.run()


def test_a_newer_format_is_refused(landing):
    landing.put("1.log", log("a"))
    landing.run()
    manifest = landing.output / "batches/000001/manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(SettingsError, match="Upgrade"):
        landing.run()


def test_an_idle_run_opens_no_input_and_scans_no_ledger(landing, monkeypatch):
    landing.put("1.log", log("a"))
    landing.run()
    monkeypatch.setattr(SqliteLedger, "scan", lambda *_: pytest.fail("scanned"))
    monkeypatch.setattr("floodmark.sources.reader.content_blocks", lambda *_: pytest.fail("read"))
    assert landing.run().files == []


def test_a_run_that_overlaps_is_refused(landing):
    landing.put("1.log", log("a"))
    refusals = []

    def overlap(fraction, note):
        with pytest.raises(Busy) as caught:
            landing.run()
        refusals.append(caught.value.exit_code)

    landing.pipeline().run(progress=overlap)
    assert set(refusals) == {75}


def test_a_missing_input_is_an_error_that_status_shows(landing):
    landing.input.rmdir()
    with pytest.raises(FloodmarkError, match=str(landing.input)):
        landing.run()
    assert landing.pipeline().status().last_run.exit_code == 1


def test_a_moved_output_folder_carries_on(landing):
    landing.put("1.log", log("a"))
    landing.run()
    moved = landing.output.rename(landing.folder / "moved")
    assert Pipeline("interactions", landing.input, moved).run().files == []


@pytest.mark.slow
def test_shuffled_pieces_give_the_bytes_of_a_single_run(tmp_path):
    chance = random.Random(3)
    days = [
        f"{year}-{month:02d}-{day:02d}" for year in (1999, 2000) for month in (2, 12) for day in (1, 9, 28)
    ]
    pieces = [
        "".join(log(f"p{chance.randrange(30)}", day=chance.choice(days)) for _ in range(200))
        for _ in range(8)
    ]
    whole, bits = Landing(tmp_path / "whole"), Landing(tmp_path / "bits")
    whole.put("all", "".join(pieces))
    whole.run()
    for number, piece in enumerate(pieces):
        bits.put(f"{number}", piece, age=chance.randrange(DAY))
        if number % 2:
            bits.run()
    assert bits.counts() == one_off(*pieces)
    for file in (whole.output / "results").iterdir():
        assert (bits.output / "results" / file.name).read_bytes() == file.read_bytes()


@pytest.mark.slow
def test_a_file_that_may_not_be_read_is_quarantined_until_it_may(landing):
    landing.put("open.log", log("a"))
    secret = landing.put("secret.log", log("b"))
    secret.chmod(0)
    done = landing.command("run", *landing.flags, through=BOUND_BY_MODES)
    assert done.returncode == 3
    assert "secret.log: permission denied" in done.stderr
    assert landing.counts() == one_off(log("a"))

    secret.chmod(0o644)
    assert landing.command("run", *landing.flags, through=BOUND_BY_MODES).returncode == 0
    assert landing.counts() == one_off(log("a", "b"))


@pytest.mark.parametrize(
    ("text", "contacts"),
    [
        ("a;hub;{0}\nb;hub;{0}\nsrc,dst,time\nc,hub,{0}\nd,hub,{0}\ne,hub,{0}\n", "abcde"),
        ("from,to,time\na,hub,{0}\nb,hub,{0}\nto,from,time\nhub,c,{0}\nhub,d,{0}\n", "abcd"),
    ],
)
def test_logs_joined_into_one_file_each_keep_their_own_layout(landing, text, contacts):
    landing.put("joined.log", text.format("2014-01-17"))
    landing.run()
    assert landing.counts() == one_off(log(*contacts))
