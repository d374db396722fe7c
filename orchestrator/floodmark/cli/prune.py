"""`floodmark prune`: free space in the output folder."""

import click

from floodmark.cli.choice import Choice
from floodmark.cli.console import bytes_shown, for_each, plural, print_json, say
from floodmark.cli.options import dry_run_option, json_option, pipeline_command
from floodmark.pipeline import Pipeline


@pipeline_command
@click.argument("names", nargs=-1, metavar="[PIPELINE]...")
@click.option("--fold", is_flag=True, help="Also pack all batches but the newest into a few ZIP files.")
@dry_run_option
@json_option
def prune(choice: Choice, names: tuple[str, ...], fold: bool, dry_run: bool, as_json: bool) -> None:
    """Free withdrawn output, expired kept input, dead runs' files and old Delta files.

    \b
      floodmark prune --dry-run
      floodmark prune --fold
    """

    def act(pipeline: Pipeline) -> int:
        pruned = pipeline.prune(dry_run=dry_run, fold=fold)
        if as_json:
            print_json(pruned)
            return 0
        verb = "would free" if dry_run else "freed"
        say(f"{pipeline.name}: {verb} {bytes_shown(pruned.size)} in {plural(len(pruned.paths), 'place')}")
        for path in pruned.paths if dry_run else ():
            say(f"  {path}")
        if fold:
            verb = "would fold" if dry_run else "folded"
            say(f"{pipeline.name}: {verb} {plural(pruned.folded, 'batch')}")
            for path in pruned.folds:
                say(f"  {path}")
        return 0

    for_each(choice.pipelines(names), act, as_json)
