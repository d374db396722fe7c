"""The result of one check by `doctor` or `verify`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str
    """One line: what was found and, for a failure, the remedy."""
