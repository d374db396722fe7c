"""The real logrotate against a buffered writer, with default settings and no operator.

Runs come at random moments, also between logrotate's steps. Every line that lay whole in a file during a run
must count once. FLOODMARK_TEST_ROTATIONS=20 tries that many seeds for each configuration.
"""

import gzip
import itertools
import os
import select
import shutil
import subprocess
from contextlib import suppress
from random import Random

import pytest

from tests.support.world import counted_names, names_in

LOGROTATE = shutil.which("logrotate") or shutil.which("logrotate", path="/usr/sbin")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not LOGROTATE, reason="logrotate is not installed")]

JOBS = {"interactions": "interactions", "cat": {"mapper": "cat"}}
WAYS = ["create", "copytruncate"]
COMPRESSION = ["nocompress", "compress", "compress delaycompress"]
NAMING = ["nodateext", "dateext"]
HOOKS = ["prerotate", "postrotate", "preremove"]
ROTATIONS = 5

MOMENT = """#!/bin/sh
echo "$1" > "{folder}/stopped"
read _ < "{folder}/go-on"
"""
SLOW_GZIP = """#!/bin/sh
cd "{folder}"
gzip > archive
./moment "empty archive"
half=$(($(wc -c < archive) / 2))
head -c $half archive
./moment "half an archive"
tail -c +$((half + 1)) archive
./moment "whole archive"
"""


class Writer:
    """Like C's stdio, it writes whole buffers, wherever in a line they end."""

    def __init__(self, file, size):
        self._file, self._size, self._buffer, self._serial = file, size, b"", itertools.count()
        self._stream = file.open("ab", buffering=0)

    def write(self, count):
        for number in itertools.islice(self._serial, count):
            self._buffer += b"n%d-%s;hub;2014-01-17 10:00:00\n" % (number, b"x" * 20)
        self._flush(len(self._buffer) // self._size * self._size)

    def close(self):
        self._flush(len(self._buffer))
        self._stream.close()

    def reopen(self):
        self.close()
        self._stream = self._file.open("ab", buffering=0)

    def _flush(self, size):
        self._stream.write(self._buffer[:size])
        self._buffer = self._buffer[size:]


class Rotation:
    """logrotate, which stops in each of its scripts, and while it compresses, until it is told to go on."""

    def __init__(self, site, directives):
        self._folder = folder = site.folder
        for name, text in (("moment", MOMENT), ("slow-gzip", SLOW_GZIP)):
            (folder / name).write_text(text.format(folder=folder))
            (folder / name).chmod(0o700)
        for name in ("stopped", "go-on"):
            os.mkfifo(folder / name)
        lines = [*directives, f"compresscmd {folder}/slow-gzip", "compressext .gz", "dateformat -%Y%m%d%H"]
        lines += [f"{hook}\n{folder}/moment {hook}\nendscript" for hook in HOOKS]
        (folder / "config").write_text("\n".join([f"{site.input}/app.log {{", *lines, "}\n"]))
        (folder / "config").chmod(0o600)

    def moments(self, hour):
        """The time zone gives each rotation its own date."""
        with (
            (self._folder / "stopped").open("r+b", buffering=0) as stopped,
            (self._folder / "go-on").open("r+b", buffering=0) as go_on,
            subprocess.Popen(
                [LOGROTATE, "--force", "--state", "state", "config"],
                cwd=self._folder,
                env=os.environ | {"TZ": f"UTC-{hour}"},
                stdout=subprocess.PIPE,
            ) as process,
        ):
            try:
                while stopped in select.select([stopped, process.stdout], [], [], 60)[0]:
                    yield stopped.readline().decode().strip()
                    go_on.write(b"\n")
            finally:
                go_on.write(b"\n" * 100)
        assert process.returncode == 0


def whole_lines(folder):
    found = set()
    for file in folder.iterdir():
        with suppress(EOFError):
            found |= names_in(
                gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
            )
    return found


@pytest.mark.parametrize("seed", range(int(os.environ.get("FLOODMARK_TEST_ROTATIONS", 1))))
@pytest.mark.parametrize(
    "directives", [" ".join(each) for each in itertools.product(WAYS, COMPRESSION, NAMING)]
)
@pytest.mark.parametrize("job", JOBS)
def test_every_whole_line_that_a_run_could_see_counts_once(landing, in_process, job, directives, seed):
    random, due, met = Random(f"{job} {directives} {seed}"), set(), set()
    rotation = Rotation(landing, [*directives.split(), f"rotate {random.choice([2, 3])}"])
    writer = Writer(landing.input / "app.log", random.choice([256, 4096]))
    chance, pipeline = random.choice([0.2, 0.5, 1]), landing.pipeline(JOBS[job])

    def run():
        print({file.name: file.stat().st_size for file in sorted(landing.input.iterdir())})
        due.update(whole_lines(landing.input))
        print(pipeline.run().files)
        counts = counted_names(landing)
        assert due - counts.keys() == set()
        assert [name for name, count in counts.items() if count > 1] == []

    for hour in range(ROTATIONS):
        for moment in itertools.chain(["before"] * 2, rotation.moments(hour), ["after"]):
            print(moment)
            met.add(moment)
            writer.write(random.choice([0, 3, 10, 100]))
            if moment == "postrotate" and directives.startswith("create"):
                writer.reopen()
            if random.random() < chance:
                run()
    writer.close()
    run()
    assert met >= {*HOOKS, *(["half an archive"] if " compress" in directives else [])}
    assert due
    assert pipeline.status().held == []
    assert pipeline.verify().ok


@pytest.mark.parametrize("compression", COMPRESSION)
@pytest.mark.parametrize("runs", ["after each rotation", "before and after"])
def test_logs_that_all_begin_alike_lose_no_line(landing, in_process, compression, runs):
    rotation = Rotation(landing, ["create", "dateext", "rotate 4", *compression.split()])
    pipeline, written = landing.pipeline(JOBS["cat"]), []

    def write(*lines):
        landing.append("app.log", "".join(f"{line}\n" for line in lines))
        written.extend(lines)

    for day, count in enumerate([200, 20, 20, 0, 20, 20, 20, 20, 20]):
        write("server 1.0 starting", "listening on port 80")
        write(*(f"day {day} request {number}" for number in range(count)))
        if runs == "before and after":
            assert pipeline.run().exit_code == 0
        list(rotation.moments(day))
        assert pipeline.run().exit_code == 0
    assert landing.lines() == sorted(written)
