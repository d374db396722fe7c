"""A job that is written in one place, with one line in the registry, gets export and report."""

import re
from collections import Counter
from pathlib import Path

import openpyxl
import pytest
from pyarrow import parquet

import floodmark
from floodmark import SettingsError
from floodmark.engines.base import StreamingJob
from floodmark.jobs.base import Final, Growth, Job, Totals, fingerprint_of
from floodmark.jobs.registry import BUILT_IN
from floodmark.jobs.results import Results
from floodmark.jobs.tables import PartitionColumn, TotalsTable
from tests.support.databases import Sqlite
from tests.support.pages import report

SECTION = '{% from "parts.html" import tile %}{{ tile("Commonest", figures[1], figures[0]) }}'


def count_lines(level, lines):
    for message, count in sorted(Counter(lines).items()):
        yield level, message.decode().strip(), count


LEVELS = TotalsTable(
    "levels",
    {"level": str, "message": str, "lines": int},
    count_lines,
    key=("level", "message"),
    partition_column=PartitionColumn("level"),
    counts=("lines",),
)


class LevelResults(Results):
    def tables(self):
        return [LEVELS]

    def figures(self, snapshot, options):
        return max(LEVELS.all_rows(snapshot), key=lambda row: row[2], default=None)


class LevelTotals(Totals):
    def partial(self, parts, folder, by_range, deadline):
        for part in parts:
            with part.storage.open(part.path) as stream:
                for line in stream.read().splitlines(keepends=True):
                    level, message = line.split(b" ", 1)
                    with (folder / level.decode()).open("ab") as partition:
                        partition.write(message)
        return ()

    def merge(self, partials, total, deadline):
        total.write_bytes(b"".join(partial.read_bytes() for partial in partials))

    def final(self, total, engine, work):
        (work.scratch / f"{total.partition}.txt").write_bytes(total.local.read_bytes())
        return Final.of(work.scratch)


class LevelsJob(Job):
    """Lines of a log, such as `warn disk full`, kept in a partition for each level."""

    fingerprint = fingerprint_of("levels")
    growth = Growth(ranges=True)
    totals = LevelTotals()
    results = LevelResults()

    def __init__(self, options, base):
        pass

    def run(self, engine, work):
        return engine.streaming(StreamingJob("cat", "cat"), work)


@pytest.fixture
def levels(landing, monkeypatch):
    monkeypatch.setitem(BUILT_IN, "levels", f"{__name__}:LevelsJob")
    assets = landing.folder / "assets"
    assets.mkdir()
    (assets / "section.html").write_text(SECTION)
    monkeypatch.setattr(LevelResults, "assets", assets)
    landing.put("1.log", "warn disk <full>\nwarn disk <full>\nwarning low\n")
    pipeline = landing.pipeline("levels")
    pipeline.run()
    return pipeline


def test_its_table_goes_to_every_kind_of_file(landing, levels):
    levels.export("levels.csv", "levels.parquet", "levels.xlsx")
    rows = [("warn", "disk <full>", 2), ("warning", "low", 1)]
    text = 'level,message,lines\n"warn","disk <full>",2\n"warning","low",1\n'
    assert (landing.folder / "levels.csv").read_text() == text
    assert parquet.read_table(landing.folder / "levels.parquet").to_pylist() == [
        dict(zip(LEVELS.columns, row, strict=True)) for row in rows
    ]
    assert list(openpyxl.load_workbook(landing.folder / "levels.xlsx")["levels"].values)[1:] == rows


def test_a_database_gets_only_the_partitions_that_changed(landing, levels):
    database = Sqlite(landing.folder / "levels.db")

    def exported():
        (done,) = levels.export(database.url)
        return done.written, [tuple(row) for row in database.sql("SELECT * FROM levels ORDER BY 1, 2")]

    assert exported() == (2, [("warn", "disk <full>", 2), ("warning", "low", 1)])
    landing.put("2.log", "warn disk <full>\n")
    levels.run()
    assert exported() == (1, [("warn", "disk <full>", 3), ("warning", "low", 1)])
    levels.forget("1.log")
    assert exported() == (1, [("warn", "disk <full>", 1)])


@pytest.mark.slow
def test_the_report_has_its_section(landing, levels):
    assert "Commonest disk <full> warn Pipeline" in report(landing, levels).text
    levels.forget(everything=True)
    assert "The results are empty" in report(landing, levels).text


def test_a_refusal_names_the_jobs_that_have_a_wide_table(landing, levels):
    with pytest.raises(SettingsError, match=r"--wide is for the interactions job, and this .* is levels"):
        levels.export("levels.csv", wide=True)


def test_export_and_report_name_no_job():
    """import-linter checks the imports. This checks the templates and the strings."""
    files = [file for file in Path(floodmark.__file__).with_name("results").rglob("*.*") if file.is_file()]
    sources = {file.name: file.read_text() for file in files if file.suffix != ".pyc"}
    assert "page.html" in sources
    assert [name for name, text in sources.items() if re.search('(?i)interactions|review|"load"', text)] == []
