"""The options of the `load` job."""

import re
from collections.abc import Mapping

from msgspec import Struct, structs

from floodmark.common.errors import SettingsError
from floodmark.common.validation import check_encoding, validated

_TABLE = re.compile(r"(\w+:)?\w[\w.-]*", re.ASCII)


class LoadOptions(Struct, frozen=True):
    delimiter: str | None = None
    """By default, each file's own; the result then has `;`."""
    schema: str = "id:long, name:chararray"
    encoding: str = "utf-8"
    hbase_table: str | None = None


def read_options(table: Mapping[str, object]) -> LoadOptions:
    options = validated(table, LoadOptions, "options")
    check_encoding(options.encoding, "options")
    if options.delimiter in ("tab", r"\t"):
        options = structs.replace(options, delimiter="\t")
    if options.delimiter is not None and not re.fullmatch(r'(?![\w"\r\n.+-])[\x01-\x7f]', options.delimiter):
        raise SettingsError(
            f"options: `delimiter` is {options.delimiter!r}. Give one ASCII character that cannot be part of "
            'a number or a word, such as ";", "," or "tab".'
        )
    if options.hbase_table is not None and not _TABLE.fullmatch(options.hbase_table):
        raise SettingsError(
            f"options: `hbase_table` is {options.hbase_table!r}. Give a table's name, or namespace:name."
        )
    return options
