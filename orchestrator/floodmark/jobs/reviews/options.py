"""The options of the `reviews` job, from the settings to what its scripts take."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct, structs

from floodmark.common.errors import SettingsError
from floodmark.common.validation import validated
from floodmark_streaming.reviews import options as job_options
from floodmark_streaming.reviews.options import WORD_LISTS, Options


class ReviewsOptions(Struct, frozen=True):
    """The options as a user writes them."""

    classifier: str = job_options.REGRESSION
    margin: float = 0.0
    model: str | None = None
    positive_words: str | list[str] | None = None
    negative_words: str | list[str] | None = None
    columns: str | list[int | str] | None = None
    delimiter: str | None = None
    encoding: str = "utf-8"


def read_options(table: Mapping[str, object], base: Path) -> Options:
    table = {key: os.fspath(value) if isinstance(value, Path) else value for key, value in table.items()}
    fields = structs.asdict(validated(table, ReviewsOptions, "options"))
    fields["classifier"] = fields["classifier"].lower()
    try:
        for name in WORD_LISTS:
            if fields[name] is not None:
                fields[name] = job_options.words_from(fields[name], name, str(base))
        if fields["columns"] is not None:
            fields["columns"] = job_options.columns_from(fields["columns"])
        if fields["model"] is not None:
            fields["model"] = os.path.join(base, os.path.expanduser(fields["model"]))
        options = Options(**fields)
        job_options.check(options)
    except ValueError as error:
        raise SettingsError(f"options: {error}") from None
    if options.model is not None and not os.path.isfile(options.model):
        raise SettingsError(
            f"options: `model`: there is no file {options.model}. `floodmark train` makes one."
        )
    return options
