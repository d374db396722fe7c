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
from benchmarks.speed.runs import Amount, Comparison, agree, execute, floodmark, peer, restoring

QUERY = "select time::date as day, path, count(*) as hits, sum(bytes) as bytes from input group by all"
BY_STATUS = "select time::date as day, status, count(*) as hits from input group by all"
PATTERN = r'^\S+ \S+ \S+ \[(?P<time>[^\]]+)\] "[^"]*" (?P<status>\d+)'
LOG_LINE = (
    '{client} - - [{day:02d}/Jan/2024:{clock} +0100] "GET {path} HTTP/1.1" {status} {bytes} "-" "{agent}"\n'
)
JSON_LINE = (
    '{{"time":"2024-01-{day:02d}T{clock}Z","request":{{"client":"{client}","path":"{path}","agent":"{agent}"}},'
    '"response":{{"status":{status},"bytes":{bytes}}},"tags":["web","eu"]}}\n'
)
AGENTS = ["Mozilla/5.0 (X11; Linux x86_64; rv:121.0) Gecko/20100101 Firefox/121.0", "curl/8.5.0"]
DAY_ROWS = 100_000
PATHS = 1000


def sql_first_run() -> Iterator[Comparison]:
    source = data.linked(_days(), "requests", 120)
    ours = Contender(_command(source, output := data.scratch("sql-out")), lambda: data.scratch("sql-out"))
    yield _beside_duckdb("SQL, first run: 12M rows in 120 files", ours, source, output)


def sql_access_log() -> Iterator[Comparison]:
    source = data.kept("access-logs", lambda folder: _fill_logs(folder, "log", LOG_LINE))
    table = (
        "SELECT strptime(column3 || column4, '[%d/%b/%Y:%H:%M:%S%z]') AS time, column6 AS status "
        f"FROM read_csv('{source}/*', delim = ' ', header = false)"
    )
    yield _first_run("3M access-log lines in 30 files", source, table, BY_STATUS, "--format", "combined")


def sql_keep() -> Iterator[Comparison | Amount]:
    """The aim is at most 1.5 times as long, and at most a fifth of the logs' size."""
    source = data.kept("access-logs", lambda folder: _fill_logs(folder, "log", LOG_LINE))
    output, flags = data.scratch("sql-kept"), ("--sql", BY_STATUS, "--format", "combined")
    ours = Contender(
        floodmark(source, output, *flags, "--keep", "90d", job=None), lambda: data.scratch("sql-kept")
    )
    plain = Contender(
        floodmark(source, data.scratch("sql-out"), *flags, job=None), lambda: data.scratch("sql-out")
    )
    yield Comparison(
        "SQL, first run with keep: 3M access-log lines", "Without keep", *race(ours, plain, tries=3)
    )
    kept, logs = (
        sum(file.stat().st_size for file in each.iterdir()) for each in (output / "batches/kept", source)
    )
    yield Amount("The size of the kept input", "The logs", kept, logs, " bytes")


def sql_pattern() -> Iterator[Comparison]:
    source = data.kept("access-logs", lambda folder: _fill_logs(folder, "log", LOG_LINE))
    table = (
        f"SELECT found.time, found.status::BIGINT AS status FROM (SELECT regexp_extract(line, '{PATTERN}', "
        f"['time', 'status']) AS found FROM read_csv('{source}/*', delim = '\1', quote = '', header = false, "
        "columns = {line: 'VARCHAR'}))"
    )
    query = BY_STATUS.replace("time::date", "strptime(time, '%d/%b/%Y:%H:%M:%S %z')::date")
    yield _first_run("the same with a pattern", source, table, query, "--pattern", PATTERN)


def sql_json() -> Iterator[Comparison]:
    source = data.kept("json-logs", lambda folder: _fill_logs(folder, "jsonl", JSON_LINE))
    query = BY_STATUS.replace("status", "response.status")
    yield _first_run("3M nested JSON lines in 30 files", source, f"FROM read_json('{source}/*')", query)


def _first_run(work: str, source: Path, table: str, query: str, *flags: str) -> Comparison:
    output, theirs = data.scratch("sql-out"), data.scratch("duckdb") / "result.parquet"
    ours = Contender(
        floodmark(source, output, "--sql", query, *flags, job=None), lambda: data.scratch("sql-out")
    )
    costs = race(ours, Contender(peer("duckdb_query", table, query, theirs)), tries=3)
    agree(
        *(
            duckdb.sql(f"FROM '{each}' ORDER BY ALL").fetchall()
            for each in (f"{output}/results/*.parquet", theirs)
        )
    )
    return Comparison(f"SQL, first run: {work}", "DuckDB, one-off", *costs)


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


def sql_ten_rows_with() -> Iterator[Comparison]:
    yield _ten_rows(
        "a WITH that filters and renames",
        "with errors as (select time::date as day, bytes as size from input where status >= 400) "
        "select day, count(*) as errors, sum(size) as bytes from errors group by day order by day",
    )


def sql_ten_rows_percentile() -> Iterator[Comparison]:
    yield _ten_rows(
        "an exact percentile by day",
        "select time::date as day, quantile_cont(bytes, 0.95) as p95 from input group by day order by day",
    )


def sql_ten_rows_distinct() -> Iterator[Comparison]:
    yield _ten_rows(
        "two distinct counts by day",
        "select time::date as day, count(distinct client) as clients, count(distinct path) as paths "
        "from input group by day order by day",
    )


def _ten_rows(work: str, query: str) -> Comparison:
    """The ten rows are late ones of the last day, so that they meet stored rows."""
    days, contenders, folders = 100, [], []
    for count in (days, 1):
        source, output = data.linked(_days(), f"requests-{count}", count), data.scratch(f"sql-out-{count}")
        execute(command := floodmark(source, output, "--sql", query, job=None))
        contenders.append(replace(restoring(output), command=command))
        day = max(source.iterdir()).stem
        rows = "".join(f"{day} 23:59:59,10.1.0.{number},/late,500,{number}\n" for number in range(10))
        (source / "late.csv").write_text(f"time,client,path,status,bytes\n{rows}")
        folders.append((source, output))
    costs = race(*contenders, tries=5)
    for source, output in folders:
        expected = duckdb.sql(f"FROM '{source}/*.csv'").query("input", query).fetchall()
        agree(duckdb.sql(f"FROM '{output}/results/*.parquet'").fetchall(), expected)
    return Comparison(f"SQL: ten rows after {days * DAY_ROWS:,}, {work}", f"After {DAY_ROWS:,}", *costs)


def _new_day(work: str, days: int, *flags: str) -> Comparison:
    source, output = data.linked(_days(), "requests", days), data.scratch("sql-out")
    execute(command := _command(source, output, *flags))
    ours = replace(restoring(output), command=command)
    new = sorted(_days().iterdir())[days]
    os.link(new, source / new.name)
    return _beside_duckdb(work, ours, source, output)


def _beside_duckdb(work: str, ours: Contender, source: Path, output: Path) -> Comparison:
    theirs = data.scratch("duckdb") / "result.parquet"
    costs = race(
        ours, Contender(peer("duckdb_query", f"FROM read_csv('{source}/*.csv')", QUERY, theirs)), tries=5
    )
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


def _fill_logs(folder: Path, ending: str, line: str) -> None:
    chance = random.Random(0)
    requests = [
        {
            "client": f"10.0.{chance.randrange(256)}.{chance.randrange(256)}",
            "clock": f"{second // 3600:02d}:{second // 60 % 60:02d}:{second % 60:02d}",
            "path": f"/page/{chance.randrange(PATHS)}",
            "status": chance.choice([200] * 8 + [404, 500]),
            "bytes": chance.randrange(100_000),
            "agent": chance.choice(AGENTS),
        }
        for second in sorted(chance.choices(range(86_400), k=DAY_ROWS))
    ]
    for day in range(1, 31):
        (folder / f"{day:02d}.{ending}").write_text(
            "".join(line.format(day=day, **each) for each in requests)
        )
