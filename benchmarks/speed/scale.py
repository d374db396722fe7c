"""What a run costs where very many files or partitions have been counted."""

import gzip
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from pathlib import Path

from benchmarks.speed import data
from benchmarks.speed.measuring import Contender, race
from benchmarks.speed.past import come_and_gone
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
    restoring,
    size_of,
)
from floodmark.log.layout import batch_folder

_LOG_LINES = 1000
_LISTED = 10_000


def rotation() -> Iterator[Comparison]:
    yield rotation_with("SQLite")


def rotation_with(ledger: str, *flags: object) -> Comparison:
    """Each try renames the live log, gzips the one before, deletes the oldest and starts a new one."""
    pasts, contenders, sites, tries = (200_000, 1000), [], [], 5
    for files in pasts:
        site, days = come_and_gone(f"rotation-{files}", files, min(files, 2000)), data.days(31)
        source, command = site / "in", floodmark(site / "in", site / "out", *flags)
        for file in source.iterdir():
            file.unlink()
        for _ in range(3):
            _rotate(source, next(days))
            execute(command)
        contenders.append(Contender(command, lambda s=source, d=days: _rotate(s, next(d))))
        sites.append(site)
    costs = race(*contenders, tries=tries)
    agree([_total(site) for site in sites], [files + (4 + tries) * _LOG_LINES for files in pasts])
    return Comparison(
        f"A rotation after 200,000 files have come and gone, on {ledger}", "After 1,000", *costs
    )


def _rotate(folder: Path, day: date) -> None:
    live, previous, packed = (folder / f"app.log{ending}" for ending in ("", ".1", ".2.gz"))
    if previous.exists():
        packed.unlink(missing_ok=True)
        packed.write_bytes(gzip.compress(previous.read_bytes()))
    if live.exists():
        live.replace(previous)
    live.write_text(data.day_log(day, _LOG_LINES, 100))


def huge_past() -> Iterator[Comparison]:
    """PAST_FILES in the environment sets the size, in whole thousands from 100,000."""
    files = int(os.environ.get("PAST_FILES", 3_000_000))
    site = come_and_gone("huge-past", files, 1000)
    source, output = site / "in", site / "out"
    run = Contender(floodmark(source, output))

    def lose_ledger() -> None:
        (output / "ledger.sqlite").unlink()

    def deliver() -> None:
        for file in source.iterdir():
            file.unlink()
        for file in data.one_line_files(_LISTED).iterdir():
            os.link(file, source / file.name)

    for work, contender in {
        "A ledger rebuild from the manifests": replace(run, reset=lose_ledger),
        "10,000 new files and a checkpoint": replace(run, reset=deliver),
        "Nothing new": run,
        "One deleted file": replace(run, reset=lambda: next(source.iterdir()).unlink()),
        "A ledger rebuild from the checkpoint": replace(run, reset=lose_ledger),
    }.items():
        yield Comparison(f"{work}, after {files:,} files", "", *race(contender, tries=0))
    agree((_total(site), len(os.listdir(output / "checkpoints"))), (files + _LISTED, 1))


def many_partitions() -> Iterator[Amount]:
    sizes = []
    for months in (1000, 10):
        source, output = data.scratch("months"), data.scratch("months-out")
        lines = (f"a;b;{2000 + number // 12}-{number % 12 + 1:02d}-01\n" for number in range(months))
        (source / "all.log").write_text("".join(lines))
        execute(floodmark(source, output))
        (source / "one.log").write_text("x;y;2000-01-17\n")
        execute(floodmark(source, output))
        agree(len(os.listdir(output / "results")), months)
        sizes.append(size_of(output / batch_folder(2)))
    yield Amount("Stored for a batch of one row, among 1,000 partitions", "Among 10", *sizes, " bytes")


def forget_many() -> Iterator[Comparison]:
    """Each command names all but one of its pipeline's files."""
    contenders, outputs = [], []
    for count in (10_000, 2500):
        source = data.linked(data.one_line_files(_LISTED), f"forget-{count}", count)
        names, output = os.listdir(source), data.scratch(f"forget-{count}-out")
        (source / "kept.log").write_text("x;y;2014-01-17\n")
        execute(floodmark(source, output))
        command = floodmark(source, output, *names, command="forget")
        contenders.append(replace(restoring(output), command=command))
        outputs.append(output)
    costs = race(*contenders, tries=1)
    agree([contacts_in(files_in(output / "results")) for output in outputs], [{"x;y;2014-01-17": 1}] * 2)
    yield Comparison("`forget` of 10,000 files", "Of 2,500", *costs)


def first_files() -> Iterator[Comparison]:
    ours, results = first_run(source := data.one_line_files(100_000))
    (cost,) = race(ours, tries=1)
    agree(contacts_in(files_in(results)), Counter(lines_of(source.iterdir())))
    yield Comparison("First run: 100,000 one-line files", "", cost)


def _total(site: Path) -> int:
    return contacts_in(files_in(site / "out/results")).total()
