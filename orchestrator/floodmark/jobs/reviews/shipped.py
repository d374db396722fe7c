"""The weights and word lists that come with floodmark. A new version of one is a change of the job."""

from pathlib import Path

from floodmark.jobs.base import fingerprint_of
from floodmark_streaming.reviews.options import REGRESSION, Options
from floodmark_streaming.sentiment import lexicon
from floodmark_streaming.sentiment.model import SHIPPED


def shipped_digests(options: Options) -> dict[str, str]:
    """By name, the digest of each shipped part that these options use."""
    # The regression uses both shipped lists to find what a negation applies to, whatever its weights are.
    is_regression, used = options.classifier == REGRESSION, {}
    if is_regression and options.model is None:
        used["weights"] = fingerprint_of("", {"": Path(SHIPPED)})
    if is_regression or options.positive_words is None:
        used["positive_words"] = fingerprint_of(sorted(lexicon.POSITIVE))
    if is_regression or options.negative_words is None:
        used["negative_words"] = fingerprint_of(sorted(lexicon.NEGATIVE))
    return used
