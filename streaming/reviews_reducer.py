#!/usr/bin/env python3
"""Gather each product's comments by sentiment, and count them.

Input    R;product:price<US>price<US>sentiment<US>comment      sorted in byte order
Output   positiveReview.tsv<TAB>product:price<TAB>Comments(n)<TAB>first || second
         reviewSummary.csv<TAB>product;price;total;positive;negative;neutral;score

    ./reviews_mapper.py < reviews.tsv | LC_ALL=C sort | ./reviews_reducer.py

Each row starts with the name of its file. With --into FOLDER, the four files are written there instead.
The sorted records are the running total, so earlier reviews merge with new ones:

    LC_ALL=C sort -m old new | ./reviews_reducer.py --into results
"""

from __future__ import annotations

import argparse
import os
import shutil
import signal
import sys
from contextlib import ExitStack
from itertools import groupby
from operator import itemgetter
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, Callable

from floodmark_streaming.reviews import records
from floodmark_streaming.reviews.results import COMMENTS, SUMMARY, score

FILES = (*COMMENTS.values(), SUMMARY)
BETWEEN_COMMENTS = b" || "
ROW_IN_MEMORY = 16 << 20


def reduce(stream: BinaryIO, start_row: Callable[[str], BinaryIO], spill: str | None = None) -> None:
    """`start_row` takes a result file's name, and gives the stream to which its next row goes."""
    for (product, price), of_product in groupby(records.runs(stream), itemgetter(0, 1)):
        counts = dict.fromkeys(COMMENTS, 0)
        for sentiment, runs in groupby(of_product, itemgetter(2)):
            # A row gives its count before its comments, so they wait: in the folder `spill`, if many.
            with SpooledTemporaryFile(ROW_IN_MEMORY, dir=spill) as waiting:
                for *_, comments in runs:
                    waiting.write(BETWEEN_COMMENTS + BETWEEN_COMMENTS.join(comments))
                    counts[sentiment] += len(comments)
                waiting.seek(len(BETWEEN_COMMENTS))
                out = start_row(COMMENTS[sentiment])
                out.write(b"%b:%b\tComments(%d)\t" % (product, price, counts[sentiment]))
                shutil.copyfileobj(waiting, out)
                out.write(b"\n")
        positive, negative, neutral = counts.values()
        numbers = (positive + negative + neutral, positive, negative, neutral, score(positive, negative))
        start_row(SUMMARY).write(b"%b;%b;%d;%d;%d;%d;%.4f\n" % (quoted(product), quoted(price), *numbers))


def quoted(field: bytes) -> bytes:
    return b'"%b"' % field.replace(b'"', b'""') if b";" in field or b'"' in field else field


def write_files(stream: BinaryIO, folder: str) -> None:
    with ExitStack() as stack:
        files = {name: stack.enter_context(open(os.path.join(folder, name), "wb")) for name in FILES}
        reduce(stream, files.__getitem__, folder)


def start_row_on_stdout(name: str) -> BinaryIO:
    sys.stdout.buffer.write(name.encode() + b"\t")
    return sys.stdout.buffer


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # End quietly under `| head`.
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--into", metavar="FOLDER", help="write the four result files into this folder")
    folder = parser.parse_args().into
    try:
        if folder is None:
            reduce(sys.stdin.buffer, start_row_on_stdout)
        else:
            os.makedirs(folder, exist_ok=True)
            write_files(sys.stdin.buffer, folder)
    except (OSError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
