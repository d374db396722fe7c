import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

from floodmark.cli import main
from floodmark.cli.options import PipelineCommand
from floodmark.settings.model import Settings
from tests.support.landing import counts_in
from tests.support.manual import ROOT, blocks, shell

PAGES = [
    "README.md",
    "CONTRIBUTING.md",
    *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md")),
]


def text_of(*pages):
    return "\n".join((ROOT / page).read_text() for page in pages)


@pytest.mark.slow
def test_the_readme_leads_from_an_installed_command_to_a_cron_line(tmp_path):
    (tmp_path / "floodmark-env").symlink_to(Path(sys.executable).parent.parent)
    (story,) = [block for block in blocks("README.md") if "floodmark init" in block]
    assert "ann;bob;1;1;0;0;" in shell(story, tmp_path, HOME=tmp_path)

    (tmp_path / "calls/input/wednesday.log").write_text("ann;bob;2014-02-03\n")
    command = blocks("README.md", "crontab")[0].split(None, 5)[5]
    bare = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    done = subprocess.run(["/bin/sh", "-c", command], env=bare, capture_output=True, check=True)
    assert done.stdout + done.stderr == b""
    assert counts_in(tmp_path / "calls/output/results").total() == 3


@pytest.mark.slow
def test_the_readme_takes_over_a_streaming_job(tmp_path):
    shutil.copytree(ROOT / "examples/word-count", tmp_path / "examples/word-count")
    (script,) = [block for block in blocks("README.md") if "floodmark streaming" in block]
    words = " ".join(file.read_text() for file in (tmp_path / "examples/word-count/input").iterdir())
    counts = re.findall(r"^\w+\t(\d+)$", shell(script, tmp_path), re.MULTILINE)
    assert sum(map(int, counts)) == len(re.findall(r"\w+", words))


@pytest.mark.slow
def test_the_first_hour_goes_as_it_says(tmp_path):
    script = "".join(blocks("docs/first-hour.md"))
    shown = re.findall(r"# (2024-\S+|exit \d)$", script, re.MULTILINE)
    printed = re.findall(r"^(2024-\S+|exit \d)$", shell(script, tmp_path), re.MULTILINE)
    assert len(shown) == 7
    assert printed == shown


@pytest.mark.slow
def test_each_line_of_the_guarantees_log_counts_once(tmp_path):
    (script,) = blocks("docs/guarantee.md")
    assert shell(script, tmp_path).endswith(script.rsplit("# ", 1)[1])


@pytest.mark.slow
def test_the_three_files_of_the_page_on_input_give_the_same_row(tmp_path):
    (tmp_path / "input").mkdir()
    files = re.findall(r"^```\n(.*?)^```$", text_of("docs/input.md"), re.DOTALL | re.MULTILINE)
    for number, text in enumerate(files):
        (tmp_path / f"input/{number}.log").write_text(text)
    shell("floodmark run --job interactions --input input --output output", tmp_path)
    assert counts_in(tmp_path / "output/results") == {("ann", "bob", "2014-02-01"): 3}


@pytest.mark.slow
def test_the_examples_of_the_commands_and_of_monitoring_run_in_order(tmp_path):
    shell("".join([*blocks("docs/commands.md"), "floodmark run\n", *blocks("docs/cron.md")]), tmp_path)
    assert counts_in(tmp_path / "output/results") == {("ann", "dan", "2014-02-01"): 1}
    metrics = re.findall(r"^floodmark_\w+", (tmp_path / "floodmark.prom").read_text(), re.MULTILINE)
    assert set(metrics) == set(re.findall(r"floodmark_\w+", text_of("docs/cron.md")))


@pytest.mark.slow
def test_the_example_of_the_api_runs(tmp_path):
    assert shell('python -c "$EXAMPLE"', tmp_path, EXAMPLE=blocks("docs/api.md", "python")[0]).startswith(
        "ann;bob;1;0;"
    )


@pytest.mark.slow
def test_the_word_count_of_own_jobs_runs(tmp_path):
    shutil.copytree(
        ROOT / "examples/word-count", tmp_path / "examples/word-count", ignore=lambda *_: ["output"]
    )
    shell("".join(blocks("docs/own-jobs.md")), tmp_path)
    assert "\nagain\t1\n" in "\n" + (tmp_path / "examples/word-count/output/results/part-00000").read_text()


@pytest.mark.slow
def test_the_example_of_an_existing_streaming_job_runs(tmp_path):
    shutil.copytree(ROOT / "examples/word-count", tmp_path / "examples/word-count")
    script = "".join(blocks("docs/streaming.md"))
    printed = shell(script + "floodmark verify\n", tmp_path)
    assert re.findall(r"^river\t(\d)", printed, re.MULTILINE) == re.findall(r"# river (\d)", script) != []
    assert "3 files in 2 batches" in printed


@pytest.mark.parametrize("name", main.list_commands(click.Context(main)))
def test_each_command_and_its_flags_are_in_the_docs(name):
    assert re.search(rf"^(## {name}$|\| `{name}\b)", text_of("docs/commands.md"), re.MULTILINE)
    command = main.get_command(click.Context(main), name)
    shared = PipelineCommand("bare").params
    flags = [max(param.opts, key=len) for param in command.params if param not in shared]
    docs = text_of(*PAGES)
    assert [flag for flag in flags if flag.startswith("--") and flag not in docs] == []


def test_each_setting_has_the_one_flag_that_the_docs_give_it():
    flags = {param.name: param.opts for param in PipelineCommand("bare").params}
    named = {key: [f"--{key.replace('_', '-')}"] for key in Settings.__struct_fields__}
    assert {key: flags[key] for key in named} == named | {"options": ["--option"]}


def test_each_setting_is_in_the_docs():
    assert [key for key in Settings.__struct_fields__ if f"`{key}`" not in text_of("docs/settings.md")] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        file = (ROOT / page).parent / target if target else ROOT / page
        assert file.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"({page})" not in text_of("README.md")] == []
