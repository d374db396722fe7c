"""Totals by day and the busiest pairs, from the month files. DuckDB adds them up, and spills to disk."""

from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

import duckdb
from msgspec import Struct

from floodmark.errors import FloodmarkError
from floodmark.jobs.interactions.tables import days_of
from floodmark.jobs.text import visible
from floodmark_streaming.lines import MAX_LINE

PAIRS = 20
MOST_MONTHS = 120
_DAYS = [f"d{day}" for day in range(1, 32)]
_COLUMNS = {"source": "VARCHAR", "target": "VARCHAR"} | dict.fromkeys(_DAYS, "BIGINT")
_LIMITS = {"memory_limit": "256MB", "threads": "2", "preserve_insertion_order": "false"}
_OFFLINE = {"autoinstall_known_extensions": "false", "autoload_known_extensions": "false"}


class Pair(Struct, frozen=True):
    source: str
    target: str
    total: int
    counts: list[int]
    """One for each of `Interactions.days`."""


class Interactions(Struct, frozen=True, kw_only=True):
    contacts: int
    pairs: int
    active_days: int
    busiest_day: tuple[date, int]
    months_left_out: int
    """How many of the oldest months are in every figure but not in the charts."""
    days: list[date]
    """Every day of the charted months. A month with no contact has none."""
    totals: list[int]
    busiest: list[Pair]


def summarise(folder: Path, top: int) -> Interactions | None:
    """None if the result files in `folder` are empty. DuckDB spills into the same folder."""
    files = sorted(str(file) for file in folder.glob("interactions-*.csv") if file.stat().st_size)
    if not files:
        return None
    try:
        with duckdb.connect(config={**_LIMITS, **_OFFLINE, "temp_directory": str(folder / "spill")}) as sql:
            sql.execute("SET enable_progress_bar = false")
            return _query(sql, files, top)
    except duckdb.OutOfMemoryException as error:
        raise FloodmarkError(
            f"The pairs do not fit in {_LIMITS['memory_limit']} of memory and the room in TMPDIR. "
            "Set TMPDIR to a larger disk, or withdraw any file with hundreds of huge names "
            "by `floodmark forget PATH`."
        ) from error
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0]
        raise FloodmarkError(f"Cannot add up the pairs: {cause}. Set TMPDIR to a disk with room.") from error


def _query(sql: duckdb.DuckDBPyConnection, files: list[str], top: int) -> Interactions:
    # A short month's last days are NULL. Quoting can double a line's length.
    rows = f"""
        read_csv($files, columns = {_COLUMNS}, delim = ';', quote = '"', escape = '"', header = false,
                 auto_detect = false, null_padding = true, filename = true, hive_partitioning = false,
                 max_line_size = {3 * MAX_LINE}, buffer_size = {4 * MAX_LINE})"""
    by_month = sql.execute(
        f"SELECT filename, {', '.join(f'sum({day})' for day in _DAYS)} FROM {rows} GROUP BY 1 ORDER BY 1",
        {"files": files},
    )
    totals = {day: count for file, *counts in by_month.fetchall() for day, count in _dated(file, counts)}
    sql.execute(
        f"""CREATE TABLE pairs AS
            SELECT source, target, sum({" + ".join(f"coalesce({day}, 0)" for day in _DAYS)})::BIGINT AS total
            FROM {rows} GROUP BY source, target""",
        {"files": files},
    )
    sql.execute(f"CREATE TABLE busiest AS FROM pairs ORDER BY total DESC, source, target LIMIT {top:d}")
    charted = files[-MOST_MONTHS:]
    days = [day for file in charted for day in _days_of(file)]
    ranked = sql.execute("FROM busiest ORDER BY total DESC, source, target").fetchall()
    cells = {(source, target): dict.fromkeys(days, 0) for source, target, _ in ranked}
    sql.execute(
        f"""SELECT source, target, filename, {", ".join(_DAYS)}
            FROM {rows} JOIN busiest USING (source, target)""",
        {"files": charted},
    )
    for source, target, file, *counts in iter(sql.fetchone, None):
        cells[source, target].update(_dated(file, counts))
    return Interactions(
        contacts=sum(totals.values()),
        pairs=sql.execute("SELECT count(*) FROM pairs").fetchall()[0][0],
        active_days=sum(map(bool, totals.values())),
        busiest_day=max(totals.items(), key=lambda item: item[1]),
        months_left_out=len(files) - len(charted),
        days=days,
        totals=[totals[day] for day in days],
        busiest=[
            Pair(visible(source), visible(target), total, list(cells[source, target].values()))
            for source, target, total in ranked
        ],
    )


def _days_of(file: str) -> list[date]:
    return days_of(Path(file).stem.removeprefix("interactions-"))


def _dated(file: str, counts: Sequence[int]) -> Iterator[tuple[date, int]]:
    return zip(_days_of(file), counts, strict=False)
