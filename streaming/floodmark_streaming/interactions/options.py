"""The job's options, and their spelling as mapper flags."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from floodmark_streaming.interactions import times
from floodmark_streaming.table.options import check_dialect, flags_of

_COLUMNS = "`columns` takes three different positions counted from 1 (sender, recipient, time), such as 1,2,4"


class Options(NamedTuple):
    columns: tuple[int, int, int] | None = None
    delimiter: str | None = None
    time_format: str | None = None
    timezone: str = "UTC"
    undirected: bool = False
    encoding: str = "utf-8"


def check(options: Options) -> None:
    """Raise ValueError, with the remedy, for options that cannot work."""
    columns = options.columns
    if columns is not None and (len(columns) != 3 or len(set(columns)) != 3 or min(columns) < 1):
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

    def columns(text: str) -> tuple[int, ...]:
        try:
            return tuple(map(int, text.split(",")))
        except ValueError:
            raise argparse.ArgumentTypeError(f"{_COLUMNS}; found {text}.") from None

    parser = argparse.ArgumentParser(description="Count lines like A;B;2014-01-17 by pair and day.")
    parser.add_argument("--columns", type=columns, help="positions of sender, recipient and time: 1,2,4")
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
