"""An input folder where logs live and files land, with its own clock, and a record of what was written.

Nothing here asks floodmark anything. No two lines are the same, so a line that counts twice shows, whichever
file it came through.
"""

import gzip
import io
import itertools
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from floodmark.common.errors import Missing
from floodmark.storage.base import FileInfo

LONG = 1400
"""So many bytes are sure to make a long match."""
LINE = re.compile(rb"^(n\d+)-x+;hub;[-\d]+ 10:00:00\n", re.MULTILINE)


def names_in(text):
    """Those of the whole lines."""
    return {name.decode() for name in LINE.findall(text)}


def counted_names(site):
    """From the results of the interactions job or of `cat`. The first half of a line stands for the line."""
    rows = [*(source for source, _, _ in site.counts().elements()), *site.lines()]
    return Counter(found[0] for row in rows if (found := re.match(r"n\d+(?=-)", row)))


@dataclass(eq=False)
class Story:
    """What one writer wrote, whichever files hold it now."""

    lines: set = field(default_factory=set)
    seen: int = 0
    """Its length at the last check."""
    may_be_held: bool = False


@dataclass(eq=False)
class File:
    story: Story
    id: int
    text: bytes = b""
    stored: bytes = b""
    mtime: float = 0
    whole: bool = True
    """False for an archive that is half written."""


class World:
    """It is an `InputStorage`, in memory."""

    url = "file:///world"

    def __init__(self, *, reuse_ids=False):
        self.now = 1_700_000_000.0
        self.files = {}
        self.mounted = True
        self.meanwhile = lambda: None
        """Called before each look at the files."""
        self.past = defaultdict(set)
        """By path, the stories that it has held."""
        self._reuse_ids = reuse_ids
        self._serial = itertools.count(1)

    def lines(self, count):
        numbers = itertools.islice(self._serial, count)
        return b"".join(b"n%d-%s;hub;2014-0%d-17 10:00:00\n" % (n, b"x" * 120, n % 2 + 1) for n in numbers)

    def paths(self, file):
        return sorted(path for path, each in self.files.items() if each is file)

    def create(self, path, story=None, text=b"", **how):
        """As on ext4, a new file can get the lowest id that is free."""
        self.files.pop(path, None)
        taken = {file.id for file in self.files.values()}
        ids = itertools.count(1) if self._reuse_ids else self._serial
        self.files[path] = file = File(story or Story(), next(n for n in ids if n not in taken))
        self.write(path, text, **how)
        return file

    def write(self, path, text, *, share=1, mtime=None):
        """In place, so that the file keeps its id and its links. An archive can be written in part."""
        file, self.now = self.files[path], self.now + 0.25
        stored = gzip.compress(text, 1, mtime=0) if path.endswith(".gz") else text
        file.text, file.stored, file.whole = text, stored[: int(len(stored) * share)], share == 1
        file.mtime = mtime or self.now
        file.story.lines |= {name.decode() for name in re.findall(rb"^n\d+(?=-)", text, re.MULTILINE)}
        for name in self.paths(file):
            self.past[name].add(file.story)

    def link(self, path, to):
        self.files[to] = self.files[path]
        self.past[to].add(self.files[to].story)

    def move(self, path, to):
        self.link(path, to)
        self.remove(path)

    def remove(self, path):
        del self.files[path]

    def local_path(self, path):
        return Path("/world", path)

    def walk(self, folder="", skip=None, denied=None):
        self.meanwhile()
        return list(filter(None, map(self._info, self.files)))

    def stat(self, path):
        self.meanwhile()
        return self._info(path)

    def _info(self, path):
        file = self.mounted and self.files.get(path)
        return FileInfo(path, len(file.stored), int(file.mtime * 1000), file.id, 0) if file else None

    def is_open(self, path):
        return False

    def open(self, path, offset=0, size=0):
        if not self.stat(path):
            raise Missing(path)
        return io.BytesIO(self.files[path].stored[offset:])


class Log:
    """A writer and its rotation, which goes step by step as logrotate's does."""

    def __init__(self, world, path, random):
        self.world, self.path = world, path
        self.copies, self.dated, self.compresses, self.delays = (random.random() < 0.5 for _ in range(4))
        self.keeps = random.choice([2, 3, 5])
        self.header = b"" if self.copies else random.choice([b"", b"from;to;time\n"])
        self.file = world.create(path, text=self.header)
        self.unwatched, self.has_gap = 0, False
        """How many rotations there were since the last check, and whether runs can have missed lines."""
        self._buffer, self._rotated, self._day = b"", [], itertools.count(20140101)
        self._steps = itertools.chain.from_iterable(self._rotation(random) for _ in itertools.count())

    def write(self, count, held_back=0):
        """The buffer keeps the last bytes."""
        text = self._buffer + self.world.lines(count)
        text, self._buffer = text[: len(text) - held_back], text[len(text) - held_back :]
        if text:
            self.world.write(self.world.paths(self.file)[0], self.file.text + text)

    def step(self):
        """Returns what it did."""
        return next(self._steps)

    def _rotation(self, random):
        world, log, rotated = self.world, self.path, self._rotated
        if self.compresses and self.delays and rotated:
            yield from self._compress()
        for age in () if self.dated else reversed(range(len(rotated))):
            to = rotated[age].replace(f"{log}.{age + 1}", f"{log}.{age + 2}")
            world.move(rotated[age], to)
            rotated[age] = to
            yield f"shift to {to}"
        rotated.insert(0, to := f"{log}-{next(self._day)}" if self.dated else f"{log}.1")
        if self.copies:
            world.create(to, self.file.story)
            yield f"create {to}"
            world.write(to, self.file.text[: random.randint(0, len(self.file.text))])
            yield f"copy a part to {to}"
            world.write(to, self.file.text)
            yield f"copy all to {to}"
            self.has_gap |= world.files[to].text != self.file.text
            self.file.story = Story(may_be_held=self.file.story.may_be_held)
            world.write(world.paths(self.file)[0], b"")
            self._note_rotation()
            yield f"truncate {log}"
        else:
            world.move(log, to)
            self._note_rotation()
            yield f"rename to {to}"
            new = world.create(log, text=self.header)
            yield f"create {log}"
            if random.random() < 0.7:
                self.write(0)
            self.file = new
            yield "reopen"
        if self.compresses and not self.delays:
            yield from self._compress()
        if len(rotated) > self.keeps:
            world.remove(oldest := rotated.pop())
            yield f"expire {oldest}"
        yield "done"

    def _note_rotation(self):
        self.unwatched += 1
        self.has_gap |= self.unwatched > 1

    def _compress(self):
        world, plain = self.world, self._rotated[0]
        file, archive = world.files[plain], f"{plain}.gz"
        world.create(archive, file.story, file.text, share=0)
        yield f"create {archive}"
        world.write(archive, file.text, share=0.5)
        yield f"write half of {archive}"
        world.write(archive, file.text, mtime=file.mtime)
        yield f"write all of {archive}"
        world.remove(plain)
        self._rotated[0] = archive
        yield f"remove {plain}"
