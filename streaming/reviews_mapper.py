#!/usr/bin/env python3
"""Say of each review whether it is positive, negative or neutral.

Input    product<TAB>price<TAB>vendor<TAB>comment              or CSV with a header
Output   R;product:price<US>price<US>sentiment<US>comment      US is the byte 0x1F

    ./reviews_mapper.py < reviews.tsv | LC_ALL=C sort | ./reviews_reducer.py --into results

The whole record is the key, so the shuffle sorts the comments and no script has to hold them.
The second price tells which colon ends the product's name.
Counters, and what to do about bad lines, go to standard error. --help lists the options.
"""

from __future__ import annotations

import os
import signal
import sys
from typing import BinaryIO, Iterable

from floodmark_streaming import frames
from floodmark_streaming.counters import Counters
from floodmark_streaming.reviews.options import Options, classifier_of, parse_flags
from floodmark_streaming.reviews.reasons import REMEDIES
from floodmark_streaming.reviews.schema import Reviews
from floodmark_streaming.sentiment import NEUTRAL
from floodmark_streaming.table.reader import Reader


def run(
    stream: Iterable[frames.Frame | bytes], out: BinaryIO, options: Options, by_file: bool = False
) -> Counters:
    """`by_file` adds its file's number to a record, with which floodmark can withdraw one file alone."""
    classify = classifier_of(options)
    counters = Counters(out)
    reader = Reader(Reviews(options), counters)
    for frame, blocks in frames.pieces(stream):
        value = f"\t{frame.file}" if by_file and frame.file is not None else ""
        for product, price, comment in reader.rows(frame, blocks):
            sentiment = classify(comment) if comment else NEUTRAL
            out.write(f"R;{product}:{price}\x1f{price}\x1f{sentiment}\x1f{comment}{value}\n".encode())
    return counters


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # End quietly under `| head`.
    options = parse_flags(sys.argv[1:])
    framed = "FLOODMARK_BOUNDARY" in os.environ
    if not framed and os.environ.get("mapreduce_map_input_start", "0") != "0":  # noqa: SIM112
        sys.exit(
            "Hadoop has split a file, and a piece has no header and may start inside a quoted field. "
            "Add -D mapreduce.input.fileinputformat.split.minsize=9223372036854775807."
        )
    stream = frames.read(sys.stdin.buffer, os.environ, options.encoding)
    try:
        counters = run(stream, sys.stdout.buffer, options, bool(os.environ.get(frames.BY_FILE)))
    except UnicodeError as error:
        sys.exit(f"Cannot read the input as {options.encoding} ({error}). Set `encoding` to what it is.")
    except ValueError as error:
        sys.exit(str(error))
    counters.report(sys.stderr, REMEDIES)


if __name__ == "__main__":
    main()
