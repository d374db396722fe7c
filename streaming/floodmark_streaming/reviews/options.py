"""The job's options, and their spelling as mapper flags."""

from __future__ import annotations

import csv
import os
import re
from typing import TYPE_CHECKING, NamedTuple, Sequence

from floodmark_streaming.table.options import check_dialect, flags_of

if TYPE_CHECKING:
    from floodmark_streaming.sentiment import Classifier

REGRESSION, WORDS = "regression", "words"
WORD_LISTS = ("positive_words", "negative_words")


class Options(NamedTuple):
    classifier: str = REGRESSION
    margin: float = 0.0
    model: str | None = None
    positive_words: tuple[str, ...] | None = None
    negative_words: tuple[str, ...] | None = None
    columns: tuple[str, ...] | None = None
    """Header names or positions from 1: product, price and comment, or product and comment."""
    delimiter: str | None = None
    encoding: str = "utf-8"


def columns_from(given: str | Sequence[str | int]) -> tuple[str, ...]:
    """A vendor may be given as the third of four, but no result needs it."""
    if isinstance(given, str):
        given = next(csv.reader([" ".join(given.strip("[] ").split())], skipinitialspace=True))
    columns = [str(column).strip() for column in given]
    distinct = len({column.lower() for column in columns}) == len(columns)
    if not (2 <= len(columns) <= 4 and distinct) or any(re.fullmatch(r"0*|-\d+", each) for each in columns):
        raise ValueError(
            "`columns` takes the header names, or the positions counted from 1, of product, price and "
            f"comment, such as 1,3,5; found {','.join(columns)!r}."
        )
    return tuple(columns[:2] + columns[3:] if len(columns) == 4 else columns)


def words_from(given: str | Sequence[str], option: str, base: str = "") -> tuple[str, ...]:
    """Text is a file's path if it is spelt like one or such a file exists, and otherwise a list."""
    if isinstance(given, str):
        path = os.path.join(base, os.path.expanduser(given))
        if os.path.isfile(path) or re.fullmatch(r"[~.]*/[^,]*|[^,]*\.[A-Za-z]{2,5}", given):
            given = _read_list(path, option)
        given = re.split(r"[,;\t\n]", given)
    words = {" ".join(re.sub("[,;]", " ", word).split()).strip("\"'[]") for word in given}
    return tuple(sorted(words - {""}))


def _read_list(path: str, option: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as stream:
            return "".join(line for line in stream if not line.startswith(("# ", "#\n", ";")))
    except OSError as error:
        raise ValueError(f"`{option}`: cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise ValueError(f"`{option}`: {path} is not UTF-8 text. Save it as that.") from None


def check(options: Options) -> None:
    """Raise ValueError, with the remedy, for options that cannot work. It loads no classifier."""
    if options.classifier not in (REGRESSION, WORDS):
        raise ValueError(f'`classifier` is "{REGRESSION}" or "{WORDS}"; found {options.classifier!r}.')
    if not 0 <= options.margin < 0.5:
        raise ValueError(f"`margin` takes a number from 0 to below 0.5, such as 0.1; found {options.margin}.")
    has_lists = options.positive_words is not None or options.negative_words is not None
    if options.classifier == REGRESSION and has_lists:
        raise ValueError(f'`positive_words` and `negative_words` need classifier = "{WORDS}".')
    if options.classifier == WORDS and (options.model is not None or options.margin):
        raise ValueError(f'`model` and `margin` do not go with classifier = "{WORDS}". Remove them.')
    check_dialect(options.delimiter, options.encoding)


def classifier_of(options: Options) -> Classifier:
    """Raises ValueError with the remedy."""
    from floodmark_streaming import sentiment

    if options.classifier == WORDS:
        return sentiment.words(options.positive_words, options.negative_words)
    return sentiment.regression(options.model, options.margin)


def flags(options: Options) -> list[str]:
    """The mapper's arguments. It reads each word list from a file with the name of its option."""
    spelt = options._asdict()
    spelt.update({name: f"./{name}" for name in WORD_LISTS if spelt[name] is not None})
    if options.columns:
        spelt["columns"] = ",".join('"' + column.replace('"', '""') + '"' for column in options.columns)
    return flags_of(spelt, Options())


def parse_flags(arguments: Sequence[str]) -> Options:
    """Exits with the usage for a wrong argument."""
    import argparse

    parser = argparse.ArgumentParser(
        description="Classify lines like product<TAB>price<TAB>vendor<TAB>comment.",
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("--classifier", help=f"{REGRESSION} (the default) or {WORDS}")
    parser.add_argument("--margin", type=float, help="widens neutral")
    parser.add_argument("--model", help="a file of weights")
    parser.add_argument("--positive-words", help="a file, or words and phrases with commas between them")
    parser.add_argument("--negative-words", help="likewise")
    parser.add_argument("--columns", help="header names or positions of product, price and comment: 1,3,5")
    parser.add_argument("--delimiter", help="one character, or tab")
    parser.add_argument("--encoding", help="the encoding of the input")
    given = vars(parser.parse_args(arguments))
    try:
        given.update({name: words_from(given[name], name) for name in WORD_LISTS if name in given})
        if "columns" in given:
            given["columns"] = columns_from(given["columns"])
        options = Options(**given)
        check(options)
    except ValueError as error:
        parser.error(str(error))
    return options
