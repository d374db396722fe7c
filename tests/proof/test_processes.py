"""Real processes that are killed, that race, and whose disk or input fails."""

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from tests.support.command import FLOODMARK
from tests.support.landing import BOUND_BY_MODES, counts_in, log, one_off
from tests.support.manual import shell
from tests.support.programs import program

pytestmark = pytest.mark.slow

WITHOUT_LOCK = """
import contextlib
from floodmark.cli import main
from floodmark.ledger.sqlite import SqliteLedger
SqliteLedger.lock = lambda self: contextlib.nullcontext()
main()
"""

# Each round leaves a little more room, so that the disk fills at another point of the run.
FILLING_UP = """
mount -t tmpfs -o size=4m none disk
run() { floodmark run --job interactions --input in --output disk/out; }
run
mv more/* in
cp -a disk/out saved
for room in $(seq 0 16 96) 200 400 800 1600 3200; do
    rm -r disk/out && cp -a saved disk/out
    cat /dev/zero > disk/filler 2> /dev/null || truncate -s "-${room}K" disk/filler
    status=0 && run > /dev/null 2> "errors/$room" || status=$?
    echo "exit $status"
    rm disk/filler
    run > /dev/null
    floodmark verify --job interactions --input in --output disk/out > /dev/null
    cp -r disk/out/results "ends/$room"
    [ $status != 0 ] || break
done
"""


def deliver(site, numbers):
    texts = [log(f"n{number}") + log(f"n{number}", day="2014-02-01") for number in numbers]
    for number, text in zip(numbers, texts, strict=True):
        site.put(f".{number}", text, age=number % 3 * 86_400)
        site.move(f".{number}", str(number))
    return texts


@pytest.mark.parametrize("kill", [os.kill, os.killpg], ids=["the run alone", "its process group"])
def test_sigkill_at_random_moments(landing, kill):
    chance, texts, killed = random.Random(6), [], 0
    for round_ in range(8):
        texts += deliver(landing, range(round_ * 4, round_ * 4 + 4))
        before = len(list(landing.output.glob("batches/*/manifest.json")))
        command = [*FLOODMARK, "run", "--quiet", "--max-files=1", *landing.flags]
        with subprocess.Popen(command, start_new_session=True) as process:
            # The moments count from its first commit, so that they fall inside the run on any machine.
            while (
                process.poll() is None and len(list(landing.output.glob("batches/*/manifest.json"))) == before
            ):
                time.sleep(0.001)
            time.sleep(chance.random() ** 3 * 0.3)
            with suppress(ProcessLookupError):
                kill(process.pid, signal.SIGKILL)
        killed += process.returncode == -signal.SIGKILL
        assert set(landing.counts().values()) <= {1}
    assert killed
    assert landing.command("run", *landing.flags).returncode == 0
    assert landing.counts() == one_off(*texts)
    assert landing.pipeline().verify().ok


def test_runs_that_race_with_the_lock_disabled(landing):
    texts = []
    for round_ in range(3):
        texts += deliver(landing, range(round_ * 5, round_ * 5 + 5))
        command = [sys.executable, "-c", WITHOUT_LOCK, "run", "--quiet", *landing.flags]
        racers = [
            subprocess.Popen([*command, f"--max-files={cap}"], stderr=subprocess.PIPE) for cap in (1, 1, 2, 3)
        ]
        assert [(racer.communicate()[1], racer.returncode) for racer in racers] == [(b"", 0)] * 4
        assert landing.counts() == one_off(*texts)
    assert landing.pipeline().verify().ok


def test_a_full_disk_fails_the_run_with_its_cause_and_loses_nothing(landing):
    own_disk = [program("unshare"), "--map-root-user", "--mount", program("mount"), "-t", "tmpfs", "none"]
    if subprocess.run([*own_disk, landing.input], capture_output=True).returncode:
        pytest.skip("needs user namespaces, in which `unshare` may mount a small disk")
    folder = landing.folder
    for name in ("disk", "more", "errors", "ends"):
        (folder / name).mkdir()
    first, second = (log(*(f"{prefix}{n}" for n in range(150))) for prefix in "ab")
    landing.put("first", first)
    (folder / "more/second").write_text(second)
    said = shell('unshare --map-root-user --mount bash -ec "$SCRIPT"', folder, SCRIPT=FILLING_UP)

    *failures, last = [line for line in said.splitlines() if line.startswith("exit")]
    assert (set(failures), last) == ({"exit 1"}, "exit 0")
    for error in filter(None, (file.read_text() for file in (folder / "errors").iterdir())):
        assert "No space left" in error or "disk is full" in error
        assert len(error) < 1000
    assert all(counts_in(end) == one_off(first, second) for end in (folder / "ends").iterdir())


@pytest.mark.parametrize(
    ("spoil", "mend"),
    [
        ("mv in away", "mv away in"),
        ("mv in away; touch in", "rm in; mv away in"),
        ("chmod 0 in", "chmod 755 in"),
        ("chmod 444 in", "chmod 755 in"),
    ],
)
def test_an_input_that_cannot_be_listed_is_an_error_and_no_deletion(landing, spoil, mend):
    landing.put("inner/a", log("a"))
    landing.run()
    shell(spoil, landing.folder)
    done = landing.command("run", *landing.flags, through=BOUND_BY_MODES)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert str(landing.input) in done.stderr

    shell(mend, landing.folder)
    assert landing.run().files == []
    assert landing.pipeline().status().batches == 1
