"""Totals by day and the busiest pairs, from the month files. DuckDB adds them up, and spills to disk."""

from datetime import date
from pathlib import Path

import duckdb
from msgspec import Struct

from floodmark.common import waiting
from floodmark.common.errors import FloodmarkError
from floodmark.common.remedies import Remedy
from floodmark.jobs.interactions.people import DAYS, SUMS, Directory, directory
from floodmark.jobs.interactions.tables import days_of
from floodmark.jobs.results import PageOptions
from floodmark.jobs.text import visible
from floodmark_streaming.lines import MAX_LINE

PAIRS = 20
MOST_MONTHS = 120
_COLUMNS = {"source": "VARCHAR", "target": "VARCHAR"} | dict.fromkeys(DAYS, "BIGINT")
_LIMITS = {"memory_limit": "256MB", "preserve_insertion_order": "false"}
_OFFLINE = {"autoinstall_known_extensions": "false", "autoload_known_extensions": "false"}


class Pair(Struct, frozen=True):
    source: str
    target: str
    total: int


class Interactions(Struct, frozen=True, kw_only=True):
    contacts: int
    pairs: int
    active_days: int
    busiest_day: tuple[date, int]
    busiest: list[Pair]
    top: int
    arrow: str
    months_left_out: int
    """How many of the oldest months are in the figures above, but not in those below."""
    days: list[date]
    """Every day of the charted months. A month with no contact has none."""
    totals: list[int]
    directory: Directory


def summarise(folder: Path, options: PageOptions, undirected: bool) -> Interactions | None:
    """None if the result files in `folder` are empty. DuckDB spills into the same folder."""
    files = sorted(str(file) for file in folder.glob("interactions-*.csv") if file.stat().st_size)
    if not files:
        return None
    try:
        own = {"threads": str(waiting.at_most(2)), "temp_directory": str(folder / "spill")}
        with duckdb.connect(config={**_LIMITS, **_OFFLINE, **own}) as sql:
            sql.execute("SET enable_progress_bar = false")
            _load(sql, files)
            return _query(sql, options, "↔" if undirected else "→")
    except duckdb.OutOfMemoryException as error:
        raise FloodmarkError(
            f"The pairs do not fit in {_LIMITS['memory_limit']} of memory and the room in TMPDIR. "
            "Set TMPDIR to a larger disk, or withdraw any file with hundreds of huge names "
            f"by {Remedy('forget', 'PATH')}."
        ) from error
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0]
        raise FloodmarkError(f"Cannot add up the pairs: {cause}. Set TMPDIR to a disk with room.") from error


def _load(sql: duckdb.DuckDBPyConnection, files: list[str]) -> None:
    """The table `months` has a row for each pair and month. `active` counts its days with a contact."""
    # A short month's last days are NULL. Quoting can double a line's length.
    sql.execute(
        f"""CREATE TABLE months AS
            SELECT source, target, filename[-11:-5] AS month, {", ".join(DAYS)},
                   {" + ".join(f"coalesce({day}, 0)" for day in DAYS)} AS total,
                   {" + ".join(f"coalesce(sign({day}), 0)" for day in DAYS)} AS active
            FROM read_csv($files, columns = {_COLUMNS}, delim = ';', quote = '"', escape = '"',
                          header = false, auto_detect = false, null_padding = true, filename = true,
                          hive_partitioning = false,
                          max_line_size = {3 * MAX_LINE}, buffer_size = {4 * MAX_LINE})""",
        {"files": files},
    )


def _query(sql: duckdb.DuckDBPyConnection, options: PageOptions, arrow: str) -> Interactions:
    top = options.top or PAIRS
    by_month = sql.execute(f"SELECT month, {SUMS} FROM months GROUP BY 1 ORDER BY 1").fetchall()
    totals = {
        day: count for month, *counts in by_month for day, count in zip(days_of(month), counts, strict=False)
    }
    sql.execute("CREATE TABLE ever AS SELECT source, target, sum(total) AS total FROM months GROUP BY ALL")
    busiest = sql.execute(f"FROM ever ORDER BY total DESC, source, target LIMIT {top:d}").fetchall()
    ((pairs,),) = sql.execute("SELECT count(*) FROM ever").fetchall()
    charted = [month for month, *_ in by_month[-MOST_MONTHS:]]
    sql.execute("DROP TABLE ever")
    sql.execute("DELETE FROM months WHERE month < ?", charted[:1])
    daily = {day: totals[day] for month in charted for day in days_of(month)}
    return Interactions(
        contacts=sum(totals.values()),
        pairs=pairs,
        active_days=sum(map(bool, totals.values())),
        busiest_day=max(totals.items(), key=lambda item: item[1]),
        busiest=[Pair(visible(source), visible(target), total) for source, target, total in busiest],
        top=top,
        arrow=arrow,
        months_left_out=len(by_month) - len(charted),
        days=list(daily),
        totals=list(daily.values()),
        directory=directory(sql, daily, top, options),
    )
