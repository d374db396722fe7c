"""The job's options, and their spelling as mapper flags."""

from __future__ import annotations

import re
from typing import NamedTuple, Sequence

from floodmark_streaming.interactions import times
from floodmark_streaming.table.options import check_dialect, flags_of

_COLUMNS = (
    "`columns` takes three different names, or three positions counted from 1, "
    "for sender, recipient and time, such as 1,2,4"
)


class Options(NamedTuple):
    columns: tuple[int | str, ...] | None = None
    """Of sender, recipient and time: all positions from 1, or all names of a header or keys of JSON."""
    delimiter: str | None = None
    time_format: str | None = None
    timezone: str = "UTC"
    undirected: bool = False
    encoding: str = "utf-8"


def columns_from(given: str | Sequence[int | str]) -> tuple[int | str, ...]:
    if isinstance(given, str):
        given = re.findall(r"\d+", given) if re.fullmatch(r"[\d\s,;\[\]]*", given) else given.split(",")
    spelt = [str(column).strip() for column in given]
    return tuple(int(each) if re.fullmatch(r"-?\d{1,9}", each) else each for each in spelt)


def _are_columns(columns: tuple[int | str, ...]) -> bool:
    positions = all(isinstance(each, int) and each > 0 for each in columns)
    names = all(isinstance(each, str) and each and "," not in each for each in columns)
    return (positions or names) and len(columns) == len({str(each).lower() for each in columns}) == 3


def check(options: Options) -> None:
    """Raise ValueError, with the remedy, for options that cannot work."""
    columns = options.columns
    if columns is not None and not _are_columns(columns):
        raise ValueError(f"{_COLUMNS}; found {','.join(map(str, columns))}.")
    check_dialect(options.delimiter, options.encoding)
    times.calendar(options.time_format, options.timezone)


def flags(options: Options) -> list[str]:
    """The mapper's arguments for these options."""
    spelt = options._asdict()
    spelt["columns"] = options.columns and ",".join(map(str, options.columns))
    # White space does not survive every way of passing a command to Hadoop.
    spelt["delimiter"] = {"\t": "tab", " ": "space"}.get(spelt["delimiter"], spelt["delimiter"])
    return flags_of(spelt, Options())


def parse_flags(arguments: Sequence[str]) -> Options:
    """The inverse of `flags`; exits with the usage for a wrong argument."""
    if not arguments:
        return Options()
    import argparse

    parser = argparse.ArgumentParser(description="Count lines like A;B;2014-01-17 by pair and day.")
    parser.add_argument(
        "--columns", type=columns_from, help="names or positions of sender, recipient and time"
    )
    parser.add_argument("--delimiter", help="one character, or tab or space")
    parser.add_argument("--time-format", help="a strptime pattern, or epoch or epoch_ms")
    parser.add_argument("--timezone", default="UTC", help="the zone in which days are counted")
    parser.add_argument("--undirected", action="store_true", help="count A;B and B;A as one pair")
    parser.add_argument("--encoding", default="utf-8", help="the encoding of the input")
    options = Options(**vars(parser.parse_args(arguments)))
    try:
        check(options)
    except ValueError as error:
        parser.error(str(error))
    return options
