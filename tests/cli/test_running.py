"""`run`, `status` and `init`, as processes."""

import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.landing import log, one_off

ROOT = Path(__file__).parents[2]
TWO_PIPELINES = """
[pipelines.broken]
job = "interactions"
input = "nowhere"
output = "out-broken"
[pipelines.calls]
job = "interactions"
input = "in"
output = "out"
"""


@pytest.mark.slow
def test_an_idle_run_prints_nothing_and_imports_nothing_heavy(landing):
    landing.put("1.log", log("a"))
    assert "counted 1 file (batch 1)" in landing.command("run", *landing.flags).stdout
    idle = landing.command("run", *landing.flags)
    assert (idle.returncode, idle.stdout, idle.stderr) == (0, "", "")
    imports = landing.command("run", *landing.flags, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "floodmark.cli" in imported
    assert not imported & {"rich", "requests", "happybase", "hdfs", "floodmark.engines.local"}


@pytest.mark.slow
def test_a_terminal_gets_a_progress_bar_and_a_summary(landing):
    landing.put("1.log", log("a"))
    screens = []
    for _ in range(2):
        ours, theirs = pty.openpty()
        line = [sys.executable, "-m", "floodmark", "run", *landing.flags]
        with subprocess.Popen(line, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}):
            os.close(theirs)
            screens.append(
                subprocess.run(["cat"], stdin=ours, capture_output=True, check=False).stdout.decode()
            )
        os.close(ours)
    assert "%" in screens[0]
    assert "counted 1 file" in screens[0]
    assert "nothing new" in screens[1]


def test_json_describes_each_file(landing):
    landing.put("1.log", log("a"))
    landing.put("2.gz", "no archive")
    done = landing.command("run", *landing.flags, "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["exit_code"], result["processed"]) == (3, 3, ["1.log"])
    assert [file["action"] for file in result["files"]] == ["count", "quarantine"]


def test_quiet_still_names_trouble_and_keeps_control_codes_off_the_screen(landing):
    landing.put("bad\x1b[2J\n.gz", "no archive")
    done = landing.command("run", *landing.flags, "--quiet")
    assert (done.returncode, done.stdout) == (3, "")
    assert done.stderr.startswith(r"interactions: quarantined bad\x1b[2J\n.gz: it cannot be decompressed")


def test_init_writes_settings_that_work_from_any_folder(landing):
    assert landing.command("init", "my calls", "--input", "in", "--output", "out").returncode == 0
    landing.put("1.log", log("a"))
    assert landing.command("run", "-c", landing.folder / "floodmark.toml", cwd="/").returncode == 0
    assert landing.counts() == one_off(log("a"))
    again = landing.command("init")
    assert (again.returncode, "exists already" in again.stderr) == (2, True)


def test_every_commented_key_of_init_is_valid(landing):
    landing.command("init")
    file = landing.folder / "floodmark.toml"
    head, section = file.read_text().split("[pipelines.")
    lines = [line[2:] if line[:2] == "# " and line[12:13] == "=" else line for line in section.splitlines()]
    file.write_text(f"{head}[pipelines." + "\n".join(lines))
    assert "\nmax_bytes" in file.read_text()
    assert landing.command("run").returncode == 0


def test_flags_override_the_settings_file(landing):
    (landing.folder / "floodmark.toml").write_text(
        TWO_PIPELINES + 'options = { undirected = true }\nsettle = "1h"'
    )
    landing.put("1.log", "b;a;2014-01-17T23:30:00Z\n")
    landing.command("run", "calls", "--settle", "0", "--option", "timezone=Europe/Berlin")
    assert landing.counts() == {("a", "b", "2014-01-18"): 1}


def test_one_failing_pipeline_does_not_stop_the_next(landing):
    (landing.folder / "floodmark.toml").write_text(TWO_PIPELINES)
    landing.put("1.log", log("a"))
    done = landing.command("run")
    assert (done.returncode, landing.counts()) == (1, one_off(log("a")))
    assert done.stderr.startswith("floodmark: broken: ")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "floodmark init"),
        (["run", "--job", "load"], "--input and --output"),
        (["run", "--job", "{ pig", "--input", "in", "--output", "out"], "not a TOML table"),
        (["run", "--option", "undirected"], "KEY=VALUE"),
        (["status", "--max-age", "old"], "expected a duration"),
    ],
)
def test_wrong_arguments_exit_2(landing, arguments, message):
    done = landing.command(*arguments)
    assert (done.returncode, message in done.stderr) == (2, True)


def test_own_scripts_run_from_flags_and_a_failure_shows_the_traceback(landing):
    example = ROOT / "examples/word-count"
    flags = ["--reducer", example / "reducer.py", "--merge", example / "reducer.py", *landing.flags[2:]]
    landing.put("1.txt", "to be or not to be\n")
    (landing.folder / "mapper.py").write_text("raise KeyError('oops')\n")
    failed = landing.command("run", "--mapper", "mapper.py", *flags)
    assert (failed.returncode, "KeyError: 'oops'" in failed.stderr) == (1, True)
    done = landing.command("run", "--mapper", example / "mapper.py", *flags, "--dump")
    assert done.stdout == "be\t2\nnot\t1\nor\t1\nto\t2\n"


def test_sigterm_stops_the_job_and_an_overlapping_run_exits_75(landing):
    landing.put("1.txt", "x\n")
    started = landing.folder / "started"
    flags = [
        "--mapper",
        f"echo $$ > {started}.new; mv {started}.new {started}; exec sleep 600",
        *landing.flags[2:],
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "floodmark", "run", *flags], stderr=subprocess.PIPE
    ) as first:
        while not started.exists():
            assert first.poll() is None
            time.sleep(0.02)
        assert landing.command("run", *flags).returncode == 75
        first.send_signal(signal.SIGTERM)
        assert first.wait() == 1
    assert not (landing.output / "batches").exists()
    assert list((landing.output / "_tmp").iterdir()) == []


def test_status_shows_the_backlog_without_changing_anything(landing):
    landing.put("1.log", log("a"))
    landing.run()
    landing.put("2.log", log("b"))
    found = json.loads(landing.command("status", *landing.flags, "--json").stdout)
    assert (found["counted_files"], found["backlog_files"], found["backlog_bytes"]) == (1, 1, len(log("b")))
    assert "backlog      1 file" in landing.command("status", *landing.flags).stdout
    assert landing.run().processed == ["2.log"]


@pytest.mark.slow
def test_the_example_crontab_works_in_crons_bare_environment(landing):
    landing.command("init", "--input", "in", "--output", "out")
    landing.put("für.log", log("é"))
    lines = (ROOT / "examples/crontab").read_text().splitlines()
    run, check = (
        line.split(None, 5)[5]
        .replace("/opt/floodmark/bin", str(Path(sys.executable).parent))
        .replace("/etc", str(landing.folder))
        for line in lines
        if not line.startswith("#")
    )

    def cron(command):
        bare = {"PATH": "/usr/bin:/bin", "HOME": "/", "SHELL": "/bin/sh"}
        return subprocess.check_output(
            command, shell=True, env=bare, cwd="/", stderr=subprocess.STDOUT, text=True
        )

    assert "no run is on record" in cron(check)
    assert (cron(run), cron(run), cron(check)) == ("", "", "")
    assert landing.counts() == one_off(log("é"))


@pytest.mark.slow
def test_the_demo_shows_three_runs(tmp_path):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    demo = [ROOT / "examples/interactions/demo.sh", tmp_path / "demo"]
    shown = subprocess.check_output(demo, env=os.environ | {"PATH": path}, text=True)
    summaries = [line.partition(": ")[2] for line in shown.splitlines() if line.startswith("interactions: ")]
    assert summaries == ["counted 2 files (batch 1)", "nothing new", "counted 1 file (batch 2)"]
