"""Recognise this job in an output of format 1 or 2, whose fingerprint left out the shipped parts."""

from collections.abc import Mapping
from pathlib import Path

from floodmark.jobs.base import fingerprint_of

_SHIPPED_THEN = {
    "weights": "b5aed8405b500992f5a5c0b2b10cc22c",
    "positive_words": "6085ad46669d3803c91e668f6af9c8e8",
    "negative_words": "b2e590ade32d206b23bcce78713fefdd",
}
"""The digests of the parts that were shipped with those formats. Never update them."""


def earlier_fingerprints(
    definition: object, shipped: Mapping[str, str], model: Mapping[str, Path]
) -> list[str]:
    """There is none once a shipped part in use has changed, since the job then gives other results."""
    return [fingerprint_of(definition, model)] if shipped.items() <= _SHIPPED_THEN.items() else []
