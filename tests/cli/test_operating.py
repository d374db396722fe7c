import json
import re
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from floodmark.log.records import LastRun
from tests.support.landing import log, one_off, without_ids
from tests.support.manual import shell


@pytest.fixture
def calls(landing):
    """One file counted, under a settings file."""
    landing.command("init", "calls", "--input", "in", "--output", "out")
    landing.put("a", log("a"))
    landing.command("run")
    return landing


def test_the_check_tells_failing_runs_from_files_that_need_attention(calls):
    assert calls.command("status", "--check", "--max-age", "2h").returncode == 0
    calls.put("junk.gz", "junk")
    calls.command("run")
    assert calls.command("status", "--check").returncode == 3
    assert calls.command("status").returncode == 0
    calls.command("forget", "junk.gz")
    assert calls.command("status", "--check").returncode == 0

    calls.put("b", log("b"))
    assert calls.command("run", "--option", "undirected=true").returncode == 2
    checked = calls.command("status", "--check")
    assert checked.returncode == 1
    assert "the last run failed" in checked.stdout


def test_the_check_fails_when_no_run_has_succeeded_lately(calls):
    three_hours_ago = int((time.time() - 3 * 3600) * 1000)
    calls.pipeline()._context.ledger.note_run(LastRun(three_hours_ago, 0, three_hours_ago))
    assert calls.command("status", "--check", "--max-age", "4h").returncode == 0
    assert calls.command("status", "--check", "--max-age", "2h").returncode == 1
    calls.command("run")
    assert calls.command("status", "--check", "--max-age", "2h").returncode == 0


def test_prometheus_reads_the_metrics_whatever_the_pipeline_is_called(calls):
    name = 'a "b" \\n'
    calls.put("b", log("b"))
    text = calls.command("status", name, "--prometheus", *calls.flags).stdout
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    assert {sample.labels["pipeline"] for sample in samples} == {name}
    values = {sample.name.removeprefix("floodmark_"): sample.value for sample in samples}
    assert values.items() >= {"up": 1, "counted_files": 1, "backlog_files": 1, "held_files": 0}.items()


def test_the_metrics_say_when_the_pipeline_cannot_be_read(calls):
    (calls.output / "batches/000001/manifest.json").write_text("{")
    done = calls.command("status", "--prometheus")
    assert done.returncode == 1
    assert 'floodmark_up{pipeline="calls"} 0' in done.stdout


@pytest.mark.parametrize("name", ["it's $(here) *.log", "-n"])
@pytest.mark.slow
def test_the_command_that_why_gives_can_be_pasted(calls, name):
    calls.put(name, log("wrong"))
    calls.command("run")
    calls.put(name, log("right"))
    calls.command("run")
    said = calls.command("why", calls.input / name).stdout
    shell(re.search(r"`(floodmark redo .*?)`", said)[1], calls.folder)
    assert calls.counts() == one_off(log("a", "right"))


@pytest.mark.slow
def test_a_file_that_shares_the_pipelines_name_is_not_forgotten_by_accident(calls):
    calls.put("calls", log("b"))
    calls.command("run")
    refused = calls.command("forget", "calls")
    assert refused.returncode == 2
    assert "write ./calls" in refused.stderr
    calls.command("forget", "./calls")
    assert calls.counts() == one_off(log("a"))


@pytest.mark.slow
def test_the_operators_commands_speak_json(calls):
    def ask(*arguments):
        return json.loads(calls.command(*arguments, "--json").stdout)

    assert ask("why", "a").items() >= {"state": "counted", "batch": 1}.items()
    assert ask("redo", "--batch", "1")["processed"] == ["a"]
    assert without_ids(ask("prune", "--dry-run")["paths"]) == ["batches/000001/partials/0-2014-01.zst"]
    assert ask("verify", "--deep")["ok"] is True
    assert ask("forget", "--all")["files"][0]["action"] == "forget"
    assert ask("status")["counted_files"] == 0
