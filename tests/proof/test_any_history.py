"""Any order of what happens to logs and files, with crashes, races, stalls, an operator and lost state.

After each whole run, the results are held against what `world.py` wrote: a line that lay whole in a file
counts once, unless `status` reports its file or an operator chose otherwise.

FLOODMARK_TEST_HISTORIES=1000:3000 tries the histories with those seeds. A failure prints its history.
"""

import dataclasses
import itertools
import os
import re
import shutil
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from floodmark import FloodmarkError
from floodmark.plan.decisions import Request, Selection
from floodmark.sources.reader import Wait
from tests.support.tripwire import Tripwire, crash
from tests.support.world import LONG, Log, Story, World, counted_names, names_in

pytestmark = pytest.mark.slow

JOBS = {
    "interactions": "interactions",
    "script": {"mapper": "cat"},
    "script without ranges": {"mapper": "cat", "split": False},
}
NAMES = ["a", "b", "c", "d/e", "d/f"]
NEVER = -1
ALWAYS = {"write": 10, "rotate": 10, "check": 10, "pause": 1}
SOMETIMES = {
    "arrive": 4, "grow": 3, "rename": 3, "compress": 1, "delete": 2, "link": 1, "duplicate": 2, "touch": 1,
    "look_empty": 1, "interrupt": 5, "crash_a_run": 3, "race": 1, "stall_or_wake": 2, "lose_the_ledger": 1,
    "prune": 3, "back_up_or_restore": 1, "redo": 2, "forget": 1, "dismiss": 2, "adopt": 1,
}  # fmt: skip
"""Events with their weights. Each history has about half of them, so that rare pairs meet often."""


class History:
    def __init__(self, site, seed, pool):
        self.site, self.pool, self.random = site, pool, (random := Random(seed))
        self.job = list(JOBS)[seed % len(JOBS)]
        self.settings = {
            "on_change": random.choice(["hold", "hold", "replace", "add"]),
            "on_duplicate": random.choice(["count", "count", "skip", "hold"]),
            "max_files": random.choice([1, 2, 100, 100]),
        }
        if seed % 5 == 4:
            self.settings["settle"] = 1
        if seed % 4 == 1:
            self.settings["keep"] = "90d"
        self.world = World(reuse_ids=random.random() < 0.5)
        self.logs = [
            Log(self.world, path, random) for path in ["app.log", "d/web.log"][: random.randint(1, 2)]
        ]
        weights, scale = dict(ALWAYS), random.choice([1, 4])
        weights |= {event: weight * scale for event, weight in SOMETIMES.items() if random.random() < 0.5}
        events = random.choices(list(weights), list(weights.values()), k=60)
        self.events = [(event, random.getrandbits(32)) for event in events]
        self.names = (f"copy{letter}" for letter in itertools.count())
        self.due = set()
        """The lines that lay whole in a file during a whole run."""
        self.excused = set()
        """Those that an operator's choice may have left out."""
        self.barred = set()
        """Those that an operator's choice has left out."""
        self.repeats = Counter()
        """How many more times than once a line may count."""
        self.reported = set()
        """The stories that `status` listed when they last had a file."""
        self.stalled = self.backup = None
        print(self.job, self.settings)

    def live(self):
        try:
            for event, seed in self.events:
                self.random.seed(seed)
                getattr(self, event)()
                assert not self.too_often(self.counts()), "counted twice"
        finally:
            self.wake()
        self.pause()
        self.check()
        assert self.pipeline().verify().ok
        if "keep" in self.settings:
            self.redo_without_input()

    def redo_without_input(self):
        print("lose all files, and redo all")
        before = self.counts()
        self.world.files.clear()
        self.show(self.pipeline().redo(everything=True))
        assert self.counts() == before

    # What happens to the input.

    def write(self):
        log, count = self.random.choice(self.logs), self.random.choice([1, 2, 12])
        log.write(count, held_back := self.random.choice([0, 0, 0, 1, 5, 18]))
        print("write", log.path, count, "lines less", held_back, "bytes:", len(log.file.text))

    def rotate(self):
        log = self.random.choice(self.logs)
        for _ in range(self.random.choice([1, 1, 2, 4, 99])):
            story = log.file.story
            print("rotate:", step := log.step())
            if step.startswith("truncate") and log.has_gap and self.settings["on_duplicate"] == "count":
                # A copy that lacks the log's last lines may only begin like it, and is then a duplicate.
                self.repeats.update(story.lines)
            if step == "done":
                break

    def pause(self):
        print("pause")
        self.world.now += 100

    def arrive(self):
        path, old = self.random.choice(NAMES), self.random.choice([None, None, 1_600_000_000, 1_800_000_000])
        story, in_place = Story(), path in self.world.files and self.random.random() < 0.5
        self.take_path(path, story)
        file = self.world.files[path] if in_place else self.world.create(path)
        for link in self.world.paths(file) if in_place else ():
            self.take_path(link, story)
        file.story = story
        mtime = old and old + self.world.now % 10_000
        self.world.write(path, self.world.lines(self.random.choice([1, 12])), mtime=mtime)
        print("arrive", path, len(file.text), "in place" * in_place, mtime)

    def grow(self):
        if (path := self.landed()) and not path.endswith(".gz"):
            print("grow", path)
            file = self.world.files[path]
            for other in {each.story for each in self.world.files.values()} - {file.story}:
                if not (file.story.seen and other.seen):
                    # A copy and its original that differ before both are seen need not match.
                    self.repeats.update(file.story.lines & other.lines)
            self.world.write(
                path, self.world.files[path].text + self.world.lines(self.random.choice([1, 12]))
            )

    def rename(self):
        if path := self.landed():
            to, file = self.random.choice(NAMES) + ".gz" * path.endswith(".gz"), self.world.files[path]
            if self.world.files.get(to) is not file:
                print("rename", path, to)
                self.take_path(to, file.story)
                self.may_be_mistaken(file)
                self.world.move(path, to)

    def compress(self):
        if (path := self.landed()) and not path.endswith(".gz"):
            print("compress", path)
            file = self.world.files[path]
            self.take_path(f"{path}.gz", file.story)
            if len(self.world.paths(file)) > 1:
                self.may_repeat(file)
            self.world.create(f"{path}.gz", file.story, file.text, mtime=file.mtime)
            self.world.remove(path)

    def delete(self):
        if path := self.landed():
            print("delete", path)
            self.world.remove(path)

    def touch(self):
        if (path := self.landed()) and (file := self.world.files[path]):
            print("touch", path)
            self.world.write(path, file.text)

    def link(self):
        if (path := self.landed()) and not path.endswith(".gz"):
            print("link", path, to := next(self.names))
            self.may_be_mistaken(self.world.files[path])
            self.world.link(path, to)

    def duplicate(self):
        if path := self.landed():
            print("duplicate", path, to := next(self.names))
            file = self.world.files[path]
            self.world.create(to, Story(may_be_held=True), file.text)
            self.may_repeat(file)

    def may_repeat(self, file):
        file.story.may_be_held = True
        self.may_be_mistaken(file)
        if self.settings["on_duplicate"] == "count":
            self.repeats.update(names_in(file.text))

    def landed(self):
        """Some file that is no log."""
        paths = sorted(path for path in self.world.files if ".log" not in path)
        return self.random.choice(paths) if paths else None

    def take_path(self, path, story):
        """A file at a path that has held another is an overwrite."""
        for old in self.world.past[path] - {story}:
            story.may_be_held = True
            if self.settings["on_change"] == "replace":
                self.excused |= old.lines

    def may_be_mistaken(self, file):
        """The guarantee's limit for a short file that gets an unrelated name."""
        if file.story.seen < LONG:
            self.repeats.update(names_in(file.text[:LONG] if file.story.seen else file.text))

    # What happens to runs and to the output.

    def pipeline(self):
        """Each run that can overlap another needs its own."""
        pipeline = self.site.pipeline(JOBS[self.job], **self.settings)
        context = pipeline._context
        pipeline._context = dataclasses.replace(context, input=self.world)
        return pipeline

    def attempt(self, request, step=NEVER, sprung=crash):
        """A refusal is an answer too."""
        try:
            result = Tripwire(step, sprung).run(self.pipeline(), request)
        except FloodmarkError as error:
            print("   ", error)
            if not str(error).startswith(("Nothing was changed", "None of these files")):
                raise
            return None
        return self.show(result)

    def show(self, result):
        for each in [*result.files, *result.warnings] if result else ():
            print("   ", each if isinstance(each, str) else f"{each.action} {each.path}: {each.reason[:70]}")
        return result

    def some_step(self):
        return self.random.choice([NEVER, NEVER, self.random.randrange(25)])

    def crash_a_run(self):
        print("crash at", step := self.random.randrange(25))
        self.attempt(Request(), step)

    def interrupt(self):
        """The logs go on while a run reads them."""
        self.wake()
        print("run, interrupted at look", moment := self.random.randrange(1, 8))
        looks = itertools.count()
        self.world.meanwhile = lambda: next(looks) == moment and (self.rotate(), self.write())
        self.attempt(Request())
        self.world.meanwhile = lambda: None

    def race(self):
        print("race")
        for racer in [self.pool.submit(self.attempt, Request()) for _ in range(2)]:
            racer.result()

    def stall_or_wake(self):
        if self.stalled:
            return self.wake()
        print("stall at", step := self.random.randrange(25))
        stopped, go_on = threading.Event(), threading.Event()
        sleeper = self.pool.submit(self.attempt, Request(), step, lambda: (stopped.set(), go_on.wait()))
        sleeper.add_done_callback(lambda _: stopped.set())
        stopped.wait()
        self.stalled = go_on, sleeper
        return None

    def wake(self):
        if self.stalled:
            print("wake")
            (go_on, sleeper), self.stalled = self.stalled, None
            go_on.set()
            sleeper.result()

    def look_empty(self):
        print("look empty")
        self.wake()
        self.world.mounted = False
        self.attempt(Request())
        self.world.mounted = True

    def lose_the_ledger(self):
        self.wake()
        print("lose the ledger")
        self.site.lose_ledger()

    def prune(self):
        print("prune, fold:", fold := self.random.random() < 0.7)
        self.pipeline().prune(fold=fold)

    def back_up_or_restore(self):
        self.wake()
        batches, copy = self.site.output / "batches", self.site.folder / "backup"
        if self.backup is None:
            self.check()
            if batches.exists():
                print("back up")
                shutil.copytree(batches, copy)
                self.backup = set(self.due), set(self.barred), set(self.reported)
        else:
            print("restore")
            shutil.rmtree(batches)
            copy.rename(batches)
            (self.due, barred, self.reported), self.backup = self.backup, None
            self.barred &= barred
            self.check()

    # What an operator does.

    def chosen(self):
        path = self.random.choice(sorted(self.world.files) or [None])
        return path, path and self.world.files[path], Selection(frozenset([path]))

    def redo(self):
        path, file, chosen = self.chosen()
        if file is None or self.random.random() < 0.3:
            print("redo all")
            self.attempt(Request(redo=Selection(everything=True)), self.some_step())
            return
        print("redo", path, keep_old := self.random.random() < 0.3)
        self.barred -= file.story.lines
        if keep_old and self.is_being_copied(file):
            self.may_be_counted_apart(file)
        if file.story.may_be_held:
            self.excuse_overwritten(file.story)
            self.repeats.update(name for name in file.story.lines if self.is_shared(name))
        self.attempt(Request(redo=chosen, keep_old=keep_old), self.some_step())

    def forget(self):
        path, file, chosen = self.chosen()
        if file:
            print("forget", path)
            if self.is_being_copied(file):
                self.may_be_counted_apart(file)
            if file.text.count(b"\n") < 2 and self.job != "interactions":
                # To a script a header is a line, so a file with no more is a copy of its log's start.
                self.excuse(*(other for other in self.world.past if other[:5] == path[:5]))
            self.excuse(path)
            self.excuse_overwritten(file.story)
            # Nothing is a duplicate of a forgotten file, which counts again when it changes.
            self.repeats.update(filter(self.is_shared, file.story.lines))
            done = self.attempt(Request(forget=chosen), self.some_step())
            if done and file.whole and not any(map(self.repeats.get, file.story.lines)):
                assert file.story.may_be_held or not names_in(file.text) & set(self.counts()), "not forgotten"

    def dismiss(self):
        status = self.pipeline().status()
        if paths := sorted(each.path for each in (*status.held, *status.quarantined, *status.duplicates)):
            print("dismiss", path := self.random.choice(paths))
            self.excuse(path)
            self.attempt(Request(dismiss=Selection(frozenset([path]))), self.some_step())

    def adopt(self):
        if not (self.stalled or self.pipeline().status().batches):
            print("adopt")
            self.show(self.pipeline().adopt("2100-01-01"))
            for file in self.world.files.values():
                self.excused |= file.story.lines
                file.story.may_be_held |= self.job == "script without ranges"

    def may_be_counted_apart(self, copy):
        """The operator has said that a rotation's copy is a file of its own."""
        self.repeats.update(copy.story.lines)
        copy.story.may_be_held = True
        for log in self.logs:
            log.has_gap |= log.file.story is copy.story

    def excuse(self, *paths):
        for story in (story for path in paths for story in self.world.past[path]):
            self.excused |= story.lines

    def excuse_overwritten(self, story):
        for path, stories in list(self.world.past.items()):
            if story in stories and ".log" not in path:
                self.excuse(path)

    def is_shared(self, name):
        return len({story for each in self.world.past.values() for story in each if name in story.lines}) > 1

    # The oracle.

    def counts(self):
        return counted_names(self.site)

    def too_often(self, counts):
        return _short(name for name, count in counts.items() if count > 1 + self.repeats[name])

    def check(self):
        print("run", {path: (file.id, len(file.text)) for path, file in self.world.files.items()})
        world, pipeline = self.world, self.pipeline()
        result = self.show(pipeline.run())
        waiting = {each.path for each in result.files if each.reason in (Wait.YOUNG, Wait.UNCLEAR)}
        status, counts = pipeline.status(), self.counts()
        assert not self.too_often(counts), "counted twice"

        listed = {each.path for each in (*status.held, *status.quarantined)}
        present = {file.story for path, file in world.files.items() if path not in waiting}
        self.reported = {story for story in self.reported - present if status.held or not story.may_be_held}
        # A hold names one file, and covers those that continue it.
        stopped = [file for path, file in world.files.items() if path in listed and file.whole]
        starts = tuple(file.text for file in stopped if len(file.text) > LONG)
        stopped += [file for file in world.files.values() if file.text.startswith(starts)]
        self.reported |= {file.story for file in stopped}
        for file in (file for path, file in world.files.items() if path not in waiting):
            self.due |= names_in(file.text) if file.whole else set()
            file.story.seen = max(file.story.seen, len(file.text))
        missing = self.due.difference(counts, self.excused, *(story.lines for story in self.reported))
        assert not _short(missing), "neither counted nor reported"
        assert not _short(self.barred & set(counts)), "counted against the operator's choice"

        for each in status.held:
            file = world.files.get(each.path)
            if "cannot be redone" in each.reason:
                assert self.job != "interactions"
                file.story.may_be_held = True
            elif "it is a copy of" in each.reason and (self.is_being_copied(file) or waiting):
                print("    a rotation has stopped between its copy and its truncation")
            elif "come and gone" in each.reason and self.has_gap(each.path):
                file.story.may_be_held = True
            elif "it is lost" not in each.reason and (
                "quarantined" not in each.reason or names_in(file.text)
            ):
                assert file.story.may_be_held, f"{each.path} is held for no reason"
        for log in self.logs:
            log.unwatched = min(log.unwatched, len(waiting))
        if self.random.random() < 0.3:
            assert self.show(pipeline.run()).batches == []

    def is_being_copied(self, file):
        return any(file.story is log.file.story and file is not log.file for log in self.logs)

    def has_gap(self, path):
        return any(log.has_gap and path.startswith(log.path) for log in self.logs)


def _short(names):
    return sorted(int(re.search(r"\d+", name)[0]) for name in names)


@pytest.mark.parametrize(
    "seed", range(*map(int, os.environ.get("FLOODMARK_TEST_HISTORIES", "90").split(":")))
)
def test_each_line_counts_once_or_is_reported(landing, in_process, monkeypatch, seed):
    with ThreadPoolExecutor(3) as pool:
        history = History(landing, seed, pool)
        monkeypatch.setattr(time, "time", lambda: history.world.now)
        if seed % 2:
            # As with large files, the job then reads the input again.
            monkeypatch.setattr("floodmark.sources.reader._KEPT_BYTES", 0)
        history.live()
