"""The examples in the last release's manual still work, and the names that it gives still exist.

`manual.tar.gz` has that manual and its example files. An example may break only if CHANGELOG.md has the
upgrade step, and its test then takes that step.
"""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import floodmark
from floodmark.cli import main
from floodmark.settings.model import Settings
from tests.support import command
from tests.support.landing import counts_in
from tests.support.manual import ROOT, blocks, shell

slow = pytest.mark.slow


@pytest.fixture
def clone(tmp_path):
    """The folder in which a reader of that manual stands."""
    subprocess.run(["tar", "-xzf", Path(__file__).with_name("manual.tar.gz"), "-C", tmp_path], check=True)
    return tmp_path


def follow(script, folder):
    """Run a script line by line. A plain call of floodmark runs in this process, which is much quicker."""
    printed = ""
    for line in re.split(r"(?<!\|)\n", script.replace("\\\n", "").strip()):
        program, *arguments = shlex.split(line, comments=True)
        if program == "cd":
            folder = folder / arguments[0]
        elif program == "floodmark" and not re.search(r"[|&>$]", line):
            printed += command.floodmark(*arguments, cwd=folder).stdout
        else:
            printed += shell(line, folder)
    return printed


def in_one_shell(script, folder):
    """For a script whose lines depend on the shell's state."""
    return shell(script, folder, HOME=folder)


def assert_prints(script, folder, *more, run=follow):
    """Run a script, and find the results that its comments show, in their order, and any further texts."""
    printed = run(script, folder)
    shown = re.findall(r"^(?:cat|until|floodmark (?:why|export)|.*\|\| echo) .*# (.*?)…?$", script, re.M)
    assert shown or more
    assert re.search(".*".join(map(re.escape, shown)), printed, re.DOTALL), printed
    assert [text for text in more if text not in printed] == []


@slow
@pytest.mark.parametrize(
    ("word", "more"), [("--sql", []), ("floodmark streaming", ["\nriver\t"]), ("floodmark init", [])]
)
def test_the_readme(clone, word, more):
    (script,) = [block for block in blocks(clone / "README.md") if word in block]
    assert_prints(script, clone, *more, run=in_one_shell)


@slow
@pytest.mark.parametrize(
    ("page", "more"),
    [
        ("files", ["/input/late.log\n"]),
        ("first-hour", []),
        ("guarantee", []),
        ("own-jobs", ["again\t1\n"]),
        ("report", ["report.html"]),
        ("smr", ["\nriver\t"]),
        ("sql", ["2014-01-17,200,2"]),
        ("streaming", ["\nriver\t"]),
    ],
)
def test_the_commands_of_a_page(clone, page, more):
    assert_prints("".join(blocks(clone / f"docs/{page}.md")), clone, *more)


@slow
def test_exports(clone):
    script = "".join(blocks(clone / "docs/export.md"))
    flags = re.search(r'^flags="(.*)"$', script, re.MULTILINE)[1]
    assert_prints(script.replace("$flags", flags), clone)


@slow
def test_every_command_and_the_metrics(clone):
    commands, cron = clone / "docs/commands.md", clone / "docs/cron.md"
    follow("".join([*blocks(commands), "floodmark run\n", *blocks(cron)]), clone)
    assert counts_in(clone / "output/results") == {("ann", "dan", "2014-02-01"): 1}
    metrics = re.findall(r"^floodmark_\w+", (clone / "floodmark.prom").read_text(), re.MULTILINE)
    assert set(re.findall(r"floodmark_\w+", cron.read_text())) <= set(metrics)


@slow
def test_a_chain(clone):
    page = clone / "docs/chains.md"
    (clone / "floodmark.toml").write_text(blocks(page, "toml")[0])
    assert_prints(blocks(page)[0], clone)


@slow
def test_reviews(clone):
    (clone / "streaming").symlink_to(ROOT / "streaming")
    page = clone / "docs/reviews.md"
    assert_prints("".join(blocks(page)), clone, "Rs. 7,499.00  Lenovo A6000 Plus")
    assert (clone / "by-hand/reviewSummary.csv").exists()


@slow
def test_watch(clone):
    (script,) = blocks(clone / "docs/watch.md")
    assert "ann;bob;1;0;" in shell('timeout 300 bash -ec "$SCRIPT"', clone, SCRIPT=script)


@slow
def test_the_api(clone):
    run, watch = blocks(clone / "docs/api.md", "python")
    deliver = 'Path("landing/end-of-day.log").write_text("eve;bob;2014-02-01\\n")\n'
    # The two examples have other options, so each needs an output of its own.
    program = run + deliver + watch.replace('"out"', '"watched"')
    assert shell('timeout 300 python -c "$PROGRAM"', clone, PROGRAM=program).startswith("ann;bob;1;0;")
    assert counts_in(clone / "watched/results").total() == 2


@slow
def test_the_api_of_smr(clone):
    folder = clone / "examples/smr"
    shell('python -c "$PROGRAM"', folder, PROGRAM=blocks(clone / "docs/smr.md", "python")[1])
    assert "\nriver\t" in (folder / "api.txt").read_text()


@slow
def test_hooks_hear_the_fields_that_are_shown(clone):
    story = """
        flags=(--job interactions --input input --output output)
        flags+=(--after-commit 'cat > commit' --on-attention 'cat > attention')
        mkdir input
        echo 'ann;bob;2014-02-01' > input/monday.log && floodmark run "${flags[@]}"
        echo 'ann;eve;2014-02-01' > input/monday.log && floodmark run "${flags[@]}" || test $? = 3
    """
    shell(story, clone)
    for shown in map(json.loads, blocks(clone / "docs/hooks.md", "json")):
        assert shown.keys() <= json.loads((clone / shown["event"]).read_text()).keys()


@slow
def test_the_hive_hook_after_its_upgrade_step(clone):
    assert "write `by_day=`" in (ROOT / "CHANGELOG.md").read_text()
    (clone / "hook.py").write_text(blocks(clone / "docs/hooks.md", "python")[0].replace("day=", "by_day="))
    (clone / "beeline").write_text('#!/bin/sh\necho "$4" > statement\n')
    (clone / "beeline").chmod(0o755)
    (clone / "input").mkdir()
    (clone / "input/a.csv").write_text("day,page\n2014-02-01,home\n")
    shell(
        'PATH="$PWD:$PATH" floodmark run --input input --output output --partition-by day '
        f"--sql 'SELECT day, count(*) FROM input GROUP BY day' --after-commit '{sys.executable} hook.py'",
        clone,
    )
    assert "PARTITION (by_day='2014-02-01')" in (clone / "statement").read_text()


def test_the_commands_and_flags_that_it_names_exist(clone):
    text = (clone / "docs/commands.md").read_text()
    commands = [main.commands[name] for name in re.findall(r"^## ([a-z]+)$", text, re.MULTILINE)]
    known = {flag for each in commands for param in each.params for flag in param.opts + param.secondary_opts}
    assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text)) - known - {"--help", "--version"} == set()


def test_the_settings_that_it_names_exist(clone):
    cells = re.findall(r"^\| (`[^|]*) \|", (clone / "docs/settings.md").read_text(), re.MULTILINE)
    assert set(re.findall(r"`(\w+)`", " ".join(cells))) - set(Settings.__struct_fields__) == set()


def test_the_methods_and_classes_that_it_names_exist(clone):
    text = (clone / "docs/api.md").read_text()
    methods = re.findall(r"`(\w+)", " ".join(re.findall(r"^\| (`[^|]*) \|", text, re.MULTILINE)))
    assert set(methods) - set(dir(floodmark.Pipeline)) == set()
    assert set(re.findall(r"`([A-Z][a-z]\w+)`", text)) - set(floodmark.__all__) == set()
