"""floodmark beside the cluster's own tools. It starts the local cluster."""

import statistics
import subprocess
import sys
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hdfs import InsecureClient

from benchmarks.speed import data
from benchmarks.speed.bucket import in_a_bucket
from benchmarks.speed.measuring import Contender, race
from benchmarks.speed.runs import Amount, Comparison, agree, contacts_in, execute, floodmark, lines_of, peer
from benchmarks.speed.scale import rotation_with

WEBHDFS = "http://localhost:9870"
LEDGER = ["--ledger", "hbase://localhost:9090/floodmarkBench"]
SERVERS = ["--webhdfs", WEBHDFS, *LEDGER]
HADOOP = data.ROOT / "docker/bin/hadoop"
CLIENT = InsecureClient(WEBHDFS)


def hdfs_idle() -> Iterator[Comparison]:
    _start_cluster()
    files = data.one_line_files(10_000)
    source = _uploaded(files)
    with _new_folder() as output:
        run = Contender(floodmark(f"hdfs://{source}", f"hdfs://{output}", *SERVERS))
        execute(run.command)
        costs = race(run, Contender(peer("webhdfs_listing", WEBHDFS, source, 10_000)), tries=7)
        agree(contacts_in(_read(f"{output}/results")), Counter(lines_of(files.iterdir())))
    yield Comparison("Nothing new among 10,000 files in HDFS, with HBase", "A bare WebHDFS listing", *costs)


def hbase_rotation() -> Iterator[Comparison]:
    """The files are local, so that only the ledger differs from `rotation`."""
    _start_cluster()
    yield rotation_with("HBase", *LEDGER)


def hbase_bucket() -> Iterator[Comparison | Amount]:
    _start_cluster()
    yield from in_a_bucket("HBase", *LEDGER)


def yarn() -> Iterator[Comparison]:
    _start_cluster()
    many, few = data.one_line_files(1000), data.one_line_files(50)
    with _new_folder() as top:
        ours = floodmark(f"hdfs://{_uploaded(many)}", f"hdfs://{top}/ours", *SERVERS)
        theirs = _by_hand(_uploaded(few), f"{top}/theirs")
        costs = race(Contender([*ours, "--engine", "hadoop", "--hadoop", HADOOP]), Contender(theirs), tries=0)
        agree(contacts_in(_read(f"{top}/ours/results")), Counter(lines_of(many.iterdir())))
        rows = _read(f"{top}/theirs")["part-00000"].replace(b"2014-01\t", b"")
        agree(contacts_in({"2014-01.csv": rows}), Counter(lines_of(few.iterdir())))
    yield Comparison("1,000 small files on YARN", "`hadoop jar` on 50 of them", *costs)


def in_place() -> Iterator[Comparison | Amount]:
    _start_cluster()
    large, small = _uploaded(data.half_gzipped(600, 8)), _uploaded(data.half_gzipped(4, 8))
    many = _uploaded(data.half_gzipped(600, 64))
    with _new_folder() as top:
        ours, own = _on_yarn(large, f"{top}/ours")
        theirs = Contender(_by_hand(large, f"{top}/theirs"), lambda: CLIENT.delete(f"{top}/theirs", True))
        costs = race(ours, theirs, tries=1)
        rows = _read(f"{top}/theirs")["part-00000"].replace(b"2014-01\t", b"")
        agree(contacts_in(_read(f"{top}/ours/results")), contacts_in({"2014-01.csv": rows}))
        yield Comparison("600 MB in 8 files on YARN, half of them gzipped", "`hadoop jar`", *costs)
        least, own_for_least = _on_yarn(small, f"{top}/least")
        race(least, tries=3)
        yield Amount(
            "floodmark's own CPU time for those", "For 4 MB in 8 files", own(), own_for_least(), " ms"
        )
        spread, own_for_many = _on_yarn(many, f"{top}/many")
        race(spread, tries=0)
        yield Amount("The same for 600 MB in 64 files", "In 8 files", own_for_many(), own(), " ms")


def _on_yarn(source: str, output: str) -> tuple[Contender, Callable[[], int]]:
    """A first run, and the median CPU time in milliseconds of all but Hadoop's own client."""
    times = data.scratch(f"cpu-{Path(output).name}") / "times"
    command = floodmark(f"hdfs://{source}", f"hdfs://{output}", *SERVERS, "--engine", "hadoop")
    return (
        Contender(peer("own_cpu", times, HADOOP, *command), lambda: CLIENT.delete(output, True)),
        lambda: round(1000 * statistics.median(map(float, times.read_text().split()))),
    )


def _by_hand(source: str, output: str) -> list[object]:
    jar = subprocess.check_output([data.ROOT / "docker/cluster", "streaming-jar"], text=True).strip()
    command = [HADOOP, "jar", jar, "-files", data.ROOT / "streaming", "-input", source, "-output", output]
    for role in ("mapper", "reducer"):
        command += [f"-{role}", f"python3 streaming/interactions_{role}.py"]
    return command


def _start_cluster() -> None:
    subprocess.run([data.ROOT / "docker/cluster", "up"], stdout=sys.stderr, check=True)


def _uploaded(folder: Path) -> str:
    """It stays in HDFS for the next time."""
    path = f"/tmp/floodmark-bench/{folder.name}"
    if not CLIENT.status(path, strict=False):
        CLIENT.delete(f"{path}.draft", recursive=True)
        CLIENT.makedirs("/tmp/floodmark-bench")
        execute([HADOOP, "fs", "-put", "-d", "-t", 32, folder, f"{path}.draft"])
        CLIENT.rename(f"{path}.draft", path)
    return path


@contextmanager
def _new_folder() -> Iterator[str]:
    path = f"/tmp/floodmark-bench/{uuid.uuid4().hex}"
    try:
        yield path
    finally:
        CLIENT.delete(path, recursive=True)


def _read(folder: str) -> dict[str, bytes]:
    found = {}
    for name in CLIENT.list(folder):
        with CLIENT.read(f"{folder}/{name}") as stream:
            found[name] = stream.read()
    return found
