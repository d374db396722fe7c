"""The earlier releases of floodmark, taken from the git history, and their commands."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.support.command import assert_no_traceback
from tests.support.manual import ROOT
from tests.support.programs import program

RELEASES = {1: "38aef77", 2: "6f285fd"}
"""By stored format, the last release that wrote it."""
NOT_IN_HISTORY = "This clone's history lacks the release"

# One process runs all the commands, since starting Python costs more than most of them do.
_SERVER = """
import contextlib, json, os, pkgutil, sys
from unittest import mock
from click.testing import CliRunner
from floodmark import cli

class Death(BaseException):
    pass

requests, answers = sys.stdin, sys.stdout

def stalled(function):
    def call(*arguments):
        if not stalls:
            stalls.append(function)
            print("null", file=answers, flush=True)
            requests.readline()
        return function(*arguments)
    return call

assert cli.__file__.startswith(os.getcwd()), cli.__file__
for line in requests:
    folder, arguments, dies_at, stalls_at = json.loads(line)
    trap, stalls = contextlib.nullcontext(), []
    if dies_at:
        trap = mock.patch(dies_at, side_effect=Death)
    if stalls_at:
        trap = mock.patch(stalls_at, stalled(pkgutil.resolve_name(stalls_at)))
    try:
        with contextlib.chdir(folder), trap:
            done = CliRunner().invoke(cli.main, arguments, catch_exceptions=False)
        print(json.dumps([done.exit_code, done.stdout, done.stderr]), flush=True)
    except Death:
        print(json.dumps([-9, "", ""]), flush=True)
"""
DIED = -9


@pytest.fixture(scope="session")
def release_1(tmp_path_factory):
    with _installed(1, tmp_path_factory.mktemp("release")) as command:
        yield command


@pytest.fixture(scope="session")
def release_2(tmp_path_factory):
    with _installed(2, tmp_path_factory.mktemp("release")) as command:
        yield command


@pytest.fixture(params=RELEASES, ids="format{}".format)
def release(request):
    """Each release in turn."""
    return request.getfixturevalue(f"release_{request.param}")


@contextmanager
def _installed(version, top):
    """The release's command. It dies when it calls the function named in `dies_at`.

    When it first calls the one named in `stalls_at`, it waits until `meanwhile` has returned.
    """
    git, commit = [program("git"), "-c", f"safe.directory={ROOT}", "-C", ROOT], RELEASES[version]
    if subprocess.run([*git, "cat-file", "-e", commit], capture_output=True).returncode:
        pytest.skip(f"{NOT_IN_HISTORY} {commit}.")
    archive = subprocess.check_output([*git, "archive", commit, "orchestrator", "streaming", "pig"])
    subprocess.run(["tar", "-x"], input=archive, cwd=top, check=True)
    variables = {"PYTHONPATH": f"{top}/orchestrator:{top}/streaming", "XDG_STATE_HOME": f"{top}/state"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    with subprocess.Popen(
        [sys.executable, "-c", _SERVER], cwd=top, env=os.environ | variables, **pipes
    ) as server:

        def ask(message):
            print(json.dumps(message), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())

        def command(*arguments, cwd, status=0, dies_at="", stalls_at="", meanwhile=None):
            answer = ask([str(cwd), list(map(str, arguments)), dies_at, stalls_at])
            assert (answer is None) == bool(stalls_at), answer
            if stalls_at:
                try:
                    meanwhile()
                finally:
                    answer = ask("go on")
            done = subprocess.CompletedProcess(arguments, *answer)
            assert_no_traceback(done.stderr)
            assert (DIED if dies_at else status) in (None, done.returncode), done.stdout + done.stderr
            return done

        command.format = version
        yield command
