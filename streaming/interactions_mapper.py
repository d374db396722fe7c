#!/usr/bin/env python3
"""Count who contacted whom on which day.

Input    A;B;2014-01-17 10:00:00        one contact a line; other delimiters and times are recognised
Output   2014-01;A;B<TAB>17:2,18:1      day:count; a pair can appear more than once

    cat log | ./interactions_mapper.py | LC_ALL=C sort | ./interactions_reducer.py

The mapper adds up as much as fits in a fixed amount of memory, so the job needs no combiner.
Counters, and what to do about bad lines, go to standard error. --help lists the options.
"""

from __future__ import annotations

import os
import signal
import sys
from typing import BinaryIO, Iterable

from floodmark_streaming import frames
from floodmark_streaming.counters import Counters
from floodmark_streaming.interactions.options import Options, parse_flags
from floodmark_streaming.interactions.reasons import REMEDIES
from floodmark_streaming.interactions.tally import Tally


def run(
    stream: Iterable[frames.Frame | bytes], out: BinaryIO, options: Options, by_file: bool = False
) -> Counters:
    """`by_file` also writes what each file added, with which floodmark can withdraw one file alone."""
    counters = Counters(out)
    tally = Tally(options, counters, out, by_file)
    # floodmark sends many files to one mapper, each in a frame. By hand, all the input is one piece.
    for frame, blocks in frames.pieces(stream):
        # For regular lines, the tally's fast path does what this loop does, a whole block at a time.
        for sender, recipient, day in tally.rows(frame, blocks):
            if options.undirected and recipient < sender:
                sender, recipient = recipient, sender
            tally.add(sender, recipient, day)
    tally.flush()  # Writes the records.
    return counters


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # End quietly under `| head`.
    options = parse_flags(sys.argv[1:])
    stream = frames.read(sys.stdin.buffer, os.environ, options.encoding)
    try:
        counters = run(stream, sys.stdout.buffer, options, bool(os.environ.get(frames.BY_FILE)))
    except UnicodeError as error:
        sys.exit(
            f"The input is not {options.encoding} ({error}). Set `encoding` to the encoding of the file."
        )
    counters.report(sys.stderr, REMEDIES)


if __name__ == "__main__":
    main()
