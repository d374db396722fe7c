"""A folder with a job file and its input, and the smr commands as a user starts them."""

import subprocess
import sys
import time
from pathlib import Path
from textwrap import dedent

BIN = Path(sys.executable).parent

ECHO = """
import os, signal, subprocess, sys, time
INPUT_DATA = {inputs!r}
HERE = {here!r}

def first_time(name):
    try:
        os.close(os.open(os.path.join(HERE, os.path.basename(name) + ".seen"), os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        return False
    return True

def hang():
    with open(os.path.join(HERE, "pid"), "w") as file:
        file.write(str(os.getpid()))
    os.rename(file.name, os.path.join(HERE, "hanging"))
    while not os.path.exists(os.path.join(HERE, "go")):
        time.sleep(0.05)

def MAP_FUNC(name):
    print(open(name).read(), end="")

def REDUCE_FUNC(line):
    print(line)

def OUTPUT_RESULTS_FUNC():
    pass
"""
"""Passes every line on. `first_time` is true once for a name, and `hang` waits for `Folder.release`."""
HANGS = "def MAP_FUNC(name):\n    hang()\n    print('woke')"
PRINTS_200_MB = """
count = 0
def MAP_FUNC(name):
    for _ in range(200_000):
        print("x" * 999)
def REDUCE_FUNC(line):
    global count
    count += 1
def OUTPUT_RESULTS_FUNC():
    print(count)
"""
PEAK_KB = [
    sys.executable,
    "-c",
    "import resource as r, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)",
]
"""A prefix for a command, which prints the memory of the largest of its processes."""


def until(condition, seconds=240):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.05)
    return result


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


class Folder:
    def __init__(self, path):
        self.path = path
        self.input = path / "in"
        self.output = path / "out.txt"
        self.input.mkdir(parents=True)
        self.started = []

    def put(self, *names):
        """Each file holds its own name."""
        for name in names:
            (self.input / name).parent.mkdir(parents=True, exist_ok=True)
            (self.input / name).write_text(f"{name}\n")

    def job(self, code="", inputs="in"):
        """ECHO, with whatever `code` defines anew."""
        (self.path / "job.py").write_text(ECHO.format(inputs=inputs, here=str(self.path)) + dedent(code))

    def start(self, *flags, command=(BIN / "smr",), **how):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        line = [*command, "job.py", "--output-filename", self.output, *map(str, flags)]
        self.started.append(subprocess.Popen(line, cwd=self.path, text=True, **pipes | how))
        return self.started[-1]

    def finish(self, process, status=0, stdin=""):
        self.stdout, self.stderr = process.communicate(stdin, timeout=600)
        assert process.returncode == status, self.stderr
        assert "orchestrator/" not in (self.stderr or ""), self.stderr
        return self.output.read_text().splitlines() if self.output.exists() else None

    def run(self, *flags, status=0, stdin="", **how):
        """The lines of the output file, if there is one."""
        return self.finish(self.start(*flags, **how), status, stdin)

    def hanging(self):
        """The id of the process that has called `hang`."""
        until(lambda: (self.path / "hanging").exists() or self.started[-1].poll() is not None)
        assert self.started[-1].poll() is None, self.started[-1].communicate()
        return int((self.path / "hanging").read_text())

    def release(self):
        (self.path / "go").touch()
