"""Which field of a row is the time, and which are the sender and the recipient."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress
from typing import NamedTuple, Sequence

from floodmark_streaming.interactions import headers, reasons, times
from floodmark_streaming.table.fields import SPACES
from floodmark_streaming.table.schema import BadRow

_MAY_START_A_TIME = re.compile(r"-?\d|[^\W\d]{3,9}\b(?!@)")
_REST_OF_A_TIME = re.compile(r"\d\d?:\d\d.*|[+-]\d\d:?\d\d|[A-Z]{1,3}[SDE]T|UTC.*|GMT.*")
CLOCK = re.compile(r"\d\d?:\d\d")
_MAX_TIME_FIELDS = len(["Fri,", "17", "Jan", "2014", "10:00:00", "+0100", "(CET)"])


class Dated(NamedTuple):
    """A row in which a time was found."""

    cells: list[str]
    """The row's fields, with those of the time joined into one."""
    time: int
    span: int
    """The number of fields that the time takes."""


def read_time(
    fields: Sequence[str], start: int, delimiter: str, calendar: times.Calendar, names_after: int
) -> tuple[str, int]:
    """Return the day (empty if ambiguous) and how many fields the time takes: as many as it can."""
    limit = max(start + 1, len(fields) - names_after)
    if delimiter == SPACES:
        longest = min(limit, start + _MAX_TIME_FIELDS)
    else:
        longest = start + (2 if limit > start + 1 and CLOCK.match(fields[start + 1]) else 1)
    for end in range(longest, start, -1):
        try:
            day = calendar.day(" ".join(fields[start:end]))
        except BadRow as bad:
            if bad.reason == reasons.AMBIGUOUS_TIME:
                return "", end - start
            continue
        # Leaving out a clock or zone that cannot be read could give the wrong day.
        if delimiter == SPACES and end < limit and _REST_OF_A_TIME.fullmatch(fields[end]):
            break
        return day, end - start
    raise BadRow(reasons.BAD_TIME)


def find_time(
    fields: tuple[str, ...], delimiter: str, calendar: times.Calendar, given: int | None
) -> Dated | None:
    """The likeliest place of a row's time. With `given`, only that column is tried."""
    numbers = []
    for column in [2, 0, 1, *range(3, len(fields))] if given is None else [given]:
        if len(fields) < max(3, column + 1) or not _MAY_START_A_TIME.match(fields[column]):
            continue
        with suppress(BadRow):
            _, span = read_time(fields, column, delimiter, calendar, names_after=max(0, 2 - column))
            if len(fields) - span < 2:
                continue
            cells = [*fields[:column], " ".join(fields[column : column + span]), *fields[column + span :]]
            # A phone number or an id can pass for an epoch, so a date anywhere in the row goes first.
            if not times.is_number(cells[column]) or (len(cells[column]) == 8 and column == 2):
                return Dated(cells, column, span)
            numbers.append(Dated(cells, column, span))
    return numbers[0 if numbers[0].time == 2 else -1] if numbers else None


def choose(names: list[str], rows: Sequence[Dated]) -> tuple[tuple[int, int, int], int] | None:
    """The columns of sender, recipient and time, and the width to insist on. None if that is unclear."""
    time = rows[0].time
    senders, recipients, stamps = headers.positions(names)
    plain = [column for column in stamps if headers.is_time(names[column])]
    if plain and time not in stamps:
        # The header knows better than the values: a phone number can pass for an epoch.
        if len(plain) > 1 or rows[0].span > 1:
            return None
        time = plain[0]
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    used = {column for row in rows for column, cell in enumerate(row.cells[:width]) if cell}
    others = sorted(used - {time}) if len(used) >= 3 else [c for c in range(3) if c != time][:2]
    parties = _named_parties(senders, recipients, others)
    if parties is None and not (senders or recipients):
        parties = _unnamed_parties(names, rows, others, time)
    if parties is None or time in parties:
        return None
    # A stray delimiter in a name shifts the fields after it. If the time is among them, the row fails by
    # itself. If a name comes last, only the row's width shows the fault.
    return (*parties, time), max(width, len(names)) if max(parties) > time else 0


def _named_parties(senders: list[int], recipients: list[int], others: list[int]) -> tuple[int, int] | None:
    if len(senders) == len(recipients) == 1:
        return senders[0], recipients[0]
    if len(others) == 2 and len(senders + recipients) == 1:
        swapped = senders == others[1:] or recipients == others[:1]
        return (others[1], others[0]) if swapped else (others[0], others[1])
    return None


def _unnamed_parties(
    names: list[str], rows: Sequence[Dated], others: list[int], time: int
) -> tuple[int, int] | None:
    before = [column for column in others if column < time]
    if len(others) > 2 and names and names[0].lower() in ("", "#", "id", "index", "no", "row"):
        return None
    if len(others) == 2 or len(before) == 2:
        return others[0], others[1]
    if len(before) == 3:
        first, second, third = ([row.cells[column] for row in rows] for column in before)
        if _is_weight(first, second, third):
            return before[0], before[1]
    return None


def _is_weight(first: list[str], second: list[str], third: list[str]) -> bool:
    """Tell `A B weight time`, the usual edge list, from `id A B time`."""
    if not all(map(times.is_number, third)):
        return False
    if not any(re.search(r"\d", name) for name in second):
        return len(set(first)) < len(first) or not any(re.search(r"\d", name) for name in first)
    counting = len(first) > 2 and all(
        a.isdecimal() and b.isdecimal() and int(b[-18:]) - int(a[-18:]) == 1
        for a, b in zip(first, first[1:5])
    )
    return set(third) <= {"1", "-1", "1.0"} and not counting
