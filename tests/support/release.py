"""An earlier release of floodmark, taken from the git history, and its command."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.command import assert_no_traceback
from tests.support.manual import ROOT
from tests.support.programs import program

FORMAT_1 = "38aef77"
NOT_IN_HISTORY = "This clone's history lacks the release"

# One process runs all the commands, since starting Python costs more than most of them do.
_SERVER = """
import contextlib, json, os, sys
from unittest import mock
from click.testing import CliRunner
from floodmark import cli

class Death(BaseException):
    pass

assert cli.__file__.startswith(os.getcwd()), cli.__file__
for line in sys.stdin:
    folder, arguments, fatal = json.loads(line)
    trap = mock.patch(fatal, side_effect=Death) if fatal else contextlib.nullcontext()
    try:
        with contextlib.chdir(folder), trap:
            done = CliRunner().invoke(cli.main, arguments, catch_exceptions=False)
        print(json.dumps([done.exit_code, done.stdout, done.stderr]), flush=True)
    except Death:
        print(json.dumps([-9, "", ""]), flush=True)
"""
DIED = -9


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The command of the last release of format 1. It dies when it calls the function named in `dies_at`."""
    git, top = (
        [program("git"), "-c", f"safe.directory={ROOT}", "-C", ROOT],
        tmp_path_factory.mktemp("release"),
    )
    if subprocess.run([*git, "cat-file", "-e", FORMAT_1], capture_output=True).returncode:
        pytest.skip(f"{NOT_IN_HISTORY} {FORMAT_1}.")
    archive = subprocess.check_output([*git, "archive", FORMAT_1, "orchestrator", "streaming", "pig"])
    subprocess.run(["tar", "-x"], input=archive, cwd=top, check=True)
    variables = {"PYTHONPATH": f"{top}/orchestrator:{top}/streaming", "XDG_STATE_HOME": f"{top}/state"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    with subprocess.Popen(
        [sys.executable, "-c", _SERVER], cwd=top, env=os.environ | variables, **pipes
    ) as server:

        def command(*arguments, cwd, status=0, dies_at=""):
            print(json.dumps([str(cwd), list(map(str, arguments)), dies_at]), file=server.stdin, flush=True)
            done = subprocess.CompletedProcess(arguments, *json.loads(server.stdout.readline()))
            assert_no_traceback(done.stderr)
            assert (DIED if dies_at else status) in (None, done.returncode), done.stdout + done.stderr
            return done

        yield command
