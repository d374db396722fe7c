"""With default settings the total is right, or a run exits 3 and a command that it prints makes it right.

The writers of `lives.py` repeat their texts, and only the test knows which lines are the same line. Runs come
seldom or after every step, and in some lives all that `files --counted` names is deleted. The expected total
depends on neither.

FLOODMARK_TEST_LIVES=1000:3000 tries the lives with those seeds. A failure prints its life.
"""

import dataclasses
import math
import os
import re
import shlex
import shutil
import time
from collections import Counter
from random import Random

import pytest

from floodmark import Action, FloodmarkError
from floodmark.operations.files import FileState
from tests.support.lives import Disk, RotatedLog, Table, Vendor, mirror

pytestmark = pytest.mark.slow

SEEDS = range(*map(int, os.environ.get("FLOODMARK_TEST_LIVES", "40").split(":")))
DAYS = 7
COMMAND = re.compile(r"floodmark ((?:redo|dismiss|forget) [^`]*?) --mapper cat [^`]*`")


class Life:
    def __init__(self, site, monkeypatch, seed, ids):
        self.site, self.random = site, Random(seed)
        self.disk = disk = Disk(self.random.choice(ids))
        self.chance = self.random.choice([0, 0.3, 1])
        self.seen, self.said = set(), []
        self.shared = set()
        """After a gap, a log that came and went may be taken for another that begins with these texts."""
        monkeypatch.setattr(time, "time", lambda: disk.now)
        monkeypatch.setattr("floodmark.storage.local_births.birth_ns", disk.birth_ns)
        print("ids:", disk.ids)

    def pipeline(self):
        pipeline = self.site.pipeline({"mapper": "cat"})
        pipeline._context = dataclasses.replace(pipeline._context, input=self.disk)
        return pipeline

    def run(self):
        disk = self.disk
        print("  run", {path: (file.id, len(disk.held[file])) for path, file in sorted(disk.files.items())})
        self.seen.update(*map(disk.lines_at, disk.files))
        result = self.pipeline().run()
        for each in result.files:
            print("     ", each.action, each.path, each.reason[:90])
        held = [each.reason for each in result.files if each.action is Action.HOLD]
        assert result.exit_code == (3 if held else 0)
        self.said += held

    def follow(self, steps):
        for step in steps:
            print(step)
            if self.random.random() < self.chance:
                self.run()

    def settle(self, lines):
        """When all is quiet, a run and an operator who knows the truth must arrive at these lines."""
        self.disk.now += 3600
        self.run()
        expected = Counter(line.text for line in lines if not line.withdrawn)
        for _ in range(12):
            if not (held := self.pipeline().status().held):
                break
            assert self.said, "a file is held, but no run exited 3"
            offered = [command for each in held for command in COMMAND.findall(each.reason)]
            best = min(offered, key=lambda command: self._try(command, expected))
            print("  OPERATOR", best)
            self._carry_out(best)
            self.run()
        assert not held
        found = Counter(self.site.lines())
        lost = {text: count for text, count in (expected - found).items() if text not in self.shared}
        assert {"lost": lost, "doubled": found - expected} == {"lost": {}, "doubled": {}}

    def clear_away(self):
        for each in self.pipeline().files():
            if each.state is FileState.COUNTED:
                print("clear away", each.path)
                self.disk.remove(each.path)

    def _try(self, command, expected):
        """How many lines would be there too often after the command, and how many too seldom."""
        output, saved = self.site.output, self.site.folder / "saved"
        shutil.copytree(output, saved)
        try:
            self._carry_out(command)
        except FloodmarkError as error:
            if not str(error).startswith("Nothing was changed"):
                raise
            return math.inf, math.inf
        else:
            found = Counter(self.site.lines())
            return (found - expected).total(), (expected - found).total()
        finally:
            shutil.rmtree(output)
            saved.rename(output)

    def _carry_out(self, command):
        verb, path, *flags = shlex.split(command)
        getattr(self.pipeline(), verb)(path, **{flag[2:].replace("-", "_"): True for flag in flags})


@pytest.fixture
def start(landing, in_process, monkeypatch):
    return lambda seed, ids=("births", "inodes", "none"): Life(landing, monkeypatch, seed, ids)


@pytest.mark.parametrize("seed", SEEDS)
def test_ordinary_rotation_needs_no_operator(start, seed):
    life = start(seed)
    print(log := RotatedLog(life.disk, life.random))
    for _ in range(DAYS):
        life.follow(log.day())
        life.settle(log.written)
    assert life.said == [] or log.naming == "no scheme"


@pytest.mark.parametrize("seed", SEEDS)
def test_logs_that_are_cleared_away(start, seed):
    life = start(seed)
    print(log := RotatedLog(life.disk, life.random))
    for _ in range(DAYS):
        life.follow(log.day())
        life.settle(log.written)
        # Only a rotation that a run has seen can show that a file with no telling name is a log.
        if life.random.random() < 0.5 and log.naming != "no scheme":
            life.clear_away()
            life.follow(["cleared"])


@pytest.mark.parametrize("seed", SEEDS)
def test_runs_that_stop_for_days(start, seed):
    life = start(seed)
    print(log := RotatedLog(life.disk, life.random))
    while not life.seen:
        life.follow(log.day())
        life.settle(log.written)
    for _ in range(3):
        missed, life.said = len(set(log.written) - life.seen), []
        # These are the limits that docs/guarantee.md states.
        has_archive = any(len(file.text) > 1024 for path, file in life.disk.files.items() if path != log.path)
        can_tell = has_archive and log.naming != "no scheme" and not log.repeats
        for _ in range(life.random.choice([1, 2, 3, 6])):
            print("unwatched:", *log.day(), sep="; ")
        life.run()
        is_said = any("come and gone" in each for each in life.said)
        has_gap = len(set(log.written) - life.seen) > missed
        if life.disk.ids == "none":
            can_tell &= all(file.text for path, file in life.disk.files.items() if path != log.path)
        assert is_said or not (has_gap and can_tell)
        if is_said or has_gap or log.repeats:
            life.shared = {*log.banner, "heartbeat"}
        life.settle(life.seen)


@pytest.mark.parametrize("seed", SEEDS)
def test_logs_that_a_mirror_copies_one_at_a_time(start, seed):
    life, source = start(seed), Disk("births")
    keeps_mtimes = life.disk.ids != "none" and life.random.random() < 0.7
    print(log := RotatedLog(source, life.random, loses_mtimes=not keeps_mtimes), "mtimes:", keeps_mtimes)
    for _ in range(DAYS):
        source.now = life.disk.now
        for step in log.day():
            if step.startswith("write"):
                life.follow(mirror(source, life.disk, life.random, keeps_mtimes=keeps_mtimes))
        life.follow(mirror(source, life.disk, life.random, keeps_mtimes=keeps_mtimes))
        life.settle(log.written)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("writer", [Vendor, Table])
def test_files_that_are_repeated_corrected_and_rewritten(start, writer, seed):
    life = start(seed)
    print(source := writer(life.disk, life.random))
    clears = life.random.random() < 0.3
    for _ in range(DAYS):
        life.follow(source.day())
        life.settle(source.written)
        if clears:
            life.clear_away()
            life.follow(["cleared"])
