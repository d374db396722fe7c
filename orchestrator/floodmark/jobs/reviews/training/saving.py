"""Write a weights file, which a run from cron may be about to read."""

import os
from collections.abc import Mapping
from pathlib import Path

from floodmark.common.errors import SettingsError
from floodmark.storage.replacement import write_whole
from floodmark_streaming.sentiment.model import read_weights, weights_text


def check_replaceable(path: Path) -> None:
    """A model and its labelled rows are both .tsv files, and only the model can be made again."""
    try:
        if os.path.exists(path) and not (path.is_file() and path.stat().st_size == 0):
            read_weights(str(path))
    except ValueError:
        raise SettingsError(f"{path} exists and is not a model. Name another file with --output.") from None


def save(weights: Mapping[str, int], path: Path) -> None:
    write_whole(path, [weights_text(weights)], "--output")
