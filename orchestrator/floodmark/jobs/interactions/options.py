"""The options of the `interactions` job, from the settings to what its scripts take."""

import re
from collections.abc import Mapping

from msgspec import Struct, structs

from floodmark.errors import SettingsError
from floodmark.validation import validated
from floodmark_streaming.interactions.options import Options, check


class Given(Struct, frozen=True):
    """The options as a user writes them."""

    columns: str | list[int] | None = None
    delimiter: str | None = None
    time_format: str | None = None
    timezone: str = "UTC"
    undirected: bool = False
    encoding: str = "utf-8"


def read_options(table: Mapping[str, object]) -> Options:
    fields = structs.asdict(validated(table, Given, "options"))
    if isinstance(columns := fields["columns"], str):
        if not re.fullmatch(r"[\s\[]*\d+([\s,;]+\d+)*[\s\]]*", columns):
            raise SettingsError(
                f"options: `columns` takes positions counted from 1, such as 1,2,4; found {columns!r}."
            )
        columns = map(int, re.findall(r"\d+", columns))
    fields["columns"] = None if columns is None else tuple(columns)
    options = Options(**fields)
    try:
        check(options)
    except ValueError as error:
        raise SettingsError(f"options: {error}") from None
    return options
