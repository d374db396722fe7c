"""Write a weights file, which a run from cron may be about to read."""

import os
from collections.abc import Mapping
from pathlib import Path

from floodmark.errors import FloodmarkError, SettingsError
from floodmark.storage.replacement import replacing
from floodmark_streaming.sentiment.model import read_weights, weights_text


def check_replaceable(path: Path) -> None:
    """A model and its labelled rows are both .tsv files, and only the model can be made again."""
    try:
        if os.path.exists(path) and not (path.is_file() and path.stat().st_size == 0):
            read_weights(str(path))
    except ValueError:
        raise SettingsError(f"{path} exists and is not a model. Name another file with --output.") from None


def save(weights: Mapping[str, int], path: Path) -> None:
    try:
        with replacing(path) as stream:
            stream.write(weights_text(weights).encode())
    except OSError as error:
        raise FloodmarkError(
            f"Cannot write {path}: {error.strerror}. Name another file with --output."
        ) from None
