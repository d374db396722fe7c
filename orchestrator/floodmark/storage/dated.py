"""Inputs whose paths hold {year}, {month} and {day}, and the window of days to look at."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta

from floodmark.common.errors import SettingsError
from floodmark.storage.base import FileInfo, InputStorage

MAX_DAYS = 36_600

_MACRO = re.compile(r"\{(year|month|day)(?::([^{}]*))?\}")
# After a macro's digits, a further digit makes another number: day 1 is not folder 10.
_NUMBER_ENDS = r"(?:(?<!\d)|(?!\d))"
_ANY = {"year": r"\d{4}", "month": r" *\d{1,2}", "day": r" *\d{1,2}"}
_FULL = {"year": r"\d{4}", "month": r"\d\d", "day": r"\d\d"}


def split(place: str) -> tuple[str, str]:
    """The folder above the first macro, and the rest of the path, which is empty if there is no macro."""
    first = _MACRO.search(place)
    if not first:
        return place, ""
    cut = place.rfind("/", 0, first.start()) + 1
    if re.fullmatch(r"\w+://", place[:cut]):
        raise SettingsError(f"{place} has a date macro in its host or bucket. They work only in the path.")
    return place[:cut] or ".", place[cut:]


def days_of(start: date | None, end: date | None, count: int | None) -> list[date] | None:
    """The days of a window, oldest first and with both ends, or None if no window is set.

    `count` overrides `start`. With no `end`, the window ends today in UTC.
    """
    if start is None and count is None:
        if end is not None:
            raise ValueError("an end date needs a start date or a date range too.")
        return None
    end = end or datetime.now(UTC).date()
    if count is None and start is not None:
        if start > end:
            raise ValueError(f"the start date, {start}, is after the end date, {end}.")
        count = (end - start).days + 1
    if not count or not 0 < count <= min(MAX_DAYS, end.toordinal()):
        raise ValueError(f"a window holds 1 to {MAX_DAYS:,} days; found {count}.")
    return [end - timedelta(days=back) for back in reversed(range(count))]


class DatedPaths:
    """The paths that start as a template does, on one of some days or else on any."""

    def __init__(self, template: str, days: Sequence[date] | None) -> None:
        self.template = template
        self.days = days
        self._starts = {_filled(template, day) for day in days or [date(2014, 1, 17)]}
        self._lengths = {len(start) for start in self._starts}
        self._any_day = None if days else re.compile(_pattern(template, _ANY) + _NUMBER_ENDS)

    def matches(self, path: str) -> bool:
        if self._any_day:
            return bool(self._any_day.match(path))
        return any(
            path[:length] in self._starts and not (path[length:][:1].isdigit() and path[length - 1].isdigit())
            for length in self._lengths
        )

    def walk(
        self,
        storage: InputStorage,
        skip: Callable[[str], bool] | None = None,
        denied: list[str] | None = None,
        also: Callable[[str], bool] = lambda path: False,
    ) -> list[FileInfo]:
        """With a window, it enters only the folders of its days and those on the way to them.

        `skip` is asked about every folder that it meets.
        `also` chooses further files among those that it meets.
        """
        above = {start[: slash.start()] for start in self._starts for slash in re.finditer("/", start)}

        def skipped(folder: str) -> bool:
            outside = self.days and folder not in above and not self.matches(f"{folder}/")
            return bool((skip and skip(folder)) or outside)

        found = storage.walk(skip=skipped, denied=denied)
        return [file for file in found if self.matches(file.path) or also(file.path)]


def on_days(template: str, days: Sequence[date]) -> Callable[[str], bool]:
    """Whether a path is of one of the days. Leading zeros do not matter, as in a run with no window."""
    exact, names = DatedPaths(template, days), [name for name, _ in _MACRO.findall(template)]
    wanted = {tuple(getattr(day, name) for name in names) for day in days}
    # Numbers that touch can be told apart only at their full width.
    loose = re.compile(_pattern(template, _FULL if "}{" in template else _ANY) + _NUMBER_ENDS)

    def matches(path: str) -> bool:
        found = loose.match(path)
        return tuple(map(int, found.groups())) in wanted if found else exact.matches(path)

    return matches


def _filled(template: str, day: date) -> str:
    try:
        return _MACRO.sub(lambda macro: format(getattr(day, macro[1]), macro[2] or ""), template)
    except ValueError as error:
        raise SettingsError(
            f"{template} has a wrong format ({error}). Write one like {{month:02d}}."
        ) from None


def _pattern(template: str, digits: Mapping[str, str]) -> str:
    texts, macros = _MACRO.split(template)[::3], _MACRO.findall(template)
    numbers = [f"({digits[name]})" for name, _ in macros]
    return "".join(re.escape(text) + number for text, number in zip(texts, [*numbers, ""], strict=True))
