"""From a time as written to the day on which it counts."""

from __future__ import annotations

import re
from datetime import date, datetime, timezone
from functools import lru_cache

from floodmark_streaming.interactions import zones
from floodmark_streaming.interactions.reasons import AMBIGUOUS_TIME, BAD_TIME
from floodmark_streaming.table.schema import BadRow

_LONGEST = 80
_FLAGS = re.ASCII | re.IGNORECASE
_NUMBER = re.compile(r"(-?\d+)(?:[.,](\d+))?", _FLAGS)
_UNITS = {"epoch": 1, "%s": 1, "epoch_ms": 10**3}
# Below nine digits a number is more likely a weight, an id or a spreadsheet's day number than a time.
_UNITS_BY_DIGITS = {9: 1, 10: 1, 12: 10**3, 13: 10**3, 15: 10**6, 16: 10**6, 18: 10**9, 19: 10**9}
_DIGITS_OF_A_DATE = re.compile(
    r"(?:19[7-9]|20\d)\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:[01]\d|2[0-3])(?:[0-5]\d)?"
)
_DATE_AND_CLOCK = re.compile(
    r"""(?P<date>.{5,}?\d)
    (?: (?:T|,?\ +(?:at\ )?|[_:]) (?P<hour>\d\d?) [:.] (?P<minute>[0-5]\d)
            (?: [:.] (?:[0-5]\d|60) (?:[.,]\d+)? )?
      | T (?P<basic_hour>\d\d) (?: (?P<basic_minute>[0-5]\d) (?: (?:[0-5]\d|60) (?:[.,]\d+)? )? )?
    )
    (?: [ ]? (?P<half>[AP]) \.?M\.? )?
    (?P<utc> [ ]? (?:Z|UTC|GMT) )?
    (?: (?:[ ](?=.\d\d:?\d\d))? (?P<sign>[+-]) (?P<hours>[01]\d) (?: :? (?P<minutes>[0-5]\d) )?
        (?: [ ]UTC | [ ]\([\w ]+\) | \[[\w/+-]+\] )? )?
    (?P<year> [ ]\d{4} )?""",
    _FLAGS | re.VERBOSE,
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th)?"
_DATES = (
    r"(?P<y>\d{4})(?P<s>[-/.])(?P<m>\d\d?|[a-z]{3})(?P=s)(?P<d>\d\d?)",
    r"(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)",
    _WEEKDAY + _DAY + r"\.?[-/ ]?(?P<m>[a-z]{3,9})\.?,?[-/ ]?(?P<y>\d{4})",
    _WEEKDAY + r"(?P<m>[a-z]{3,9})\.?[-/ ]+" + _DAY + r"(?:, ?|[-/ ])(?P<y>\d{4})",
)
_AMBIGUOUS_DATE = r"\d\d?([-/.]) ?(?:\d\d?\1 ?\d{4}|(?:\d\d?|[a-z]{3})\1\d\d)"
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)
}


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


class Calendar:
    """Epochs and times with an offset are converted to the zone; other times count as written."""

    def __init__(self, time_format: str | None, zone: str) -> None:
        self.time_format = time_format
        self.date_at = zones.zone(zone)
        self.is_utc = zone.upper() in zones.UTC_NAMES
        self._unit = _UNITS.get(time_format or "")
        self._date_format = None
        if time_format is not None and not self._unit:
            _check_format(time_format)
            # strptime is slow. Where the clock is an ordinary one, it needs to see each date only once.
            self._date_format = re.sub(r" %H:%M(:%S)?$", "", time_format)
        self.reads_clocks = not re.search("%[HIcX]", self._date_format or "")
        """The time of day is read here, and not by a pattern of the user's."""
        self._date = lru_cache(maxsize=4096)(self._read_date)

    def day(self, text: str) -> str:
        """Return `YYYY-MM-DD`, or raise BadRow."""
        if len(text) > _LONGEST:
            raise BadRow(BAD_TIME)
        try:
            return self._read(text).isoformat()
        except (ValueError, OverflowError, OSError):
            raise BadRow(BAD_TIME) from None

    def _read(self, text: str) -> date:
        number = None if self._date_format else _NUMBER.fullmatch(text)
        if number:
            return self._read_number(number[1], number[2] or "")
        if self._unit:
            raise BadRow(BAD_TIME)
        if not text.isascii():
            text = " ".join(text.split())  # Spreadsheets put a narrow space before AM and PM.
        if not self.reads_clocks:
            return self._date(text)
        parts = _DATE_AND_CLOCK.fullmatch(text)
        return self._read_parts(parts) if parts else self._date(text)

    def _read_parts(self, parts: re.Match[str]) -> date:
        day = self._date(parts["date"] + (parts["year"] or ""))
        hour = int(parts["hour"] or parts["basic_hour"])
        if hour > (12 if parts["half"] else 23):
            raise BadRow(BAD_TIME)
        if not parts["sign"] and not parts["utc"]:
            return day
        if parts["half"]:
            hour = hour % 12 + (12 if parts["half"] in "Pp" else 0)
        minutes = hour * 60 + int(parts["minute"] or parts["basic_minute"] or 0)
        offset = int(parts["hours"] or 0) * 60 + int(parts["minutes"] or 0)
        minutes += offset if parts["sign"] == "-" else -offset
        return self.date_at((day.toordinal() - zones.EPOCH) * 86400 + minutes * 60)

    def _read_number(self, digits: str, fraction: str) -> date:
        if self._unit:
            before_1970 = digits.startswith("-") and fraction.strip("0") != ""
            return self.date_at((int(digits) - before_1970) // self._unit)
        if len(digits) == 8:
            return self._date(digits)
        if len(digits) == 14:
            return self._read(f"{digits[:8]}T{digits[8:]}")
        if len(digits) not in _UNITS_BY_DIGITS or digits[0] in "-0":
            raise BadRow(BAD_TIME)
        if _DIGITS_OF_A_DATE.fullmatch(digits):
            raise BadRow(AMBIGUOUS_TIME)
        return self.date_at(int(digits) // _UNITS_BY_DIGITS[len(digits)])

    def _read_date(self, text: str) -> date:
        if self._date_format:
            moment = datetime.strptime(text, self._date_format)
            if not moment.tzinfo and re.search(r"(?:Z|UTC|GMT)\b", text):
                moment = moment.replace(tzinfo=timezone.utc)
            return self.date_at(int(moment.timestamp() // 1)) if moment.tzinfo else moment.date()
        for pattern in _DATES:
            found = re.fullmatch(pattern, text, _FLAGS)
            if found:
                month = _MONTHS.get(found["m"].lower()) or int(found["m"])
                return date(int(found["y"]), month, int(found["d"]))
        raise BadRow(AMBIGUOUS_TIME if re.fullmatch(_AMBIGUOUS_DATE, text, _FLAGS) else BAD_TIME)


@lru_cache(maxsize=8)
def calendar(time_format: str | None, zone: str) -> Calendar:
    """Raises ValueError, with the remedy, for a wrong format or zone."""
    return Calendar(time_format, zone)


def _check_format(time_format: str) -> None:
    moment = datetime(2014, 11, 17, 10, tzinfo=timezone.utc)
    try:
        usable = datetime.strptime(moment.strftime(time_format), time_format).date() == moment.date()
    except (ValueError, re.error):
        usable = False
    if not usable:
        raise ValueError(
            "`time_format` takes a strptime pattern with year, month and day, such as %d/%m/%Y, "
            f"or epoch or epoch_ms; found {time_format!r}."
        )
