"""`floodmark train`: make a sentiment model for the reviews job."""

from pathlib import Path

import click

from floodmark.cli.console import plural, say
from floodmark.common.errors import SettingsError, missing_extra


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False),
    default="weights.tsv",
    show_default=True,
    help="The weights file to write.",
)
@click.option(
    "--weight",
    "weights",
    type=float,
    multiple=True,
    help="What a file's rows count for. Give it once for each file, in their order.  [default: 1]",
)
def train(files: tuple[Path, ...], output: Path, weights: tuple[float, ...]) -> None:
    """Make a sentiment model from labelled comments.

    Each file is CSV or TSV with a label (pos or neg, 1 or 0, or 1 to 5 stars) and a comment.

    \b
      floodmark train labelled.csv --output weights.tsv
    """
    weights = weights or (1.0,) * len(files)
    if len(weights) != len(files) or not all(0 < weight <= 1000 for weight in weights):
        raise SettingsError("Give --weight once for each file, or not at all: a number above 0, up to 1000.")
    try:
        from floodmark.jobs.reviews.training.fitting import Corpus, fit
    except ModuleNotFoundError:
        raise missing_extra("train", "Training") from None
    from floodmark.jobs.reviews.training.labelled import read_labelled
    from floodmark.jobs.reviews.training.saving import check_replaceable, save

    check_replaceable(output)
    sources = []
    for file, weight in zip(files, weights, strict=True):
        labelled = read_labelled(file)
        positive = sum(row.positive for row in labelled.rows)
        say(
            f"{file}: {positive:,} positive, {len(labelled.rows) - positive:,} negative, "
            f"{labelled.left_out:,} left out as neutral, unlabelled or empty"
        )
        sources.append(Corpus(labelled.rows, weight))
    model = fit(sources)
    save(model, output)
    say(f"Wrote {plural(len(model), 'weight')} to {output}. Name it in the reviews job's option `model`.")
