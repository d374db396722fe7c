"""`floodmark report`: say what the results mean."""

import click

from floodmark.cli.choice import Choice
from floodmark.cli.console import for_each, print_json, say, shown
from floodmark.cli.options import json_option, pipeline_command
from floodmark.jobs.registry import results_of
from floodmark.pipeline import Pipeline, Unusable, write_report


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
    """Write a page about the pipelines, or print the best buys.

    \b
      floodmark report --to report.html
      floodmark report --top 5 --max-price 'Rs. 10,000'
    """

    pipelines = choice.pipelines(names)

    def write(pipeline: Pipeline) -> int:
        assert to is not None
        if len(pipelines) == 1:
            pipeline.write_report(to, top=top, max_price=max_price)
        elif pipeline.name in unread:
            raise unread[pipeline.name]
        if as_json:
            print_json({"pipeline": pipeline.name, "to": shown(to)})
        else:
            say(f"{pipeline.name}: wrote {to}")
        return 0

    def show(pipeline: Pipeline) -> int:
        found = pipeline.report(max_price=max_price, **({} if top is None else {"top": top}))
        if as_json:
            print_json(found)
        elif ranking := results_of(pipeline.job).ranking():
            for line, is_warning in ranking.lines(found, max_price):
                say(line, colour="yellow" if is_warning else None)
        return 0

    if to is not None:
        unread = write_report(pipelines, to, top=top, max_price=max_price) if len(pipelines) > 1 else {}
        for_each(pipelines, write, as_json)
        return
    if not names and not choice.named:
        pipelines = [each for each in pipelines if _may_rank(each)] or pipelines
    for_each(pipelines, show, as_json)


def _may_rank(pipeline: Pipeline) -> bool:
    """One that cannot be set up is kept, so that its error is shown."""
    return isinstance(pipeline, Unusable) or bool(results_of(pipeline.job).ranking())
