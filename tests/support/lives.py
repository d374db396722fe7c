"""Writers whose lines have a hidden identity, so that a test can tell equal lines from one line seen twice.

Texts repeat here: in banners, on idle days and in equal deliveries. Each writer's `day` is a generator that
stops after every change to the disk, since a run can come at any of those moments.
"""

import itertools
from dataclasses import dataclass
from datetime import date, timedelta

from msgspec.structs import replace

from tests.support.world import World


@dataclass(eq=False)
class Line:
    text: str
    withdrawn: bool = False
    """A correction or an overwrite has taken it back."""


class Disk(World):
    """`ids` is "births", "inodes" for a file system that reuses them and has no birth times, or "none"."""

    def __init__(self, ids):
        super().__init__(reuse_ids=True)
        self.ids, self.held, self.births = ids, {}, {}

    def lines_at(self, path):
        return self.held[self.files[path]]

    def put(self, path, lines, mtime=None):
        """As a new file."""
        file = self.create(path)
        self.births[file] = next(self._serial)
        self.fill(path, lines, mtime)

    def fill(self, path, lines, mtime=None):
        """In place."""
        self.held[self.files[path]] = list(lines)
        self.write(path, "".join(f"{line.text}\n" for line in lines).encode(), mtime=mtime)

    def rename(self, path, to):
        if self.ids == "none":
            self.put(to, self.lines_at(path))
            self.remove(path)
        else:
            self.move(path, to)

    def birth_ns(self, local, inode):
        file = self.files.get(local.removeprefix("/world/"))
        return 10**18 + self.births[file] if file and self.ids == "births" else 0

    def _info(self, path):
        info = super()._info(path)
        return replace(info, file_id=0) if info and self.ids == "none" else info


class Writer:
    def __init__(self, disk, random):
        self.disk, self.random, self.written = disk, random, []
        self._serial = itertools.count()

    def lines(self, texts):
        lines = [Line(text) for text in texts]
        self.written += lines
        return lines

    def unique(self, count, width=30):
        name = type(self).__name__
        return [f"{name} {next(self._serial)} ".ljust(width, "x") for _ in range(count)]


WORDS = ["".join(each) for each in itertools.product("kmpt", "aeiou", "lnrs")]
NAMINGS = {
    "counter": ("app.log", "app.log.{n}"),
    "counter before the ending": ("app.log", "app.{n}.log"),
    "olddir": ("app.log", "old/app.log.{n}"),
    "dateext": ("app.log", "app.log-{day:%Y%m%d}"),
    "python": ("syslog", "syslog.{day}"),
    "log4j": ("app.log", "{day:%Y-%m}/app-{day:%m-%d-%Y}-1.log"),
    "lumberjack": ("app.log", "app-{day}T10-00-00.123.log"),
    "svlogd": ("current", "@4000000065{serial:014x}.s"),
    "no scheme": ("events", "done/{word}"),
}


class RotatedLog(Writer):
    """A program that writes a banner whenever it opens its log, and a rotation every night."""

    def __init__(self, disk, random, *, loses_mtimes=False):
        super().__init__(disk, random)
        self._loses_mtimes = loses_mtimes or disk.ids == "none"
        self.naming = random.choice(sorted(NAMINGS))
        self.path, self._pattern = NAMINGS[self.naming]
        self.copies = (
            disk.ids != "none" and self.naming not in ("svlogd", "no scheme") and random.random() < 0.3
        )
        self.compression = random.choice(["never", "at once", "a day later"])
        self.keeps = random.choice([2, 3, 4])
        self.banner = [f"banner {n}" for n in range(random.choice([0, 1, 2, 2, 4]))]
        self.repeats = random.random() < 0.3
        """Whether quiet days have the same few lines."""
        self._archives, self._day = [], date(2024, 1, 28)

    def __repr__(self):
        hidden = ("disk", "random", "written", "_")
        return str({key: value for key, value in vars(self).items() if not key.startswith(hidden)})

    def day(self):
        for _ in range(self.random.choice([0, 1, 1, 2])):
            count = self.random.choice([1, 2, 20, 60])
            self._append(["heartbeat"] * count if self.repeats and count < 3 else self.unique(count))
            yield f"write {count}"
        if self.path in self.disk.files:
            if self._loses_mtimes and "{n}" in self._pattern and self._is_like_yesterday():
                # If every file is put again with the bytes that it had, nothing shows the rotation.
                self._append(self.unique(1))
            yield from self._rotate()

    def _is_like_yesterday(self):
        files = self.disk.files
        return any(files[path].text == files[self.path].text for path in self._archives[:1] if path in files)

    def _append(self, texts):
        disk = self.disk
        if self.path not in disk.files:
            disk.put(self.path, self.lines(self.banner))
        if texts:
            disk.fill(self.path, disk.lines_at(self.path) + self.lines(texts))

    def _name(self, age):
        serial = self._day.toordinal()
        return self._pattern.format(n=age + 1, day=self._day, serial=serial, word=WORDS[serial * 7 % 80])

    def _rotate(self):
        disk, archives = self.disk, self._archives
        self._day += timedelta(1)
        if self.compression == "a day later" and archives:
            yield from self._compress()
        for age in reversed(range(len(archives))) if "{n}" in self._pattern else ():
            path, archives[age] = archives[age], self._name(age + 1) + ".gz" * archives[age].endswith(".gz")
            if path in disk.files:
                disk.rename(path, archives[age])
                yield f"shift {path}"
        archives.insert(0, self._name(0))
        if self.copies:
            disk.put(archives[0], disk.lines_at(self.path))
            yield "copy"
            disk.fill(self.path, [])
            yield "truncate"
            self._append(self.banner)
        else:
            disk.rename(self.path, archives[0])
            yield "rename"
            self._append([])
        yield "open"
        if self.compression == "at once":
            yield from self._compress()
        if len(archives) > self.keeps and (oldest := archives.pop()) in disk.files:
            disk.remove(oldest)
            yield f"expire {oldest}"

    def _compress(self):
        disk, plain = self.disk, self._archives[0]
        self._archives[0] += ".gz"
        if plain in disk.files:
            kept = None if disk.ids == "none" else disk.files[plain].mtime
            disk.put(f"{plain}.gz", disk.lines_at(plain), kept)
            yield f"compress {plain}"
            disk.remove(plain)
            yield f"remove {plain}"


class Vendor(Writer):
    """Daily files: new ones, equal ones, copies, corrections and cumulative exports."""

    NAMES = ("fees_2024-03-{n:02d}.csv", "dt=2024-03-{n:02d}/fees.csv", "fees-{n}.csv", "fees.{n}", "{word}")

    def __init__(self, disk, random):
        super().__init__(disk, random)
        pattern, self._header = random.choice(self.NAMES), random.choice([[], ["id,fee"]])
        self._names = (pattern.format(n=n, word=word) for n, word in enumerate(WORDS, 1))
        self._last = self._last_path = None

    def __repr__(self):
        return "vendor"

    def day(self):
        disk, random = self.disk, self.random
        if disk.files and random.random() < 0.4:
            disk.remove(path := random.choice(sorted(disk.files)))
            yield f"delete {path}"
        kinds = [self._new, self._equal, self._equal_and_more, self._alike, self._same_name]
        if self._last and (len(self._last) > 2 or len(self._last[-1].text) > 1024):
            # A copy of two short lines cannot be told from an equal delivery, and counts.
            kinds += [self._copy, self._cumulative]
        if self._last and len(self._last) > 50:
            kinds += [self._corrected] * 2
        kind, path = random.choice(kinds) if self._last else self._new, next(self._names)
        self._last_path, self._last = kind(path)
        disk.put(self._last_path, self._last)
        yield f"{kind.__name__[1:]} {self._last_path}"

    def _new(self, path):
        count, width = self.random.choice([(1, 30), (1, 3000), (2, 30), (5, 30), (60, 30)])
        return path, self.lines(self._header + self.unique(count, width))

    def _equal(self, path):
        return path, self.lines(line.text for line in self._last)

    def _equal_and_more(self, path):
        return path, self.lines([*(line.text for line in self._last), *self.unique(3)])

    def _alike(self, path):
        return path, self.lines([*(line.text for line in self._last[:2]), *self.unique(3)])

    def _same_name(self, _):
        return self._new(self._last_path)

    def _copy(self, path):
        return self.random.choice([path, f"{self._last_path} (1)", f"{self._last_path}.bak"]), self._last

    def _cumulative(self, path):
        return path, self._last + self.lines(self.unique(3))

    def _corrected(self, path):
        self._last[45].withdrawn = True
        lines = [*self._last[:45], *self.lines(self.unique(1)), *self._last[46:]]
        return self.random.choice([path, self._last_path]), lines


class Table(Writer):
    """A folder to which Spark or Hive adds part files, and which it overwrites or compacts."""

    def __init__(self, disk, random):
        super().__init__(disk, random)
        self._pattern = random.choice(["t/part-{n:05d}-{job}-c000.csv", "t/{n:06d}_0", "t/part-r-{n:05d}"])
        self._rows, self._next = [], 0

    def __repr__(self):
        return self._pattern

    def day(self):
        kind = self.random.choice(["append", "append", "overwrite", "compact"]) if self._rows else "append"
        old = sorted(self.disk.files)
        if kind == "append":
            yield from self._write(self._new_rows())
            return
        for line in self._rows if kind == "overwrite" else ():
            line.withdrawn = True
        rows, self._rows = self._rows, []
        rows = self._new_rows() if kind == "overwrite" else self.random.sample(rows, len(rows))
        writes_first = kind == "compact" and "{job}" in self._pattern and self.random.random() < 0.5
        if writes_first:
            yield from self._write(rows)
        for path in old:
            self.disk.remove(path)
        yield f"{kind}: remove all"
        if not writes_first:
            self._next = 0
            yield from self._write(rows)

    def _new_rows(self):
        return self.lines(self.unique(self.random.choice([2, 6, 90])))

    def _write(self, rows):
        parts, job = self.random.choice([1, 2]), f"{self.random.getrandbits(32):08x}"
        self._rows += rows
        for part in range(parts):
            self.disk.put(path := self._pattern.format(n=self._next, job=job), rows[part::parts])
            self._next += 1
            yield f"write {path}"


def mirror(source, target, random, *, keeps_mtimes):
    """Like rsync or `aws s3 sync`, it copies one file at a time, and deletes before or after."""
    copies = [path for path in sorted(source.files) if _differs(source, target, path)]
    deletions = sorted(target.files.keys() - source.files.keys())
    for path in random.choice([copies + deletions, deletions + copies, deletions + copies[::-1]]):
        if path in source.files:
            target.put(f".{path}", [])
            target.move(f".{path}", path)
            target.fill(path, source.lines_at(path), source.files[path].mtime if keeps_mtimes else None)
        else:
            target.remove(path)
        yield f"mirror {path}"


def _differs(source, target, path):
    return path not in target.files or source.lines_at(path) != target.lines_at(path)
