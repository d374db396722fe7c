"""The paths of some days, whatever window of days the pipeline's runs look at."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

from floodmark.common.errors import SettingsError
from floodmark.sources.scope import Scope
from floodmark.storage.dated import MAX_DAYS, DatedPaths, on_days

_EARLIEST = date(1900, 1, 1)
_DAY = timedelta(days=1)


def of_days(scope: Scope, first: date | None, last: date | None) -> tuple[Callable[[str], bool], Scope]:
    """Whether a path is of these days, and the scope with them added to its window.

    Both ends are included. Without `last`, the days end today in UTC, as a window does.
    """
    if scope.dated is None:
        raise SettingsError(
            "--from and --to need {year}, {month} or {day} in `input`. Name the files or folders instead."
        )
    window = scope.dated()
    start, end = first or _EARLIEST, last or datetime.now(UTC).date()
    if start > end:
        raise SettingsError(f"The first day, {start}, is after the last, {end}. Correct --from or --to.")
    if start < _EARLIEST or end > date.today() + MAX_DAYS * _DAY:
        raise SettingsError(f"--from and --to take days from {_EARLIEST.year} to a hundred years ahead.")
    for flag, day, step in (("--from", first, -_DAY), ("--to", last, _DAY)):
        if day and _shares_files(window.template, day, day + step):
            raise SettingsError(
                f"{flag} {day}: {window.template} does not tell that day's files from those of {day + step}. "
                "Give whole months or years, from the first day to the last."
            )
    days = [start + number * _DAY for number in range((end - start).days + 1)]
    listed = DatedPaths(window.template, sorted({*window.days, *days})) if window.days else window
    return on_days(window.template, days), replace(scope, dated=lambda: listed)


def without_window(scope: Scope) -> Scope:
    """The same scope for all days."""
    if scope.dated is None:
        return scope
    every_day = DatedPaths(scope.dated().template, None)
    return replace(scope, dated=lambda: every_day)


def _shares_files(template: str, day: date, other: date) -> bool:
    """A day and its neighbour share their files unless the template has a macro in which they differ."""
    return not any(
        f"{{{name}" in template and getattr(day, name) != getattr(other, name)
        for name in ("year", "month", "day")
    )
