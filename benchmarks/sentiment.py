"""The figures of docs/model-card.md, from a folder of labelled files.

python benchmarks/sentiment.py FOLDER             # accuracy with each file left out in turn, and speed
python benchmarks/sentiment.py FOLDER --rebuild   # write the shipped weights again
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from floodmark.common.errors import FloodmarkError
from floodmark.jobs.reviews.training.fitting import Corpus, fit
from floodmark.jobs.reviews.training.labelled import Row, read_labelled
from floodmark.jobs.reviews.training.saving import save
from floodmark_streaming import sentiment
from floodmark_streaming.sentiment import lexicon
from floodmark_streaming.sentiment.model import SHIPPED

OWN_EXAMPLES = Path(__file__).with_name("model-labelled.tsv")
WEIGHTS = {"labelled-pros-cons.tsv": 0.05, OWN_EXAMPLES.name: 3.0}
NEVER_TURNED = {"refund", "return", "returned", "returning", "unable", "avoid", "beware"}


def source(path: Path) -> Corpus:
    return Corpus(read_labelled(path).rows, WEIGHTS.get(path.name, 1.0))


def own_sources() -> list[Corpus]:
    """The model-labelled examples, and each listed word as a comment, plain and negated."""
    rows = []
    for positive, entries in ((True, lexicon.POSITIVE), (False, lexicon.NEGATIVE)):
        for entry in entries:
            rows.append(Row(positive, entry))
            if " " not in entry and entry.isascii() and entry not in NEVER_TURNED:
                rows += [Row(not positive, f"{negator} {entry}") for negator in ("not", "the phone does not")]
    return [source(OWN_EXAMPLES), Corpus(rows, 0.3)]


def without(trained: Corpus, tested: list[Row]) -> Corpus:
    """Short comments such as `Great phone` are in several files. None is both learnt and tested."""
    taken = {row.comment.lower() for row in tested}
    return Corpus([row for row in trained.rows if row.comment.lower() not in taken], trained.weight)


def accuracy(classify: sentiment.Classifier, rows: list[Row]) -> str:
    """The mean of the two classes' shares of right verdicts. Neutral is wrong."""
    verdicts = [(row.positive, classify(row.comment)) for row in rows]
    shares = [
        statistics.mean(verdict == right for positive, verdict in verdicts if positive == side)
        for side, right in ((True, sentiment.POSITIVE), (False, sentiment.NEGATIVE))
        if any(row.positive == side for row in rows)
    ]
    neutral = statistics.mean(verdict == sentiment.NEUTRAL for _, verdict in verdicts)
    return f"{statistics.mean(shares):.1%} ({neutral:.1%})"


def speed(classify: sentiment.Classifier, rows: list[Row]) -> str:
    """Rows for a second of processor time: the median of five passes."""
    seconds = []
    for _ in range(5):
        start = time.process_time()
        for row in rows:
            classify(row.comment)
        seconds.append(time.process_time() - start)
    return f"{len(rows) / statistics.median(seconds):,.0f}"


def line(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def measure(sources: dict[str, Corpus], own: list[Corpus]) -> None:
    print("Balanced accuracy, and in brackets the share of neutral verdicts, which count as wrong.\n")
    line("File", "Rows", "Regression, file left out", "With `margin = 0.1`", "`words`", "Shipped weights")
    line(*["---"] * 6)
    for name, tested in sources.items():
        rows = list(tested.rows)
        others = [without(other, rows) for other in (*sources.values(), *own) if other is not tested]
        with tempfile.TemporaryDirectory() as folder:
            model = f"{folder}/weights.tsv"
            save(fit(others), Path(model))
            left_out = sentiment.regression(model), sentiment.regression(model, 0.1)
        classifiers = (*left_out, sentiment.words(), sentiment.regression())
        line(name, f"{len(rows):,}", *(accuracy(classify, rows) for classify in classifiers))
    print()
    line("File", "Words a row", "Regression, rows a second", "`words`, rows a second")
    line(*["---"] * 4)
    for name, tested in sources.items():
        rows = list(tested.rows)
        length = statistics.mean(len(row.comment.split()) for row in rows)
        line(name, f"{length:.0f}", speed(sentiment.regression(), rows), speed(sentiment.words(), rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "folder", type=Path, help="its labelled-* files are read, or else every .tsv and .csv"
    )
    parser.add_argument(
        "--rebuild", action="store_true", help="train on all of them, and replace the weights"
    )
    arguments = parser.parse_args()
    paths = sorted(arguments.folder.glob("labelled-*")) or sorted(arguments.folder.glob("*.[tc]sv"))
    if not paths:
        parser.error(f"{arguments.folder} holds no .tsv or .csv file")
    sources = {path.name: source(path) for path in paths}
    if empty := [name for name, found in sources.items() if not found.rows]:
        parser.error(f"{empty[0]} has no positive or negative row")
    if arguments.rebuild:
        save(fit([*sources.values(), *own_sources()]), Path(SHIPPED))
    else:
        measure(sources, own_sources())


if __name__ == "__main__":
    try:
        main()
    except FloodmarkError as error:
        sys.exit(str(error))
