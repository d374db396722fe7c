"""Flags that give another output or job leave alone what the settings keep outside the output."""

import pytest

from floodmark.cli.choice import Choice
from tests.support.landing import log

SETTINGS = """
after_commit = "cat >> committed"
on_attention = "cat >> troubles"
ledger = "ledger.sqlite"

[pipelines.calls]
job = "interactions"
input = "in"
output = "out"
export = ["calls.csv"]
"""
OUTSIDE = ("calls.csv", "committed", "troubles")


@pytest.fixture
def site(landing):
    (landing.folder / "floodmark.toml").write_text(SETTINGS)
    landing.put("a.log", log("ann"))
    landing.command("run", status=0)
    landing.put("b.log", log("eve"))
    landing.put("notes.txt", "not a log\n")
    return landing


def outside(site):
    return {name: file.read_text() for name in OUTSIDE if (file := site.folder / name).exists()}


@pytest.mark.parametrize(
    "words",
    [
        ["run", "--output", "scratch"],
        [
            "run",
            "calls",
            "--output",
            "scratch",
            "--job",
            "interactions",
            "--input",
            "in",
            "-c",
            "floodmark.toml",
        ],
        ["run", "--output", "scratch", "--job", "interactions", "--input", "in", "-c", "floodmark.toml"],
        ["run", "--output", "scratch", "--input", "missing"],
        ["run", "--output", "scratch", "--mapper", "cat"],
        ["redo", "b.log", "--output", "scratch"],
        ["adopt", "--before", "2100-01-01", "--yes", "--output", "scratch"],
    ],
    ids=" ".join,
)
def test_another_output_leaves_the_exports_the_hooks_and_the_metrics_as_they_were(site, words):
    before = outside(site), site.command("status", "--prometheus").stdout, site.command("history").stdout
    assert site.command(*words).returncode != 2
    assert (site.folder / "scratch").exists()
    after = outside(site), site.command("status", "--prometheus").stdout, site.command("history").stdout
    assert after == before
    site.command("run", status=3)
    assert "eve" in outside(site)["calls.csv"]
    assert "notes.txt" in outside(site)["troubles"]


@pytest.mark.parametrize("flags", [["--mapper", "cat"], ["--option", "timezone=Asia/Tokyo"]], ids=" ".join)
def test_another_job_leaves_the_exports_and_the_hooks_alone(site, flags):
    before = outside(site)
    site.command("run", *flags, status=2)
    assert "(batch 2)" in site.command("redo", "--all", *flags).stdout
    assert outside(site) == before


def test_the_run_says_what_it_left_alone_unless_it_is_quiet(site):
    site.remove("notes.txt")
    said = site.command("run", "--output", "scratch", status=0).stdout
    assert "leave the settings' `export`, `after_commit`, `on_attention` and `ledger` alone" in said
    site.put("c.log", log("dan"))
    done = site.command("run", "--output", "scratch", "--quiet", status=0)
    assert done.stdout + done.stderr == ""


def test_export_from_another_output_needs_a_target_of_its_own(site):
    before = outside(site)
    site.command("run", "--output", "scratch", status=3)
    said = site.command("export", "--output", "scratch", status=2).stderr
    assert "leave the settings' `export` alone" in said
    assert "Give --to" in said
    assert outside(site) == before


def test_an_export_or_a_hook_that_a_flag_gives_still_acts(site):
    site.command("run", "--output", "scratch", "--export", "x.csv", "--after-commit", "touch told", status=3)
    assert "eve" in (site.folder / "x.csv").read_text()
    assert (site.folder / "told").exists()


@pytest.mark.parametrize(
    "flags", [["--output", "./out/"], ["--output", "link"], ["--job", "interactions"], ["--max-files", "1"]]
)
def test_flags_that_keep_the_output_and_the_job_keep_the_exports(site, flags):
    (site.folder / "link").symlink_to("out")
    site.command("run", *flags, status=3)
    assert "eve" in outside(site)["calls.csv"]


def test_a_file_of_shared_keys_serves_the_pipeline_that_flags_give(site):
    (site.folder / "shared.toml").write_text('after_commit = "touch told"\n')
    site.command("run", "-c", "shared.toml", *site.flags, status=3)
    assert (site.folder / "told").exists()


def test_no_export_leaves_the_export_to_a_later_run(site):
    before = outside(site)["calls.csv"]
    site.command("run", "--no-export", status=3)
    assert outside(site)["calls.csv"] == before
    site.command("run", status=0)
    assert "eve" in outside(site)["calls.csv"]
    site.command("run", "--no-export", "--export", "x.csv", status=2)


@pytest.mark.parametrize(
    ("flags", "exports"),
    [
        ({"output": "hdfs:///out/", "webhdfs": ("http://127.0.0.1:1",)}, True),
        ({"output": "hdfs:///scratch"}, False),
        ({"webhdfs": ("http://127.0.0.1:2",)}, False),
    ],
)
def test_the_same_path_on_another_cluster_is_another_output(tmp_path, flags, exports):
    settings = 'webhdfs = "http://127.0.0.1:1"' + SETTINGS.replace('"out"', '"hdfs:///out"')
    (tmp_path / "floodmark.toml").write_text(settings)
    assert Choice(tmp_path / "floodmark.toml", flags).one().exports is exports
