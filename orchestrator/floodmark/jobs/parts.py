"""Tell which parts of a job have changed. Only digests are stored, since a value may be a secret."""

from collections.abc import Mapping
from pathlib import Path

from floodmark.jobs.base import fingerprint_of

_DIGITS = 8


def named(what: str, values: Mapping[str, object]) -> dict[str, object]:
    """As in "the option `timezone`". A value of None is left out."""
    return {f"{what} `{key}`": value for key, value in values.items() if value is not None}


def digests_of(parts: Mapping[str, object]) -> dict[str, str]:
    return {called: _digest(value) for called, value in parts.items()}


def changed_parts(recorded: Mapping[str, str], parts: Mapping[str, object]) -> list[str]:
    """Those that differ, are new or have gone. Nothing is known where none are recorded."""
    now = digests_of(parts) if recorded else {}
    return [called for called in now | dict(recorded) if now.get(called) != recorded.get(called)]


def _digest(value: object) -> str:
    whole = fingerprint_of("", {"": value}) if isinstance(value, Path) else fingerprint_of(value)
    return whole[:_DIGITS]
