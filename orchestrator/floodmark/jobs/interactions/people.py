"""The people and pairs that the page can look up, with their contacts by day.

Large results do not fit in a page. A pair is then on it whole or not at all, and a person's contacts in
the other pairs are added up by day. So whatever the page adds up is either exact or known to be lacking.
"""

from collections import defaultdict
from collections.abc import Mapping
from datetime import date
from itertools import compress

from duckdb import DuckDBPyConnection
from msgspec import Struct

from floodmark.jobs.results import PageOptions
from floodmark.jobs.text import NAME, visible

MOST_PEOPLE = 20_000
MOST_NAME_CHARACTERS = 400_000
MOST_PAIRS = 40_000
MOST_COUNTS = 200_000
"""A count is a pair's or a person's on one day. Pairs and people may each have this many."""

DAYS = [f"d{day}" for day in range(1, 32)]
SUMS = ", ".join(f"sum({day})" for day in DAYS)
_FETCHED_ROWS = 2048

Series = list[int]
"""Steps and counts in turn. A step is the number of days since the count before, or since the first day."""


class Person(Struct, frozen=True, array_like=True):
    name: str
    total: int
    """A contact with oneself counts once."""
    rest: Series | None
    """The contacts in pairs that are not on the page. None if there is no room for them either."""


class Tie(Struct, frozen=True, array_like=True):
    """A pair, by the places of its names in `Directory.people`."""

    source: int
    target: int
    series: Series


class Directory(Struct, frozen=True):
    people: list[Person]
    """The busiest first."""
    links: list[Tie]
    """In the order of their names."""
    all_people: int
    all_pairs: int


def directory(
    sql: DuckDBPyConnection, daily: Mapping[date, int], top: int, options: PageOptions
) -> Directory:
    """`sql` has the table `months`, and `daily` the contacts on each day of those months, in order."""
    starts = {day.isoformat()[:7]: place for place, day in enumerate(daily) if day.day == 1}
    _rank_pairs(sql, top)
    all_people = _choose_people(sql, options)
    _choose_pairs(sql, options)
    _choose_rests(sql, sum(map(bool, daily.values())), options)
    series = _series(
        sql, f"SELECT id, month, {', '.join(DAYS)} FROM months JOIN links USING (source, target)", starts
    )
    rests = _series(
        sql,
        f"""SELECT id, month, {SUMS}
            FROM (SELECT source AS name, * FROM other_months
                  UNION ALL SELECT target, * FROM other_months WHERE target != source)
            JOIN rests USING (name) WHERE fits GROUP BY ALL""",
        starts,
    )
    people = sql.execute(
        "SELECT people.id, name, total, fits IS NOT false FROM people LEFT JOIN rests USING (name) ORDER BY 1"
    ).fetchall()
    links = sql.execute("SELECT id, source_id, target_id FROM links ORDER BY source, target").fetchall()
    return Directory(
        [Person(visible(name), total, rests[place] if fits else None) for place, name, total, fits in people],
        [Tie(source, target, series[number]) for number, source, target in links],
        all_people,
        _count(sql, "pairs"),
    )


def _rank_pairs(sql: DuckDBPyConnection, top: int) -> None:
    """`tier` is 0 for the busiest pairs, 1 for the busiest of some month, and 2 for the others."""
    sql.execute(
        f"""CREATE TABLE sums AS
                SELECT source, target, sum(total)::BIGINT AS total, sum(active)::INTEGER AS active
                FROM months GROUP BY ALL;
            CREATE TABLE leaders AS
                SELECT source, target, min(tier) AS tier FROM (
                    (SELECT source, target, 0 AS tier FROM sums
                     ORDER BY total DESC, source, target LIMIT {top:d})
                    UNION ALL
                    (SELECT source, target, 1 FROM months
                     QUALIFY row_number() OVER (PARTITION BY month ORDER BY total DESC, source, target)
                             <= {top:d})
                ) GROUP BY ALL;
            CREATE VIEW pairs AS
                SELECT sums.*, coalesce(tier, 2) AS tier FROM sums LEFT JOIN leaders USING (source, target)"""
    )


def _choose_people(sql: DuckDBPyConnection, options: PageOptions) -> int:
    """Those of the leading pairs, and then the busiest. Returns how many there are in all."""
    sql.execute(
        f"""CREATE TABLE everyone AS
                SELECT name, sum(total)::BIGINT AS total, min(tier) AS tier
                FROM (SELECT source AS name, total, tier FROM pairs
                      UNION ALL SELECT target, total, tier FROM pairs WHERE target != source)
                GROUP BY name;
            CREATE TABLE people AS
                SELECT row_number() OVER (ORDER BY total DESC, name) - 1 AS id, name, total FROM (
                    FROM (FROM everyone ORDER BY tier, total DESC, name LIMIT {options.most(MOST_PEOPLE)})
                    QUALIFY sum(least(length(name), {NAME})) OVER (ORDER BY tier, total DESC, name)
                            <= {options.most(MOST_NAME_CHARACTERS)})"""
    )
    return _count(sql, "everyone")


def _choose_pairs(sql: DuckDBPyConnection, options: PageOptions) -> None:
    """The leading pairs, then each person's busiest pair, then each one's second busiest, and so on."""
    most = options.most(MOST_PAIRS)
    sql.execute(
        f"""CREATE TABLE candidates AS
                SELECT one.id AS source_id, other.id AS target_id, pairs.total, active, tier
                FROM pairs JOIN people one ON one.name = source JOIN people other ON other.name = target;
            CREATE TABLE queue AS
                SELECT *, least(
                    row_number() OVER (PARTITION BY source_id ORDER BY total DESC, target_id),
                    row_number() OVER (PARTITION BY target_id ORDER BY total DESC, source_id)) AS turn
                FROM candidates ORDER BY tier, turn, total DESC, source_id, target_id LIMIT {most};
            CREATE TABLE links AS
                SELECT row_number() OVER turns AS id, source_id, target_id,
                       one.name AS source, other.name AS target
                FROM queue JOIN people one ON one.id = source_id JOIN people other ON other.id = target_id
                WINDOW turns AS (ORDER BY tier, turn, queue.total DESC, source_id, target_id)
                QUALIFY sum(active) OVER turns <= {options.most(MOST_COUNTS)};
            CREATE VIEW other_months AS FROM months ANTI JOIN links USING (source, target)"""
    )


def _choose_rests(sql: DuckDBPyConnection, days: int, options: PageOptions) -> None:
    """The people with contacts in other pairs, on at most `days` days each. Those of the busiest fit."""
    sql.execute(
        f"""CREATE TABLE rests AS
            SELECT id, name,
                   sum(least(sum(active), {days:d})) OVER (ORDER BY id) <= {options.most(MOST_COUNTS)} AS fits
            FROM (SELECT source AS name, active FROM other_months
                  UNION ALL SELECT target, active FROM other_months)
            JOIN people USING (name) GROUP BY id, name"""
    )


def _series(sql: DuckDBPyConnection, query: str, starts: dict[str, int]) -> defaultdict[int, Series]:
    """The query gives a number, a month and its counts by day. `starts` has the place of each day 1."""
    found: defaultdict[int, Series] = defaultdict(list)
    reached: defaultdict[int, int] = defaultdict(int)
    sql.execute(f"FROM ({query}) ORDER BY month")
    while rows := sql.fetchmany(_FETCHED_ROWS):
        for number, month, *counts in rows:
            for day, count in compress(enumerate(counts, starts[month]), counts):
                found[number] += day - reached[number], count
                reached[number] = day
    return found


def _count(sql: DuckDBPyConnection, table: str) -> int:
    ((count,),) = sql.execute(f"SELECT count(*) FROM {table}").fetchall()
    return int(count)
