"""A folder where logs land, its pipeline, and an independent count to hold the results against."""

import csv
import os
import re
import shutil
import time
from collections import Counter

import pytest

from floodmark import Pipeline
from tests.support.command import floodmark

BOUND_BY_MODES = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
"""A prefix for a command, without which root could read any file."""


def log(*names, day="2014-01-17"):
    """One contact for each name."""
    return "".join(f"{name};hub;{day} 10:00:00\n" for name in names)


def one_off(*texts):
    """What a single job over these clean logs counts."""
    rows = (line.split(";") for text in texts for line in text.splitlines())
    return Counter((source, target, when[:10]) for source, target, when in rows)


def counts_in(results):
    """The cells of the result files in a folder."""
    found = Counter()
    for file in results.glob("interactions-*.csv"):
        month = file.stem.removeprefix("interactions-")
        with file.open(encoding="utf-8", newline="") as stream:
            for source, target, *days in csv.reader(stream, delimiter=";"):
                assert any(map(int, days))
                found.update(
                    {(source, target, f"{month}-{d:02d}"): int(n) for d, n in enumerate(days, 1) if int(n)}
                )
    return found


class Landing:
    def __init__(self, folder):
        self.folder = folder
        self.input = folder / "in"
        self.output = folder / "out"
        self.input.mkdir(parents=True)

    def put(self, name, content, age=None):
        """`age` is in seconds, and negative for the future."""
        file = self.input / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        if age is not None:
            os.utime(file, (time.time() - age,) * 2)
        return file

    def append(self, name, text):
        with (self.input / name).open("a") as file:
            file.write(text)

    def move(self, name, to):
        (self.input / to).parent.mkdir(parents=True, exist_ok=True)
        (self.input / name).replace(self.input / to)

    def remove(self, name):
        (self.input / name).unlink()

    def truncate(self, name):
        os.truncate(self.input / name, 0)

    def overwrite_quietly(self, name, content):
        """Leave the mtime as it was, as `cp -p` or `rsync -t` can."""
        before = (self.input / name).stat()
        os.utime(self.put(name, content), ns=(before.st_atime_ns, before.st_mtime_ns))

    def lose_ledger(self):
        for file in self.output.glob("ledger.sqlite*"):
            file.unlink()

    def lose(self, path):
        """A file or folder of the output."""
        lost = self.output / path
        shutil.rmtree(lost) if lost.is_dir() else lost.unlink()

    def results(self):
        """A local folder that holds the result files."""
        return self.output / "results"

    def pipeline(self, job="interactions", **settings):
        return Pipeline(job, self.input, self.output, base=self.folder, **settings)

    def run(self, **settings):
        return self.pipeline(**settings).run()

    def counts(self):
        return counts_in(self.results())

    def lines(self):
        """Of all part files, sorted."""
        return sorted(
            line for file in self.results().glob("part-*") for line in file.read_text().splitlines()
        )

    def snapshot(self):
        return {file: file.read_bytes() for file in self.folder.rglob("*") if file.is_file()}

    @property
    def flags(self):
        return ["--job", "interactions", "--input", str(self.input), "--output", str(self.output)]

    def command(self, *arguments, **how):
        """The command, run in this folder, whatever its exit status. The options are those of `floodmark`."""
        return floodmark(*arguments, **{"cwd": self.folder, "status": None} | how)


@pytest.fixture
def landing(tmp_path):
    return Landing(tmp_path)


def without_ids(paths):
    """Paths in `batches/`, without the folder that is named for an attempt's random id."""
    return [re.sub("/[0-9a-f]{16}/", "/", path) for path in paths]
