"""A command that a message prints works when it is pasted, however the pipeline was chosen."""

import ast
import contextlib
import functools
import html
import json
import os
import random
import re
import shlex
import shutil
import sqlite3
from pathlib import Path

import pytest

import floodmark as package
from floodmark.common import remedies
from floodmark.common.remedies import Remedy
from floodmark.settings.address import Address
from tests.support.command import floodmark, results
from tests.support.manual import shell

JOB = ["--job", "interactions", "--input", "in", "--output", "out", "--option", "timezone=Asia/Tokyo"]
SECTION = '[pipelines.{}]\njob = "interactions"\ninput = "{}in"\noutput = "{}"\n'
WAYS = {"flags": JOB, "-c": ["-c", "my settings/other.toml"], "-p": ["-p", "calls"], "name": ["calls"]}
OLD, NEW = "ann;bob;2014-02-01\n", "eve;dan;2014-02-01\n" * 2
MENTIONS = {"floodmark scripts", "floodmark train", "floodmark streaming --help"}
"""These name a command that takes no pipeline."""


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


@functools.cache
def source():
    return [ast.parse(file.read_text()) for file in Path(package.__file__).parent.rglob("*.py")]


def remedies_in_the_source():
    """Each that is made in one call, with 1 for a batch, and each that is made for a file."""
    found = {remedies.ACCEPT_CHANGE, remedies.REDO_ALL, remedies.REPAIR}
    found |= {Remedy(command, "a.log") for command in ("redo", "forget", "dismiss", "why")}
    found |= {Remedy("redo", "a.log", flag) for flag in ("--keep-old", "--drop-missing")}
    for node in (node for tree in source() for node in ast.walk(tree)):
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("Remedy", "suggest")):
            words = [getattr(each, "value", "") for each in node.args]
            if not any(isinstance(each, ast.Starred) for each in node.args):
                words = [word if word and isinstance(word, str) else "1" for word in words]
                found.add(Remedy(*("a.log" if word == "PATH" else word for word in words)))
    return sorted(found - {Remedy("init")}, key=str)


@pytest.mark.slow
def test_no_message_spells_a_command_by_hand():
    found = set()
    for tree in source():
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                found.update(re.findall(r"`(floodmark [a-z][^`]*)", node.value))
    assert found == MENTIONS


@pytest.mark.slow
def test_the_search_of_the_source_finds_remedies_of_every_form():
    assert {
        "floodmark verify --repair",
        "floodmark redo --batch 1",
        "floodmark redo a.log --keep-old",
        "floodmark dismiss a.log",
        "floodmark run --settle 0",
    } <= set(map(Address().command, remedies_in_the_source()))


@pytest.mark.slow
@pytest.mark.parametrize("way", ["flags", "-c", "-p"])
def test_every_remedy_in_the_source_works_when_pasted(way, tmp_path, monkeypatch):
    folder, kept, commands = tmp_path / "here", tmp_path / "kept", remedies_in_the_source()
    folder.mkdir()
    settle(folder)
    arguments = WAYS[way]
    hold(folder, arguments)
    shutil.copytree(folder / "out", kept)

    def fail(*_, **__):
        raise package.FloodmarkError("\n".join(f"Run {command}." for command in commands))

    with monkeypatch.context() as patch:
        patch.setattr("floodmark.results.export.exporter.Exporter.export", fail)
        printed = floodmark("export", *arguments, "--to", "x.csv", cwd=folder, status=1).stderr
    whole = re.findall(r"Run `(.*)`\.$", printed, re.MULTILINE)
    assert len(whole) == len(commands)

    failed = {}
    for command, full in zip(map(Address().command, commands), whole, strict=True):
        assert full.startswith(command)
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
    pieces = ["`floodmark run", "`floodmark redo ", "`", "'", '"', "\\", " ", "a", "$(x)", "(", ")", "é"]
    rng, address = random.Random(1), Address(config=Path("my file"))
    for _ in range(2000):
        name = "x" + "".join(rng.choices(pieces, k=rng.randint(1, 6))) + ".log"
        said = address.fill(f"held {name}: run {Remedy.for_file('redo', name)}.")
        assert said == f"held {name}: run `floodmark redo {shlex.quote(name)} -c 'my file'`."


@pytest.mark.parametrize("name", ["a b", "it's", "two\nlines\t.log", "caf\0e9"])
def test_a_remedy_comes_out_of_a_message_as_it_went_in(name):
    message = f"run {Remedy('redo', name)} now"
    assert remedies.parts(message) == ["run ", Remedy("redo", name), " now"]
    assert "\n" not in message


def test_text_that_an_earlier_release_stored_is_shown_as_it_is():
    stored = "Set `rename`, and run `floodmark run --accept-change`."
    assert Address(name="calls").fill(stored) == stored


def test_a_missing_settings_file_is_written_by_the_remedy(tmp_path):
    pasted(remedy(floodmark("run", "-c", "my own.toml", cwd=tmp_path, status=2).stderr, "init"), tmp_path)
    assert (tmp_path / "my own.toml").exists()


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


ODD = "-it's a.log"
TWO = """on_attention = "cat >> heard.json"
[pipelines.one]
job = {{ mapper = "{0}" }}
input = "in"
output = "1"
[pipelines.two]
job = {{ mapper = "{0}" }}
input = "in"
output = "2"
"""


@pytest.fixture
def two(tmp_path, monkeypatch):
    """A settings file with two pipelines that read the same input. It is not in the current folder."""
    (tmp_path / "my site/in").mkdir(parents=True)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    file = Path("my site/two.toml")
    file.write_text(TWO.format("cat"))
    return file


def correction_in(text):
    return re.search(r"correction, run (?:`|<code>)(.*?)(?:`|</code>); if it is new", text)[1]


def from_the_page(file):
    floodmark("report", "-c", str(file), "--to", "page.html", cwd=Path.cwd())
    return html.unescape(Path("page.html").read_text().rpartition('<p class="reason">')[2])


def from_the_hook(file):
    return json.loads(file.with_name("heard.json").read_text().splitlines()[-1])["held"][0]["reason"]


def from_the_api(file):
    pipeline = package.load(file)["two"]
    with contextlib.chdir("elsewhere"):
        return pipeline.status().held[0].reason


def from_keywords(file):
    return (
        package.Pipeline({"mapper": "cat"}, Path("in"), "2", name="two", base=file.parent).why(ODD)[0].reason
    )


@pytest.mark.slow
@pytest.mark.parametrize("told", [from_the_page, from_the_hook, from_the_api, from_keywords])
def test_a_remedy_works_from_any_folder_and_for_its_own_pipeline_alone(told, two):
    hold(two.parent, ["-c", "two.toml"], ODD)
    shell(correction_in(told(two)), "elsewhere")
    assert [len(each.status().held) for each in package.load(two).values()] == [1, 0]
    assert list(results(two.parent / "2").values()) == [NEW.encode()]


@pytest.mark.slow
@pytest.mark.parametrize("place", ["raised", "watched", "stored", "hook"])
def test_accepting_a_change_leaves_the_other_pipelines_change_alone(place, two):
    (two.parent / "in/a.log").write_text(OLD)
    floodmark("run", "-c", str(two), cwd=Path.cwd())
    two.write_text(TWO.format("sort"))
    one, other = package.load(two).values()
    with pytest.raises(package.SettingsError) as refusal:
        one.run()
    said = str(refusal.value)
    if place == "watched":
        with pytest.raises(package.SettingsError) as refusal:
            next(one.watch())
        said = str(refusal.value)
    elif place == "stored":
        said = one.history(failed=True)[-1].error
    elif place == "hook":
        said = json.loads(two.with_name("heard.json").read_text())["failures"][0]["error"]
    shell(re.search("or `(.*?)` to keep", said)[1], Path.cwd())
    assert one.run().exit_code == 0
    with pytest.raises(package.SettingsError, match="--accept-change"):
        other.run()


def test_a_stored_remedy_names_the_pipeline_as_its_reader_does(two):
    (two.parent / "in/a.log").write_text(OLD)
    floodmark("run", "-c", str(two), cwd=Path.cwd())
    two.write_text(TWO.format("sort"))
    floodmark("run", "-c", str(two), cwd=Path.cwd(), status=2)
    said = floodmark("status", "two", "-c", "two.toml", cwd=two.parent).stdout
    assert remedy(said, "run") == "floodmark run --accept-change -c two.toml -p two"


def test_a_page_asks_the_shell_for_a_command_that_holds_a_secret(tmp_path):
    (tmp_path / "in").mkdir()
    way = ["--mapper", "token=hunter2 cat", "--input", "in", "--output", "out"]
    hold(tmp_path, way)
    floodmark("report", *way, "--to", "page.html", cwd=tmp_path)
    page = html.unescape((tmp_path / "page.html").read_text())
    assert "hunter2" not in page
    assert '--mapper "${MAPPER:?}"' in correction_in(page)


def test_the_remedy_of_an_export_names_its_target_and_not_the_settings(tmp_path):
    settle(tmp_path)
    hold(tmp_path, ["calls"])
    with contextlib.closing(sqlite3.connect(tmp_path / "my.db")) as database, database:
        floodmark("export", "calls", "--to", "sqlite:///my.db", "--prefix", "a_", cwd=tmp_path)
        database.execute("INSERT INTO a_interactions VALUES ('x', 'y', '2014-03-01', 1)")
    said = floodmark("export", "calls", "--to", "sqlite:///my.db", "--prefix", "a_", cwd=tmp_path, status=2)
    assert "1 row of a_interactions" in pasted(remedy(said.stderr, "export --replace"), tmp_path).stdout
