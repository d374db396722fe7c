"""smr-map, smr-reduce, the flags and the API."""

import subprocess
import sys
from datetime import date
from importlib.metadata import version

import pytest

import smr
from tests.support.manual import shell
from tests.support.smr_jobs import BIN

MAP, REDUCE = [BIN / "smr-map"], [BIN / "smr-reduce"]
ORIGINAL_FLAGS = """
    --workers 3 --output-filename o --output-job-progress --no-output-job-progress --start-date 2014-01-02
    --end-date 2014-01-03 --date-range 2 --cpu-usage-interval 0.5 --screen-refresh-interval 2
    --paramiko-log-level debug --aws-access-key a --aws-secret-key s --aws-iam-profile p --aws-ec2-region r
    --aws-ec2-ami ami-1 --aws-ec2-instance-type t --aws-ec2-security-group g h --aws-ec2-ssh-username u
    --aws-ec2-workers 4 --aws-ec2-remote-config-path /x --aws-ec2-initialization-commands c d
"""


def test_the_originals_flags_are_read():
    config = smr.get_config(["job.py", *ORIGINAL_FLAGS.split()])
    assert (config.config, config.workers, config.aws_ec2_workers) == ("job.py", 3, 4)
    assert (config.start_date, config.output_job_progress) == (date(2014, 1, 2), False)
    assert config.aws_ec2_security_group == ["g", "h"]
    assert [name for name in vars(config) if not hasattr(smr.get_default_config(), name)] == []


@pytest.mark.parametrize("name", ["smr", "smr-map", "smr-reduce", "smr-ec2"])
def test_each_command_gives_the_packages_version(name, tmp_path):
    assert shell(f"{name} -v", tmp_path) == f"SMR {version('floodmark')}\n"


@pytest.mark.slow
def test_smr_map_marks_each_name_as_it_was_given(folder):
    folder.put("a,b", "bad", "flaky")
    folder.job("""
        def MAP_FUNC(name):
            print(open(name).read(), end="", flush=True)
            print("+,1,not a mark", file=sys.stderr)
            assert not name.endswith("bad") and not (name.endswith("flaky") and first_time(name))
    """)
    folder.run(command=MAP, stdin=f"in/a,b\n\nin/bad\nin/absent\nfile://{folder.input}/flaky\n", status=1)
    assert folder.stdout == "a,b\nflaky\n"
    assert [line for line in folder.stderr.splitlines() if line[:2] in ("+,", "!,")] == [
        "+,4,in/a,b",
        "!,0,in/bad",
        "!,0,in/absent",
        f"+,6,file://{folder.input}/flaky",
    ]


@pytest.mark.slow
def test_smr_map_answers_each_name_before_the_next(folder):
    folder.put("a")
    process = folder.start(command=MAP)
    print("in/a", file=process.stdin, flush=True)
    assert (process.stderr.readline(), process.stdout.readline()) == ("+,2,in/a\n", "a\n")
    folder.finish(process)


@pytest.mark.slow
def test_smr_map_takes_input_data_if_stdin_is_a_terminal(folder):
    folder.put("a", "b")
    terminal = "import pty, subprocess, sys; sys.exit(subprocess.call(sys.argv[1:], stdin=pty.openpty()[1]))"
    folder.run(command=[sys.executable, "-c", terminal, *MAP])
    assert folder.stdout == "a\nb\n"


@pytest.mark.slow
def test_smr_reduce_prints_nothing_if_it_fails(folder):
    folder.job("def REDUCE_FUNC(line): print(int(line) + 1, flush=True)")
    folder.run(command=REDUCE, stdin="1\n2")
    assert folder.stdout == "2\n3\n"
    folder.run(command=REDUCE, stdin="1\nx\n", status=1)
    assert folder.stdout == ""
    assert "ValueError" in folder.stderr


def test_the_api_runs_a_job_and_exits_on_failure(folder, monkeypatch):
    monkeypatch.chdir(folder.path)
    folder.put("2014/a", "2013/b")
    folder.job(inputs="in/{year}")
    config = smr.get_default_config()
    config.config = "job.py"
    config.start_date = date(2014, 1, 1)
    assert smr.run(config) is None
    assert [file.read_text() for file in (folder.path / "results").iterdir()] == ["2014/a\n"]

    config.config = "absent.py"
    with pytest.raises(SystemExit, match="1"):
        smr.run(config)


@pytest.mark.parametrize(("function", "stdin"), [("run_map", "in/a"), ("run_reduce", "a")])
def test_the_api_maps_and_reduces(folder, function, stdin):
    folder.put("a")
    program = f"import smr; smr.{function}(smr.get_config(['job.py']))"
    printed = subprocess.check_output(
        [sys.executable, "-c", program], cwd=folder.path, input=stdin, text=True
    )
    assert printed == "a\n"


def test_smr_ec2_names_the_extra_that_it_needs(folder):
    folder.put("a")
    program = "import sys, smr; sys.modules['boto3'] = None; smr.run_ec2()"
    folder.run(command=[sys.executable, "-c", program], status=1)
    assert "[ec2]" in folder.stderr
