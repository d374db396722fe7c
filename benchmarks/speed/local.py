"""floodmark beside its peers, on this machine."""

import itertools
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from benchmarks.speed import data
from benchmarks.speed.measuring import BIN, Contender, race
from benchmarks.speed.runs import (
    Amount,
    Comparison,
    agree,
    contacts_in,
    execute,
    files_in,
    first_run,
    floodmark,
    lines_of,
    peer,
    restoring,
)

FILES = 100_000


def few_pairs() -> Iterator[Comparison]:
    yield _beside_duckdb("First run: 6M lines, 31 files, 20,000 pairs", data.daily_logs(31), "few")


def gzipped() -> Iterator[Comparison]:
    yield _beside_duckdb("The same, gzipped", data.gzipped(data.daily_logs(31)), "few")


def many_pairs() -> Iterator[Comparison]:
    yield _beside_duckdb("The same with 750,000 pairs", data.daily_logs(31, 750_000), "many")


def _beside_duckdb(work: str, source: Path, query: str) -> Comparison:
    theirs = data.scratch("duckdb")
    ours, results = first_run(source)
    costs = race(ours, Contender(peer("duckdb_interactions", source, theirs, query)), tries=3)
    agree(files_in(results), files_in(theirs))
    return Comparison(work, "DuckDB", *costs)


def mrjob() -> Iterator[Comparison]:
    for days in (2, 30):
        source, theirs = data.daily_logs(days, lines=300_000 // days), data.scratch("mrjob")
        ours, results = first_run(source)
        command = peer("mrjob_interactions", "-r", "inline", "--no-conf", "-q", source, "-o", theirs / "out")
        costs = race(ours, Contender(command, lambda: data.scratch("mrjob")), tries=3)
        agree(lines_of(results.iterdir()), lines_of(theirs.glob("out/part-*")))
        yield Comparison(f"First run: 300,000 lines of {days} days", "mrjob, inline", *costs)


def new_day() -> Iterator[Comparison]:
    year = data.daily_logs(365)
    source, output, theirs = data.linked(year, "year", 364), data.scratch("year-out"), data.scratch("duckdb")
    execute(floodmark(source, output))
    ours = replace(restoring(output), command=floodmark(source, output))
    os.link(year / "2014-12-31.log", source / "2014-12-31.log")
    (cost,) = race(ours, tries=5)
    (duckdb,) = race(Contender(peer("duckdb_interactions", source, theirs, "few")), tries=0)
    agree(files_in(output / "results"), files_in(theirs))
    yield Comparison("One new day after a year (71M lines)", "DuckDB, on the year", cost, duckdb)


def many_files() -> Iterator[Comparison]:
    source, output = data.linked(data.one_line_files(FILES), "files"), data.scratch("files-out")
    run, numbers = Contender(floodmark(source, output)), itertools.count()
    execute(run.command)
    arrival = replace(run, reset=lambda: (source / f"new-{next(numbers)}").write_text("x;y;2014-01-17\n"))
    idle, bare = race(run, Contender(peer("list_and_stat", source, FILES)), tries=7)
    yield Comparison("Nothing new among 100,000 files", "Python lists and stats them", idle, bare)
    one, idle = race(arrival, run, tries=7)
    agree(contacts_in(files_in(output / "results")), Counter(lines_of(source.iterdir())))
    yield Comparison("One new file among 100,000", "The idle run", one, idle)


def grown_file() -> Iterator[Comparison]:
    source, output = _counted_files()
    run = Contender(floodmark(source, output))
    costs = race(replace(run, reset=lambda: _grow_log(source)), run, tries=5)
    agree(contacts_in(files_in(output / "results"))["x;y;2014-01-17"], 7)
    yield Comparison("One grown file among 300,000", "The idle run", *costs)


@cache
def _counted_files() -> tuple[Path, Path]:
    """An input of 300,000 files and its output, which two cases share."""
    source, output = data.linked(data.one_line_files(3 * FILES), "counted"), data.scratch("counted-out")
    os.utime(_grow_log(source), (0, 0))  # So it is counted in the first batch, long before it grows.
    execute(floodmark(source, output))
    agree(contacts_in(files_in(output / "results")).total(), 3 * FILES + 1)
    return source, output


def _grow_log(source: Path) -> Path:
    with (log := source / "app.log").open("a") as stream:
        stream.write("x;y;2014-01-17\n")
    return log


def deleted_file() -> Iterator[Comparison | Amount]:
    source, output = _counted_files()
    run, files = Contender(floodmark(source, output)), iter(sorted(os.listdir(source)))
    before = len(os.listdir(output / "batches"))
    costs = race(replace(run, reset=lambda: (source / next(files)).unlink()), run, tries=3)
    agree(len(os.listdir(output / "batches")), before + 4)
    yield Comparison("One deleted file among 300,000", "The idle run", *costs)
    manifests = sum(file.stat().st_size for file in output.glob("batches/*/manifest.json"))
    yield Amount(
        "Their manifests", "Their ledger", manifests, (output / "ledger.sqlite").stat().st_size, " bytes"
    )


def smr() -> Iterator[Comparison]:
    folder, workers = data.scratch("smr"), os.cpu_count()
    job, ours, theirs = folder / "job.py", folder / "ours", folder / "theirs"
    example = (data.ROOT / "examples/smr/word_count.py").read_text()
    job.write_text(f"{example}\nINPUT_DATA = {str(data.prose(40, 250_000))!r}\n")
    costs = race(
        Contender([BIN / "smr", job, "--workers", workers, "--output-filename", ours]),
        Contender(peer("pool", job, workers, theirs)),
        tries=5,
    )
    agree(lines_of([ours]), lines_of([theirs]))
    yield Comparison("smr: word count, 10M words in 40 files", "multiprocessing.Pool", *costs)
