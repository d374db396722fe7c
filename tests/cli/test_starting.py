"""What a new user meets first: help, completion, `init`, `doctor`, and the flags that give a job."""

import json
import os
import tomllib

import pytest

from floodmark.cli import main
from tests.support.command import floodmark, results
from tests.support.manual import shell

CALLS = '[pipelines.calls]\njob = "interactions"\ninput = "in"\noutput = "out"\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.log").write_text("ann;bob;2014-02-01\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_help_is_the_same_as_the_flag():
    assert floodmark("help").stdout == floodmark("--help").stdout
    for name in main.commands:
        assert floodmark("help", name).stdout == floodmark(name, "--help").stdout
    assert floodmark("help", "try").stdout.count("[FILE]") == 1
    assert "Did you mean 'status'?" in floodmark("help", "stats", status=2).stderr


@pytest.mark.slow
def test_a_run_imports_no_other_command():
    how = {"env": os.environ | {"PYTHONVERBOSE": "1"}}
    imported = floodmark("run", "--job", "interactions", "--input", "in", "--output", "out", **how).stderr
    modules = [name for name in (*main.commands, "try_") if f"'floodmark.cli.{name}'" in imported]
    assert modules == ["run"]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("tr", ["plain,train", "plain,try"]),
        ("help wh", ["plain,why"]),
        ("run --no-e", ["plain,--no-export"]),
        ("run ", ["plain,calls"]),
        ("run -c other.toml -p ", ["plain,words"]),
        ("run -c missing.toml -p ", []),
        ("run --on-change r", ["plain,replace"]),
        ("run --input i", ["file,i"]),
        ("why ca", ["plain,calls"]),
        ("why in/", ["file,in/"]),
        ("streaming --print", ["plain,--print-settings"]),
    ],
)
def test_a_shell_is_offered_commands_flags_pipelines_and_files(typed, offered, folder, monkeypatch):
    (folder / "floodmark.toml").write_text(CALLS)
    (folder / "other.toml").write_text(CALLS.replace("calls", "words"))
    monkeypatch.setenv("_FLOODMARK_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"floodmark {typed}")
    monkeypatch.setenv("COMP_CWORD", str(typed.count(" ") + 1))
    assert floodmark().stdout.split() == offered


@pytest.mark.slow
def test_bash_completes_with_the_printed_script(folder):
    script = """eval "$(floodmark completion bash)"; COMP_WORDS=(floodmark doc); COMP_CWORD=1
    _floodmark_completion floodmark; echo "${COMPREPLY[@]}" """
    assert shell(script, folder) == "doctor\n"


def job_in(file):
    (table,) = tomllib.loads(file.read_text())["pipelines"].values()
    return table["job"]


def test_init_starts_a_script_job_that_runs(folder):
    assert "`floodmark try`" in floodmark("init", "--job", "script").stdout
    for number in range(2):
        (folder / f"input/{number}").write_text(f"to be or not to be {number}\n")
        floodmark("run")
    assert results(folder / "output") == {"part-00000": b"0\t1\n1\t1\nbe\t4\nnot\t2\nor\t2\nto\t4\n"}


def test_init_keeps_a_script_that_exists(folder):
    (folder / "mapper.py").write_text("mine")
    assert "Kept mapper.py" in floodmark("init", "--job", "script").stdout
    assert (folder / "mapper.py").read_text() == "mine"


@pytest.mark.parametrize(
    ("flags", "job"),
    [
        (["--job", "Reviews"], "reviews"),
        (["--mapper", "cut -d';' -f1", "--reducer", "uniq"], {"mapper": "cut -d';' -f1", "reducer": "uniq"}),
        (["--job", "sql", "--format", "csv"], {"sql": "query.sql", "format": "csv"}),
        (
            ["--job", '{ pig = "a.pig" }', "--column", "a b=text"],
            {"pig": "a.pig", "columns": {"a b": "text"}},
        ),
        (
            ["--sql", 'select "$a"\nfrom input', "--pattern", r"(?P<a>\d+)", "--lookup", "l=l.csv"],
            {"sql": 'select "$a"\nfrom input', "pattern": r"(?P<a>\d+)", "lookups": {"l": "l.csv"}},
        ),
    ],
)
def test_init_writes_the_job_that_flags_give(flags, job, folder):
    floodmark("init", *flags)
    assert job_in(folder / "floodmark.toml") == job
    assert (folder / "query.sql").exists() == ("sql" in flags)


@pytest.mark.parametrize("flags", [["--job", "scripts"], ["--format", "csv"], ["--reducer", "cat"]])
def test_init_writes_nothing_for_half_a_job(flags, folder):
    floodmark("init", *flags, status=2)
    assert os.listdir(folder) == ["in"]


def test_init_names_its_file_in_the_next_step():
    assert "`floodmark run -c my.toml`" in floodmark("init", "-c", "my.toml").stdout


def findings(*job, status):
    said = floodmark("doctor", "--json", "--input", "in", "--output", "out", *job, status=status).stdout
    return {each["subject"]: each["detail"] for each in json.loads(said)["findings"] if not each["ok"]}


@pytest.mark.parametrize(
    ("job", "role"),
    [
        (["--mapper", "no-such-program -x"], "mapper"),
        (["--mapper", "cat | LC_ALL=C no-such-program"], "mapper"),
        (["--mapper", "cat", "--reducer", "/opt/no-such-program"], "reducer"),
        (["--mapper", "cat", "--merge", "odd.sh"], "merge"),
    ],
)
def test_doctor_finds_a_command_that_does_not_exist(job, role, folder):
    (folder / "odd.sh").write_text("#!/usr/bin/env no-such-program\n")
    failed = findings(*job, status=1)
    assert list(failed) == [role]
    assert "no-such-program" in failed[role]


@pytest.mark.parametrize(
    "mapper",
    [
        "touch $PWD/../ran; python3 -c 'nothing(); else'",
        'while read -r a b; do if [ -n "$a" ]; then echo "$a"; fi; done',
        "twice() { sed p; }; twice",
        "for n in 1 2; do echo $((n + 1)); done",
        'case "$A" in a) cat;; other|more) sort;; esac',
        "env -u A cat 2>&1",
        "echo $(date) more ${A:-x} words",
        "map.py",
    ],
)
def test_doctor_passes_commands_that_work(mapper, folder):
    (folder / "map.py").write_text("")
    assert findings("--mapper", mapper, status=0) == {}


def test_flags_for_a_jobs_keys_amend_the_job_of_the_settings(folder):
    job = """{ mapper = "tr ';' '\\t'", columns = { a = "text", b = "text" } }"""
    (folder / "floodmark.toml").write_text(CALLS.replace('"interactions"', job))
    floodmark("run", "--column", "day=date", "--export", "rows.csv")
    assert (folder / "rows.csv").read_text("utf-8-sig").replace('"', "").split() == [
        "a,b,day",
        "ann,bob,2014-02-01",
    ]


@pytest.mark.parametrize("flags", [["--input", "in", "--input", "more"], ["--input", '["in", "more"]']])
@pytest.mark.parametrize("command", ["run", "init"])
def test_each_of_several_inputs_is_read(command, flags, folder):
    (folder / "more").mkdir()
    (folder / "more/b.log").write_text("eve;bob;2014-02-01\n")
    floodmark(command, "--job", "interactions", "--output", "out", *flags)
    if command == "init":
        floodmark("run")
    rows = (folder / "out/results/interactions-2014-02.csv").read_text().splitlines()
    assert [row.split(";")[0] for row in rows] == ["ann", "eve"]


def test_a_hold_that_quotes_a_fault_has_no_double_full_stop(folder):
    (folder / "floodmark.toml").write_text(CALLS)
    floodmark("run")
    (folder / "in/a.log").write_text("1\n2\n3\n")
    said = floodmark("run", status=3).stderr
    assert ". Deliver a sound version" in said
    assert ".. Deliver" not in said


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--job", "interactions", "--partition-by", "day"], "--partition-by does not go with"),
        (["--sql", "select 1", "--mapper", "cat"], "either --sql"),
        (["--sql", "select 1", "--column", "a"], "--column takes NAME=TYPE"),
        (["--mapper", "cat", "--input", '["in'], "--input is not a TOML"),
    ],
)
def test_flags_that_do_not_fit_are_refused(flags, said):
    assert said in floodmark("run", "--input", "in", "--output", "out", *flags, status=2).stderr


@pytest.mark.slow
def test_init_starts_a_sql_job_that_runs_and_refuses_to_dump_parquet(folder):
    floodmark("init", "--job", "sql")
    (folder / "input/a.csv").write_text("name,amount\nann,1\nbob,2\n")
    assert "floodmark export --to" in floodmark("run", "--dump", status=2).stderr
    assert not (folder / "output").exists()
    floodmark("run", "--export", "total.csv")
    assert (folder / "total.csv").read_text("utf-8-sig").split() == ["total", "2"]
