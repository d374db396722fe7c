"""`floodmark report`: say what the results mean."""

import click

from floodmark.cli.choice import Choice
from floodmark.cli.console import for_each, plural, print_json, say, shown
from floodmark.cli.options import json_option, pipeline_command
from floodmark.pipeline import Pipeline
from floodmark.results.report.best_buys import BUYS, BestBuys


@pipeline_command
@click.argument("names", nargs=-1, metavar="[PIPELINE]...")
@click.option("--to", metavar="FILE", help="Write one self-contained page of charts, such as report.html.")
@click.option("--top", type=int, metavar="N", help="How many to show.  [default: 10 best buys, or 20 pairs]")
@click.option(
    "--max-price", metavar="PRICE", help="Leave out dearer ones: 7500, 'Rs. 7,499', '$199.99', 10k."
)
@json_option
def report(
    choice: Choice,
    names: tuple[str, ...],
    to: str | None,
    top: int | None,
    max_price: str | None,
    as_json: bool,
) -> None:
    """Write a page about a pipeline, or print the best buys.

    \b
      floodmark report --to report.html
      floodmark report --top 5 --max-price 'Rs. 10,000'
    """

    def write(pipeline: Pipeline) -> int:
        assert to is not None
        pipeline.write_report(to, top=top, max_price=max_price)
        if as_json:
            print_json({"pipeline": pipeline.name, "to": shown(to)})
        else:
            say(f"{pipeline.name}: wrote {to}")
        return 0

    def show(pipeline: Pipeline) -> int:
        found = pipeline.report(top=BUYS if top is None else top, max_price=max_price)
        if as_json:
            print_json(found)
        else:
            _print_best_buys(found, max_price)
        return 0

    if to is not None:
        for_each([choice.one(names)], write, as_json)
        return
    pipelines = choice.pipelines(names)
    if not names and not choice.named:
        pipelines = [each for each in pipelines if each.job == "reviews"] or pipelines
    for_each(pipelines, show, as_json)


def _print_best_buys(found: BestBuys, max_price: str | None) -> None:
    within = "" if max_price is None else f" at up to {max_price}"
    best = f"the best {len(found.buys):,}" if found.buys else "none"
    say(f"{found.pipeline}: {best}{within} of {plural(found.products, 'product')}")
    width = min(20, max([len("price"), *(len(buy.price) for buy in found.buys)]))
    if found.buys:
        say(f"  score  positive  negative  neutral  {'price':>{width}}  product")
    for buy in found.buys:
        counts = f"{buy.positive:>8,}  {buy.negative:>8,}  {buy.neutral:>7,}"
        say(f"  {buy.score:.3f}  {counts}  {buy.price:>{width}}  {buy.product}")
    if found.not_compared:
        left_out = plural(found.not_compared, "product")
        say(f"  Left out: {left_out} with no readable price, or one in another currency.", colour="yellow")
