"""The options of the `interactions` job, from the settings to what its scripts take."""

from collections.abc import Mapping

from msgspec import Struct, structs

from floodmark.common.errors import SettingsError
from floodmark.common.validation import validated
from floodmark_streaming.interactions.options import Options, check, columns_from


class InteractionsOptions(Struct, frozen=True):
    """The options as a user writes them."""

    columns: str | list[int | str] | None = None
    delimiter: str | None = None
    time_format: str | None = None
    timezone: str = "UTC"
    undirected: bool = False
    encoding: str = "utf-8"


def read_options(table: Mapping[str, object]) -> Options:
    fields = structs.asdict(validated(table, InteractionsOptions, "options"))
    if fields["columns"] is not None:
        fields["columns"] = columns_from(fields["columns"])
    options = Options(**fields)
    try:
        check(options)
    except ValueError as error:
        raise SettingsError(f"options: {error}") from None
    return options
