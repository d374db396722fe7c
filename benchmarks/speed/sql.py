"""The SQL job beside DuckDB's one-off query."""

import os
import random
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import duckdb

from benchmarks.speed import data
from benchmarks.speed.measuring import Contender, race
from benchmarks.speed.runs import Comparison, agree, execute, floodmark, peer, restoring

QUERY = "select time::date as day, path, count(*) as hits, sum(bytes) as bytes from input group by all"
DAY_ROWS = 100_000
PATHS = 1000


def sql_first_run() -> Iterator[Comparison]:
    source = data.linked(_days(), "requests", 120)
    ours = Contender(_command(source, output := data.scratch("sql-out")), lambda: data.scratch("sql-out"))
    yield _beside_duckdb("SQL, first run: 12M rows in 120 files", ours, source, output)


def sql_new_day() -> Iterator[Comparison]:
    yield _new_day("SQL: one new day after 120", 120)


def sql_year() -> Iterator[Comparison]:
    yield _new_day("SQL: one new day after a year, partitioned by day", 365, "--partition-by", "day")


def sql_memory() -> Iterator[Comparison]:
    """Ten times the first run, in one batch, with a query of each kind."""
    source = data.kept("requests-1200", lambda folder: _fill(folder, 1200))
    for kind, query, flags in [
        ("groups", QUERY, ()),
        ("adds rows", "select time, path, bytes from input where status >= 400", ()),
        (
            "recomputes",
            "select time::date as day, quantile_cont(bytes, 0.95) as p95 from input group by all",
            ("--partition-by", "day"),
        ),
    ]:
        command = floodmark(source, data.scratch("sql-out"), "--sql", query, *flags, job=None)
        yield Comparison(f"SQL that {kind}: 120M rows", "", *race(Contender(command), tries=0))


def _new_day(work: str, days: int, *flags: str) -> Comparison:
    source, output = data.linked(_days(), "requests", days), data.scratch("sql-out")
    execute(command := _command(source, output, *flags))
    ours = replace(restoring(output), command=command)
    new = sorted(_days().iterdir())[days]
    os.link(new, source / new.name)
    return _beside_duckdb(work, ours, source, output)


def _beside_duckdb(work: str, ours: Contender, source: Path, output: Path) -> Comparison:
    theirs = data.scratch("duckdb") / "result.parquet"
    costs = race(ours, Contender(peer("duckdb_query", source, QUERY, theirs)), tries=5)
    agree(*(_rows(files) for files in (f"{output}/results/**/*.parquet", theirs)))
    return Comparison(work, "DuckDB, one-off", *costs)


def _rows(files: object) -> list[tuple[object, ...]]:
    return duckdb.sql(f"SELECT day, path, hits, bytes::BIGINT FROM '{files}' ORDER BY ALL").fetchall()


def _command(source: Path, output: Path, *flags: str) -> list[object]:
    return floodmark(source, output, "--sql", QUERY, *flags, job=None)


def _days() -> Path:
    return data.kept("requests", lambda folder: _fill(folder, 366))


def _fill(folder: Path, days: int) -> None:
    chance = random.Random(0)
    clocks = [f" {second // 3600:02d}:{second // 60 % 60:02d}:{second % 60:02d}," for second in range(86_400)]
    requests = [
        f"10.0.{chance.randrange(256)}.{chance.randrange(256)},/page/{chance.randrange(PATHS)},"
        f"{chance.choice([200] * 8 + [404, 500])},{chance.randrange(100_000)}\n"
        for _ in range(500_000)
    ]
    for number in range(days):
        day = (date(2014, 1, 1) + timedelta(number)).isoformat()
        rows = map(
            str.__add__, sorted(chance.choices(clocks, k=DAY_ROWS)), chance.choices(requests, k=DAY_ROWS)
        )
        (folder / f"{day}.csv").write_text(f"time,client,path,status,bytes\n{day}{day.join(rows)}")
