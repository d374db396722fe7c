"""A pipeline whose scripts or settings are wrong fails alone."""

import json

import pytest

from floodmark import SettingsError, load, write_report
from tests.support.command import Running
from tests.support.landing import log, one_off

SETTINGS = """
on_attention = "cat >> troubles"

[pipelines.words]
job = { mapper = "./map.sh" }
input = "in"
output = "words"

[pipelines.calls]
job = "interactions"
input = "in"
output = "out"
"""
FAULTS = {
    "missing script": ('"./map.sh"', '"./gone.sh"', "gone.sh"),
    "missing query": ('mapper = "./map.sh"', 'sql = "gone.sql"', "gone.sql"),
    "unknown key": ('output = "words"', 'output = "words"\nsetle = 1', "setle"),
    "output in the input": ('output = "words"', 'output = "in/words"', "inside the input"),
    "wrong export": ('output = "words"', 'output = "words"\nexport = "words.csv"', "columns"),
}


@pytest.fixture
def site(landing):
    (landing.folder / "floodmark.toml").write_text(SETTINGS)
    (landing.folder / "map.sh").write_text("#!/bin/sh\ncat\n")
    (landing.folder / "map.sh").chmod(0o755)
    landing.put("a.log", log("ann"))
    return landing


@pytest.fixture(params=FAULTS.values(), ids=FAULTS)
def cause(site, request):
    """Breaks the first pipeline, and gives some words of its error."""
    right, wrong, words = request.param
    (site.folder / "floodmark.toml").write_text(SETTINGS.replace(right, wrong))
    return words


def test_the_others_run_and_are_reported(site, cause):
    assert cause in site.command("run", status=2).stderr
    assert site.counts() == one_off(log("ann"))
    assert not (site.folder / "words").exists()

    metrics = site.command("status", "--prometheus", status=2).stdout
    assert 'floodmark_up{pipeline="words"} 0\nfloodmark_up{pipeline="calls"} 1\n' in metrics
    assert cause in site.command("report", "--to", "page.html", status=2).stderr
    page = (site.folder / "page.html").read_text()
    assert "1 of 2 pipelines needs attention" in page
    assert cause in page


@pytest.mark.parametrize("words", [["history"], ["verify"], ["prune"], ["doctor"], ["try"], ["why", "a.log"]])
def test_other_commands_reach_the_sound_pipeline(site, cause, words):
    site.command("run", "calls", status=0)
    lines = site.command(*words, "--json").stdout.splitlines()
    assert any(each["pipeline"] == "calls" and not each.get("error") for each in map(json.loads, lines))


def test_no_file_is_called_safe_to_delete_while_a_pipeline_cannot_say(site, cause):
    site.command("run", "calls", status=0)
    assert site.command("files", "--counted", status=2).stdout == ""


def test_a_script_that_goes_missing_makes_a_failed_run_until_it_is_back(site):
    site.command("run", status=0)
    (site.folder / "map.sh").rename(site.folder / "aside")
    site.command("run", "--dry-run", status=2)
    site.command("run", status=2)
    (told,) = map(json.loads, (site.folder / "troubles").read_text().splitlines())
    assert (told["pipeline"], "map.sh" in told["failures"][0]["error"]) == ("words", True)
    assert "map.sh" in site.command("history", "words", "--failed", status=0).stdout
    assert "Choose a pipeline" in site.command("forget", "a.log", status=2).stderr
    (site.folder / "aside").rename(site.folder / "map.sh")
    site.command("run", status=0)
    site.command("status", "--check", status=0)


def test_load_gives_every_pipeline_and_the_unusable_one_raises_when_it_is_used(site, cause):
    pipelines = load(site.folder / "floodmark.toml")
    assert pipelines["calls"].run().processed == ["a.log"]
    with pytest.raises(SettingsError, match=cause):
        pipelines["words"].run()
    assert list(write_report(pipelines.values(), site.folder / "page.html")) == ["words"]


@pytest.mark.slow
@pytest.mark.parametrize("more", ["", '[pipelines.typo]\njob = "interactions"\n'])
def test_watch_serves_the_others_and_takes_up_the_script_when_it_comes(site, more):
    (site.folder / "floodmark.toml").write_text(SETTINGS + more)
    (site.folder / "map.sh").rename(site.folder / "aside")
    with Running("watch", "--json", cwd=site.folder, stdout=-1) as process:
        outcomes = map(json.loads, process.stdout)
        assert next(each["pipeline"] for each in outcomes if each.get("processed")) == "calls"
        (site.folder / "aside").rename(site.folder / "map.sh")
        assert next(each["pipeline"] for each in outcomes if each.get("processed")) == "words"


def test_export_names_the_fault_and_serves_the_others(site, cause):
    site.command("run", "calls", status=0)
    with (site.folder / "floodmark.toml").open("a") as settings:
        settings.write('export = "calls.csv"\n')
    assert cause in site.command("export", status=2).stderr
    assert "ann" in (site.folder / "calls.csv").read_text()
