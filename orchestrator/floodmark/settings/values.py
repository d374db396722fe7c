"""Values as people write them: 2h, 10GB, 2014-01-17. Each reader raises ValueError with the remedy."""

import math
import re
from collections.abc import Callable
from datetime import date, datetime

from floodmark.common.validation import unknown

_SECONDS = {
    name: factor
    for names, factor in (
        (("ms",), 0.001),
        (("", "s", "sec", "secs", "second", "seconds"), 1),
        (("m", "min", "mins", "minute", "minutes"), 60),
        (("h", "hr", "hrs", "hour", "hours"), 3600),
        (("d", "day", "days"), 86_400),
        (("w", "week", "weeks"), 604_800),
    )
    for name in names
}
_BYTES: dict[str, float] = {"": 1, "b": 1} | {
    prefix + ending: base**power
    for power, prefix in enumerate("kmgt", 1)
    for ending, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_AMOUNT = r"(\d+(?:\.\d+)?)(?![\d.])\s*([a-z]*)\s*"


def seconds(value: object) -> float:
    return _measure(value, _SECONDS, "a duration, such as 90s, 10m, 2h or 1h30m")


def retention(value: object) -> float | None:
    """In seconds. The unit is required, since 90 meant as days would delete all that is kept."""
    text, expected = str(value).strip().lower(), 'a duration with its unit, such as 90d, or "forever"'
    if text in ("", "forever"):
        return math.inf if text else None
    units = _SECONDS if text == "0" else {unit: factor for unit, factor in _SECONDS.items() if unit}
    # A retention is often given in months, so "6m" must not pass for six minutes.
    return _measure(value, {unit: factor for unit, factor in units.items() if unit != "m"}, expected)


def size(value: object) -> int:
    return round(_measure(value, _BYTES, "a size, such as 500MB or 10GiB"))


def memory(value: object) -> int:
    """DuckDB can do next to nothing with less, and a bare number was hardly meant as bytes."""
    if (found := size(value)) < 64 * 10**6:
        raise ValueError(f"expected 64MB or more, such as 4GB; found {value!r}.")
    return found


def percent(value: object) -> float:
    """The sign is required, since a bare number could be meant as a fraction or as a number of lines."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?|\.\d+)\s*%", str(value).strip())
    if not found or float(found[1]) > 100:
        raise ValueError(f"expected a share from 0% to 100%, such as 1%; found {value!r}.")
    return float(found[1])


def _measure(value: object, units: dict[str, float], expected: str) -> float:
    text = str(value).strip().lower()
    amounts = re.findall(_AMOUNT, text) if re.fullmatch(f"(?:{_AMOUNT})+", text) else []
    if not amounts or any(unit not in units or (not unit and len(amounts) > 1) for _, unit in amounts):
        raise ValueError(f"expected {expected}; found {value!r}.")
    return sum(float(number) * units[unit] for number, unit in amounts)


def epoch_ms(value: object) -> int:
    """A time with no offset is this machine's local time, as `ls` shows it."""
    text = str(value).strip()
    if re.fullmatch(r"\d{9,10}|\d{12,13}", text):
        return int(text) * (1000 if len(text) <= 10 else 1)
    try:
        return round(datetime.fromisoformat(text).timestamp() * 1000)
    except (ValueError, OverflowError):
        raise ValueError(
            f"expected a time such as 2014-01-17, '2014-01-17 10:00+01:00' or epoch milliseconds; "
            f"found {value!r}."
        ) from None


def day(value: object) -> date | None:
    try:
        return None if value is None else datetime.strptime(str(value).replace("/", "-"), "%Y-%m-%d").date()
    except ValueError:
        raise ValueError(f"expected a day such as 2014-01-17; found {value!r}.") from None


def file_name(value: object) -> str:
    if not isinstance(value, str) or value in (".", "..") or re.search(r"[/*?\0]", value):
        raise ValueError(f"expected a file's bare name, such as _SUCCESS; found {value!r}.")
    return value


def several(value: object) -> object:
    """One text stands for a list of one."""
    return [value] if isinstance(value, str) else value


def one_of(*choices: str) -> Callable[[object], str]:
    def read(value: object) -> str:
        if str(value).lower() not in choices:
            raise ValueError(unknown("value", str(value), choices))
        return str(value).lower()

    return read
