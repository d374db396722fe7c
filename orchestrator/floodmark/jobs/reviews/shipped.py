"""The weights and word lists that come with floodmark. A new version of one is a change of the job."""

from pathlib import Path

from floodmark.jobs.base import fingerprint_of
from floodmark_streaming.reviews.options import REGRESSION, Options
from floodmark_streaming.sentiment import lexicon
from floodmark_streaming.sentiment.model import SHIPPED

_FIRST_VERSIONS = {
    "weights": "b5aed8405b500992f5a5c0b2b10cc22c",
    "positive_words": "6085ad46669d3803c91e668f6af9c8e8",
    "negative_words": "b2e590ade32d206b23bcce78713fefdd",
}
"""Never update these. Outputs that were made with them have a fingerprint that does not mention them."""


def later_versions(options: Options) -> list[tuple[str, str]]:
    """The name and digest of each shipped part that these options use, unless it is the first version."""
    # The regression uses both shipped lists to find what a negation applies to, whatever its weights are.
    is_regression, used = options.classifier == REGRESSION, {}
    if is_regression and options.model is None:
        used["weights"] = fingerprint_of("", {"": Path(SHIPPED)})
    if is_regression or options.positive_words is None:
        used["positive_words"] = fingerprint_of(sorted(lexicon.POSITIVE))
    if is_regression or options.negative_words is None:
        used["negative_words"] = fingerprint_of(sorted(lexicon.NEGATIVE))
    return [(name, digest) for name, digest in used.items() if digest != _FIRST_VERSIONS[name]]
