"""Times that have a zone are shown in the job's, so that a row falls on the day that the job gave it."""

from collections.abc import Sequence
from datetime import UTC, datetime, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from floodmark.jobs.tables import Row


def zone_named(name: str) -> tzinfo:
    """DuckDB takes a name in any letter case, and a few that Python lacks. Those give way to UTC."""
    if name in ("", "UTC"):
        return UTC
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        known = (each for each in available_timezones() if each.lower() == name.lower())
        return next(map(ZoneInfo, known), UTC)


def in_zone(row: Row, places: Sequence[int], zone: tzinfo) -> Row:
    cells = list(row)
    for at in places:
        if isinstance(moment := cells[at], datetime):
            cells[at] = _local(moment, zone)
    return tuple(cells)


def _local(moment: datetime, zone: tzinfo) -> datetime:
    try:
        offset = moment.astimezone(zone).utcoffset()
    except OverflowError:  # The first and the last day of the calendar.
        return moment
    assert offset is not None
    # Python compares the times of one named zone by their clocks, which is wrong in an hour that comes twice.
    return moment.astimezone(timezone(offset))
