import json

import pytest

from floodmark import FloodmarkError, load
from floodmark.run import failures
from tests.support.landing import log
from tests.support.samples import unpack


def test_batches_and_failed_runs_are_listed_in_order(landing, in_process):
    calls = landing.pipeline()
    landing.put("a", log("a"))
    landing.put("b", log("b"))
    landing.put("junk.gz", "junk")
    calls.run()
    landing.input.rename(landing.folder / "away")
    with pytest.raises(FloodmarkError):
        calls.run()
    (landing.folder / "away").rename(landing.input)
    calls.run()
    landing.append("a", log("more"))
    calls.run()
    calls.forget("b")
    calls.prune(fold=True)

    first, failed, growth, forgetting = calls.history()
    assert (first.batch, first.files, first.bytes, first.other_files) == (1, 2, len(log("a", "b")), 1)
    assert [each.path for each in first.quarantined] == ["junk.gz"]
    assert first.duration_ms is not None
    assert (failed.batch, failed.exit_code) == (None, 1)
    assert "does not exist" in failed.error
    assert (growth.files, growth.bytes, growth.withdrew) == (1, len(log("more")), False)
    assert (forgetting.files, forgetting.withdrew) == (0, True)
    assert calls.history(2) == [growth, forgetting]
    assert calls.history(failed=True) == [failed]

    text = landing.command("history", *landing.flags).stdout
    assert "batch 1: counted 2 files, 52 bytes; noted 1 other file\n    quarantined junk.gz" in text
    lines = landing.command("history", *landing.flags, "--json").stdout.splitlines()
    assert [json.loads(line)["batch"] for line in lines] == [1, None, 2, 3]


def test_history_and_status_give_the_whole_cause_as_text(landing):
    landing.put("a", "one\n")
    mapper = r"printf 'first\n\033[2Jsecond\nlast\n' >&2; exit 1"
    flags = ["--mapper", mapper, "--input", "in", "--output", "out"]
    assert landing.command("run", *flags).returncode == 1
    for command in ("history", "status"):
        text = landing.command(command, *flags, status=0).stdout
        assert "  \\x1b[2Jsecond\n" in text
        assert "  last\n" in text


def test_a_failure_of_the_ledger_is_on_record_too(landing):
    landing.run()
    (landing.output / "ledger.sqlite").write_text("damaged" * 100)
    assert landing.command("run", *landing.flags).returncode == 1
    landing.command("verify", "--repair", *landing.flags, status=0)
    assert "is damaged" in landing.command("history", *landing.flags).stdout


def test_only_the_newest_failures_are_kept(landing, monkeypatch):
    monkeypatch.setattr(failures, "MOST_KEPT", 3)
    calls = landing.pipeline()
    for number in range(5):
        failures.FailureLog(calls._context).add(failures.FailedRun(number, 0, 1, f"cause {number}"))
    assert [each.error for each in calls.history()] == ["cause 2", "cause 3", "cause 4"]


def test_a_new_pipeline_has_no_history_and_gets_no_folder(landing):
    assert "no batch or failed run" in landing.command("history", *landing.flags, status=0).stdout
    assert not landing.output.exists()
    assert "--limit" in landing.command("history", "--limit", "0", *landing.flags, status=2).stderr


@pytest.mark.parametrize("version", [1, 2])
def test_the_outputs_of_earlier_releases_have_a_history_and_counted_files(tmp_path, version):
    unpack("format", version, tmp_path)
    calls = load(tmp_path / "floodmark.toml")["calls"]
    first, *_ = entries = calls.history(1000)
    assert [each.batch for each in entries] == list(range(1, calls.status().batches + 1))
    assert first.duration_ms is None
    assert any(each.files and each.bytes for each in entries)
    calls.run()
    counted = {file.path for file in calls.files("counted")}
    assert "kept" in counted
    assert not counted & {"held", "adopted", "forgotten"}
