"""A command that a message prints works when it is pasted, however the pipeline was chosen."""

import ast
import functools
import json
import os
import random
import re
import shlex
import shutil
from pathlib import Path

import click
import pytest

import floodmark as package
from floodmark.cli import main
from floodmark.cli.choice import Choice
from floodmark.cli.console import chosen_by
from floodmark.cli.remedies import completed
from floodmark.core.plan.reasons import argument
from tests.support.command import floodmark, results
from tests.support.manual import shell

JOB = ["--job", "interactions", "--input", "in", "--output", "out", "--option", "timezone=Asia/Tokyo"]
SECTION = '[pipelines.{}]\njob = "interactions"\ninput = "{}in"\noutput = "{}"\n'
WAYS = {"flags": JOB, "-c": ["-c", "my settings/other.toml"], "-p": ["-p", "calls"], "name": ["calls"]}
OLD, NEW = "ann;bob;2014-02-01\n", "eve;dan;2014-02-01\n" * 2
STAND_INS = {"PATH": "a.log", "FILE": "a.log", "N": "1", "NAME": "calls", "TIME": "2014-01-01"}
MENTIONS = {"floodmark scripts", "floodmark train"}
"""These name a command that takes no pipeline, and do not ask for it to be run as it stands."""


def settle(folder):
    """In each way, a wrong choice of pipeline finds none or several, or one whose input is missing."""
    (folder / "in").mkdir()
    (folder / "my settings").mkdir()
    (folder / "my settings/other.toml").write_text(SECTION.format("calls", "../", "../out"))
    both = SECTION.format("decoy", "missing-", "decoy") + SECTION.format("calls", "", "out")
    (folder / "floodmark.toml").write_text(both)


def hold(folder, way, name="a.log"):
    """Count a file and overwrite it. Gives what the next run says."""
    file = folder / "in" / name
    file.write_text(OLD)
    floodmark("run", *way, cwd=folder)
    file.write_text(NEW)
    return floodmark("run", *way, cwd=folder, status=3).stderr


def remedy(text, start):
    return re.search(rf"`(floodmark {start}(?:[^`'$]|\$'(?:[^'\\]|\\.)*'|'[^']*'|\$)*)`", text)[1]


def pasted(command, folder, **how):
    return floodmark(*shlex.split(command)[1:], cwd=folder, **how)


def texts_in(file):
    """Each string of a module that is no docstring, with a value for each field of an f-string."""
    tree = ast.parse(file.read_text())
    skipped = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    skipped |= {part for node in ast.walk(tree) if isinstance(node, ast.JoinedStr) for part in node.values}
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr):
            yield "".join(
                part.value if isinstance(part, ast.Constant) else f"{{{ast.unparse(part.value)}}}"
                for part in node.values
            )
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in skipped:
            yield node.value


@functools.cache
def remedies_in_the_source():
    def value(field):
        kinds = {"path": "a.log", "batches": "--batch 1", "batch": "1", "name": "calls", "pipeline": "calls"}
        return next(value for kind, value in kinds.items() if kind in field[1].lower())

    found = set()
    for file in Path(package.__file__).parent.rglob("*.py"):
        if file.name in ("console.py", "redaction.py", "remedies.py"):  # Their patterns find remedies.
            continue
        for text in texts_in(file) if re.search(r"`(floodmark |\{)", file.read_text()) else ():
            # Some modules build these three commands once, and put them in several messages.
            text = text.replace("`{keep}", "`{redo} --keep-old")
            text = re.sub(r"`\{(redo|forget|dismiss)\}", r"`floodmark \1 a.log", text)
            for command in re.findall(r"`(floodmark [^`]+)`", text):
                for name in ("redo", "forget", "dismiss"):
                    words = re.sub(r"\{([^}]*)\}", value, command.replace("{command}", name)).split()
                    found.add(" ".join(STAND_INS.get(word, word) for word in words))
    return sorted(found - MENTIONS)


@pytest.mark.slow
def test_the_search_of_the_source_finds_remedies_of_every_form():
    assert {
        "floodmark verify --repair",
        "floodmark redo --batch 1",
        "floodmark redo a.log --keep-old",
        "floodmark dismiss a.log",
        "floodmark run --settle 0",
    } <= set(remedies_in_the_source())


@pytest.mark.slow
@pytest.mark.parametrize("way", ["flags", "-c", "-p"])
def test_every_remedy_in_the_source_works_when_pasted(way, tmp_path, monkeypatch):
    folder, kept, commands = tmp_path / "here", tmp_path / "kept", remedies_in_the_source()
    folder.mkdir()
    settle(folder)
    arguments = WAYS[way]
    hold(folder, arguments)
    shutil.copytree(folder / "out", kept)

    def fail(self, *_, **__):
        raise package.FloodmarkError("\n".join(f"Run `{command}`." for command in commands))

    with monkeypatch.context() as patch:
        patch.setattr(package.Pipeline, "export", fail)
        printed = floodmark("export", *arguments, "--to", "x.csv", cwd=folder, status=1).stderr
    whole = re.findall(r"Run `(.*)`\.$", printed, re.MULTILINE)
    assert len(whole) == len(commands)

    failed = {}
    for command, full in zip(commands, whole, strict=True):
        assert full.startswith(command)
        if command == "floodmark init":
            (empty := tmp_path / "empty/my settings").mkdir(parents=True)
            pasted(full, empty.parent)
            assert (empty.parent / (arguments[1] if way == "-c" else "floodmark.toml")).exists()
            continue
        shutil.rmtree(folder / "out")
        shutil.copytree(kept, folder / "out")
        # A whole batch can be redone only while its files are as they were counted.
        (folder / "in/a.log").write_text(OLD if re.search("--all|--batch", command) else NEW)
        done = pasted(full, folder, status=None)
        if done.returncode or "decoy" in done.stdout + done.stderr:
            failed[full] = done.stdout + done.stderr
    assert not failed, "\n".join(f"{command}\n{said}" for command, said in failed.items())


@pytest.mark.parametrize("way", WAYS)
def test_a_held_file_is_redone_by_the_command_that_run_status_and_why_print(way, tmp_path):
    settle(tmp_path)
    command = remedy(hold(tmp_path, WAYS[way]), "redo")
    assert remedy(floodmark("status", *WAYS[way], cwd=tmp_path).stdout, "redo") == command
    assert remedy(floodmark("why", *WAYS[way], "a.log", cwd=tmp_path).stdout, "redo") == command
    status = json.loads(floodmark("status", *WAYS[way], "--json", cwd=tmp_path).stdout)
    assert remedy(status["held"][0]["reason"], "redo") == command
    pasted(command, tmp_path)
    assert results(tmp_path / "out")["interactions-2014-02.csv"].startswith(b"eve;dan;2;")


def test_the_only_pipeline_of_the_usual_file_needs_nothing_added(tmp_path):
    floodmark("init", "calls", "--input", "in", cwd=tmp_path)
    (tmp_path / "in").mkdir()
    assert remedy(hold(tmp_path, []), "redo") == "floodmark redo a.log"
    floodmark("redo", "a.log", cwd=tmp_path)
    assert remedy(hold(tmp_path, [], "calls"), "redo") == "floodmark redo calls -p calls"


def test_each_of_several_pipelines_gets_its_own_name(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "floodmark.toml").write_text(SECTION.format("one", "", "1") + SECTION.format("two", "", "2"))
    lines = hold(tmp_path, []).splitlines()
    assert [remedy(line, "redo") for line in lines] == [
        f"floodmark redo a.log -p {n}" for n in ("one", "two")
    ]


def test_a_flag_of_the_remedy_wins_over_the_users(tmp_path):
    settle(tmp_path)
    (tmp_path / "in/a.log").write_text("ann;bob;2014-02-01\n")
    said = floodmark("why", "a.log", *JOB, "--settle", "1h", cwd=tmp_path).stdout
    assert "counted 1 file" in pasted(remedy(said, "run --settle 0"), tmp_path).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "it's $(touch x) here.log",
        "-n",
        "two\nlines\x1b.log",
        os.fsdecode(b"caf\xe9.log"),
        "a `floodmark forget --all` b",
        "`floodmark run '",
    ],
)
def test_a_strange_name_stays_text_and_its_remedy_works_in_a_shell(name, tmp_path):
    (tmp_path / "in").mkdir()
    way = ["--mapper", "cat |\ncat; : `echo it`'s'", "--input", "in", "--output", "out"]
    said = hold(tmp_path, way, name)
    assert not name.isprintable() or f"held {name}: it changed" in said
    shell(re.search(r"correction, run `(.*?)`; if it is new", said)[1], tmp_path)
    assert list(results(tmp_path / "out").values()) == [b"eve;dan;2014-02-01\n" * 2]
    assert sorted(os.listdir(tmp_path)) == ["in", "out"]


def test_no_name_keeps_a_remedy_from_being_completed_or_is_changed_by_it():
    pieces, rng = (
        ["`floodmark run", "`floodmark redo ", "`", "'", '"', "\\", " ", "a", "$(x)"],
        random.Random(1),
    )
    with click.Context(main) as ctx:
        chosen_by(Choice(Path("my file"), {}))
        for _ in range(2000):
            name = "x" + "".join(rng.choices(pieces, k=rng.randint(1, 6))) + ".log"
            start = f"held {name}: it changed; run `floodmark redo {argument(name)}"
            assert completed(f"{start}`.", ctx, [name]) == f"{start} -c 'my file'`."


def test_a_remedy_for_a_neighbour_in_a_chain_names_that_pipeline(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "chain.toml").write_text(
        '[pipelines.first]\njob = { mapper = "cat" }\ninput = "in"\noutput = "1"\n'
        '[pipelines.second]\njob = { mapper = "cat" }\ninput = { pipeline = "first" }\noutput = "2"\n'
    )
    hold(tmp_path, ["-c", "chain.toml"])
    (part,) = results(tmp_path / "1")
    said = floodmark("why", "second", part, "-c", "chain.toml", "--no-export", cwd=tmp_path).stdout
    assert remedy(said, "redo") == "floodmark redo a.log -c chain.toml -p first"


def test_a_name_that_looks_like_a_remedy_is_listed_as_it_is(tmp_path):
    settle(tmp_path)
    (tmp_path / "in/see `floodmark run` now").write_text("ann;bob;2014-02-01\n")
    assert "  counted see `floodmark run` now\n" in floodmark("run", *JOB, cwd=tmp_path).stdout


@pytest.mark.parametrize("given", ["in", "in/*.log"])
def test_a_remedy_repeats_a_job_that_hadoops_flags_gave(given, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.log").write_text("one\n")
    job = [
        "streaming",
        "-input",
        given,
        "-output",
        "out",
        "-cmdenv",
        "A=b c",
        "-numReduceTasks",
        "0",
        "-mapper",
    ]
    floodmark(*job, "cat", cwd=tmp_path)
    pasted(remedy(floodmark(*job, "tr a-z A-Z", cwd=tmp_path, status=2).stderr, "redo --all"), tmp_path)
    assert list(results(tmp_path / "out").values()) == [b"ONE\n"]
    assert "nothing new" in floodmark(*job, "tr a-z A-Z", "-v", cwd=tmp_path).stdout


@pytest.mark.slow
def test_a_secret_in_a_flag_is_asked_of_the_shell_and_not_printed(tmp_path):
    (tmp_path / "in").mkdir()
    way = ["--mapper", "sed s/eve/$FLOODMARK_OPTION_API_TOKEN/", "--input", "in", "--output", "out"]
    said = hold(tmp_path, [*way, "--option", "api_token=hunter2", "--after-commit", "true hunter2"])
    assert "hunter2" not in said
    with pytest.raises(AssertionError, match="TOKEN"):
        shell(remedy(said, "redo"), tmp_path)
    shell(remedy(said, "redo"), tmp_path, TOKEN="hunter2")
    assert list(results(tmp_path / "out").values()) == [b"hunter2;dan;2014-02-01\n" * 2]


def test_a_password_in_a_url_is_not_printed(tmp_path):
    target = "postgresql://ann:hun@ter2@127.0.0.1/calls"
    said = floodmark("report", *JOB, "--export", target, cwd=tmp_path, status=2).stderr
    assert """--export postgresql://ann:"${PASSWORD:?}"@127.0.0.1/calls""" in said
